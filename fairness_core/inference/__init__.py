"""From per-row values to group means, intervals, ranges and verdicts."""
