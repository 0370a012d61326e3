"""Moving data between DRAM and the buffers."""
