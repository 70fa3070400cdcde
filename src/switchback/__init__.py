"""Pre-registered optimizer experiments: freeze predictions, fit a grid, judge it."""
