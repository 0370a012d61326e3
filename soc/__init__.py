"""LiteX integration: CSRs, interrupt, clocks and memory."""
