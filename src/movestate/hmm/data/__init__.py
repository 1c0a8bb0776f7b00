"""From the user's table to the arrays that the likelihood reads."""
