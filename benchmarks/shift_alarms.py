"""How often each kind of shift raises each kind of alarm, and no shift raises any."""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.pe_table1 import GROUP, REFERENCE, SPEC, adult, split
from benchmarks.quantifiers import draw_period
from benchmarks.studies import print_table
from benchmarks.synthetic.records import draw_records
from fairness_core.data import columns as c
from fairness_core.monitoring.alarms import mix_tests
from fairness_core.monitoring.quantifier import Quantifier, fit_quantifier
from fairness_core.monitoring.shift import compare
from fairness_core.synthetic.insurance import REFERENCE as BOOK_REFERENCE

KINDS = ["group_mix", "prior_shift", "other_shift"]
PERIODS = 10
"""For each baseline and scenario without a shift."""
Case = tuple[str, dict[str, bool]]


def alarms(quantifier: Quantifier, records: pd.DataFrame) -> dict[str, bool]:
    period = quantifier.measure(records)
    tests = mix_tests(quantifier.baseline.membership, period.membership)
    tests += compare(quantifier, period, arrived=c.TRUTH in records).tests
    raised = {kind: any(test.alarm and test.kind == kind for test in tests) for kind in KINDS}
    return {"any": any(raised.values()), **raised}


def adult_cases(records: pd.DataFrame, seed: int) -> Iterator[Case]:
    train, pool = split(records, seed)
    quantifier, rng = fit_quantifier(train, SPEC), np.random.default_rng(seed)
    assert quantifier
    for _ in range(PERIODS):
        for rows in (300, 3000):
            period = pool.sample(rows, random_state=rng)
            name = f"Adult, {rows} rows, none"
            yield name, alarms(quantifier, period.drop(columns=c.TRUTH))
            yield f"{name}, truth arrived", alarms(quantifier, period)

    rates = records.groupby(c.REPORTED_GROUP)[c.TRUTH].mean().to_dict()
    sizes, risen = {GROUP: 1000, REFERENCE: 2000}, rates | {GROUP: rates[GROUP] + 0.1}
    longer = pool.copy()
    longer[c.FEATURE + "weekly_hours"] += 3
    planted = {
        "women from 33% to 40% of rows": (pool, rates, {GROUP: 1200, REFERENCE: 1800}),
        "women's true rate up 0.1": (pool, risen, sizes),
        "everyone works 3 hours more": (longer, rates, sizes),
    }
    for name, recipe in planted.items():
        yield f"Adult, {name}", alarms(quantifier, draw_period(*recipe, rng).drop(columns=c.TRUTH))


def book_cases(seed: int) -> Iterator[Case]:
    """The demo's book, with groups from names alone."""
    rng = np.random.default_rng(seed)
    spec = SPEC.model_copy(update={"reference_group": BOOK_REFERENCE})
    quantifier = fit_quantifier(draw_records(20_000, rng), spec)
    assert quantifier
    for _ in range(PERIODS):
        period = draw_records(5000, rng)
        yield "Names, none", alarms(quantifier, period.drop(columns=c.TRUTH))
        yield "Names, none, truth arrived", alarms(quantifier, period)
    shifted = draw_records(5000, rng, shifted=True).drop(columns=c.TRUTH)
    yield "Names, the demo's prior shift", alarms(quantifier, shifted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baselines", type=int, default=25)
    records = adult()
    found = pd.DataFrame(
        {"case": name, **raised}
        for seed in range(parser.parse_args().baselines)
        for name, raised in (*adult_cases(records, seed), *book_cases(seed))
    )
    rows = [
        [name, len(runs), *(f"{runs[kind].mean():.1%}" for kind in ("any", *KINDS))]
        for name, runs in found.groupby("case", sort=False)
    ]
    print_table(["Data and planted shift", "Periods", "Any alarm", *KINDS], rows)


if __name__ == "__main__":
    main()
