"""A first audit.toml, guessed from a file's columns."""
