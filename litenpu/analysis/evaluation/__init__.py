"""Measures what quantisation costs: on labelled photos, and layer by layer."""
