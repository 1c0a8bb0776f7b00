"""What the results of every model share."""
