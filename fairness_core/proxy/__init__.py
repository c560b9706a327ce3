"""From names and places to group probabilities."""
