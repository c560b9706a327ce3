"""A score's error rates, AUC and calibration from names, against their true values."""

import argparse
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import OneHotEncoder

from benchmarks.proxy_quality import read_compas
from benchmarks.real_people import panel
from benchmarks.studies import add_validation_option, fitted, print_table, proxy_from
from benchmarks.synthetic.scores import CALIBRATED, GROUP, SHARES, STAND_IN, THRESHOLD, CreditModel
from fairness_core import audit
from fairness_core.api import Run
from fairness_core.data import columns as c
from fairness_core.data.table import Array
from fairness_core.measures.scores.validation import validate_score
from fairness_core.proxy import NameProxy
from fairness_core.report import render_html
from fairness_core.score_results import ERROR_RATES, ScoreValidation
from fairness_core.spec import AuditSpec, parse_spec
from fairness_core.verdicts.judge import judged

PARTS = ("rosters", "compas", "generated", "speed")
LEVELS = (*ERROR_RATES, "auc")
FIGURES = ["estimate", "linear", "low", "high", "range_low", "range_high"]
REFERENCE = panel.REFERENCE
FEW_VALUES = 130
"""The coarse score leaves out features with more values, such as job titles, which all but give a
salary away."""
MIN_PART = 30
"""A group is scored where this many of its people have each result."""


def true_figures(
    score: Array, truth: Array, threshold: float, weights: Array | None = None
) -> dict[str, float]:
    """Of one group, whose members are these rows, or all rows by their `weights`."""
    weights = np.ones(len(score)) if weights is None else weights
    above, yes = score >= threshold, truth == 1
    return {
        "false_positive_rate": np.average(above[~yes], weights=weights[~yes]),
        "false_negative_rate": np.average(~above[yes], weights=weights[yes]),
        "auc": roc_auc_score(yes, score, sample_weight=weights),
        "calibration_gap": np.average(score - yes, weights=weights),
    }


def with_gaps(by_group: dict[str, dict[str, float]]) -> dict[tuple[str, str], float]:
    """By measure and group, with each group's gaps from the reference."""
    figures = {(m, group): value for group, own in by_group.items() for m, value in own.items()}
    return figures | {
        (f"{measure}_gap", group): own[measure] - by_group[REFERENCE][measure]
        for group, own in by_group.items()
        for measure in (LEVELS if group != REFERENCE else ())
    }


def scored(
    found: ScoreValidation, spec: AuditSpec, truth: dict[tuple[str, str], float]
) -> pd.DataFrame:
    """The rows that have a true value, each with its verdict and whether its truth is material."""
    rows = pd.DataFrame(row.model_dump() for row in found.estimates).set_index(["measure", "group"])
    rows = rows.loc[list(truth), FIGURES].astype(float).assign(true=list(truth.values()))
    findings = {(f.measure, f.group): f for f in judged(found, spec.policy).findings}
    limits = [findings[key].threshold if key in findings else None for key in truth]
    return rows.reset_index().assign(
        verdict=[findings[key].verdict if key in findings else None for key in truth],
        past_limit=lambda r: r["true"] / np.array(limits, dtype=float),
        in_interval=lambda r: r["true"].between(r["low"], r["high"]),
        in_range=lambda r: r["true"].between(r["range_low"], r["range_high"]),
    )


def fitted_scores(case: panel.Case) -> Iterator[tuple[str, Array]]:
    """Out-of-fold logistic scores of the outcome, from all features and from the coarse ones."""
    features = case.people.filter(regex="^x_").astype(str)
    coarse = features.loc[:, features.nunique() <= FEW_VALUES]
    for name, own in {"all": features, "coarse": coarse}.items():
        if own.shape[1] and (name == "all" or own.shape != features.shape):
            model, folds = (
                LogisticRegression(solver="liblinear"),
                KFold(3, shuffle=True, random_state=0),
            )
            design = OneHotEncoder().fit_transform(own)
            chances = cross_val_predict(
                model, design, case.values, cv=folds, method="predict_proba"
            )
            yield name, chances[:, 1]


def roster_rows(case: panel.Case, score: Array) -> pd.DataFrame:
    """The score decides for as many people as have the outcome. Either end may be the good one."""
    truth, groups = case.values.to_numpy(), case.people["group"].to_numpy()
    threshold = float(np.quantile(score, 1 - truth.mean()))
    frame = case.records().assign(**{c.OUTCOME: score, c.TRUTH: truth})
    enough = [
        group
        for group in (REFERENCE, *case.groups)
        if min(np.bincount(truth[groups == group].astype(int), minlength=2)) >= MIN_PART
    ]
    true = {g: true_figures(score[groups == g], truth[groups == g], threshold) for g in enough}
    weighting = {
        g: true_figures(score, truth, threshold, frame[c.PROBABILITY + g].to_numpy())
        for g in enough
    }
    parts = []
    for favourable in ("low", "high"):
        outcome = {"column": "score", "favourable": favourable, "threshold": threshold}
        columns = {"surname": c.SURNAME, "truth": "truth"}
        settings = {"columns": columns, "outcome": outcome | {"cutoffs": [threshold]}}
        spec = parse_spec({"name": "panel", "records": "-", **settings})
        rows = scored(validate_score(*fitted(frame, spec)), spec, with_gaps(true))
        parts.append(rows.assign(weighting=list(with_gaps(weighting).values()), good=favourable))
    return pd.concat(parts).assign(roster=case.roster, outcome=case.outcome)


def print_rosters(rows: pd.DataFrame) -> None:
    def line(name: str, part: pd.DataFrame) -> list[object]:
        given = part.dropna(subset="estimate")
        errors = (given[each] - given["true"] for each in ("estimate", "linear", "weighting"))
        return [
            name,
            f"{len(given)} of {len(part)}",
            *(f"{error.abs().mean():.4f}" for error in errors),
            *(f"{given[each].mean():.0%}" for each in ("in_interval", "in_range")),
            f"{(given['range_high'] - given['range_low']).mean() / 2:.3f}",
        ]

    once = rows[rows["good"] == "low"]
    levels = once[once["measure"].isin(LEVELS)]
    header = ["Given", "Error", "Linear", "BISG weighting", "Interval holds", "Range holds"]
    parts = [*once.groupby("measure", sort=False), ("Error rates and AUCs", levels)]
    print_table(["Measure", *header, "Half-width"], (line(str(n), part) for n, part in parts))
    print_table(
        ["Error rates and AUCs", *header, "Half-width"],
        (line(str(name), part) for name, part in levels.groupby("roster")),
    )
    print_verdicts(rows[(rows["good"] == "low") | (rows["measure"] != "auc_gap")])


def print_verdicts(rows: pd.DataFrame) -> None:
    """A true gap is material where it is past its limit, and absent where it is zero or less."""
    rows = rows.dropna(subset="past_limit")
    kinds = pd.cut(rows["past_limit"], [-np.inf, 1e-9, 1, np.inf], labels=False)
    verdicts = ("disparity", "inconclusive", "no_material_disparity")
    print_table(
        ["True gap", *verdicts],
        (
            [name, *((rows.loc[kinds == kind, "verdict"] == each).sum() for each in verdicts)]
            for kind, name in enumerate(("None, or favourable", "Within the limit", "Material"))
        ),
    )


def compas_lines(name_proxy: NameProxy, validation: Path) -> Iterator[list[str]]:
    """With ProPublica's cutoff: a decile score of 5 or more is a prediction of reoffending."""
    people = read_compas(validation)
    run = partial(
        audit, people, outcome="decile_score", favourable="low", threshold=5, truth="two_year_recid"
    )
    named = run(surname="surname", first_name="first_name", name_proxy=name_proxy)
    recorded = run(reported_group="group")
    for key in ((measure, group) for measure in LEVELS for group in ("black", "white")):
        ours, true = named.headline(*key), recorded.headline(*key)
        assert ours and true
        ends = f"{ours.range_low:.3f} to {ours.range_high:.3f}"
        yield [", ".join(key), f"{true.estimate:.3f}", f"{ours.estimate:.3f}", ends]


def model_truth(model: CreditModel) -> dict[tuple[str, str], float]:
    """The risk-adjusted gap is known for the models that record every history without noise."""
    figures, success, mean = {}, {}, {}
    for member, loans in model.populations.items():
        score, truth = loans["default_probability"].to_numpy(), loans["defaulted"].to_numpy()
        figures[member] = true_figures(score, truth, THRESHOLD)
        success[member], mean[member] = 1 - truth[score < THRESHOLD].mean(), score.mean()
    found = with_gaps({group: figures[group == GROUP] for group in SHARES})
    for group in SHARES.keys() - {REFERENCE}:
        found["outcome_test", group] = success[group == GROUP] - success[False]
        if not model.thin_files:
            gap = mean[group == GROUP] - mean[False]
            found["risk_adjusted_gap", group] = gap * bool(model.stand_in_use)
    return found


def generated_rows(model: CreditModel, rows: int, runs: range) -> pd.DataFrame:
    """Each book is audited with everyone's result, and with that of the approved alone."""
    truth, parts = model_truth(model), []
    tested = {key: truth.pop(key) for key in sorted(truth) if key[0] == "outcome_test"}
    spec = model.spec(cutoffs=[THRESHOLD])
    for run in runs:
        frame = model.stored(model.draw(rows, np.random.default_rng(run)))
        parts.append(scored(validate_score(*fitted(frame, spec)), spec, truth))
        lent = frame.assign(**{c.TRUTH: frame[c.TRUTH].where(frame[c.OUTCOME] < THRESHOLD)})
        lent = lent.drop(columns=lent.filter(like=c.FEATURE).columns)
        parts.append(scored(validate_score(*fitted(lent, spec)), spec, tested))
    return pd.concat(parts, ignore_index=True)


def print_generated(rows: pd.DataFrame) -> None:
    def line(name: str, part: pd.DataFrame) -> list[object]:
        given = part.dropna(subset="estimate")
        held = (f"{given[each].mean():.1%}" for each in ("in_interval", "in_range"))
        return [name, f"{len(given)} of {len(part)}", *held]

    parts = [*rows.groupby("measure", sort=False), ("All", rows)]
    header = ["Measure", "Given", "Interval holds", "Range holds"]
    print_table(header, (line(str(name), part) for name, part in parts))
    print_verdicts(rows)
    alike = rows[(rows["measure"] == "outcome_test") & (rows["true"] <= 0)]
    alarms = (alike["verdict"] == "disparity").sum()
    print(f"\nThe outcome test found {alarms} disparities in {len(alike)} groups that have none.")


def speed_lines(name_proxy: NameProxy, rows: int) -> Iterator[list[str]]:
    """Processor time of an audit from names, without start-up.

    The steps that no cutoff enters are timed once and counted in both, since their noise would
    otherwise drown the difference.
    """
    model = CreditModel()
    loans, one = model.draw(rows, np.random.default_rng(0)), model.spec(cutoffs=[THRESHOLD])
    twenty = model.spec(cutoffs=list(np.linspace(0.05, 0.6, 20)))
    Run.of(loans.head(2000), one, name_proxy).get("report")  # for the imports
    start, run = time.process_time(), Run.of(loans, one, name_proxy)
    render_html(run.get("report"))
    whole = time.process_time() - start
    del run.known["sample"], run.known["score_validation"], run.known["report"]

    def own_steps(spec: AuditSpec) -> float:
        start = time.process_time()
        render_html(report := run.asking(spec).get("report"))
        assert len(report.cutoffs) == len(spec.outcome.cutoffs)
        return time.process_time() - start

    more = min(own_steps(twenty) for _ in range(2)) - min(own_steps(one) for _ in range(2))
    yield [f"{rows:,}", f"{whole:.1f}", f"{whole + more:.1f}", f"{1 + more / whole:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_validation_option(parser)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--proxy", type=Path, help="a saved name proxy; without it one is trained")
    parser.add_argument("--rows", type=int, default=20_000, help="of each generated book")
    parser.add_argument("--runs", type=int, default=25, help="books of each of three models")
    parser.add_argument("--timed-rows", type=int, default=50_000)
    options = parser.parse_args()
    if "generated" in options.parts:
        books = [
            generated_rows(model, options.rows, range(i * options.runs, (i + 1) * options.runs))
            for i, model in enumerate((CreditModel(), CALIBRATED, STAND_IN))
        ]
        print_generated(pd.concat(books, ignore_index=True))
    if options.parts == ["generated"]:
        return
    name_proxy = proxy_from(options.proxy)
    if "rosters" in options.parts:
        named = panel.read_rosters(*(options.validation / each for each in panel.PANELS))
        cases = panel.cases({name: panel.proxied(each, name_proxy) for name, each in named.items()})
        binary = [case for case in cases if case.spec.outcome.kind == "binary" and case.groups]
        rows = [roster_rows(case, score) for case in binary for _, score in fitted_scores(case)]
        print_rosters(pd.concat(rows, ignore_index=True))
    if "compas" in options.parts:
        header = ["COMPAS", "From recorded race", "From names", "Range"]
        print_table(header, compas_lines(name_proxy, options.validation))
    if "speed" in options.parts:
        header = ["Rows", "One cutoff (s)", "Twenty (s)", "Ratio"]
        print_table(header, speed_lines(name_proxy, options.timed_rows))


if __name__ == "__main__":
    main()
