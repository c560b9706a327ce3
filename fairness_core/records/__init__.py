"""Users' files, as they are, to typed tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairness_core.records.files import find_files
from fairness_core.records.summary import SET_ASIDE_FILE, PeriodRecords, RecordsSummary

if TYPE_CHECKING:
    from fairness_core.records.read import from_frame, read_records

__all__ = [
    "SET_ASIDE_FILE",
    "PeriodRecords",
    "RecordsSummary",
    "find_files",
    "from_frame",
    "read_records",
]


def __getattr__(name: str) -> Any:
    # Listing files and loading a summary must not pay for pandas.
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.read"), name)
