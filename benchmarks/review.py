"""A review of several questions against known truth: clusters, false alarms, and officers."""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.studies import print_table
from benchmarks.synthetic.records import exact_likelihoods
from fairness_core.data import columns as c
from fairness_core.data.people import check_repetition, person_hashes
from fairness_core.data.sample import Sample
from fairness_core.data.table import Table
from fairness_core.inference.assessor import Assessor
from fairness_core.measures.estimates import estimate_disparities
from fairness_core.measures.gaps import headline_gaps
from fairness_core.measures.impact import impact_ratios
from fairness_core.membership.fitting import fit_membership
from fairness_core.results import Results
from fairness_core.spec import AuditSpec, parse_spec
from fairness_core.synthetic import mortgages
from fairness_core.synthetic.insurance import SHARES
from fairness_core.synthetic.people import draw_people
from fairness_core.tarnet import fit_tarnet
from fairness_core.verdicts.judge import judged

GAPS = {"black": 0.3, "hispanic": 0.1, "api": 0.0}
NAMES = {"surname": "last", "first_name": "first"}


def settings(**given: Any) -> AuditSpec:
    outcome = {} if "outcomes" in given else {"outcome": {"column": "y", "favourable": "low"}}
    return parse_spec({"name": "review", "records": "-", "columns": NAMES} | outcome | given)


def audited(stored: pd.DataFrame, spec: AuditSpec, *, network: bool = False) -> Results:
    sample = Sample.asked(Table.of(stored), spec)
    assessor = Assessor.of(fit_membership(sample), spec)
    model = fit_tarnet(sample, assessor.membership) if network else None
    gaps, impact = headline_gaps(sample, model, assessor).results, impact_ratios(sample, assessor)
    return judged(gaps + impact, spec.policy)


def renewals(runs: int, network_runs: int) -> Iterator[list[str]]:
    """2,000 people, each five times with the same features and nearly the same outcome."""
    covered: dict[tuple[str, str, str], list[bool]] = {}
    for run in range(runs):
        rng = np.random.default_rng([1, run])
        people = draw_people(2000, SHARES, rng)
        x, network = rng.normal(size=len(people)), run < network_runs
        own = {c.OUTCOME: people["group"].map(GAPS).fillna(0) + x + rng.normal(size=len(people))}
        own |= {c.FEATURE + "x": x, c.CLUSTER: people.index}
        known = {"names": exact_likelihoods(people), "reported groups": people[["group"]]}
        for source, frame in known.items():
            rows = frame.assign(**own).rename(columns={"group": c.REPORTED_GROUP})
            rows = rows.loc[rows.index.repeat(5)].reset_index(drop=True)
            rows[c.OUTCOME] += rng.normal(0, 0.1, len(rows))
            spec = settings(seed=run, columns=NAMES | {"features": ["x"]})
            unset = rows.drop(columns=c.CLUSTER)
            if check_repetition(Table.of(named := people.loc[people.index.repeat(5)])):
                unset[c.CLUSTER] = person_hashes(named)  # As reading the records would.
            for setting, stored in {"set": rows, "not set": unset}.items():
                adjusted = network and setting == "set"
                for row in audited(stored, spec, network=adjusted).estimates:
                    wanted = row.measure in ("raw_gap", "adjusted_gap")[: 1 + adjusted]
                    if wanted and row.group in GAPS and row.low and row.high:
                        held = row.low <= GAPS[row.group] <= row.high
                        covered.setdefault((source, setting, row.measure), []).append(held)
    return ([*key, f"{np.mean(each):.1%} of {len(each)}"] for key, each in sorted(covered.items()))


def false_alarms(runs: int) -> str:
    """Three outcomes by four attributes, none with a gap, and any gap counted as material."""
    outcomes = [
        {"name": "denial", "column": "a", "kind": "binary", "favourable": "low", "limit": 0},
        {"name": "price", "column": "b", "favourable": "low", "limit": 0},
        {"name": "loss", "column": "c", "per": "d", "favourable": "high", "limit": 0},
    ]
    attributes = ["race", "sex", "age", "race_sex"]
    spec = settings(outcomes=outcomes, attributes=attributes, columns=NAMES | {"age": "age"})
    alarms, rows = 0, 4000
    for run in range(runs):
        rng = np.random.default_rng([2, run])
        people, premium = draw_people(rows, SHARES, rng), rng.uniform(1, 2, rows)
        stored = exact_likelihoods(people, by_sex=True).assign(
            **{
                c.AGE: rng.integers(20, 80, rows).astype(float),
                "outcome:denial": (rng.random(rows) < 0.15).astype(float),
                "outcome:price": rng.lognormal(0, 0.4, rows),
                "outcome:loss": premium * rng.exponential(2, rows) * (rng.random(rows) < 0.3),
                "per:loss": premium,
            }
        )
        found = (audited(stored, spec.asking(question)).findings for question in spec.questions)
        alarms += any(each.verdict == "disparity" for findings in found for each in findings)
    return f"{alarms} of {runs} reviews of {len(spec.questions)} questions got any `disparity`."


def brokers(runs: int) -> Iterator[list[object]]:
    """The price in the demo's mortgage book, on other seeds, by race from names."""
    features = ["credit_score", "ltv", "dti"]
    for run in range(runs):
        book = mortgages.draw_applications(mortgages.ROWS, np.random.default_rng([3, run]))
        book = book.dropna(subset="rate_spread").rename(columns={"last_name": c.SURNAME})
        own = book[features].astype(float).add_prefix(c.FEATURE)
        own[[c.OUTCOME, c.OFFICER]] = book[["rate_spread", "broker"]]
        spec = settings(seed=run, columns=NAMES | {"features": features}, policy={"questions": 6})
        sample = Sample.of(exact_likelihoods(book).join(own), spec)
        membership = fit_membership(sample)
        officers = estimate_disparities(sample, membership, fit_tarnet(sample, membership)).officers
        flagged = {gap.officer for gap in (officers.gaps if officers else []) if gap.flagged}
        unfair = set(book.loc[book["unfair"], "broker"])
        yield [run, f"{len(flagged & unfair)} of {len(unfair)}", len(flagged - unfair)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["renewals", "false-alarms", "brokers"])
    parser.add_argument("--runs", type=int)
    parser.add_argument("--network-runs", type=int, default=40)
    options = parser.parse_args()
    if options.study == "renewals":
        rows = renewals(options.runs or 200, options.network_runs)
        print_table(["Groups from", "`cluster`", "Measure", "95% intervals that cover"], rows)
    elif options.study == "brokers":
        print_table(["Seed", "Unfair ones flagged", "Others flagged"], brokers(options.runs or 10))
    else:
        print(false_alarms(options.runs or 100))


if __name__ == "__main__":
    main()
