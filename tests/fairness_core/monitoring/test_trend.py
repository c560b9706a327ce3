import pytest

from fairness_core.monitoring import build_trend
from fairness_core.monitoring.results import PeriodResults
from fairness_core.results import Estimate, Finding, Results, SetAside, SetAsideShare, Spread


def period(value, error=4.0, bias=0.0, measure="raw_gap", estimator="linear", **finding):
    reach, about = 1.959964 * error, {"measure": measure, "group": "b", "reference": "a"}
    row = Estimate(
        **about,
        estimator=estimator,
        estimate=value,
        error=error,
        low=value - reach,
        high=value + reach,
        range_low=value - reach - bias,
        range_high=value + reach + bias,
    )
    rival = row.model_copy(update={"headline": False, "estimate": 0.0})
    verdict = {"verdict": "inconclusive", "threshold": -5.0} | finding
    return Results(estimates=[row, rival], findings=[Finding(**about, **verdict)])


@pytest.fixture
def trend(settings):
    return lambda *periods: build_trend([(f"p{i}", p) for i, p in enumerate(periods)], settings())


def test_thin_periods_decide_together(trend):
    found = trend(*(period(value) for value in (-6, -8, -7, -7)))
    assert [row.estimate for row in found.series[0].estimates] == [-6, -8, -7, -7]
    [pooled] = found.pooled
    assert (pooled.estimate.estimate, pooled.estimate.high) == pytest.approx((-7, -7 + 3.92), 1e-3)
    assert pooled.finding.verdict == "disparity" and not found.changes


@pytest.mark.parametrize(("alone", "code"), [(-7, "names_differ"), (0, None)])
def test_a_pool_is_cleared_only_if_each_name_alone_allows_it(trend, alone, code):
    [pooled] = trend(*[period(0, single_names=[(0, 5), (alone, 6)])] * 12).pooled
    assert (pooled.finding.why and pooled.finding.why.code) == code


@pytest.mark.parametrize(("alone", "code"), [(-7, "no_limit"), (0, None)])
def test_each_name_alone_is_held_to_the_outcomes_spread_too(trend, alone, code):
    lines = {"threshold": -200.0, "spread": Spread(small=-5, negligible=-2)}
    [pooled] = trend(*[period(0, single_names=[(0, 5), (alone, 6)], **lines)] * 12).pooled
    assert (pooled.finding.why and pooled.finding.why.code) == code


@pytest.mark.parametrize(("z", "code"), [(1.5, "set_aside_lean"), (0.2, None)])
def test_blanks_that_lean_a_little_in_every_period_bar_a_pooled_all_clear(trend, z, code):
    groups = [SetAsideShare(group="a", share=0.01), SetAsideShare(group="b", share=0.04, z=z)]
    blanks = SetAside(groups=groups, lowest=-100, highest=100)
    [pooled] = trend(*[PeriodResults(**dict(period(0)), set_aside=blanks)] * 12).pooled
    assert (pooled.finding.why and pooled.finding.why.code) == code


def test_a_share_that_is_withheld_in_one_period_does_not_stop_the_pool(trend):
    share = Estimate(measure="share", group="c", estimator="reported", estimate=0.1, error=0.01)
    shares = [share, share.model_copy(update={"estimate": None, "error": None}), share]
    gap = period(0)
    periods = [Results(estimates=[*gap.estimates, each], findings=gap.findings) for each in shares]
    assert len(trend(*periods).pooled) == 1


def test_name_bias_does_not_average_out(trend):
    [pooled] = trend(*[period(-7, bias=6)] * 12).pooled
    assert pooled.estimate.range_high - pooled.estimate.high == pytest.approx(6)
    assert pooled.finding.verdict == "inconclusive"


@pytest.mark.parametrize(("move", "half_width"), [(0.015, 3.92), (0.0, 7.84)])
def test_the_same_people_in_every_period_count_once(trend, move, half_width):
    shares = [period(0.3 + move * (i % 2), error=0.01, measure="share") for i in range(4)]
    gap = period(-7)
    periods = (gap.model_copy(update={"estimates": gap.estimates + s.estimates}) for s in shares)
    [pooled] = trend(*periods).pooled
    assert pooled.estimate.high == pytest.approx(-7 + half_width, abs=0.01)


def test_periods_before_a_change_are_not_pooled_with_those_after(trend):
    found = trend(*(period(value) for value in (20, 20, -7, -7, -7)))
    assert [(change.period, change.moved) for change in found.changes] == [("p2", True)]
    assert found.pooled[0].periods == ["p2", "p3", "p4"]
    assert found.pooled[0].left_out == {"p0": "before_change", "p1": "before_change"}


def test_a_pool_has_one_interval_whatever_periods_come_after_it(trend):
    def month(share, estimator):
        gap = period(0.1, measure="pe_gap", estimator=estimator)
        shares = period(share, error=0.01, measure="share").estimates
        return gap.model_copy(update={"estimates": gap.estimates + shares})

    observed = [month(0.3, "observed")] * 3
    [first], [later] = trend(*observed).pooled, trend(*observed, month(0.32, "em")).pooled
    assert (later.estimate, later.finding) == (first.estimate, first.finding)
    assert later.left_out == {"p3": "estimated"}


def test_a_changed_verdict_is_told_from_a_changed_figure(trend):
    found = trend(period(-7), period(-9, verdict="disparity"))
    [change] = found.changes
    assert (change.moved, change.verdict_after, found.pooled) == (False, "disparity", [])


def test_a_part_period_does_not_drown_the_others(trend):
    [pooled] = trend(period(-7), period(-7), period(-7), period(30, error=40)).pooled
    assert pooled.periods == ["p0", "p1", "p2"]


@pytest.mark.parametrize(
    "barred", [{"threshold": None}, {"measure": "pe_gap", "estimator": "em"}], ids=str
)
def test_barred_findings_and_estimated_gaps_are_not_pooled(trend, barred):
    assert trend(*[period(3, **barred)] * 6).pooled == []


def test_null_and_missing_periods_leave_gaps(trend):
    null = Estimate(measure="raw_gap", group="b", estimator="linear", reason="Withheld.")
    found = trend(period(1), Results(), Results(estimates=[null]))
    assert found.series[0].periods == ["p0", "p2"] and not any(c.moved for c in found.changes)
    assert trend().series == []
