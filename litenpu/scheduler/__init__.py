"""Turns a quantised graph into commands."""
