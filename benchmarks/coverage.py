"""How often the 95% intervals of the raw and adjusted gap cover a known truth."""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import binom

from benchmarks.studies import fitted, print_table
from benchmarks.synthetic.scenarios import POPULATION, SCENARIOS, Scenario
from fairness_core.inference.assessor import Assessor
from fairness_core.measures import raw
from fairness_core.measures.gaps import headline_gaps
from fairness_core.measures.other_estimators import comparison_means
from fairness_core.spec import AuditSpec, Policy
from fairness_core.tarnet import fit_tarnet
from fairness_core.verdicts.judge import judged

GROUPS = ("black", "hispanic", "api")


def audit_once(
    frame: pd.DataFrame, spec: AuditSpec, *, network: bool = False, compare: bool = False
) -> pd.DataFrame:
    """The gap rows for `GROUPS`, with whether the audit flagged anyone and its check fired.

    Any gap counts as material here, so that the verdicts get no help from the threshold.
    """
    spec = spec.model_copy(update={"policy": Policy(material_gap=0)})
    sample, membership = fitted(frame, spec)
    assessor = Assessor.of(membership, spec)
    model = fit_tarnet(sample, membership) if network else None
    gaps = headline_gaps(sample, model, assessor)
    results, estimates = judged(gaps.results, spec.policy), list(gaps.results.estimates)
    if compare:
        estimates += raw.raw_gap_rows(gaps.means, assessor, spec, "linear")
        for name, means in comparison_means(sample, membership).items():
            estimates += raw.raw_gap_rows(means, assessor, spec, name)
    measures = ["raw_gap", "adjusted_gap"] if network else ["raw_gap"]
    rows = pd.DataFrame(row.model_dump() for row in estimates)
    return rows[rows["measure"].isin(measures) & rows["group"].isin(GROUPS)].assign(
        flagged=any(finding.verdict == "disparity" for finding in results.findings),
        fired=any(c.name == "name_independence" and not c.passed for c in results.checks),
    )


def scored(audits: list[pd.DataFrame], truth: dict[tuple[str, str], float]) -> pd.DataFrame:
    """The audits' rows against the truth. A missing estimate does not cover."""
    rows = pd.concat(audits, ignore_index=True)
    figures = rows[["estimate", "low", "high", "range_low", "range_high"]].astype(float)
    true = np.array([truth[key] for key in zip(rows["measure"], rows["group"], strict=True)])
    return rows.assign(
        true=true,
        standard_error=rows["error"],
        error=figures["estimate"] - true,
        half_width=(figures["high"] - figures["low"]) / 2,
        half_range=(figures["range_high"] - figures["range_low"]) / 2,
        covered=(figures["low"] <= true) & (true <= figures["high"]),
        in_range=(figures["range_low"] <= true) & (true <= figures["range_high"]),
    )


def study(
    scenario: Scenario, rows: int, runs: int, network_runs: int, seed: int, population: int
) -> pd.DataFrame:
    audits = [
        audit_once(
            scenario.draw(rows, np.random.default_rng([seed, run])),
            scenario.spec.model_copy(update={"seed": run}),
            network=run < network_runs,
            compare=True,
        ).assign(run=run)
        for run in range(runs)
    ]
    return scored(audits, scenario.truth(population))


def _summary(rows: pd.DataFrame) -> list[str]:
    by_group = rows.groupby(["scenario", "group"])[["error", "half_width"]].mean()
    bias = (by_group["error"] / by_group["half_width"]).abs().max()
    chance = binom.cdf(rows["covered"].sum(), len(rows), 0.95)
    return [f"{rows['covered'].mean():.1%}", f"{chance:.2f}", f"{bias:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--network-runs", type=int, default=50)
    parser.add_argument("--population", type=int, default=POPULATION, help="behind each truth")
    options, done = parser.parse_args(), []

    def line(name: str, rows: pd.DataFrame) -> list[str]:
        raw_gaps, adjusted = (
            rows[rows["headline"] & (rows["measure"] == m)] for m in ("raw_gap", "adjusted_gap")
        )
        return [name, *_summary(raw_gaps), *_summary(adjusted)]

    def lines() -> Iterator[list[str]]:
        for seed, (name, scenario) in enumerate(SCENARIOS.items()):
            runs = options.runs, options.network_runs
            rows = study(scenario, options.rows, *runs, seed, options.population)
            done.append(rows.assign(scenario=name))
            yield line(name, done[-1])
        yield line("pooled", pd.concat(done))

    figures = ("coverage", "chance of so few", "worst bias / half-width")
    print_table(["Scenario", *(f"{m}: {f}" for m in ("Raw", "Adjusted") for f in figures)], lines())

    rows = pd.concat(done, ignore_index=True).query("measure == 'raw_gap'")
    unit = rows[rows["headline"]].groupby(["scenario", "group"])["error"].std().rename("unit")
    rows["relative"] = rows["error"] / rows.join(unit, ["scenario", "group"])["unit"]
    print_table(
        ["Raw-gap estimator", *figures, "RMS error, over the headline's"],
        (
            [name, *_summary(part), f"{np.sqrt((part['relative'] ** 2).mean()):.2f}"]
            for name, part in rows.groupby("estimator", sort=False)
        ),
    )
    null = rows.query("scenario == 'no gap'").groupby("run")["flagged"].any()
    both = null.iloc[: options.network_runs]
    print(f"\nNo gap: {null.sum()} of {len(null)} audits got a `disparity` verdict", end="; ")
    print(f"{both.sum()} of the {len(both)} with an adjusted gap too.")


if __name__ == "__main__":
    main()
