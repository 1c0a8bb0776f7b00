"""Numbers derived from the paths of either walk."""
