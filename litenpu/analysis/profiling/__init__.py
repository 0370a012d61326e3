"""Where a program's cycles go, from the accelerator's trace and counters."""
