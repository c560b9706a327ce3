"""Finding the header among a file's first rows, and the user's columns in the header."""

import re
import tomllib
from collections.abc import Collection, Sequence
from functools import cache
from statistics import mode
from typing import Any

from disparity_audit_data import FOLDER
from fairness_core.errors import InputError
from fairness_core.spelling import fold, listing, suggestion

HEAD_ROWS = 100  # A judgement: titles and notes above a header take a few rows, never a page.

_HEADING = re.compile(
    r"(?i)(?<![a-z])((sur|last|first|full|[lf])?name|zip(code)?|date|id|race|sex|gender|age|last"
    r"|first|group)(?![a-z])"
)
_SHORT_PHRASE = re.compile(r"[\w .#()/-]{1,40}")
_NUMBER = re.compile(r"[^A-Za-z]*\d[^A-Za-z]*")

Fit = tuple[int, int]
"""How well a row serves as the header: the wanted columns in it, then its count of names."""


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> tuple[int, Fit]:
    """The first of `rows` that fits best as a header, which passes over titles and notes."""
    keys = set(map(fold, wanted))
    widths = [len(row) for row in rows if any(row)]
    if not widths:
        return 0, (0, 0)
    # A title with commas in it is wide too, but the rows below it are not.
    usual = mode(reversed(widths))
    fits = []
    for row in rows:
        names = {fold(cell) for cell in row if not _NUMBER.fullmatch(cell)} - {""}
        fits.append((len(keys.intersection(map(fold, row))), min(len(names), usual)))
    return fits.index(max(fits)), max(fits)


@cache
def hmda_definitions() -> dict[str, Any]:
    return tomllib.loads((FOLDER / "hmda.toml").read_text("utf-8"))


def hmda_header(lines: Sequence[str]) -> tuple[list[str], int] | None:
    """The names and the lines to skip, for a HMDA file in a layout that has no header."""
    skip = int(bool(lines) and lines[0].startswith("1|"))  # A submission's transmittal sheet.
    row = "".join(lines[skip : skip + 1])
    fields = hmda_definitions()["fields"].get(str(width := row.count("|") + 1))
    if not (fields and re.match(r"(2|20\d\d)\|[\w-]{1,20}\|", row)):
        return None
    return [fields.get(str(n), f"field_{n}") for n in range(1, width + 1)], skip


def is_heading(header: Sequence[str]) -> bool:
    """Whether a row plainly holds column names. One that may be a person is never quoted."""
    return any(_HEADING.search(cell) and _SHORT_PHRASE.fullmatch(cell) for cell in header)


def position(header: Sequence[str], name: str, file: str) -> int | None:
    """Where the column `name` is, whatever its case and spacing."""
    exact = [index for index, cell in enumerate(header) if cell.strip() == name]
    found = exact or [index for index, cell in enumerate(header) if fold(cell) == fold(name)]
    if len(found) > 1:
        raise InputError(f'{file} has {len(found)} columns called "{name}". Rename all but one.')
    return found[0] if found else None


def locate(
    header: Sequence[str], wanted: dict[str, str], file: str, optional: Collection[str] = ()
) -> dict[str, int]:
    """The position of each wanted column. `wanted` gives the setting that asks for each."""
    positions = {name: position(header, name, file) for name in wanted}
    found = {name: index for name, index in positions.items() if index is not None}
    missing = [name for name in wanted if name not in found and name not in optional]
    if not missing:
        return found
    named = ", ".join(f'"{name}" ({wanted[name]})' for name in missing)
    if not (found or is_heading(header)):
        raise InputError(f"{file} has no column {named}. Does it have a row of column names?")
    columns = [cell for cell in header if cell.strip()]
    unused = [cell for index, cell in enumerate(header) if index not in found.values()]
    raise InputError(
        f"{file} has no column {named}.{suggestion(missing[0], unused)} "
        f"Its columns are {listing(columns)}."
    )
