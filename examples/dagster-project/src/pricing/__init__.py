"""An example of a team's own Dagster project."""
