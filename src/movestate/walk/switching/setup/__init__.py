"""From the model and the fixes to the arrays that the sampler reads."""
