"""The quantifiers under planted prior shifts on Adult, beside QuaPy's PACC and EMQ."""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.pe_table1 import GROUP, REFERENCE, SPEC, adult, split
from benchmarks.studies import print_table
from fairness_core.data import columns as c
from fairness_core.data.encoding import Encoder
from fairness_core.inference.quantity import span
from fairness_core.monitoring.moments import new_classifier
from fairness_core.monitoring.quantifier import METHODS, fit_quantifier

SHIFTS = np.linspace(-0.3, 0.3, 7)
ROWS_PER_GROUP = 1000
"""As many as the held-out women with a high income allow, without repeating anyone."""
LOWEST_RATE = 0.02


def draw_period(
    pool: pd.DataFrame, rates: dict[str, float], sizes: dict[str, int], rng: np.random.Generator
) -> pd.DataFrame:
    """Rows of `pool` in which each group's truth is 1 with the given chance: a prior shift."""
    parts = []
    for group, rate in rates.items():
        ones = rng.binomial(sizes[group], rate)
        for truth, count in ((1, ones), (0, sizes[group] - ones)):
            rows = pool[(pool[c.REPORTED_GROUP] == group) & (pool[c.TRUTH] == truth)]
            parts.append(rows.sample(count, random_state=rng))
    return pd.concat(parts, ignore_index=True)


def fit_peers(train: pd.DataFrame, encoder: Encoder) -> dict[str, Any]:
    """QuaPy's methods for one group, on its default classifier and on ours."""
    from quapy.method.aggregative import EMQ, PACC

    design, truth = encoder.encode(train), train[c.TRUTH].to_numpy(int)
    learners = {
        "logistic": lambda: LogisticRegression(solver="newton-cholesky"),
        "boosted": lambda: new_classifier(boosted=True),
    }
    return {
        f"QuaPy {method.__name__}, {name}": method(learner()).fit(design, truth)
        for method in (PACC, EMQ)
        for name, learner in learners.items()
    }


def one_split(records: pd.DataFrame, seed: int, *, peers: bool) -> Iterator[dict[str, Any]]:
    """Each method's error for each shift and group. The groups' rates move in opposite ways."""
    train, pool = split(records, seed)
    quantifier = fit_quantifier(train, SPEC)
    assert quantifier
    encoder, by_group = quantifier.scorer.encoder, train.groupby(c.REPORTED_GROUP)
    rivals = {group: fit_peers(rows, encoder) if peers else {} for group, rows in by_group}
    before, rng = by_group[c.TRUTH].mean(), np.random.default_rng(seed)
    for shift in SHIFTS:
        moved = {GROUP: before[GROUP] + shift, REFERENCE: before[REFERENCE] - shift}
        rates = {group: max(rate, LOWEST_RATE) for group, rate in moved.items()}
        test = draw_period(pool, rates, dict.fromkeys(rates, ROWS_PER_GROUP), rng)
        period = quantifier.measure(test.drop(columns=c.TRUTH))
        for group, rows in test.groupby(c.REPORTED_GROUP):
            truth = rows[c.TRUTH].mean()
            for method in METHODS:
                estimate = quantifier.prevalence(period, group, method)
                low, high = span(estimate)
                yield {
                    "method": method,
                    "split": seed,
                    "error": abs(estimate.value - truth),
                    "covered": float(low <= rates[group] <= high),
                }
            for name, rival in rivals[group].items():
                error = abs(rival.predict(encoder.encode(rows))[1] - truth)
                yield {"method": name, "split": seed, "error": error}


def run(splits: int, *, peers: bool = True) -> pd.DataFrame:
    records = adult()
    return pd.DataFrame(row for s in range(splits) for row in one_split(records, s, peers=peers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=20)
    found = run(parser.parse_args().splits)
    rows = [
        [
            method,
            f"{runs['error'].mean():.4f} ± {runs.groupby('split')['error'].mean().sem():.4f}",
            f"{runs['covered'].mean():.1%}" if method in METHODS else "no interval",
        ]
        for method, runs in found.groupby("method", sort=False)
    ]
    print_table(["Method", "Mean absolute error", "95% interval covers"], rows)


if __name__ == "__main__":
    main()
