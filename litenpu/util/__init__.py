"""Helpers that know nothing of the accelerator."""
