"""The public name files, read into one table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fairness_core.data.columns import FIRST_NAME, SURNAME
from fairness_core.data.table import Array
from fairness_core.errors import InputError
from fairness_core.proxy.groups import GROUPS, normalise
from fairness_core.proxy.settings import NameFiles
from fairness_core.sources.formats.opening import open_file
from fairness_core.sources.values.cells import as_text
from fairness_core.sources.values.numbers import to_numbers

OTHER_NAMES = "ALL OTHER NAMES"
"""The row that sums up the people whose names are too rare to list."""

CENSUS, EARLIER_CENSUS, VOTERS = "census", "earlier_census", "voters"

_PERCENT_HEADINGS = ["pctwhite", "pctblack", "pcthispanic", "pctapi", "pctaian", "pct2prace"]
_COUNT_HEADINGS = ["white", "black", "^hispanic", "asian", "indian", "two or more"]
_VOTER_HEADINGS = {"white": "white", "black": "black", "hispanic": "hispanic", "asian": "api"}
_FEWEST_VOTERS, _MAX_IN_SMALLEST_GROUP = 25, 20_000
"""Judgements: simple shares fit a smaller count by chance, and the search must end somewhere."""
_MOST_MISSING = 5
"""Points by which a name's percentages may miss 100. The CFPB's copy has rows that miss by one."""

# The Bureau's closing row for 2020, in the order of GROUPS. The bundled copy lacks it.
_OTHER_SURNAMES_2020 = np.array([20_437_177, 3_377_484, 7_728_879, 3_270_444, 269_118, 1_174_535])


def build_name_tables(files: NameFiles | None = None) -> pd.DataFrame:
    """One row per `part` of a name, `source` and `name`, with its `count` and group shares.

    A voter list's count may be missing, and its "other" is split between aian and multiracial.
    """
    files = files or NameFiles()
    tables = {
        (SURNAME, CENSUS): read_census_names(files.surnames),
        (SURNAME, EARLIER_CENSUS): read_census_names(files.earlier_surnames),
        (SURNAME, VOTERS): read_voter_names(files.voter_surnames),
        (FIRST_NAME, CENSUS): read_census_names(files.first_names),
        (FIRST_NAME, VOTERS): read_voter_names(files.voter_first_names),
    }
    return pd.concat(tables, names=["part", "source"]).droplevel(2).reset_index()


def read_census_names(path: Path) -> pd.DataFrame:
    """A Bureau name file, in the 2010 layout (percentages) or the 2020 one (counts)."""
    cells = _read_cells(path)
    count = _numbers(cells, r"\bcount\b", path)
    if _PERCENT_HEADINGS[0] in cells:
        percent = np.column_stack([_numbers(cells, each, path) for each in _PERCENT_HEADINGS])
        people = _fill_suppressed(percent)
        sound = np.abs(people.sum(axis=1) - 100) < _MOST_MISSING
    else:
        people = np.column_stack([_numbers(cells, each, path) for each in _COUNT_HEADINGS])
        sound = np.ones(len(people), dtype=bool)
    names = (cells["name"] if "name" in cells else cells.iloc[:, 0]).str.upper()
    sound &= (count > 0) & (people >= 0).all(axis=1) & (people.sum(axis=1) > 0)
    if not (sound := sound & ~names.duplicated().to_numpy()).all():
        raise InputError(
            f"{path}, line {cells.index[~sound][0]}: the name is repeated, or its counts are "
            "missing or impossible. Use the Census Bureau's file as it was published."
        )
    table = pd.DataFrame(normalise(people), columns=GROUPS)
    table.insert(0, "name", names.to_numpy())
    table.insert(1, "count", count)
    if path == NameFiles.surnames:
        other = _OTHER_SURNAMES_2020
        table.loc[len(table)] = [OTHER_NAMES, float(other.sum()), *normalise(other)]
    return table


def read_voter_names(path: Path) -> pd.DataFrame:
    """A list of Rosenman, Olivella and Imai."""
    raw = pd.read_csv(path, keep_default_na=False)
    table = raw.rename(columns=_VOTER_HEADINGS)
    table["aian"] = table["multiracial"] = raw["other"] / 2
    table["count"] = _denominators(raw[[*_VOTER_HEADINGS, "other"]].to_numpy())
    return table[["name", "count", *GROUPS]]


def _denominators(shares: Array) -> Array:
    """The fewest people who could give each row's shares, which have eight significant digits.

    The voter lists omit their counts, and this restores them. It is NaN for the rows, such as
    1, 0, 0, 0, 0, that say too little.
    """
    smallest, largest = np.where(shares > 0, shares, 1).min(axis=1), shares.max(axis=1)
    found, rows = np.full(len(shares), np.nan), np.arange(len(shares))
    for fewest in range(1, _MAX_IN_SMALLEST_GROUP):
        count = np.round(fewest / smallest[rows])
        whole = _is_whole(largest[rows] * count)  # This rules out nearly every row.
        whole[whole] = _is_whole(shares[rows[whole]] * count[whole, None]).all(axis=1)
        found[rows[whole]] = count[whole]
        if not len(rows := rows[~whole]):
            break
    return np.where(found >= _FEWEST_VOTERS, found, np.nan)


def _is_whole(people: Array) -> Array:
    return np.abs(people - people.round()) <= 1e-7 * people


def _read_cells(path: Path) -> pd.DataFrame:
    """The rows under the headings, as text. NULL, NA and TRUE are names."""
    source = open_file(path, str(path), ["name", "count"])
    parts = [
        pd.DataFrame(
            {index: as_text(cells).to_pandas() for index, cells in batch.cells.items()}
        ).set_axis(batch.lines)
        for batch in source.batches()
    ]
    cells = pd.concat(parts) if parts else pd.DataFrame()
    # Notes below the table fill only the first column.
    if (cells := cells[cells.iloc[:, 1:].notna().any(axis=1)]).empty:
        raise InputError(f"{path} lists no names. Use a Census Bureau name file.")
    return cells.set_axis([" ".join(cell.lower().split()) for cell in source.header], axis=1)


def _numbers(cells: pd.DataFrame, heading: str, path: Path) -> Array:
    """The one column whose heading matches: NaN if suppressed, and negative if unreadable."""
    matching = cells.filter(regex=heading)
    if matching.shape[1] != 1:
        word = heading.removeprefix("^").replace(r"\b", "")
        raise InputError(
            f'{path} needs exactly one column with "{word}" in its heading. '
            "Use the Census Bureau's file of names by race and Hispanic origin."
        )
    text = matching.iloc[:, 0].str.removesuffix("%").mask(matching.iloc[:, 0] == "(S)")
    numbers = to_numbers(pa.chunked_array(pa.array(text, pa.string())).combine_chunks())
    return np.where(np.isinf(numbers), -1, numbers)


def _fill_suppressed(percent: Array) -> Array:
    """Split what is left of 100% equally among a name's suppressed cells, as the CFPB does."""
    hidden = np.isnan(percent)
    rest = np.maximum(100 - np.nansum(percent, axis=1), 0) / np.maximum(hidden.sum(axis=1), 1)
    return np.where(hidden, rest[:, None], percent)
