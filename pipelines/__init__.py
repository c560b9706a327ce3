"""Orchestration: Dagster assets, checks, automation, storage and the command line."""
