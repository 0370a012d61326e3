"""Starting runs, and taking commands to the units."""
