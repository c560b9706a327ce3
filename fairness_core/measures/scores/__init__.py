"""A score or a decision against real results: what a model validator measures, by group."""
