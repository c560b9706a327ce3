"""The `disparity` command."""
