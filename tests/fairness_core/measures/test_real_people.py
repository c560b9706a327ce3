"""The targets on the panel of real people, on its cheaper parts, and books built to be cleared."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from benchmarks import all_clears
from benchmarks.real_people import attributes, audits, panel, scoring, supplied
from benchmarks.studies import fitted
from fairness_core.inference.quantity import span
from fairness_core.inference.ranges import PANEL, PANEL_RHO
from fairness_core.measures.adjusted import adjusted_gap, residual_means
from fairness_core.measures.regression import regress
from fairness_core.tarnet import fit_tarnet


@pytest.fixture(scope="module")
def named(validation_data):
    return panel.read_rosters(validation_data / "panel")


@pytest.fixture(scope="module")
def cases(named, name_proxy):
    return panel.cases({name: panel.proxied(people, name_proxy) for name, people in named.items()})


@pytest.fixture(scope="module")
def gaps(cases):
    return [figure for case in cases for figure in audits.raw_figures(case)]


def test_raw_gaps_meet_their_targets_with_the_roster_left_out(gaps):
    found = scoring.score(gaps, scoring.choose(gaps, []))
    assert len(found) == 41
    assert found["leaned"].mean() <= 0.045
    assert found[["false all-clears", "false disparities"]].sum().sum() == 0


def test_the_shipped_range_holds_the_truth_and_the_linear_estimate(gaps):
    found = scoring.score(gaps, {figure.case.roster: PANEL for figure in gaps})
    assert found["range holds"].sum() >= 39
    assert found["half-width"].mean() <= 0.14
    assert found["cleared"].sum() >= 34
    assert found["found"].sum() >= 30
    for figure in gaps:
        low, high = span(figure.headline(PANEL), PANEL_RHO)
        assert low < figure.others["linear"] < high


def test_zip_codes_bring_the_gaps_of_a_lender_nearer(validation_data, name_proxy):
    people = pd.read_parquet(validation_data / "panel_2" / "ppp_loans.parquet")
    cases = panel.cases({"loans": panel.proxied(people, name_proxy)})
    placed, unplaced = (
        scoring.score([f for case in each for f in audits.raw_figures(case)], {"loans": PANEL})
        for each in (cases, map(panel.without_zip, cases))
    )
    assert placed["leaned"].mean() < unplaced["leaned"].mean() / 2
    assert placed["range holds"].all()


def test_supplied_bisg_finds_prices_by_territory_and_by_race(validation_data, name_proxy):
    people = pd.read_parquet(validation_data / "panel_2" / "county_court.parquet").head(15_000)
    cases = supplied.with_probabilities("county_court", panel.proxied(people, name_proxy))
    figures = [figure for case in cases if case.part for figure in audits.raw_figures(case)]
    found = scoring.score(figures, {"county_court": PANEL})
    assert found["leaned"].mean() <= 0.10
    assert found["range holds"].all()


def test_segments_and_impact_ratios_get_ranges_that_hold(cases):
    jail = [case for case in cases if case.roster == "county_jail"]
    parts = [figure for part in panel.segments(jail[0]) for figure in audits.raw_figures(part)]
    whole = [figure for case in jail[1:] for figure in audits.raw_figures(case, compare=True)]
    for figures in parts, [figure for figure in whole if figure.measure == "impact_ratio"]:
        found = scoring.score(figures, {"county_jail": PANEL})
        assert found["range holds"].mean() >= 0.8
        assert found[["false all-clears", "false disparities"]].sum().sum() == 0


def test_the_ranges_of_shares_hold(cases):
    assert scoring.score_shares(cases)[0]["held"].mean() >= 0.9


def test_names_that_carry_the_job_title_do_not_upset_the_adjusted_gap(cases):
    [case] = [case for case in cases if (case.roster, case.outcome) == ("atlanta", "y_salary")]
    frame, spec = case.records(features=True), case.spec
    quick = spec.model_copy(update={"model": spec.model.model_copy(update={"max_epochs": 6})})
    sample, membership = fitted(frame, quick)
    residuals = residual_means(sample, membership, fit_tarnet(sample, membership))
    gap = adjusted_gap(residuals, "black", "white").quantity
    recorded = regress(*fitted(frame.assign(reported_group=frame["group"]), spec), "spline")()
    truth, unit = recorded.difference("black", "white", like=gap).value, case.values.std()
    assert residuals.blend["black"] > 0.1
    assert max(abs(gap.value - truth), gap.error) < 0.1 * unit


def test_a_tenth_reported_mends_the_interval(cases):
    small = [case for case in cases if case.roster in ("atlanta", "county_voters")]
    rngs = np.random.default_rng(0).spawn(3)
    rows = [row for case in small for rng in rngs for row in audits.partly_reported(case, 0.1, rng)]
    assert pd.DataFrame(rows)["held"].mean() >= 0.85


def test_sex_and_race_by_sex_from_names(named, name_proxy):
    spec, people = attributes.read("atlanta", named["atlanta"], name_proxy)
    found = pd.DataFrame(attributes.gaps("atlanta", named["atlanta"], spec, people))
    assert attributes.barring_checks(people) == []
    assert found.query("attribute == 'sex'")["error"].mean() <= 0.02
    assert found["held"].all()


@pytest.mark.parametrize(
    "book", ["85% blank, moderate", "reacts to the whole name", "reacts to distinctive first names"]
)
def test_a_gap_behind_names_is_not_cleared(book):
    found = all_clears.study(all_clears.BOOKS[book], 8000, runs=3)
    assert "no_material_disparity" not in set(found["verdict"])
    assert found.eval("range_low < linear < range_high").all()


def test_thin_territories_leave_no_bias():
    """Of 500 territories the network encodes only the 128 commonest."""
    book = all_clears.THIN_BOOKS["5 records a territory, groups reported"]
    [row] = all_clears.study(book, 2500, runs=1).itertuples()
    assert abs(row.estimate - all_clears.GAP) < 3 * row.error < 30


@pytest.mark.parametrize("blank", [1.0, 0.985])
@pytest.mark.parametrize("effect", [20, 40])
def test_a_discount_on_surnames_is_not_cleared_without_enough_first_names(effect, blank):
    found = all_clears.study(partial(all_clears.hidden_by_surnames, effect, blank), 20_000, runs=4)
    assert set(found["verdict"]) == {"inconclusive"}
