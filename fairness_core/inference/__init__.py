"""From per-row values to group means, their intervals and ranges, and evidence."""
