"""Migen gateware."""
