"""The export of an alternative: its rule as JSON, as a workbook to work by hand, and as SQL."""

import json
from collections.abc import Iterator
from hashlib import sha256
from os.path import lexists
from pathlib import Path
from tempfile import TemporaryDirectory

from fairness_core.errors import InputError
from fairness_core.remedies.rule import RULE_FILE, Curve, Levels, Rule, Term
from fairness_core.remedies.search_and_survey_results import Alternatives
from fairness_core.report.exports import write_sheets
from fairness_core.report.prose.rules import table_rows, workings
from fairness_core.report.sheets import Sheet
from fairness_core.spelling import fold, listing, suggestion

WORKBOOK, QUERY = "rule.xlsx", "rule.sql"
FILES = (RULE_FILE, WORKBOOK, QUERY)
_DIGESTS, _UNSIGNED = "sha256", "0" * 64
"""rule.json holds the digest of each file of its export. Its own is taken with zeros there."""


def export_alternative(
    search: Alternatives, folder: Path | str, name: str | int | None = None
) -> list[Path]:
    """Write an alternative's rule, which `load_alternative` applies to new applicants.

    Args:
        search: From `find_alternatives`, or a report's `alternatives`.
        folder: Where to write. It is made if need be. An earlier export in it is replaced, unless
            one of its files has been changed.
        name: One of the search's `alternatives`, by its name or its number from 1. By default the
            recommended one.

    Returns:
        The files: rule.json, rule.xlsx and, for a scorecard or a rate table, rule.sql. They hold
        no name, group or record.

    Raises:
        InputError: There is no such rule, or the folder cannot take it.

    Example:
        >>> export_alternative(find_alternatives(frame, settings), "new_rule")  # doctest: +SKIP
        [PosixPath('new_rule/rule.json'), PosixPath('new_rule/rule.xlsx'), ...]
    """
    from fairness_core.remedies.rule_sql import to_sql

    rule, folder = _chosen(search, name), Path(folder)
    check_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".draft-") as draft:
        write_sheets(_sheets(rule), Path(draft, WORKBOOK))
        if rule.is_table:
            Path(draft, QUERY).write_bytes(to_sql(rule).encode())
        Path(draft, RULE_FILE).write_bytes(_signed(rule, Path(draft)))
        if not rule.is_table:
            (folder / QUERY).unlink(missing_ok=True)  # It would be another rule's.
        written = [Path(draft, each) for each in FILES if Path(draft, each).exists()]
        return [each.replace(folder / each.name) for each in written]


def check_folder(folder: Path) -> None:
    """Refuse a place that is no folder, or where an export would replace something else."""
    if not next(each for each in (folder, *folder.resolve().parents) if each.exists()).is_dir():
        raise InputError(f"{folder} is no folder, and cannot be made one. Name another.")
    if taken := [name for name in FILES if lexists(folder / name) and not _is_ours(folder, name)]:
        raise InputError(
            f"{folder} has {listing(taken)}, which no export wrote in that form. Nothing was "
            "written. Name another folder, or move that out of this one."
        )


def _signed(rule: Rule, draft: Path) -> bytes:
    """rule.json, with the digests of itself and of the files that are in `draft`."""
    digests = {path.name: sha256(path.read_bytes()).hexdigest() for path in sorted(draft.iterdir())}
    fields = {_DIGESTS: {RULE_FILE: _UNSIGNED} | digests} | rule.model_dump(mode="json")
    content = (json.dumps(fields, indent=1, ensure_ascii=False) + "\n").encode()
    return content.replace(_UNSIGNED.encode(), sha256(content).hexdigest().encode(), 1)


def _is_ours(folder: Path, name: str) -> bool:
    """Whether an export wrote the file, and it is unchanged."""
    try:
        digest = json.loads((folder / RULE_FILE).read_bytes())[_DIGESTS][name]
        content = (folder / name).read_bytes().replace(str(digest).encode(), _UNSIGNED.encode(), 1)
    except (OSError, ValueError, LookupError, TypeError):
        return False
    return sha256(content).hexdigest() == digest and not (folder / name).is_symlink()


def _chosen(search: Alternatives, name: str | int | None) -> Rule:
    if name is None and not search.recommended:
        raise InputError(
            "No rule is recommended, so none was exported. To export one all the same, name it "
            "with --rule, by its number on the page of the search."
        )
    wanted, numbered = str(name or search.recommended), enumerate(search.alternatives, start=1)
    found = [each for n, each in numbered if fold(wanted) in (str(n), fold(each.name))]
    if not (chosen := search.named(wanted) or next(iter(found), None)):
        names = [each.name for each in search.alternatives]
        raise InputError(
            f"The search has no rule {listing([wanted])}. Give a name, or a number from 1 to "
            f"{len(names)}.{suggestion(wanted, names)}"
        )
    if not chosen.rule:
        raise InputError("This search was stored without its rules. Run it again.")
    return chosen.rule


def _sheets(rule: Rule) -> dict[str, Sheet]:
    about: dict[str, object] = {"outcome": rule.outcome, "features": ", ".join(rule.features)}
    about |= {"base rate": rule.base} if rule.multiplies else {}
    about |= {"cutoff": rule.cutoff} if rule.gives == "decision" else {}
    steps = enumerate(workings(rule), start=1)
    about |= {f"step {number}": step for number, step in steps}
    tables: dict[str, Sheet] = {
        "Rule": [{"field": key, "value": value} for key, value in about.items()]
    }
    if rule.is_table:
        title, unit = ("Rate table", "relativity") if rule.multiplies else ("Scorecard", "points")
        tables[title] = [row for term in rule.terms for row in _rows(term, unit)]
    if rule.scale:
        tables["Scale"] = [{"points": x, "outcome": y} for x, y in rule.scale.values]
    read_as = [
        {"feature": feature, "cell": code, "is read as": meaning}
        for feature, own in rule.reading.items()
        for code, meaning in (own.recode | dict.fromkeys(own.missing, "blank")).items()
    ]
    return tables | ({"Codes": read_as} if read_as else {})


def _rows(term: Term, unit: str) -> Iterator[dict[str, object]]:
    if isinstance(term, Levels | Curve):
        for kind, key, value in table_rows(term):
            yield {"feature": term.feature, "row": kind, "value": key, unit: value}
