"""Simulated data with a known truth, for the tests and benchmarks. None of it is installed."""
