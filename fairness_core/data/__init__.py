"""Tables in blocks, their columns, and the sample that every measure reads."""
