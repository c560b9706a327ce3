"""The table of rules, and the one judge that applies it to a period, a segment or a pool."""
