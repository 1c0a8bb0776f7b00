"""Distances, directions and local planes on the globe."""
