"""The ZC706's platform, and the flows for Vivado and for Yosys."""
