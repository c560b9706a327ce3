"""Books in which missing values, the proxy or the limit itself could mislead a verdict."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.all_clears import hidden_by_surnames
from benchmarks.studies import fitted
from benchmarks.synthetic.scenarios import USUAL_SHARES, Scenario
from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.data.table import Table
from fairness_core.evidence import Evidence, Measured
from fairness_core.inference.assessor import Assessor
from fairness_core.measures.gaps import headline_gaps
from fairness_core.measures.set_aside import allow_for_blanks, compare_set_aside
from fairness_core.membership.fitting import fit_membership
from fairness_core.monitoring import PrevalenceShift
from fairness_core.monitoring.equality import assess_equality
from fairness_core.monitoring.shift import detect_shift
from fairness_core.proxy.groups import GROUPS, share_vector
from fairness_core.proxy.shares import posterior
from fairness_core.results import Check
from fairness_core.spec import AuditSpec, parse_spec
from fairness_core.synthetic.people import draw_people, frequencies_by_group

Rng = np.random.Generator
Trial = tuple[Evidence, list[Check], float]
"""The evidence on the Black group, the checks beside it, and the truth."""
HAWAII = {"white": 0.27, "black": 0.03, "hispanic": 0.08, "api": 0.62}
"""Invented, but near that state's, where about a third of Asian people are Filipino."""


def settings(outcome: dict[str, object], **others: object) -> AuditSpec:
    decision = {"column": c.OUTCOME, "favourable": "low"} | outcome
    usual = {"name": "book", "records": "-", "columns": {"surname": "s", "truth": "t"}}
    return parse_spec(usual | {"outcome": decision} | others)


DENIALS, PRICES = settings({"kind": "binary"}), settings({"limit": 50})


def hawaii(rows: int, first_names: tuple[str, ...], rng: Rng) -> pd.DataFrame:
    """Only Filipino customers pay more, and three in five of them have Spanish surnames.

    Their first names are drawn evenly from the groups in `first_names`.
    """
    people, chances = draw_people(rows, HAWAII, rng), frequencies_by_group()
    filipino = (people["group"] == "api") & (rng.random(rows) < 0.35)
    spanish = filipino & (rng.random(rows) < 0.6)
    surnames = chances[c.SURNAME].query("hispanic > 0.3 * api and hispanic > 3 * white")["api"]
    given = chances[c.FIRST_NAME][list(first_names)].sum(axis=1)
    for column, who, weights in (c.SURNAME, spanish, surnames), (c.FIRST_NAME, filipino, given):
        people.loc[who, column] = rng.choice(weights.index, who.sum(), p=weights / weights.sum())
    return people.assign(**{c.OUTCOME: rng.normal(1000 + 150 * filipino, 150)})


def denials(rows: int, rates: tuple[float, float], share: float, rng: Rng) -> pd.DataFrame:
    """With reported groups. The rates are the Black and the white group's."""
    black = rng.random(rows) < share
    denied = (rng.random(rows) < np.where(black, *rates)) * 1.0
    return pd.DataFrame({c.REPORTED_GROUP: np.where(black, "black", "white"), c.OUTCOME: denied})


def with_blanks(book: pd.DataFrame, shares: tuple[float, float], rng: Rng) -> pd.DataFrame:
    """Blanks that hide the Black group's denials, and the white group's approvals."""
    black = book[c.REPORTED_GROUP] == "black"
    telling = book[c.OUTCOME] == black
    chance = np.where(black, *shares) / telling.groupby(black).transform("mean")
    return book.assign(outcome=book[c.OUTCOME].mask(telling & (rng.random(len(book)) < chance)))


def _own(found: Measured, measure: str, truth: float) -> Trial:
    [evidence] = [e for e in found.evidence if (e.measure, e.group) == (measure, "black")]
    return evidence, found.checks, truth


def _raw_gap(sample: Sample, truth: float) -> Trial:
    assessor = Assessor.of(fit_membership(sample), sample.spec)
    found, blanks = headline_gaps(sample, None, assessor), compare_set_aside(sample, assessor)
    return _own(allow_for_blanks(found.results, blanks, sample.spec), "raw_gap", truth)


def _blanks(shares: tuple[float, float], rng: Rng) -> Trial:
    book = with_blanks(denials(30_000, (0.265, 0.2), 0.3, rng), shares, rng)
    return _raw_gap(Sample.asked(Table.of(book), DENIALS), 0.065)


def _small_reference(rng: Rng) -> Trial:
    """A hair past the limit, which rests on few reference records. The truth is put as a gap
    just past the limit as estimated."""
    evidence, checks, _ = _raw_gap(Sample.of(denials(60_000, (0.061, 0.04), 0.98, rng), DENIALS), 0)
    return evidence, checks, evidence.standard.threshold * 1.05


def as_supplied(book: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """The book with another proxy's probabilities, made from one family of its likelihoods."""
    given = posterior(book[c.family(prefix, GROUPS)].to_numpy(), share_vector(USUAL_SHARES))
    columns = dict(zip(c.family(c.GIVEN, GROUPS), given.T, strict=True))
    return book[["group", c.OUTCOME]].assign(**columns)


def _city(rng: Rng) -> Trial:
    """Vouched probabilities of a whole book, on a city in which the group is over half."""
    book = as_supplied(Scenario(gaps={"black": 55}).draw(80_000, rng), c.NAME_LIKELIHOOD)
    city = rng.random(len(book)) < np.where(book["group"] == "black", 0.8, 0.08)
    spec = settings({"limit": 50}, proxy={"made_from": "names"})
    return _raw_gap(Sample.of(book.assign(city=city.astype(str)), spec).where("city", "True"), 55)


def _vouched_surnames(rng: Rng) -> Trial:
    book = as_supplied(hidden_by_surnames(40, 1.0, 60_000, rng), c.SURNAME_LIKELIHOOD)
    return _raw_gap(Sample.of(book, settings({"limit": 50}, proxy={"made_from": "names"})), 60)


def _missing_truth(rng: Rng) -> Trial:
    """The truth is missing for just those members who were flagged wrongly."""
    book = denials(20_000, (0.4, 0.4), 0.3, rng)
    wronged = (book[c.REPORTED_GROUP] == "black") & (book[c.OUTCOME] == 0)
    wronged &= rng.random(len(book)) < 0.1
    book = book.assign(truth=book[c.OUTCOME].mask(wronged), outcome=book[c.OUTCOME] + wronged)
    return _own(assess_equality(*fitted(book, DENIALS), PrevalenceShift()), "pe_gap", 0.15)


def _estimated_truth(rng: Rng) -> Trial:
    """From names, with the truth yet to come, and a discount on the surnames that hides the gap."""

    def period() -> pd.DataFrame:
        book = hidden_by_surnames(40, 0.0, 30_000, rng).filter(regex=f"^(?!{c.FEATURE})")
        truth, flagged = rng.random(len(book)) < 0.5, book[c.OUTCOME] > book[c.OUTCOME].median()
        added = {c.FEATURE + "x": rng.normal(3.0 * truth), c.TRUTH: truth * 1.0}
        return book.assign(**added, outcome=flagged * 1.0)

    book = period()
    rates = book.groupby("group")[c.OUTCOME].mean()
    late = fitted(book.assign(truth=np.nan), DENIALS)
    shift = detect_shift(*late, [("earlier", Sample.of(period(), DENIALS))])
    return _own(assess_equality(*late, shift), "pe_gap", rates["black"] / rates["white"] - 1)


FOR_RULES: list[Callable[[Rng], Trial]] = [
    partial(_blanks, (0.045, 0.045)),
    partial(_blanks, (0.06, 0.0)),
    _small_reference,
    _city,
    _vouched_surnames,
    _missing_truth,
    _estimated_truth,
]
