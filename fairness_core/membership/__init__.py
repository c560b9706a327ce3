"""Who belongs to which group, as weights: fitted once, and then only applied."""
