"""Users' files, as they are, to typed tables."""

from typing import TYPE_CHECKING

from fairness_core.lazy import lazy_exports
from fairness_core.sources.listing import find_files
from fairness_core.sources.summary import SET_ASIDE_FILE, PeriodRecords, RecordsSummary

if TYPE_CHECKING:
    from fairness_core.sources.read import from_frame, read_records

__all__ = [
    "SET_ASIDE_FILE",
    "PeriodRecords",
    "RecordsSummary",
    "find_files",
    "from_frame",
    "read_records",
]


# Listing files and loading a summary must not pay for pandas.
__getattr__ = lazy_exports(__name__, {"from_frame": "read", "read_records": "read"})
