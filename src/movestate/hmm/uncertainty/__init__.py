"""How well the data determine an estimate."""
