"""From files to tables, and back."""
