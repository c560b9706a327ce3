"""Users' files, as they are, to typed tables.

`read_file` reads one file, `summarise` lists the periods of several, and `assemble_period` makes
one period's table. `read_records` and `from_frame` do all three.
"""

from typing import TYPE_CHECKING

from fairness_core.lazy import lazy_exports
from fairness_core.sources.conventions import read_together
from fairness_core.sources.file_records import Conventions, FileRecords
from fairness_core.sources.listing import QUERY, find_files, passed_over
from fairness_core.sources.summary import SET_ASIDE_FILE, PeriodRecords, RecordsSummary
from fairness_core.sources.used_columns import reading_settings

if TYPE_CHECKING:
    from fairness_core.sources.formats.database import fetch
    from fairness_core.sources.one_file import read_file
    from fairness_core.sources.periods import assemble_period, summarise, write_set_aside
    from fairness_core.sources.read import (
        Listing,
        from_frame,
        ids_in_frame,
        listing_in_frame,
        listing_of,
        read_records,
    )

__all__ = [
    "QUERY",
    "SET_ASIDE_FILE",
    "Conventions",
    "FileRecords",
    "Listing",
    "PeriodRecords",
    "RecordsSummary",
    "assemble_period",
    "fetch",
    "find_files",
    "from_frame",
    "ids_in_frame",
    "listing_in_frame",
    "listing_of",
    "passed_over",
    "read_file",
    "read_records",
    "read_together",
    "reading_settings",
    "summarise",
    "write_set_aside",
]

# Listing files and periods must not pay for importing pandas.
__getattr__ = lazy_exports(
    __name__,
    {"read_file": "one_file", "assemble_period": "periods", "write_set_aside": "periods"}
    | {"summarise": "periods"}
    | dict.fromkeys(("Listing", "listing_of", "listing_in_frame", "ids_in_frame"), "read")
    | {"from_frame": "read", "read_records": "read", "fetch": "formats.database"},
)
