"""The home folder, and the content-addressed store in it."""
