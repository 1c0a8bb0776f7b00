"""Maximum likelihood for any model: the search over starts, the curvature at its end, and intervals."""
