"""The demo's example audits: two simulated books with a known truth, and UCI Adult."""
