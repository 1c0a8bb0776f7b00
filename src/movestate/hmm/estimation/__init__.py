"""From a likelihood to its best sound maximum."""
