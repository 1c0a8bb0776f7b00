"""From fixes to steps and turns at one interval."""
