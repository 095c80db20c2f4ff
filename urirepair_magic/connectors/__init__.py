"""Sources of routes, a file each."""
