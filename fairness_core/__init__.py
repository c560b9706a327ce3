"""Measure disparities between groups, with or without a record of who belongs to which."""
