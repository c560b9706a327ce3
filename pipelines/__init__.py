"""Orchestration: Dagster assets, checks, automation, storage and the command line."""

from typing import TYPE_CHECKING

from fairness_core.lazy import lazy_exports

if TYPE_CHECKING:
    from pipelines.defs.component import DisparityAudit

__all__ = ["DisparityAudit"]

__getattr__ = lazy_exports(__name__, {"DisparityAudit": "defs.component"})


def __dir__() -> list[str]:
    """`dg` finds components by listing this module."""
    return [*globals(), *__all__]
