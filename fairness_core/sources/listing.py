"""Which files a `records` setting means."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from fairness_core.errors import InputError
from fairness_core.spec import AuditSpec
from fairness_core.spelling import listing

TEXT = (".csv", ".tsv", ".tab", ".psv", ".txt")
COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_KNOWN = (*TEXT, *COMPRESSED, *PARQUET, *WORKBOOK)
_PART = re.compile(r"part-[\w-]+|\d{6}_\d+")  # What Spark and Hive call a piece of text.
_LITTER = re.compile(r"(?i)^([._]|~\$|readme)|\.(tmp|part|crdownload|toml)$")
_MARK = re.compile(r"\.|~\$|_(SUCCESS|started|committed|(common_)?metadata)|.*\.toml$")
"""Hidden files, Excel's locks, Spark's markers and settings, which never hold records."""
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
    files = {file for file, is_read in _walk(pattern, base) if is_read}
    if not files:
        raise InputError(
            f"No file of records matches {base / pattern}. Give the path of a CSV, TSV, Parquet "
            "or Excel file, of a folder of them, or a glob such as records/*.csv."
            + "".join(f" {notice}" for notice in passed_over(pattern, base))
        )
    for folder in sorted({up for f in filter(is_parquet, files) for up in f.resolve().parents}):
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


def passed_over(pattern: str, base: Path) -> list[str]:
    """A notice of whatever `pattern` takes in that is not read, but for programs' own markers."""
    unread = (file for file, is_read in _walk(pattern, base) if not is_read) if pattern else ()
    names = sorted({os.path.relpath(file, base) for file in unread if not _MARK.match(file.name)})
    why = "Not read, since by their names they are not finished records in a known format"
    return [f"{why}: {listing(names, 100, 200)}."] if names else []


def is_parquet(path: Path) -> bool:
    """By its name or, since Athena and Hive give none that tells, by its first bytes."""
    if (suffix := path.suffix.lower()) in _KNOWN:
        return suffix in PARQUET
    with suppress(OSError), path.open("rb") as file:
        return file.read(4) == b"PAR1"
    return False


def _walk(pattern: str, base: Path) -> Iterator[tuple[Path, bool]]:
    """Each file, and each folder that is not entered, with whether it is read."""
    pattern = str(Path(pattern).expanduser()) if pattern.startswith("~/") else pattern
    if (base / pattern).is_file():
        yield base / pattern, True
    else:
        names = glob.glob(pattern, root_dir=base, recursive=True)  # noqa: PTH207
        for name in [pattern] if (base / pattern).is_dir() else names:
            yield from _within(base / name)


def _within(path: Path) -> Iterator[tuple[Path, bool]]:
    if not path.is_dir():
        yield path, path.is_file() and not _LITTER.search(path.name)
    elif commits := [file for file in path.glob(f"{DELTA_LOG}/*.json") if file.stem.isdigit()]:
        yield max(commits), True
    else:
        for entry in path.iterdir():
            if entry.is_dir():  # A link to a folder is not followed, since it may lead back here.
                wanted = not (entry.is_symlink() or _LITTER.search(entry.name))
            else:
                wanted = entry.suffix.lower() in _KNOWN or bool(_PART.fullmatch(entry.name))
                wanted = wanted or (entry.is_file() and is_parquet(entry))
            yield from _within(entry) if wanted else [(entry, False)]
