"""The open flow for Lattice's ECP5."""
