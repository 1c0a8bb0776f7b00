"""Fixes and their errors, as both walks read them."""
