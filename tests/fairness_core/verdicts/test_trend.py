import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairness_core.checks import checked
from fairness_core.evidence import (
    BiasTerms,
    Blanks,
    Companion,
    Evidence,
    Figure,
    SingleName,
    Standard,
)
from fairness_core.inference.ranges import row_of
from fairness_core.monitoring.pooling import pool
from fairness_core.monitoring.shift_and_trend_results import PeriodResults
from fairness_core.reasons import Reason
from fairness_core.results import Estimate, Spread
from fairness_core.spec import Policy
from fairness_core.verdicts.judge import judge
from fairness_core.verdicts.trend import build_trend

BELOW_FIVE = Standard(-5, "below")


def period(
    value,
    error=4.0,
    measure="raw_gap",
    estimator="linear",
    standard=BELOW_FIVE,
    flags=(),
    checks=(),
    beside=(),
    **bias,
):
    about = {"measure": measure, "group": "b", "reference": "a", "estimator": estimator}
    figure = Figure(value=value, error=error, **bias)
    row = Estimate(**about, **row_of(figure, 0.2), error=error)
    rival = row.model_copy(update={"headline": False, "estimate": 0.0})
    evidence = Evidence(**about, figure=figure, standard=standard, flags=flags)
    return PeriodResults(
        estimates=[row, rival, *beside],
        evidence=[evidence],
        findings=[judge(evidence, checks, Policy())],
        checks=checks,
    )


def share(value, error=0.01):
    return Estimate(measure="share", group="c", estimator="reported", estimate=value, error=error)


def first_names_say(alone):
    return BiasTerms(0, 0, 0, 0, (SingleName(0, 3), SingleName(alone, 4)))


@pytest.fixture(scope="module")
def trend(make_spec):
    spec = make_spec(reference_group="a")
    return lambda *periods: build_trend([(f"p{i:02}", p) for i, p in enumerate(periods)], spec)


def test_thin_periods_decide_together(trend):
    found = trend(*(period(value) for value in (-6.5, -7.5, -7, -7)))
    assert [row.estimate for row in found.series[0].estimates] == [-6.5, -7.5, -7, -7]
    [pooled] = found.pooled
    assert (pooled.estimate.estimate, pooled.estimate.high) == pytest.approx((-7, -7 + 3.92), 1e-3)
    assert pooled.finding.verdict == "disparity" and not found.changes


@pytest.mark.parametrize(("alone", "code"), [(-7, "names_differ"), (0, None)])
def test_a_pool_is_cleared_only_if_each_name_alone_allows_it(trend, alone, code):
    [pooled] = trend(*[period(0, bias_terms=first_names_say(alone))] * 12).pooled
    assert (pooled.finding.why and pooled.finding.why.code) == code


@pytest.mark.parametrize(("alone", "code"), [(-3, "no_limit"), (0, None)])
def test_each_name_alone_is_held_to_the_outcomes_spread_too(trend, alone, code):
    standard = Standard(-6, "below", spread=Spread(small=-5, negligible=-2))
    [pooled] = trend(*[period(0, bias_terms=first_names_say(alone), standard=standard)] * 12).pooled
    assert (pooled.finding.why and pooled.finding.why.code) == code


@pytest.mark.parametrize(("imbalance", "verdict"), [(0.6, "inconclusive"), (0.1, "disparity")])
def test_blanks_that_are_a_little_uneven_in_every_period_widen_the_pool(trend, imbalance, verdict):
    [pooled] = trend(*[period(-7, blanks=Blanks(5, 5, imbalance))] * 12).pooled
    assert pooled.finding.verdict == verdict


def test_a_share_that_is_withheld_in_one_period_does_not_stop_the_pool(trend):
    shares = [share(0.1), share(None, None), share(0.1)]
    assert len(trend(*(period(0, beside=[each]) for each in shares)).pooled) == 1


def test_name_bias_does_not_average_out(trend):
    [pooled] = trend(*[period(-7, name_bias=30)] * 12).pooled
    assert pooled.estimate.range_high - pooled.estimate.high == pytest.approx(6)
    assert pooled.finding.verdict == "inconclusive"


@pytest.mark.parametrize(("move", "half_width"), [(0.015, 3.92), (0.0, 7.84)])
def test_the_same_people_in_every_period_count_once(trend, move, half_width):
    periods = (period(-7, beside=[share(0.3 + move * i)]) for i in range(4))
    [pooled] = trend(*periods).pooled
    assert pooled.estimate.high == pytest.approx(-7 + half_width, abs=0.01)


def test_periods_before_a_change_are_not_pooled_with_those_after(trend):
    found = trend(*(period(value) for value in (20, 20, -7, -7, -7)))
    assert [(change.period, change.moved) for change in found.changes] == [("p02", True)]
    assert found.pooled[0].periods == ["p02", "p03", "p04"]
    assert found.pooled[0].left_out == {"p00": "before_change", "p01": "before_change"}


def test_a_pool_has_one_interval_whatever_periods_come_after_it(trend):
    def month(size, estimator):
        return period(0.1, measure="pe_gap", estimator=estimator, beside=[share(size)])

    observed = [month(0.3, "observed")] * 3
    [first], [later] = trend(*observed).pooled, trend(*observed, month(0.32, "em")).pooled
    assert (later.estimate, later.finding) == (first.estimate, first.finding)
    assert later.left_out == {"p03": "estimated"}


def test_a_changed_verdict_is_told_from_a_changed_figure(trend):
    found = trend(period(-7), period(-9))
    [change] = found.changes
    assert (change.moved, change.verdict_after, found.pooled) == (False, "disparity", [])


def test_a_part_period_does_not_drown_the_others(trend):
    [pooled] = trend(period(-7), period(-7), period(-7), period(30, error=40)).pooled
    assert pooled.periods == ["p00", "p01", "p02"]


@pytest.mark.parametrize(
    "barred",
    [
        {"flags": [Reason.of("thin_categories")]},
        {"checks": [checked("name_variety", False, {"value": 0.5})]},
        {"measure": "pe_gap", "estimator": "em"},
    ],
)
def test_barred_findings_and_estimated_gaps_are_not_pooled(trend, barred):
    assert trend(*[period(0, **barred)] * 6).pooled == []


def test_null_and_missing_periods_leave_gaps(trend):
    null = Estimate(measure="raw_gap", group="b", estimator="linear", reason="Withheld.")
    found = trend(period(1), PeriodResults(), PeriodResults(estimates=[null]))
    assert found.series[0].periods == ["p00", "p02"] and not any(c.moved for c in found.changes)
    assert trend().series == []


def test_an_odd_month_counts_the_same_first_or_last(trend):
    standard, blanks = Standard(0.05, "above"), Blanks(0.007, 0.028, 0.9)
    months = [
        period(gap, 0.02, standard=standard, blanks=blanks) for gap in [0.027] * 11 + [-0.005]
    ]
    [last], [first] = trend(*months).pooled, trend(*reversed(months)).pooled
    assert first.finding == last.finding and first.finding.verdict == "inconclusive"


SIZES = st.floats(0, 10)
PERIODS = st.builds(
    period,
    st.floats(-10, 10),
    st.floats(1, 5),
    standard=st.builds(Standard, st.floats(-8, -2), st.just("below")),
    name_bias=SIZES,
    correction=st.floats(-2, 2),
    freedom=st.none() | st.floats(3, 100),
    blanks=st.none() | st.builds(Blanks, SIZES, SIZES, st.floats(-2, 2)),
    bias_terms=st.none() | st.builds(first_names_say, st.floats(-10, 10)),
    flags=st.sampled_from([(), [Reason.of("scarce_name")]]),
)


@given(st.lists(PERIODS, min_size=2, max_size=6), st.floats(0, 1), st.randoms())
def test_a_pool_ignores_the_order_of_its_periods(periods, returning, random):
    every = [each.evidence[0] for each in periods]
    orders = every, random.sample(every, len(every))
    one, other = (judge(pool(order, returning, 2), [], Policy()) for order in orders)
    assert (one.verdict, one.rules) == (other.verdict, other.rules)
    assert (one.low, one.high) == pytest.approx((other.low, other.high))


def test_fair_periods_do_not_undo_one_that_proves_a_gap_at_a_quantile():
    def month(gap):
        tail = Companion(
            measure="quantile_gap_10", figure=Figure(value=gap, error=1), standard=BELOW_FIVE
        )
        return period(0).evidence[0].model_copy(update={"companions": [tail]})

    for odd, rules in (-6, []), (-20, ["quantile_gap"]):
        assert judge(pool([month(0)] * 11 + [month(odd)], 0, 2), [], Policy()).rules == rules


def test_no_pool_is_made_of_the_periods_too_thin_to_contradict_the_names(trend):
    contradicted = period(-7, flags=[Reason.of("names_contradicted", group="b")])
    assert trend(*[period(-7)] * 4).pooled and not trend(contradicted, *[period(-7)] * 4).pooled
