import numpy as np
import pandas as pd
import pytest

from benchmarks.synthetic import paper
from fairness_core import InputError, Report, audit, estimates

QUICK = {"model": {"max_epochs": 2, "draws": 6}}


def by_race(frame, **arguments):
    arguments["settings"] = QUICK | arguments.get("settings", {})
    return audit(frame, outcome="price", favourable="low", reported_group="race", **arguments)


def test_probabilities_from_another_proxy():
    frame = paper.with_synthetic_proxy(paper.SITUATIONS[6], 8000, np.random.default_rng(0))
    report = audit(
        frame,
        outcome="outcome",
        favourable="high",
        probabilities={group: f"given:{group}" for group in "abc"},
        reference_group="c",
        settings=QUICK | {"proxy": {"made_from": "names"}},
    )
    row = estimates(report).query("measure == 'raw_gap' and group == 'a' and headline").iloc[0]
    assert row["low"] < -200 < row["high"]
    assert row["verdict"] == "disparity"
    assert Report.model_validate_json(report.model_dump_json()) == report


def test_a_missing_column_is_named():
    with pytest.raises(InputError, match="price"):
        by_race(pd.DataFrame({"race": ["white", "black"], "cost": [1, 2]}))


@pytest.mark.parametrize("rows", [3, 12, 40])
def test_a_handful_of_records_is_inconclusive(rows):
    frame = pd.DataFrame({"price": np.arange(rows), "x": np.arange(rows) % 3})
    frame["race"] = np.where(frame.index % 2, "black", "white")
    report = by_race(frame, features=["x"], threshold=2)
    assert {finding.verdict for finding in report.findings} == {"inconclusive"}
    assert all(finding.reason for finding in report.findings)


@pytest.fixture(scope="module")
def simpson():
    """Black customers pay less in each product, and more overall: they buy the dear one."""
    rng, n = np.random.default_rng(0), 4000
    black = rng.random(n) < 0.4
    dear = rng.random(n) < np.where(black, 0.8, 0.2)
    return pd.DataFrame(
        {
            "race": np.where(black, "black", "white"),
            "product": np.where(dear, "dear", "cheap"),
            "price": 500 + 400 * dear - 40 * black + rng.normal(0, 50, n),
        }
    )


def test_segments_repeat_the_findings_and_warn_of_a_reversal(simpson):
    report = by_race(simpson, settings={"segments": ["product"]})
    means = simpson.groupby(["product", "race"])["price"].mean()
    for segment in report.segments:
        [gap] = [row for row in segment.estimates if row.measure == "raw_gap"]
        assert gap.estimate == pytest.approx(means[segment.value].diff(-1)["black"])
        corrected = segment.findings[0]
        assert (corrected.high - corrected.low) / (gap.high - gap.low) == pytest.approx(
            1.1436, 1e-3
        )
    assert len(report.segments) == 2
    assert not next(check for check in report.checks if check.name == "segment_agreement").passed


def test_a_small_cell_is_withheld_and_cannot_be_had_by_subtraction(simpson):
    rare = pd.DataFrame({"race": "black", "product": "Quixby", "price": [9000.0, 9500.0]})
    report = by_race(pd.concat([simpson, rare]), settings={"segments": ["product"]})
    cheap, dear, withheld = report.segments
    assert (withheld.rows, withheld.estimates) == (None, [])
    assert "Quixby" not in report.model_dump_json()
    assert all(row.estimate is None for row in cheap.estimates if row.group == "black")
    assert all(row.estimate is not None for row in dear.estimates)
