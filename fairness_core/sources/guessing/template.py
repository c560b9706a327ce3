"""A guess at the settings, written as an audit.toml with comments."""

import json
from typing import Any

from fairness_core.sources.guessing.guess import Guess
from fairness_core.spec import Policy

_ROLE_NOTES = {
    "id": "a repeat within a period is set aside as a duplicate",
    "surname": "",
    "first_name": "",
    "full_name": '"Last, First" or "First Last"',
    "zip": "",
    "tract": "",
    "date": "puts each record in a period",
    "reported_group": "known for all rows, some or none",
    "truth": "what the decision tried to predict, 0 or 1",
    "sex": "first names carry sex, and this takes it out of the estimates",
    "age": "first names carry age, too",
}
_WORTH_ASKING = ("zip", "date", "reported_group", "truth")


def open_questions(guess: Guess) -> list[str]:
    """The settings that the user must fill in, which the file marks with FILL IN."""
    asked = {
        "columns.surname": not guess.roles.keys() & {"surname", "full_name", "reported_group"},
        "outcome.column": not guess.outcome,
        "outcome.favourable": not guess.favourable,
        "files.date_order": guess.date_order_needed,
    }
    return [key for key, is_open in asked.items() if is_open]


def render(guess: Guess, name: str, records: str, sheet: str | None = None) -> str:
    """The text of an audit.toml."""
    sections = [
        [
            "# Guessed by `disparity init`. Read it through, then try it with `disparity check`.",
            _line("name", name),
            _line("records", records, "a file, folder or glob, relative to this file"),
            _line("period", guess.period, "month, quarter or year", on="date" in guess.roles),
            _line("reference_group", guess.reference_group, "the others are compared with it"),
            _line("segments", ["state"], "repeat the findings by these columns", on=False),
        ],
        _columns(guess),
        _features(guess),
        _outcome(guess),
        [
            "[group_names]  # your words for white, black, hispanic, api, aian and multiracial",
            *(
                _line(_toml(word), "", '"" counts as not reported', on=False)
                for word in guess.unmapped
            ),
        ]
        if guess.unmapped
        else [],
        [
            "[policy]  # your own thresholds; these are the defaults, and no legal standard",
            *(
                _line(key, getattr(Policy(), key), on=False)
                for key in ("min_impact_ratio", "pe_tolerance", "material_gap", "max_set_aside")
            ),
        ],
        [
            "[files]  # needed only where the file is ambiguous",
            _line(
                "date_order",
                "mdy",
                "FILL IN: " * guess.date_order_needed + '"mdy" if 01/02 is in January, else "dmy"',
                on=False,
            ),
            _line("decimal", ".", '"," if 1,234 is about one', on=False),
            _line("sheet", sheet or "Sheet1", on=bool(sheet)),
        ],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _columns(guess: Guess) -> list[str]:
    lines = ["[columns]"]
    if "columns.surname" in open_questions(guess):
        lines.append(_line("surname", "", "FILL IN: this, full_name or reported_group", on=False))
    return lines + [
        _line(role, guess.roles.get(role, ""), note, on=role in guess.roles)
        for role, note in _ROLE_NOTES.items()
        if role in guess.roles or role in _WORTH_ASKING
    ]


def _features(guess: Guess) -> list[str]:
    return [
        "# Keep only the factors that may rightly move the outcome: the adjusted gap excuses",
        "# whatever they explain, including a stand-in for race.",
        _line("features", guess.features),
        _line(
            "categorical",
            guess.categorical,
            "features whose numbers are codes",
            on=bool(guess.categorical),
        ),
        *(f"# Left out {_toml(name)}: {reason}." for name, reason in guess.left_out.items()),
    ]


def _outcome(guess: Guess) -> list[str]:
    wanted = '"low" if a person wants less of it (a price), "high" if more (an approval)'
    lines = [
        "[outcome]",
        _line(
            "column",
            guess.outcome or "",
            "FILL IN: " * (not guess.outcome) + "the decision under audit",
            on=bool(guess.outcome),
        ),
        _line("kind", "binary" if guess.binary else "continuous", "continuous or binary"),
        _line(
            "favourable",
            guess.favourable or "low",
            "FILL IN: " * (not guess.favourable) + wanted,
            on=bool(guess.favourable),
        ),
    ]
    if guess.positive:
        lines.append(_line("positive", guess.positive, "counts as 1, and every other word as 0"))
    if not guess.binary:
        lines.append(
            _line("threshold", 1000, "at or above it is a decision, for impact ratios", on=False)
        )
    if "truth" in guess.roles:
        # The truths that are recognised are all bad news, which a favourable decision denies.
        predicts = 0 if guess.favourable == "high" else 1
        lines.append(_line("predicts", predicts, "the truth that a positive decision predicts"))
    return lines


def _line(key: str, value: Any, note: str = "", *, on: bool = True) -> str:
    setting = f"{'' if on else '# '}{key} = {_toml(value)}"
    return f"{setting:<32}  # {note}" if note else setting


def _toml(value: Any) -> str:
    # JSON's strings and lists are TOML's, but for one control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
