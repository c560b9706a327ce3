import pytest

from fairness_core.monitoring import build_trend
from fairness_core.results import Estimate, Finding, Results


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
