"""Premiums against losses, on generated books, the Belgian book and real people's names."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.real_people import panel
from benchmarks.studies import add_validation_option, print_table, proxy_from
from benchmarks.synthetic import motor
from benchmarks.synthetic.motor import BELGIAN_FACTORS, TRACKER, Motor
from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.data.table import Table
from fairness_core.loss_results import Losses
from fairness_core.measures.losses.loss_ratios import GAP, assess_losses
from fairness_core.membership.fitting import fit_membership
from fairness_core.verdicts.judge import judged

GROUPS = ("black", "hispanic", "api")
SOURCES = {"reported": False, "names": True}
SCENARIOS = {
    "fair": Motor(),
    "light tail": Motor(tail=0.8),
    "20% overcharge": Motor(surcharge=1.2),
    "larger claims": Motor(group_severity=1.5),
}
PROXIED = Motor(group_risk=1.5)


def audited(sample: Sample, *, models: bool = False) -> tuple[Losses, dict[str, str]]:
    """The losses of a sample, and each group's verdict."""
    found = assess_losses(sample, fit_membership(sample), models=models)
    return found, {f.group: f.verdict for f in judged(found, sample.spec.policy).findings}


def true_figures(book: pd.DataFrame) -> dict[tuple[str, str], float]:
    """From a book with each policy's `expected` losses."""
    amounts = book.filter(["expected", "premium", "unaware", "free"]).assign(one=1.0)
    sums = amounts.mul(book["exposure"], axis=0).groupby(book["group"]).sum()
    ratios = sums["expected"] / sums["premium"]
    figures = {"loss_ratio": ratios, GAP: ratios - ratios["white"]}
    if "free" in sums:
        figures["proxy_effect"] = (sums["unaware"] - sums["free"]) / sums["one"]
    return {(m, g): value for m, values in figures.items() for g, value in values.items()}


def scored(found: Losses, truth: dict[tuple[str, str], float]) -> Iterator[dict[str, object]]:
    for row in found.estimates:
        true = truth.get((row.measure, row.group))
        if true is not None and row.group in GROUPS and row.estimate is not None:
            assert row.low is not None and row.high is not None
            assert row.range_low is not None and row.range_high is not None
            yield {
                "measure": row.measure,
                "group": row.group,
                "error": row.estimate - true,
                "covered": row.low <= true <= row.high,
                "in_range": row.range_low <= true <= row.range_high,
            }


def _share(flags: pd.Series) -> str:
    return f"{flags.mean():.1%} of {len(flags):,}"


def coverage(options: argparse.Namespace) -> None:
    """Of the loss ratios and their gaps."""
    rows, verdicts = [], []
    for seed, (name, scenario) in enumerate(SCENARIOS.items()):
        truth = true_figures(scenario.draw(1_000_000, np.random.default_rng(seed)))
        for run in range(options.runs):
            book = scenario.draw(options.rows, np.random.default_rng([seed, run]))
            for source, by_names in SOURCES.items():
                found, verdict = audited(motor.as_sample(book, (), by_names=by_names))
                labels = {"scenario": name, "source": source}
                rows += [each | labels for each in scored(found, truth)]
                verdicts.append(labels | verdict | {"any": "disparity" in verdict.values()})
    table, verdicts = pd.DataFrame(rows), pd.DataFrame(verdicts)
    table = pd.concat([table, table.assign(scenario="all")])
    print_table(
        ["Book", "Groups", "Loss ratio covered", "Gap covered"],
        (
            [*key, *(_share(part["covered"][part["measure"] == m]) for m in ("loss_ratio", GAP))]
            for key, part in table.groupby(["scenario", "source"], sort=False)
        ),
    )
    print_table(
        ["Book", "Groups", "Any disparity", "Black group cleared"],
        (
            [*key, _share(part["any"]), _share(part["black"] == "no_material_disparity")]
            for key, part in verdicts.groupby(["scenario", "source"], sort=False)
        ),
    )


def factors(options: argparse.Namespace) -> None:
    """Coverage of the factors' coefficients within groups, and of the proxy effect."""
    truth = true_figures(PROXIED.draw(1_000_000, np.random.default_rng(0)))
    effects, tests = [], []
    for run in range(options.runs):
        book = PROXIED.draw(options.rows, np.random.default_rng([9, run]))
        for source, by_names in SOURCES.items():
            found, _ = audited(
                motor.as_sample(book, PROXIED.factors, by_names=by_names), models=True
            )
            effects += [each | {"source": source} for each in scored(found, truth)]
            for each in found.tests.factors:
                # The premium's relativities for the territory hold a little of the group's risk.
                true, ends = {"mileage": 1.0, TRACKER: 0.0}.get(each.feature), each.with_group
                covered = None if true is None or not ends else ends.low <= true <= ends.high
                flagged = each in found.tests.flagged
                tests.append((source, each.feature == TRACKER, covered, flagged))
    effects = pd.DataFrame(effects).query("measure == 'proxy_effect' and group == 'black'")
    table = pd.DataFrame(tests, columns=["source", "tracker", "covered", "flagged"])
    print(f"\nThe true proxy effect is {truth['proxy_effect', 'black']:.1f}.")
    print_table(
        [
            *("Groups", "Coefficients covered", "Proxy effect covered", "Its mean error"),
            *("Tracker flagged", "Real factor flagged"),
        ],
        (
            [
                source,
                _share(part["covered"].dropna()),
                _share(own["covered"]),
                f"{own['error'].mean():+.1f}",
                *(_share(part["flagged"][part["tracker"] == each]) for each in (True, False)),
            ]
            for source, part in table.groupby("source", sort=False)
            for own in [effects[effects["source"] == source]]
        ),
    )


def belgian(options: argparse.Namespace) -> None:
    """A fair GLM tariff, and the same with surcharges on three groups, of 10% to 40% in turn."""
    rows = []
    for run in range(options.runs):
        book = motor.belgian_book(options.validation, np.random.default_rng([1, run]))
        fair = motor.glm_premium(book, BELGIAN_FACTORS)
        loaded = fair * np.where(book["group"].isin(GROUPS), 1.1 + run % 4 / 10, 1)
        for source, by_names in SOURCES.items():
            sample = motor.as_sample(book.assign(premium=fair), (), by_names=by_names)
            records = Table.of(sample.pilot.assign(**{c.OUTCOME: loaded}))
            membership = fit_membership(sample)
            fair_ones, planted = (
                judged(assess_losses(each, membership, models=False), sample.spec.policy).findings
                for each in (sample, replace(sample, table=records))
            )
            false = any(finding.verdict == "disparity" for finding in fair_ones)
            rows += [
                (f"{run} {each.group}", source, false, each.verdict)
                for each in planted
                if each.group in GROUPS
            ]
    table = pd.DataFrame(rows, columns=["case", "source", "false", "planted"])
    proven = table.query("source == 'reported' and planted == 'disparity'")["case"]
    print_table(
        ["Groups", "Fair: any disparity", "Overcharge found", "Cleared", "Cleared, if provable"],
        (
            [
                source,
                _share(part["false"][:: len(GROUPS)]),
                _share(part["planted"] == "disparity"),
                _share(cleared := part["planted"] == "no_material_disparity"),
                _share(cleared[part["case"].isin(proven)]),
            ]
            for source, part in table.groupby("source", sort=False)
        ),
    )


def belgian_factors(options: argparse.Namespace) -> None:
    """The tracker is fitted where its group claims more, or is loaded by hand where it does not."""
    rows, listed = [], (*BELGIAN_FACTORS, TRACKER)
    for run in range(options.runs):
        fitted = run % 2 == 0
        rng = np.random.default_rng([2, run])
        book = motor.belgian_book(options.validation, rng, group_risk=1.5 if fitted else 1)
        book["premium"] = motor.glm_premium(book, listed if fitted else BELGIAN_FACTORS)
        book["premium"] *= np.where(book[TRACKER] == "other", 1, 1 if fitted else 1.25)
        for source, by_names in SOURCES.items():
            found, _ = audited(motor.as_sample(book, listed, by_names=by_names), models=True)
            flagged = {each.feature for each in found.tests.flagged}
            case = "fitted" if fitted else "loaded by 25%"
            rows.append((case, source, TRACKER in flagged, bool(flagged - {TRACKER})))
    table = pd.DataFrame(rows, columns=["case", "source", "tracker", "real"])
    print_table(
        ["Tracker", "Groups", "Tracker flagged", "Any real factor flagged"],
        (
            [*key, _share(part["tracker"]), _share(part["real"])]
            for key, part in table.groupby(["case", "source"], sort=False)
        ),
    )


def real_names(options: argparse.Namespace) -> None:
    """Each roster's outcome sets its people's risk, so names carry what they really do."""
    name_proxy, rng, rows = proxy_from(options.proxy), np.random.default_rng(3), []
    rosters = {
        name: panel.proxied(roster.sample(frac=1, random_state=0).head(options.rows), name_proxy)
        for folder in panel.PANELS
        for name, roster in panel.read_rosters(options.validation / folder).items()
    }
    for case in (case for case in panel.cases(rosters) if case.groups):
        people = case.records()
        score = ((people[c.OUTCOME] - people[c.OUTCOME].mean()) / case.values.std()).clip(-3, 3)
        # The premium sees half of the risk, whose spread is then that of motor insurance.
        book = people.assign(
            exposure=1.0, expected=np.exp(0.7 * score), premium=np.exp(0.35 * score)
        )
        truth = true_figures(book)
        columns = case.spec.columns.model_copy(update={"loss": "loss"})
        outcome = case.spec.outcome.model_validate({"column": "premium", "favourable": "low"})
        spec = case.spec.model_copy(update={"columns": columns, "outcome": outcome})
        for frequency in 0.2, 20:
            losses = rng.gamma(rng.poisson(frequency * book["expected"])) / frequency
            records = people.assign(**{c.OUTCOME: book["premium"], c.LOSS: losses})
            found, verdicts = audited(Sample.asked(Table.of(records), spec))
            for each in scored(found, truth):
                if each["measure"] == GAP and (group := each["group"]) in case.groups:
                    over = truth["loss_ratio", "white"] / truth["loss_ratio", group] - 1
                    wrong = verdicts[group] == "no_material_disparity" and over > 0.05
                    false = verdicts[group] == "disparity" and over <= 0
                    rows.append(each | {"frequency": frequency, "wrong": wrong, "false": false})
    print_table(
        ["Claims for each person", "Gap in range", "False all-clears", "False disparities"],
        (
            [frequency, _share(part["in_range"]), part["wrong"].sum(), part["false"].sum()]
            for frequency, part in pd.DataFrame(rows).groupby("frequency")
        ),
    )


STUDIES = {
    each.__name__: each for each in (coverage, factors, belgian, belgian_factors, real_names)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--proxy", type=Path, help="a saved name proxy; by default one is trained")
    add_validation_option(parser)
    options = parser.parse_args()
    STUDIES[options.study](options)


if __name__ == "__main__":
    main()
