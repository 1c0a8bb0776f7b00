"""The switching walk: a Bayesian model on a regular grid of times."""
