"""The model's parts, and its likelihood."""
