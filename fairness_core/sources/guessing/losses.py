"""Which columns hold the losses and claims behind a premium, and whether it is an earned one."""

import numpy as np

from fairness_core.data.exposure import MAX_ELASTICITY, elasticity
from fairness_core.sources.guessing.model import Column, Guess
from fairness_core.sources.guessing.outcome import HISTORY
from fairness_core.sources.outcomes import FEW_VALUES
from fairness_core.sources.profiles import ID_NAME
from fairness_core.sources.values.numbers import to_numbers

_PREMIUM = r"\bprem(ium)?\b|\b(price|rate|quote|tariff)\b"
_AMOUNTS = [  # Earlier patterns are surer.
    r"\b(ultimate|incurred)\b",
    r"\b(claims?|clms?|loss(es)?) ?(amount|amt|costs?|total)|^(total )?loss(es)?$",
    r"\b(claims?|clms?|loss(es)?)\b|indemnity",
]
_COUNTS = r"^n ?(claims?|clms?)$|claim ?nb|^(claims|clms)$|\b(claims?|clms?) (count|cnt)\b"
_COUNTS += r"|^(num|number|count|nb|nbr)( of)? ?(claims|clms)$"
_NO_TOTAL = r"ratio|expect|predict|model|\b(avg|average|mean|per|rate|date|year|score|limit)\b"


def guess_losses(
    guess: Guess, free: dict[str, Column], outcome: Column | None, exposure: Column | None
) -> None:
    """If the outcome is a premium, add its losses to `guess` and take their columns from `free`."""
    settings = guess.outcomes[0]
    is_price = (settings.get("kind"), settings["favourable"]) == ("continuous", "low")
    if not (outcome and is_price and outcome.says(_PREMIUM)):
        return
    if (
        exposure
        and elasticity(*(to_numbers(c.cells) for c in (outcome, exposure))) > MAX_ELASTICITY
    ):
        settings["per"] = exposure.name
    usable = [
        column
        for column in free.values()
        if column.profile.kind == "number" and (column.profile.numbers > 0).any()
        if not (column.says(f"{HISTORY}|{_NO_TOTAL}") or ID_NAME.search(column.name))
    ]
    counts = [c for c in usable if _counts_claims(c)]
    usable = [c for c in usable if not _counts_claims(c)]
    amounts = [c for p in _AMOUNTS for c in usable if c.says(p) and c.distinct > FEW_VALUES]
    # Beside a count of claims, a bare "amount" that is zero where the count is zero is theirs.
    amounts += [c for c in usable if c.says("^amount$") and counts and _go_together(c, counts[0])]
    for role, found in ("loss", amounts), ("claim_count", counts * bool(amounts)):
        if found:
            guess.roles[role] = free.pop(found[0].name).name


def _counts_claims(column: Column) -> bool:
    """A fleet may have dozens of claims, so the typical value tells a count from an amount."""
    if not column.says(_COUNTS):
        return False
    numbers = to_numbers(column.cells)
    return bool(np.median(numbers[numbers > 0]) <= FEW_VALUES)


def _go_together(amounts: Column, counts: Column) -> bool:
    return not (to_numbers(amounts.cells)[to_numbers(counts.cells) == 0] > 0).any()
