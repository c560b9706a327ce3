"""Rewrites the tables of docs/verdicts.md from the rules and the register of checks."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from fairness_core.checks import REGISTER
from fairness_core.verdicts.peer_rules import NO_VERDICT, NOT_ASSESSED
from fairness_core.verdicts.rules import RULES

PAGE = Path("docs/verdicts.md")
"""From the root of the repository."""
EFFECTS = {
    "no_report": "No report",
    "no_verdict": "No verdict",
    "no_all_clear": "No all-clear",
    "caution": "Caution",
    "news": "News",
}


def tables() -> dict[str, str]:
    """In Markdown, by the name in the comment that stands above each on the page."""

    def rules(*effects: str) -> list[list[str]]:
        return [[f"`{r.code}`", r.when, r.effect] for r in RULES if r.effect in effects]

    barring = rules("no_verdict", "no_all_clear")
    checks = (
        [
            f"`{name}`",
            ", ".join(f"`{asset}`" for asset in each.assets.split()),
            each.claim,
            EFFECTS[each.effect] + f"; see `{each.rule}`" * bool(each.rule),
        ]
        for name, each in REGISTER.items()
    )
    markets = (
        [f"`{rule.__name__}`", rule.__doc__ or "", effect]
        for effect, some in (("Not assessed", NOT_ASSESSED), ("No verdict", NO_VERDICT))
        for rule in some
    )
    return {
        "markets": _table(["Rule", "When", "Effect"], markets),
        "no_range": _table(["Rule", "When"], (row[:2] for row in rules("no_range"))),
        "widens": _table(["Rule", "When, and how"], (row[:2] for row in rules("widens"))),
        "bars": _table(["Rule", "When", "Effect"], ([*r[:2], EFFECTS[r[2]]] for r in barring)),
        "checks": _table(["Check", "Asset", "It claims", "If it fails"], checks),
    }


def refreshed(page: str) -> str:
    """The text of docs/verdicts.md, with its tables regenerated from the rules and the checks."""
    made = tables()
    return re.sub(r"(<!-- table: (\w+) -->\n)(\|.*\n)*", lambda m: m[1] + made[m[2]], page)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *rest = (f"| {' '.join(' | '.join(row).split())} |\n" for row in (header, *rows))
    return first + "|---" * len(header) + "|\n" + "".join(rest)


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text("utf-8")), "utf-8")
