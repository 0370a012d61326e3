"""C sources of the driver, the forward pass and the BIOS commands."""
