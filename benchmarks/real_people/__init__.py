"""Every estimator on twelve rosters of real people whose race is recorded."""
