"""On-chip memory, and places in it."""
