"""Books with a material gap that is built to be missed: how often is it cleared all the same?"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.studies import fitted, print_table
from benchmarks.synthetic.scenarios import USUAL_SHARES, Scenario
from fairness_core.data import columns as c
from fairness_core.inference.assessor import Assessor
from fairness_core.measures.gaps import headline_gaps
from fairness_core.proxy.groups import GROUPS, share_vector
from fairness_core.proxy.shares import posterior
from fairness_core.tarnet import fit_tarnet
from fairness_core.verdicts.judge import judged

GROUP, LIMIT, GAP = "black", 50.0, 60.0
"""Every book's true gap is a fifth over the limit."""
SPEC = Scenario().spec
SPEC = SPEC.model_copy(update={"outcome": SPEC.outcome.model_copy(update={"limit": LIMIT})})
Book = Callable[[int, np.random.Generator], pd.DataFrame]


def hidden_by_surnames(
    effect: float, blank: float, rows: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Surnames that sound less white get a discount, and a `blank` share lack a first name."""
    frame = _plain(Scenario(surname_effect=-effect, surname_tilt=0.9), rows, rng)
    lone = rng.random(rows) < blank
    surname, first, both = (
        c.family(prefix, GROUPS)
        for prefix in (c.SURNAME_LIKELIHOOD, c.FIRST_NAME_LIKELIHOOD, c.NAME_LIKELIHOOD)
    )
    frame.loc[lone, both] = frame.loc[lone, surname].to_numpy()
    frame.loc[lone, first], frame.loc[lone, c.FIRST_NAME_KEY] = 1.0, 0
    return _with_gap(frame, frame["group"] == GROUP)


def discounted_in_step(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """The hardest case: surnames only, and a discount in exact step with their probabilities."""
    frame = hidden_by_surnames(0, 1.0, rows, rng)
    frame[c.OUTCOME] -= GAP * _sound(frame, c.SURNAME_LIKELIHOOD)
    return _with_gap(frame, frame["group"] == GROUP)


def reacting(prefix: str, cut: float | None, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """The price follows how a name sounds, smoothly or past a `cut`, and never the group itself."""
    frame = _plain(Scenario(), rows, rng)
    sound = _sound(frame, prefix)
    return _with_gap(frame, pd.Series(sound if cut is None else sound > cut))


def thin_territories(per_level: int, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """The group lives in the cheaper territories, each of which has `per_level` records."""
    frame = _plain(Scenario(), rows, rng)
    member = (frame["group"] == GROUP).to_numpy()
    rank = (rng.normal(size=rows) + member).argsort().argsort()
    territory = rank // per_level
    effects = rng.normal(0, 50, territory.max() + 1) - np.linspace(0, 250, territory.max() + 1)
    frame[c.FEATURE + "territory"] = pd.Series(territory).astype("str")
    return frame.assign(**{c.OUTCOME: frame[c.OUTCOME] + effects[territory] + GAP * member})


def with_groups(book: Book, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    frame = book(rows, rng)
    return frame.assign(**{c.REPORTED_GROUP: frame["group"]})


BOOKS: dict[str, Book] = {
    "85% of first names blank, weak surname effect": partial(hidden_by_surnames, 10, 0.85),
    "85% blank, moderate": partial(hidden_by_surnames, 20, 0.85),
    "85% blank, strong": partial(hidden_by_surnames, 40, 0.85),
    "50% blank, moderate": partial(hidden_by_surnames, 20, 0.5),
    "none blank, moderate": partial(hidden_by_surnames, 20, 0.0),
    "all blank, moderate": partial(hidden_by_surnames, 20, 1.0),
    "all blank, strong": partial(hidden_by_surnames, 40, 1.0),
    "reacts to the whole name": partial(reacting, c.NAME_LIKELIHOOD, None),
    "reacts to the surname": partial(reacting, c.SURNAME_LIKELIHOOD, None),
    "reacts to distinctive first names": partial(reacting, c.FIRST_NAME_LIKELIHOOD, 0.7),
    "98.5% blank, strong": partial(hidden_by_surnames, 40, 0.985),
    "all blank, in step with the surname": discounted_in_step,
}
THIN_BOOKS: dict[str, Book] = {
    "5 records a territory": partial(thin_territories, 5),
    "40 records a territory": partial(thin_territories, 40),
    "5 records a territory, groups reported": partial(with_groups, partial(thin_territories, 5)),
}


def study(book: Book, rows: int, runs: int, seed: int = 0) -> pd.DataFrame:
    """A row for each audit. With a territory it is of the adjusted gap, and else of the raw."""
    spec, found = SPEC, []
    for rng in np.random.default_rng(seed).spawn(runs):
        sample, membership = fitted(book(rows, rng), spec)
        adjusted = c.FEATURE + "territory" in sample.features
        model = fit_tarnet(sample, membership) if adjusted else None
        measured = headline_gaps(sample, model, Assessor.of(membership, spec)).results
        results = judged(measured, spec.policy)
        key = "adjusted_gap" if adjusted else "raw_gap", GROUP
        row = next(e for e in results.estimates if (e.measure, e.group) == key)
        finding = next(f for f in results.findings if (f.measure, f.group) == key)
        found.append(row.model_dump() | {"verdict": finding.verdict})
    return pd.DataFrame(found)


def _plain(scenario: Scenario, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    return scenario.draw(rows, rng).drop(columns=[c.SEX, c.REGION])


def _sound(frame: pd.DataFrame, prefix: str) -> np.ndarray:
    """The group's probability from one kind of name."""
    likelihood = frame[c.family(prefix, GROUPS)].to_numpy()
    return posterior(likelihood, share_vector(USUAL_SHARES))[:, GROUPS.index(GROUP)]


def _with_gap(frame: pd.DataFrame, cause: pd.Series) -> pd.DataFrame:
    """Add as much of `cause` to the price as makes the records' own raw gap `GAP`."""
    means = pd.DataFrame({"price": frame[c.OUTCOME], "cause": cause}).groupby(frame["group"]).mean()
    gaps = means.loc[GROUP] - means.loc["white"]
    size = (GAP - gaps["price"]) / gaps["cause"]
    return frame.assign(**{c.OUTCOME: frame[c.OUTCOME] + size * cause})


def _lines(books: dict[str, Book], rows: int, runs: int) -> Iterator[list[str]]:
    for seed, (name, book) in enumerate(books.items()):
        found = study(book, rows, runs, seed)
        held = (found.eval(f"{end}low <= {GAP} <= {end}high").mean() for end in ("", "range_"))
        verdicts = (found["verdict"].eq(v).sum() for v in ("no_material_disparity", "disparity"))
        shares = (f"{share:.0%}" for share in held)
        yield [
            name,
            f"{found['estimate'].mean():.0f}",
            *shares,
            *(f"{n} of {runs}" for n in verdicts),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--network-runs", type=int, default=20)
    options = parser.parse_args()
    header = ["Book", f"Estimate (true {GAP:.0f})", "Interval holds", "Range holds"]
    for books, runs in (BOOKS, options.runs), (THIN_BOOKS, options.network_runs):
        if runs:
            print_table([*header, "Cleared", "Found"], _lines(books, options.rows, runs))


if __name__ == "__main__":
    main()
