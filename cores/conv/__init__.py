"""The convolution pipeline."""
