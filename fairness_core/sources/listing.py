"""Which files a `records` setting means."""

import glob
from fnmatch import fnmatch
from pathlib import Path

from fairness_core.errors import InputError
from fairness_core.spec import AuditSpec

TEXT = (".csv", ".tsv", ".tab", ".psv", ".txt")
COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
QUERY = "source.query"
"""What a query is called wherever a file would be named."""
DELTA_LOG = "_delta_log"
_TABLE_MARKS = {
    f"{DELTA_LOG}/*.json": "Delta Lake",
    "metadata/*.metadata.json": "Apache Iceberg",
    ".hoodie/hoodie.properties": "Apache Hudi",
}
"""Tables whose folders keep deleted rows, each known by a file that only it has."""


def find_files(spec: AuditSpec, base: Path) -> list[Path]:
    """The audit's files, in order. `base` is the folder of the settings file."""
    return [] if spec.source else expand(spec.records, base)


def expand(pattern: str, base: Path) -> list[Path]:
    """The files that a path, a folder or a glob stands for.

    A Delta table is listed as the newest commit in its log, which changes just when its rows do.
    """
    pattern = str(Path(pattern).expanduser()) if pattern.startswith("~/") else pattern
    if (base / pattern).is_file():
        return [base / pattern]
    if (base / pattern).is_dir():
        matches = [base / pattern]
    else:
        matches = [base / name for name in glob.glob(pattern, root_dir=base, recursive=True)]  # noqa: PTH207
    files = {file for match in matches for file in _records_in(match)}
    if not files:
        raise InputError(
            f"No file of records matches {base / pattern}. Give the path of a CSV, TSV, Parquet "
            "or Excel file, of a folder of them, or a glob such as records/*.csv."
        )
    for folder in sorted({up for f in files if f.suffix in PARQUET for up in f.resolve().parents}):
        for kind in (kind for mark, kind in _TABLE_MARKS.items() if any(folder.glob(mark))):
            mend = "Give that whole folder" if kind == "Delta Lake" else "Export the table"
            raise InputError(
                f"{folder} is a table of {kind}, whose Parquet files also hold rows that were "
                f"deleted. {mend} as the records, or query it under [source]."
            )
    return sorted(files)


def would_list(pattern: str, base: Path, path: Path) -> bool:
    """Whether a file written at `path` would be among those that `pattern` stands for."""
    wanted, path = (base / Path(pattern).expanduser()).resolve(), path.resolve()
    # In `fnmatch` a star crosses folders, as it does in a glob only if it is doubled.
    deep = "**" in pattern
    return any(
        fnmatch(str(each), str(wanted).replace("**/", "")) if deep else each.match(str(wanted))
        for each in (path, *path.parents)
    )


def _records_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.is_file() and not _is_litter(path.name) else []
    if commits := [file for file in path.glob(f"{DELTA_LOG}/*.json") if file.stem.isdigit()]:
        return [max(commits)]
    entries = filter(_may_hold_records, path.iterdir())
    return [file for entry in entries for file in _records_in(entry)]


def _may_hold_records(entry: Path) -> bool:
    if entry.is_dir():  # A link to a folder is not followed, since it may lead back here.
        return not (entry.is_symlink() or _is_litter(entry.name))
    return entry.suffix.lower() in (*TEXT, *COMPRESSED, *PARQUET, *WORKBOOK)


def _is_litter(name: str) -> bool:
    """Hidden files, Excel's locks, Spark's markers, unfinished copies, settings and notes."""
    name = name.lower()
    return name.startswith((".", "~$", "_", "readme")) or name.endswith(
        (".tmp", ".part", ".crdownload", ".toml")
    )
