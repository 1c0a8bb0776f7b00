"""From a table of fixes to the arrays that the filter reads."""
