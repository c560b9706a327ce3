"""A guess at the settings, written as an audit.toml with comments."""

import json
from typing import Any

from fairness_core.sources.guessing.model import Guess
from fairness_core.spec import Policy
from fairness_core.spelling import listing, toml_key

_ROLE_NOTES = {
    "id": "a repeat within a period is set aside as a duplicate",
    "surname": "",
    "first_name": "",
    "full_name": '"Last, First" or "First Last"',
    "co_surname": "of a second applicant",
    "co_first_name": "",
    "co_full_name": "of a second applicant",
    "zip": "",
    "tract": "",
    "minority_share": "the tract's minority percentage, to compare places",
    "date": "puts each record in a period",
    "reported_group": "known for all rows, some or none",
    "reported_ethnicity": "Hispanic of any race is hispanic",
    "truth": "what the decision tried to predict, 0 or 1",
    "loss": "incurred over the row's exposure; the premium is tested against it",
    "claim_count": "how many claims make up the loss",
    "sex": "for an audit by sex; first names carry it, too",
    "age": "for an audit by age; first names carry it, too",
    "weight": "how much a row counts",
    "cluster": "rows of one person or household are not independent",
    "officer": "who decided; each is ranked by their adjusted gap",
}
_WORTH_ASKING = ("zip", "date", "reported_group", "truth")
_OUTCOME_NOTES: dict[str, tuple[Any, str]] = {  # Each with the example that is shown if it is open.
    "column": ("", "the decision under audit"),
    "kind": ("", "continuous or binary"),
    "positive": ([1], "the values that count as 1"),
    "favourable": (
        "low",
        '"low" if a person wants less of it (a price), "high" if more (an approval)',
    ),
    "limit": (0, "the smallest gap that matters to you, in the outcome's units"),
    "per": ("", "the premium is what was earned over this exposure, and not a rate"),
    "only": ({}, "the rows that have this outcome"),
    "unobserved": ([], "factors that the decision used and the file lacks"),
    "match_on": ([], "`disparity files` matches exactly on these"),
    "match_within": ({}, "and within this factor on these"),
    "reasons": ([], "shown with those files"),
}


def open_questions(guess: Guess) -> list[str]:
    """The settings that the user must fill in, which the file marks with FILL IN."""
    asked = {
        "columns.surname": not guess.roles.keys() & {"surname", "full_name", "reported_group"},
        **{f"outcome.{k}": True for each in guess.outcomes for k, v in each.items() if v is None},
        "[only]": not all(guess.only.values()),
        "[recode]": not all(any(meanings.values()) for meanings in guess.recode.values()),
        "files.date_order": guess.date_order_needed,
        "files.date_format": "date" in guess.roles and len(guess.date_formats) > 1,
    }
    return [key for key, is_open in asked.items() if is_open]


def render(guess: Guess, name: str, records: str, sheet: str | None = None) -> str:
    """The text of an audit.toml."""
    possible = ["race", *(by for by in ("sex", "age") if by in guess.roles)]
    order = "FILL IN: " * guess.date_order_needed + '"mdy" if 01/02 is in January, else "dmy"'
    formats = f"FILL IN: one of {listing(guess.date_formats)}" * (len(guess.date_formats) > 1)
    sections = [
        [
            "# Guessed by `disparity init`. Read it through, then try it with `disparity check`.",
            _line("name", name),
            _line("records", records, "a file, folder or glob, relative to this file"),
            _line("period", guess.period, "month, quarter or year", on="date" in guess.roles),
            _line("reference_group", guess.reference_group, "the others are compared with it"),
            _line("attributes", guess.attributes or possible, on=bool(guess.attributes)),
            _line("segments", ["state"], "repeat the findings by these columns", on=False),
        ],
        _columns(guess),
        _features(guess),
        ["[columns.contributions]  # the model's own attributions, by feature"]
        * bool(guess.contributions)
        + [_line(feature, column) for feature, column in guess.contributions.items()],
        *(_outcome(guess, outcome) for outcome in guess.outcomes),
        *_proposals(guess),
        _section(guess, "only", "the rows in scope", "the values that are decisions"),
        _section(guess, "missing", "codes that mean no value"),
        _section(guess, "recode", "what codes stand for", '"Hispanic", "Not Hispanic" or ""'),
        [
            "[group_names]  # your words for white, black, hispanic, api, aian and multiracial",
            *(_line(word, "", '"" counts as not reported', on=False) for word in guess.unmapped),
        ]
        * bool(guess.unmapped),
        _redlining(guess),
        _policy(guess),
        [
            "[files]  # needed only where the file is ambiguous",
            _line("date_order", "mdy", order, on=False),
            _line("date_format", "sas", formats, on=False),
            _line("timezone", "America/Chicago", "in which an instant gets its period", on=False),
            _line("decimal", ".", '"," if 1,234 is about one', on=False),
            _line("sheet", sheet or "Sheet1", on=bool(sheet)),
        ],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _columns(guess: Guess) -> list[str]:
    lines = [_noted("[columns]", guess.notes.get("columns", ""))]
    if "columns.surname" in open_questions(guess):
        lines.append(_line("surname", "", "FILL IN: this, full_name or reported_group", on=False))
    return lines + [
        _line(role, guess.roles.get(role, ""), note, on=role in guess.roles)
        for role, note in _ROLE_NOTES.items()
        if role in guess.roles or role in _WORTH_ASKING
    ]


def _features(guess: Guess) -> list[str]:
    codes = "features whose numbers are codes"
    return [
        "# Keep only the factors that may rightly move the outcome: the adjusted gap excuses",
        "# whatever they explain, including a stand-in for race.",
        _line("features", guess.features),
        _line("categorical", guess.categorical, codes, on=bool(guess.categorical)),
        *(f"# Left out {_toml(name)}: {reason}." for name, reason in guess.left_out.items()),
    ]


def _outcome(guess: Guess, outcome: dict[str, Any]) -> list[str]:
    heading = "[[outcomes]]" if guess.outcomes[1:] else "[outcome]"
    lines = [_noted(heading, guess.notes.get(outcome.get("name", ""), ""))]
    for key, value in outcome.items():
        example, note = _OUTCOME_NOTES.get(key, (None, ""))
        is_open = value is None
        note = "FILL IN: " * is_open + note * (outcome is guess.outcomes[0] or key == "limit")
        lines.append(_line(key, example if is_open else value, note, on=not is_open))
    if guess.cutoffs and outcome is guess.outcomes[0]:
        middle = guess.cutoffs[len(guess.cutoffs) // 2]
        lines += [
            _line("threshold", middle, "your cutoff; it brings the verdicts on errors", on=False),
            _line("cutoffs", guess.cutoffs, "others to try; the default is the deciles", on=False),
        ]
    elif outcome.get("kind") == "continuous":
        lines += [
            _line("unit", "$", "what it is measured in", on=False),
            _line("limit", 25, _OUTCOME_NOTES["limit"][1], on=False),
            _line("threshold", 1000, "at or above it is a decision, for impact ratios", on=False),
        ]
    if "loss" in guess.roles:
        lines.append(_line("loss_cap", 100_000, "each row's loss is capped here", on=False))
    if guess.has_blanks:
        note = "if a blank means that no decision was made, and not that it was lost"
        lines.append(_line("blank", "undecided", note, on=False))
    if "truth" in guess.roles:
        # The truths that are recognised are all bad news, which a favourable decision denies.
        predicts = 0 if outcome["favourable"] == "high" else 1
        lines.append(_line("predicts", predicts, "the truth that a positive decision predicts"))
    return lines


def _proposals(guess: Guess) -> list[list[str]]:
    """Each further outcome as comments, after one line that says how to take it up."""
    rename = ", and write [[outcomes]] for [outcome] above" * (not guess.outcomes[1:])
    blocks = [
        [_noted("# [[outcomes]]", note), *(_line(*each, on=False) for each in outcome.items())]
        for outcome, note in guess.proposed
    ]
    return blocks and [[f"# To audit one of these too, remove its # signs{rename}."], *blocks]


def _section(guess: Guess, name: str, note: str, wanted: str = "") -> list[str]:
    """A table of columns, if the guess has any. One without values is for the user to fill in."""
    lines = []
    for column, values in getattr(guess, name).items():
        known = any(values.values()) if isinstance(values, dict) else bool(values)
        lines.append(_line(column, values, "" if known else f"FILL IN: {wanted}", on=known))
    return lines and [_noted(f"[{name}]", guess.notes.get(name, note)), *lines]


def _redlining(guess: Guess) -> list[str]:
    """It is on where the file is one lender's, and waits for a lender where it is a market's."""
    if guess.lender is None:
        return []
    on, peers = bool(guess.lender), "all lenders' records, from the FFIEC's HMDA Data Browser"
    return [
        _noted("# " * (not on) + "[redlining]", "where the lender lends, against its peers"),
        _line("lender", guess.lender, "the lender under review", on=on),
        _line("peers", "market.csv", peers, on=False),
        _line("shapes", "tracts.geojson", "for a map", on=False),
    ]


def _policy(guess: Guess) -> list[str]:
    keys = ("min_impact_ratio", "pe_tolerance", "material_gap", "max_set_aside")
    lines = [_line(key, getattr(Policy(), key), on=False) for key in keys]
    if guess.max_set_aside:
        why = "joint applications, and those without race or sex, are set aside"
        lines[-1] = _line("max_set_aside", guess.max_set_aside, why)
    return [
        "[policy]  # your own thresholds, and no legal standard; the defaults are shown",
        *lines,
    ]


def _line(key: str, value: Any, note: str = "", *, on: bool = True) -> str:
    setting = f"{'' if on else '# '}{toml_key(key)} = {_toml(value)}"
    return _noted(f"{setting:<32}", note) if note else setting


def _noted(text: str, note: str) -> str:
    # A note may quote the file's words, and a control character would end the comment.
    return f"{text}  # {''.join(filter(str.isprintable, note))}" if note else text


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{toml_key(k)} = {_toml(v)}" for k, v in value.items()) + " }"
    # JSON's strings and lists are TOML's, but for one control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
