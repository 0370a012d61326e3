"""The simulated SoC."""
