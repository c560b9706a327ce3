"""Every estimator on six rosters of real people whose race is recorded."""
