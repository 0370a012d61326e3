"""How the host reaches a SoC."""
