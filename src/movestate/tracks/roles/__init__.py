"""Which column gives the animal, the time and the position."""
