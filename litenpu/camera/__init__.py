"""The host's side of the camera: its limits, its NumPy model, register tables and snapshots."""
