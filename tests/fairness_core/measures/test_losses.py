"""Premiums against losses: against statsmodels with reported groups, and against known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from benchmarks.losses import GROUPS, true_figures
from benchmarks.synthetic import motor
from benchmarks.synthetic.motor import TRACKER, Motor
from fairness_core.data import columns as c
from fairness_core.data.table import Table
from fairness_core.measures.losses.loss_ratios import GAP, assess_losses
from fairness_core.membership.fitting import fit_membership
from fairness_core.monitoring.shift_and_trend_results import PeriodResults
from fairness_core.verdicts.judge import judged
from fairness_core.verdicts.trend import build_trend

CAP, YES_OR_NO = 5000, ("territory", TRACKER)
FREQUENT = Motor(frequency=3, tail=0.5)
"""So many claims, and so alike, that a small book settles a verdict."""


def draw(scenario, rows=10_000):
    return scenario.draw(rows, np.random.default_rng(0))


def assess(book, factors=(), *, by_names=False, **outcome):
    sample = motor.as_sample(book, factors, by_names=by_names, **outcome)
    found = assess_losses(sample, fit_membership(sample), models=bool(factors))
    return found, {each.group: each for each in judged(found, sample.spec.policy).findings}


def rows_of(found):
    return {(row.measure, row.group): row for row in found.estimates}


def poisson(formula, book, exposure, **errors):
    model = smf.glm(formula, book, family=sm.families.Poisson(), exposure=exposure)
    return model.fit(tol=1e-12, **{"cov_type": "HC0"} | errors)


@pytest.fixture(scope="module")
def book():
    """Three groups, and a tariff of two yes-or-no factors, which statsmodels can fit as we do."""
    book = draw(Motor(frequency=0.6, group_risk=1.5))
    book = book[book["group"].isin(["white", "black", "hispanic"])].reset_index(drop=True)
    urban, tracked = book["territory"] == "urban", book[TRACKER] != "other"
    return book.assign(
        urban=0.4 * urban,
        tracked=0.2 * tracked,
        premium=1200 * np.exp(0.4 * urban + 0.2 * tracked),
        earned=lambda book: book["premium"] * book["exposure"],
        capped=book["loss"].clip(upper=CAP),
    )


@pytest.fixture(scope="module")
def reported(book):
    return assess(book, YES_OR_NO, loss_cap=CAP)[0]


@pytest.mark.parametrize(
    ("measure", "top", "bottom"),
    [
        ("loss_ratio", "capped", "earned"),
        ("capped_loss_ratio", "capped", "earned"),
        ("uncapped_loss_ratio", "loss", "earned"),
        ("pure_premium", "capped", "exposure"),
        ("claim_frequency", "claims", "exposure"),
        ("claim_severity", "capped", "claims"),
        ("uncapped_claim_severity", "loss", "claims"),
        ("earned_premium", "earned", "exposure"),
    ],
)
def test_each_figure_is_a_ratio_of_the_groups_totals(book, reported, measure, top, bottom):
    totals, rows = book.groupby("group")[[top, bottom]].sum(), rows_of(reported)
    ratios = totals[top] / totals[bottom]
    assert {g: rows[measure, g].estimate for g in ratios.index} == pytest.approx(ratios.to_dict())
    if gap := rows.get((f"{measure}_gap", "black")):
        assert gap.estimate == pytest.approx(ratios["black"] - ratios["white"])


@pytest.mark.parametrize("clustered", [False, True])
def test_the_interval_of_a_frequency_is_that_of_a_poisson_glm(book, clustered):
    sample, errors = motor.as_sample(book, (), by_names=False), {}
    if clustered:
        households = book["claims"].rank(method="first").astype("int64") // 2
        sample = replace(sample, table=Table.of(sample.pilot.assign(**{c.CLUSTER: households})))
        errors = {"cov_type": "cluster", "cov_kwds": {"groups": households}}
    rows = rows_of(assess_losses(sample, fit_membership(sample), models=False))
    fit = poisson("claims ~ 0 + group", book, book["exposure"], **errors)
    for group in "white", "black":
        row = rows["claim_frequency", group]
        assert np.log(row.high / row.low) / 2 == pytest.approx(
            1.96 * fit.bse[f"group[{group}]"], rel=0.005
        )


def test_deciles_hold_a_tenth_of_the_exposure_each():
    book = draw(FREQUENT, 4000).sort_values("premium", ignore_index=True)
    before = book["exposure"].cumsum() - book["exposure"]
    book["decile"] = (10 * before / book["exposure"].sum()).astype(int) + 1
    book["earned"] = book["premium"] * book["exposure"]
    sample = motor.as_sample(book, (), by_names=False)
    deciles = assess_losses(sample, fit_membership(sample)).tests.deciles
    for group, part in (None, book), ("black", book[book["group"] == "black"]):
        totals = part.groupby("decile")[["loss", "earned"]].sum()
        shown = {row.decile: row.loss_ratio for row in deciles if row.group == group}
        assert shown == pytest.approx((totals["loss"] / totals["earned"]).to_dict())
    assert all(row.loss_ratio is None for row in deciles if row.group == "aian")


def test_the_factors_tests_and_the_proxy_effect_are_those_of_two_poisson_glms(book, reported):
    exposure, prices = book["exposure"], []
    for field, group in ("without_group", ""), ("with_group", " + group"):
        fit = poisson(f"capped ~ urban + tracked{group}", book, exposure)
        for test, term in zip(reported.tests.factors, ("urban", "tracked"), strict=True):
            ours, theirs = getattr(test, field), [fit.params[term], *fit.conf_int().loc[term]]
            assert [ours.estimate, ours.low, ours.high] == pytest.approx(theirs, abs=1e-3)
        # Lindholm's price: the mean of each policy's, were it of each group in turn.
        shares = book["group"].value_counts(normalize=True)
        price = sum(share * fit.predict(book.assign(group=g)) for g, share in shares.items())
        prices.append(price * book["earned"].sum() / (price @ exposure))
    (unaware, free), black, rows = prices, book["group"] == "black", rows_of(reported)
    expected = {
        "unaware_price": np.average(unaware[black], weights=exposure[black]),
        "discrimination_free_price": np.average(free[black], weights=exposure[black]),
        "proxy_effect": np.average((unaware - free)[black], weights=exposure[black]),
        "total_proxy_effect": (unaware - free)[black] @ exposure[black],
    }
    assert {m: rows[m, "black"].estimate for m in expected} == pytest.approx(expected, rel=1e-4)


def test_the_size_of_a_block_changes_nothing(book, reported):
    sample = motor.as_sample(book, YES_OR_NO, by_names=False, loss_cap=CAP)
    sample = replace(sample, table=Table.of(sample.pilot, 4000))
    ours, theirs = (
        pd.DataFrame([row.model_dump() for row in found.estimates])
        for found in (assess_losses(sample, fit_membership(sample)), reported)
    )
    pd.testing.assert_frame_equal(ours, theirs)


@pytest.mark.parametrize("by_names", [False, True])
def test_a_factor_that_only_tracks_the_group_is_a_proxy(by_names):
    scenario = replace(FREQUENT, group_risk=1.5)
    book = draw(scenario)
    found, _ = assess(book, scenario.factors, by_names=by_names)
    statuses = {each.feature: each.status for each in found.tests.factors}
    assert statuses == {"mileage": "predictive", "territory": "predictive", TRACKER: "proxy"}
    truth, rows = true_figures(book), rows_of(found)
    for measure in "loss_ratio", GAP, "proxy_effect":
        row = rows[measure, "black"]
        assert abs(row.estimate - truth[measure, "black"]) < 0.8 * (row.high - row.low)
        assert row.high - row.low < 0.8 * abs(row.estimate) or measure == GAP


def test_a_loading_that_tracks_the_group_and_predicts_nothing_is_unsupported():
    book = draw(FREQUENT)
    book["premium"] *= np.where(book[TRACKER] == "other", 1, 1.25)
    found, findings = assess(book, FREQUENT.factors)
    flagged = [(each.feature, each.status, *each.tracks) for each in found.tests.flagged]
    assert flagged == [(TRACKER, "unsupported", "black")]
    assert findings["black"].verdict == "disparity"


def test_a_factor_that_is_charged_five_times_its_risk_is_unsupported_for_each_group():
    book, rng = draw(FREQUENT), np.random.default_rng(1)
    zoned = rng.random(len(book)) < book["group"].map({"black": 0.8, "hispanic": 0.6}).fillna(0.1)
    book["zone"] = np.where(zoned, "a", "b")
    book["premium"] *= np.exp(1.0 * zoned)
    book["loss"] *= np.exp(0.2 * zoned)
    zone = assess(book, (*FREQUENT.factors, "zone"))[0].tests.factors[-1]
    assert 0 < zone.with_group.low < 0.2 < zone.with_group.high
    assert (zone.status, list(zone.tracks)) == ("unsupported", ["black", "hispanic"])


@pytest.mark.parametrize(("cap", "second"), [(None, "capped"), (50_000, "uncapped")])
def test_no_large_loss_follows_from_capped_and_uncapped_figures(cap, second):
    book = draw(FREQUENT, 4000).query("group in ['white', 'black', 'hispanic']")
    book = book.assign(loss=book["loss"].clip(upper=3000)).reset_index(drop=True)
    white, black = (book.index[book["group"] == group] for group in ("white", "black"))
    book.loc[white[:40], "loss"] = np.linspace(60_000, 100_000, 40)
    book.loc[black[0], "loss"] = 123_456.78
    found, findings = assess(book, FREQUENT.factors, loss_cap=cap)
    rows = rows_of(found)
    for measure in f"{second}_loss_ratio", f"{second}_claim_severity":
        # The reference's would give the one claim away too, with the whole book's.
        assert [rows[measure, g].why.code for g in ("black", "white")] == ["revealing"] * 2
        assert rows[measure, "hispanic"].estimate > 0
    assert rows[f"{second}_{GAP}", "black"].estimate is None
    assert findings["black"].threshold < 0 < rows["loss_ratio", "black"].estimate
    whole = [each for each in found.tests.deciles if each.group is None]
    assert all(each.loss_ratio for each in whole)
    seconds = [getattr(each, f"{second}_loss_ratio") for each in whole]
    assert None in seconds
    assert all(one in (None, each.loss_ratio) for one, each in zip(seconds, whole, strict=True))
    book.loc[book["group"] == "black", "loss"] *= 1.0001
    stored = (
        next(each.companions[0].figure.value for each in result.evidence if each.group == "black")
        for result in (found, assess(book, loss_cap=cap)[0])
    )
    assert len(set(stored)) == 1


@pytest.mark.parametrize("by_names", [False, True])
def test_an_overcharge_is_a_disparity_for_its_group_alone(by_names):
    _, findings = assess(draw(replace(FREQUENT, surcharge=1.5)), by_names=by_names)
    assert [group for group, each in findings.items() if each.verdict == "disparity"] == ["black"]


def test_a_dearer_premium_is_cleared_if_losses_are_as_much_higher():
    scenario = replace(FREQUENT, frequency=10)
    book = draw(scenario, 30_000)
    found, findings = assess(book)
    assert rows_of(found)["pure_premium_gap", "black"].low > 0
    assert findings["black"].verdict == "no_material_disparity"


@pytest.mark.parametrize("by_names", [False, True])
def test_noisy_claims_are_blamed_and_no_range_implies_negative_losses(by_names):
    book = draw(Motor(tail=2))
    found, findings = assess(book, by_names=by_names)
    rows = rows_of(found)
    for group in "black", "hispanic":
        assert findings[group].why.code == "noisy_losses"
        assert findings[group].exposure_needed > 10 * book["exposure"].sum()
        assert findings[group].people_to_ask is None
        assert rows["loss_ratio", group].range_low > 0
        assert findings[group].low >= -rows["loss_ratio", "white"].estimate


def test_the_exposure_that_is_asked_for_would_tell_a_gap_of_the_limits_size():
    small, large = draw(FREQUENT, 2000), draw(FREQUENT, 20_000)
    needed = assess(small)[1]["black"].exposure_needed
    found, findings = assess(large)
    error = rows_of(found)[GAP, "black"].error * (large["exposure"].sum() / needed) ** 0.5
    # 80% power, at 5% over five groups, takes 2.58 + 0.84 standard errors.
    assert -findings["black"].threshold / error == pytest.approx(3.42, rel=0.15)


def test_pooled_periods_say_what_their_records_would_say_together():
    scenario, periods = replace(FREQUENT, surcharge=1.15), []
    books = [scenario.draw(1000, np.random.default_rng(seed)) for seed in range(8)]
    for number, book in enumerate(books):
        sample = motor.as_sample(book, (), by_names=False)
        found = assess_losses(sample, fit_membership(sample), models=False)
        results = dict(judged(found, sample.spec.policy))
        periods.append((str(number), PeriodResults(**results, evidence=found.evidence)))
    pooled = {each.finding.group: each for each in build_trend(periods, sample.spec).pooled}
    whole, findings = assess(pd.concat(books, ignore_index=True))
    for group in GROUPS:
        ours, row = pooled[group], rows_of(whole)[GAP, group]
        assert ours.estimate.estimate == pytest.approx(row.estimate, abs=row.error / 4)
        assert ours.estimate.error == pytest.approx(row.error, rel=0.05)
        assert ours.finding.verdict == findings[group].verdict
    assert pooled["black"].finding.verdict == "disparity"


def test_a_cap_does_not_clear_a_group_that_lacks_the_large_losses():
    book = draw(replace(FREQUENT, frequency=10), 30_000)
    large = (book.index % 20 == 0) & (book["group"] == "white")
    book["loss"] += 200_000 * large
    book.loc[book["group"] == "black", "premium"] *= 0.85
    finding = assess(book, loss_cap=30_000)[1]["black"]
    assert finding.verdict == "inconclusive"
    assert {"cap_decides", "large_losses_differ"} <= set(finding.rules)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda b: b.assign(loss=np.nan), "losses_not_arrived"),
        (lambda b: b.assign(loss=0.0), "losses_not_arrived"),
        (lambda b: b.assign(loss=b["loss"].where(b.index % 2 == 0)), "losses_partly_arrived"),
        (lambda b: b.assign(loss=b["loss"].where(b["group"] != "black", 0)), "few_claims"),
        (lambda b: b.assign(premium=b["premium"] * b["exposure"]), "unfit_losses"),
        (lambda b: b.assign(loss=b["loss"].where(b.index > 5, 9_999_999)), "unfit_losses"),
    ],
)
def test_losses_that_cannot_be_trusted_give_no_verdict(change, code):
    finding = assess(change(draw(replace(FREQUENT, surcharge=1.5), 3000)))[1]["black"]
    assert (finding.verdict, finding.why.code) == ("inconclusive", code)


def test_on_the_belgian_book_the_tracker_alone_is_flagged(validation_data):
    factors = (*motor.BELGIAN_FACTORS, TRACKER)
    book = motor.belgian_book(validation_data, np.random.default_rng(0), group_risk=1.5)
    book["premium"] = motor.glm_premium(book, factors)
    found, findings = assess(book, factors, by_names=True)
    assert [(each.feature, each.status) for each in found.tests.flagged] == [(TRACKER, "proxy")]
    bonus_malus = next(each for each in found.tests.factors if each.feature == "bm")
    assert (bonus_malus.status, next(iter(bonus_malus.tracks))) == ("predictive", "black")
    assert all(findings[group].verdict != "disparity" for group in GROUPS)
