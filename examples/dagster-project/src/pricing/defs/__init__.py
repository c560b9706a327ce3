"""The assets and components that Dagster loads."""
