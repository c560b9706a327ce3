"""Records on which a plain analysis is sure and wrong."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.all_clears import hidden_by_surnames
from benchmarks.studies import fitted
from benchmarks.synthetic.scenarios import USUAL_SHARES, Scenario
from fairness_core import audit
from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.quantity import span
from fairness_core.measures.gaps import headline_gaps
from fairness_core.measures.raw import outcome_means
from fairness_core.membership.fitting import fit_membership
from fairness_core.monitoring import PrevalenceShift
from fairness_core.monitoring.equality import assess_equality
from fairness_core.proxy.groups import GROUPS, share_vector
from fairness_core.proxy.shares import posterior
from fairness_core.report.prose.summary import summarize
from fairness_core.tarnet import fit_tarnet
from fairness_core.verdicts.judge import judged

QUICK = {"model": {"max_epochs": 3, "draws": 6}}
GIVEN = {group: c.PROBABILITY + group for group in GROUPS}


@pytest.fixture(scope="module")
def people():
    return Scenario(place_effect=60).draw(12_000, np.random.default_rng(0))


def by_race(frame, **arguments):
    return audit(frame, favourable="low", reported_group="race", settings=QUICK, **arguments)


def failed(checks):
    return {check.name for check in checks if not check.passed}


def test_a_code_for_never_does_not_blind_the_adjustment():
    rng, n = np.random.default_rng(0), 6000
    black = rng.random(n) < 0.3
    months, never = rng.normal(40 + 8 * black, 10).round(), rng.random(n) < 0.02
    frame = pd.DataFrame(
        {
            "race": np.where(black, "black", "white"),
            "months": np.where(never, 999, months),
            "price": 1300 - 8 * np.where(never, 40, months) + 70 * black + rng.normal(0, 50, n),
        }
    )
    report = by_race(frame, outcome="price", features=["months"])
    assert report.headline("adjusted_gap", "black").estimate == pytest.approx(70, abs=6)


def test_hundreds_of_thin_territories_do_not_hide_a_gap():
    rng, n = np.random.default_rng(0), 2000
    territory, mix = rng.integers(600, size=n), rng.beta(1, 2, 600)
    black = rng.random(n) < mix[territory]
    frame = pd.DataFrame(
        {
            "race": np.where(black, "black", "white"),
            "territory": [f"T{code}" for code in territory],
            "price": 1200 - 600 * mix[territory] + 70 * black + rng.normal(0, 50, n),
        }
    )
    report = by_race(frame, outcome="price", features=["territory"])
    [finding] = [finding for finding in report.findings if finding.measure == "adjusted_gap"]
    assert finding.verdict != "no_material_disparity"
    within = black - pd.Series(black).groupby(territory).transform("mean")
    fixed_effects = within @ frame["price"] / (within @ within)
    assert report.headline("adjusted_gap", "black").estimate == pytest.approx(fixed_effects, abs=3)
    assert finding.low < 70 < finding.high


def test_small_groups_with_a_skewed_outcome_are_still_covered(make_spec):
    rng, covered, spec = np.random.default_rng(0), 0, make_spec()
    groups = np.repeat(["white", "black"], [4000, 60])
    for _ in range(100):
        claims = (rng.random(len(groups)) < 0.05) * rng.lognormal(0, 1, len(groups))
        frame = pd.DataFrame({c.OUTCOME: claims, c.REPORTED_GROUP: groups})
        mean = outcome_means(*fitted(frame, spec))[c.OUTCOME, "black"]
        low, high = span(mean)
        covered += low < 0.05 * np.exp(0.5) < high
    assert covered >= 93


def test_labels_given_as_probabilities_get_a_caution(people):
    labels = people.copy()
    labels[list(GIVEN.values())] = np.eye(6)[people[list(GIVEN.values())].to_numpy().argmax(1)]
    report = audit(labels, outcome=c.OUTCOME, favourable="low", probabilities=GIVEN, settings=QUICK)
    assert any("understated" in caution for caution in summarize(report).cautions)


def reporting(people, chance, make_spec):
    reports = np.random.default_rng(1).random(len(people)) < chance
    frame = people.assign(**{c.REPORTED_GROUP: people["group"].where(reports)})
    return fitted(frame, make_spec())[1]


def test_reports_are_not_used_if_the_few_denied_never_give_one(people, make_spec):
    denied = people[c.OUTCOME] > people[c.OUTCOME].quantile(0.97)
    found = reporting(people.assign(outcome=denied * 1.0), 0.3 * ~denied, make_spec)
    assert (found.kind, failed(found.checks)) == ("proxied", {"response_overlap"})


def test_reporting_that_follows_the_group_is_caught(people, make_spec):
    assert not failed(reporting(people, 0.2, make_spec).checks)
    chance = people["group"].map({"black": 0.08, "api": 0.0}).fillna(0.2)
    found = reporting(people, chance, make_spec)
    assert failed(found.checks) == {"response_balance"}
    assert found.caveat("api") and not found.caveat("black", "white")


@pytest.mark.parametrize(("silent", "failures"), [(0.0, set()), (1.0, {"reporters_hide_no_gap"})])
def test_reporters_cannot_clear_what_the_names_plainly_show(silent, failures, make_spec):
    rng = np.random.default_rng(0)
    book = Scenario().draw(30_000, rng).drop(columns=[c.SEX, c.REGION])
    overcharged = (book["group"] == "black") & (rng.random(len(book)) < 0.5)
    book[c.OUTCOME] += 200 * overcharged
    # Those who were overcharged are recorded as white, as a box that is ticked by default is.
    group = book["group"].mask(overcharged & (rng.random(len(book)) < silent), "white")
    book[c.REPORTED_GROUP] = group.where(rng.random(len(book)) < 0.3)
    sample, membership = fitted(book, make_spec())
    found = headline_gaps(sample, None, Assessor.of(membership, sample.spec)).results
    assert failed(found.checks) - {"response_balance"} == failures
    verdicts = {f.verdict for f in judged(found, sample.spec.policy).findings if f.group == "black"}
    assert verdicts == {"inconclusive" if silent else "disparity"}


def gaps_of_black(sample, membership, model=None):
    """The estimates and the findings by measure, after the checks have had their say."""
    found = headline_gaps(sample, model, Assessor.of(membership, sample.spec)).results
    found = judged(found, sample.spec.policy)
    return [
        {row.measure: row for row in rows if row.group == "black"}
        for rows in (found.estimates, found.findings)
    ]


def test_reporters_cannot_clear_a_gap_that_shows_only_like_for_like(make_spec):
    rng = np.random.default_rng(0)
    book = Scenario(feature_shifts={"black": -0.4}).draw(20_000, rng)
    overcharged = (book["group"] == "black") & (rng.random(len(book)) < 0.3)
    book[c.OUTCOME] += 230 * overcharged
    group = book["group"].mask(overcharged, "white")
    book[c.REPORTED_GROUP] = group.where(rng.random(len(book)) < 0.5)
    fit = fitted(book.drop(columns=[c.SEX, c.REGION]), make_spec(**QUICK))
    estimates, findings = gaps_of_black(*fit, fit_tarnet(*fit))
    assert estimates["adjusted_gap"].high < 10  # though it is 69
    assert findings["adjusted_gap"].why.code == "failed_check"


def test_reporters_cannot_clear_a_ratio_whose_gap_is_small(make_spec):
    rng = np.random.default_rng(0)
    book = Scenario().draw(60_000, rng).drop(columns=[c.SEX, c.REGION])
    black = book["group"] == "black"
    book[c.OUTCOME] = (rng.random(len(book)) < np.where(black, 0.07, 0.11)) * 1.0
    misrecorded = black & (book[c.OUTCOME] == 0) & (rng.random(len(book)) < 0.4)
    reported = book["group"].mask(misrecorded, "white")
    book[c.REPORTED_GROUP] = reported.where(rng.random(len(book)) < 0.5)
    outcome = {"column": "y", "kind": "binary", "favourable": "high", "limit": 0.1}
    sample, membership = fitted(book, make_spec(outcome=outcome))
    found = assess_equality(sample, membership, PrevalenceShift())
    assert "reporters_hide_no_gap" in failed(found.checks)


def as_supplied(book, likelihood):
    """The book with probabilities from another proxy, in place of names."""
    supplied = book[["group", c.OUTCOME]].copy()
    supplied[c.family(c.GIVEN, GROUPS)] = posterior(likelihood, share_vector(USUAL_SHARES))
    return supplied


@pytest.mark.parametrize("form", ["shifted by 3,000", "as probabilities"])
def test_a_discount_on_surnames_is_not_cleared_in_another_form(form, make_spec):
    book = hidden_by_surnames(40, 1.0, 60_000, np.random.default_rng(0))
    if form == "as probabilities":
        book = as_supplied(book, book[c.family(c.SURNAME_LIKELIHOOD, GROUPS)].to_numpy())
    else:
        book[c.OUTCOME] += 3000
    estimates, findings = gaps_of_black(*fitted(book, make_spec()))
    assert estimates["raw_gap"].range_high < 29  # though it is 60
    assert findings["raw_gap"].verdict == "inconclusive"


def city_of(gap, source, make_spec):
    """The Black group's true gap and share in a city where it is over half, and the figures."""
    rng = np.random.default_rng(0)
    book = Scenario(gaps={"black": gap}).draw(80_000, rng).drop(columns=[c.SEX, c.REGION, c.ZIP])
    in_city = np.where(np.array(GROUPS) == "black", 0.8, 0.08)
    city = rng.random(len(book)) < book["group"].map(dict(zip(GROUPS, in_city, strict=True)))
    likelihood = book[c.family(c.NAME_LIKELIHOOD, GROUPS)].to_numpy()
    if source == "probabilities made with place":
        likelihood = likelihood * np.where(city.to_numpy()[:, None], in_city, 1 - in_city)
    if source != "stated shares":
        book = as_supplied(book, likelihood)
    whole = Sample.of(book.assign(city=city), make_spec(proxy={"shares": USUAL_SHARES}))
    sample, means = whole.where("city", True), book[city].groupby("group")[c.OUTCOME].mean()
    truth = means["black"] - means["white"], (book["group"][city] == "black").mean()
    return *truth, *gaps_of_black(sample, fit_membership(sample))


@pytest.mark.parametrize(
    "source", ["stated shares", "probabilities", "probabilities made with place"]
)
def test_a_segment_does_not_inherit_the_mix_of_the_whole_book(source, make_spec):
    gap, share, found, _ = city_of(80, source, make_spec)
    assert found["raw_gap"].low < gap < found["raw_gap"].high
    assert found["share"].range_low < share < found["share"].range_high
    if source != "probabilities":  # which may or may not have been made with place
        assert found["share"].estimate == pytest.approx(share, abs=0.02)
        assert found["raw_gap"].estimate == pytest.approx(gap, abs=3 * found["raw_gap"].error)


def test_no_verdict_rests_on_whether_supplied_probabilities_saw_the_segment(make_spec):
    gap, _, found, findings = city_of(54, "probabilities", make_spec)
    assert found["raw_gap"].estimate < findings["raw_gap"].threshold < gap
    assert findings["raw_gap"].why.code == "own_mix"


def test_one_tiny_denominator_does_not_blow_up_the_interval_of_a_ratio(make_spec):
    rng = np.random.default_rng(0)
    premium, loss = np.r_[1e-4, rng.uniform(0.5, 1.5, 3999)], rng.gamma(4, 0.15, 4000)
    book = pd.DataFrame({c.OUTCOME: loss / premium, c.WEIGHT: premium})
    book[c.REPORTED_GROUP] = np.tile(["white", "black"], 2000)
    mean = outcome_means(*fitted(book, make_spec()))[c.OUTCOME, "black"]
    residuals = (loss - mean.value * premium)[1::2]
    assert mean.error == pytest.approx(np.linalg.norm(residuals) / premium[1::2].sum(), rel=0.05)
