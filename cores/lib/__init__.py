"""General Migen helpers."""
