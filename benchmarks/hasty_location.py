"""The code location of the short soak: the product's, with shorter waits between its ticks."""

from pipelines.definitions import defs
from pipelines.defs import automation

__all__ = ["defs"]

# Dagster's daemon looks at its sensors every five seconds at best.
automation.SENSOR_SECONDS = 5
automation.RETRY_SECONDS = (5, *automation.RETRY_SECONDS[1:])
