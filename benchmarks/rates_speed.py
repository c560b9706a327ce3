"""Rates by group with intervals, beside fairlearn's MetricFrame with 200 resamples."""

import numpy as np
import pandas as pd
from fairlearn.metrics import MetricFrame, selection_rate

from benchmarks.studies import fitted, print_table, timed
from benchmarks.synthetic.scenarios import GAPS, Scenario
from fairness_core.data.columns import OUTCOME, REPORTED_GROUP
from fairness_core.inference.assessor import Assessor
from fairness_core.measures.impact import impact_ratios

ROWS = 100_000
SCENARIO = Scenario(gaps=GAPS, binary=True)


def ours(frame: pd.DataFrame) -> pd.DataFrame:
    sample, membership = fitted(frame, SCENARIO.spec)
    assessor = Assessor(membership, sample.spec.reference_group, rho=0)
    rows = impact_ratios(sample, assessor).estimates
    rates = {row.group: (row.low, row.high) for row in rows if row.measure == "favourable_rate"}
    return pd.DataFrame(rates).T


def fairlearn(frame: pd.DataFrame) -> pd.DataFrame:
    metrics = MetricFrame(
        metrics=selection_rate,
        y_true=1 - frame[OUTCOME],
        y_pred=1 - frame[OUTCOME],
        sensitive_features=frame[REPORTED_GROUP],
        n_boot=200,
        ci_quantiles=[0.025, 0.975],
        random_state=0,
    )
    return pd.concat(metrics.by_group_ci, axis=1, ignore_index=True)


def main() -> None:
    drawn = SCENARIO.draw(ROWS, np.random.default_rng(0))
    frame = pd.DataFrame({OUTCOME: drawn[OUTCOME], REPORTED_GROUP: drawn["group"]})
    (quick, found), (slow, expected) = timed(lambda: ours(frame)), timed(lambda: fairlearn(frame))
    apart = (found - expected).abs().max(axis=None)
    print_table(
        [f"{ROWS:,} rows", "Ours", "fairlearn", "Faster by", "Intervals' ends differ by at most"],
        [
            [
                "Rates by group",
                f"{quick:.3f} s",
                f"{slow:.1f} s",
                f"{slow / quick:.0f}×",
                f"{apart:.4f}",
            ]
        ],
    )


if __name__ == "__main__":
    main()
