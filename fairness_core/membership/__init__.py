"""Who belongs to which group, as weights, and the group means that every measure is built on."""
