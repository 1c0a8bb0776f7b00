"""What the user specifies."""
