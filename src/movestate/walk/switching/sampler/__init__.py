"""The Markov chain sampler, which sees only arrays."""
