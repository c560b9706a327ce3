"""The home, and making each thing in it once."""
