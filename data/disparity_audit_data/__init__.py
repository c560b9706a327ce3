"""Bundled public tables."""
