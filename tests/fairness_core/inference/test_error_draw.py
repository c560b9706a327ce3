"""Standard errors from a draw of the rows, against those from all of them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.studies import fitted
from fairness_core.data import columns as c
from fairness_core.data import sample as samples
from fairness_core.inference import error_draw
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import group_means
from fairness_core.measures.scores.calibration import calibration_by_group

ROWS, GROUPS = 60_000, ["white", "black", "api"]
VARIABLES = [c.OUTCOME, "rare", "heavy", "constant", "rare_if_black"]


@pytest.fixture(autouse=True)
def _large_table(monkeypatch):
    monkeypatch.setattr(samples, "PILOT_ROWS", 15_000)
    monkeypatch.setattr(error_draw, "ROWS", 6000)


@pytest.fixture(scope="module")
def book():
    rng = np.random.default_rng(0)
    p = rng.dirichlet([0.6, 0.3, 0.1], ROWS)
    group = np.array(GROUPS)[(rng.random((ROWS, 1)) > p.cumsum(axis=1)).sum(axis=1)]
    return pd.DataFrame(p, columns=c.family(c.GIVEN, GROUPS)).assign(
        group=group,
        outcome=rng.normal(1000, 100, ROWS),
        rare=rng.random(ROWS) < 0.0005,
        heavy=rng.lognormal(0, 2, ROWS),
        constant=0.1,
        rare_if_black=rng.random(ROWS) < np.where(group == "black", 0.001, 0.5),
    )


def variables(block):
    return {name: block[name].to_numpy() for name in VARIABLES}


def drawn_and_exact(sample, membership):
    """Each has the means in its first row, and their errors in its second."""
    cells = [(name, g) for name in VARIABLES if name != "constant" for g in membership.groups]
    for judged in (False, True):
        means = group_means(sample, membership, variables, VARIABLES, judged=judged)
        yield np.array([(means[cell].value, means[cell].error) for cell in cells]).T


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["reported", "assisted", "proxied"])
def test_small_groups_and_rare_values_keep_their_errors(book, make_spec, kind, weighted):
    rng = np.random.default_rng(1)
    if kind == "reported":
        book = book.assign(reported_group=book["group"].where(book.index >= 20, "aian"))
    if kind == "assisted":
        book = book.assign(reported_group=book["group"].where(rng.random(ROWS) < 0.05))
    if weighted:
        book = book.assign(**{c.WEIGHT: rng.lognormal(-0.5, 1, ROWS)})
    sample, membership = fitted(book, make_spec(), block_rows=25_000)
    drawn, exact = drawn_and_exact(sample, membership)
    assert membership.kind == kind
    assert (drawn[0] == exact[0]).all()
    assert (drawn[1] != exact[1]).any()
    np.testing.assert_allclose(drawn[1], exact[1], rtol=0.06)


def test_a_group_or_a_value_that_the_pilot_lacks_is_kept_whole(book, make_spec):
    book = book.assign(reported_group=book["group"], rare=False)
    unseen = book.index.difference(samples.Sample.of(book, make_spec()).pilot[c.ROW])
    book.loc[unseen[:12], c.REPORTED_GROUP], book.loc[unseen[12:40], "rare"] = "aian", True
    means = group_means(*fitted(book, make_spec()), variables, VARIABLES, judged=False)
    for name, group in (c.OUTCOME, "aian"), ("rare", "white"):
        own = book[name][book[c.REPORTED_GROUP] == group]
        assert means[name, group].error == pytest.approx(own.sem(ddof=0), rel=0.001)


def test_the_draw_does_not_depend_on_the_blocks(book, make_spec):
    book = book.assign(reported_group=book["group"])
    whole, split = (
        next(drawn_and_exact(*fitted(book, make_spec(), block_rows=n))) for n in (ROWS, 17_000)
    )
    np.testing.assert_allclose(whole, split, rtol=1e-9)


@pytest.mark.parametrize("clustered", [False, True])
def test_a_small_table_or_one_with_clusters_has_exact_errors(book, make_spec, clustered):
    book = book.head(20_000).assign(cluster=lambda b: b.index // 4) if clustered else book[:15_000]
    np.testing.assert_array_equal(*drawn_and_exact(*fitted(book, make_spec())))


@pytest.mark.parametrize("predicts", [0, 1])
def test_a_calibration_curve_keeps_its_errors_near_either_end(book, make_spec, predicts):
    rng = np.random.default_rng(1)
    risk = expit(-4 + 0.017 * (book[c.OUTCOME] - 1000))
    book = book.assign(reported_group=book["group"], truth=(rng.random(ROWS) < risk) * 1.0)
    columns = {"reported_group": "group", "truth": "truth"}
    spec = make_spec({"threshold": 1100, "predicts": predicts}, columns=columns)
    sample, membership = fitted(book, spec)

    def widths():
        _, curve = calibration_by_group(sample, Assessor.of(membership, spec))()
        return [point.high - point.low for point in curve]

    drawn = widths()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(error_draw, "ROWS", 100 * ROWS)
        np.testing.assert_allclose(drawn, widths(), rtol=0.15)
