"""The parameters, their likelihood, and the search for its maximum."""
