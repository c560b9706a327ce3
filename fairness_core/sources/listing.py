"""Which files a `records` setting means."""

import glob
from pathlib import Path

from fairness_core.errors import InputError
from fairness_core.spec import AuditSpec

TEXT = (".csv", ".tsv", ".tab", ".psv", ".txt")
COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def find_files(spec: AuditSpec, base: Path) -> list[Path]:
    """The audit's files, in order. `base` is the folder of the settings file."""
    return expand(spec.records, base)


def expand(pattern: str, base: Path) -> list[Path]:
    """The files that a path, a folder or a glob stands for."""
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
    return sorted(files)


def _records_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.is_file() and not _is_litter(path.name) else []
    return [
        file
        for file in path.rglob("*")
        if file.suffix.lower() in (*TEXT, *COMPRESSED, *PARQUET, *WORKBOOK)
        and not any(_is_litter(part) for part in file.relative_to(path).parts)
        and file.is_file()
    ]


def _is_litter(name: str) -> bool:
    """Hidden files, Excel's locks, Spark's markers, unfinished copies, settings and notes."""
    name = name.lower()
    return name.startswith((".", "~$", "_", "readme")) or name.endswith(
        (".tmp", ".part", ".crdownload", ".toml")
    )
