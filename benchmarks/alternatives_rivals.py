"""The search against fairlearn's reductions, on Adult and COMPAS, at equal accuracy.

All train on the same rows. For each fairlearn model that narrows the gap, the search's candidates
are cut at its selection rate, and the best trade-offs are fixed on the rows for choosing. On
the held-out rows, with the true groups, that curve is read at the rival's own accuracy.

    python -m benchmarks.alternatives_rivals --proxy FOLDER [--runs N] [--data adult|compas]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from fairlearn.reductions import DemographicParity, ExponentiatedGradient, GridSearch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from benchmarks.alternatives import name_proxy
from benchmarks.studies import add_validation_option, print_table
from fairness_core import proxy
from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array
from fairness_core.membership.fitting import fit_membership
from fairness_core.proxy.scoring import proxy_frame
from fairness_core.remedies.alternatives import evaluate_finalists
from fairness_core.remedies.evaluation import split_rows
from fairness_core.remedies.problem import define_problem
from fairness_core.remedies.search import search
from fairness_core.spec import parse_spec
from fairness_core.synthetic.adult import load_adult

LEARNERS: dict[str, Callable[[], Any]] = {
    "logistic": partial(LogisticRegression, solver="newton-cholesky"),
    "boosted": partial(HistGradientBoostingClassifier, max_iter=50, random_state=0),
}
BOUNDS = (0.01, 0.03, 0.06)
"""For ExponentiatedGradient: how far a group's selection rate may be from everyone's."""


@dataclass(frozen=True)
class Data:
    features: pd.DataFrame
    truth: Array
    today: Array
    group: Array
    pair: tuple[str, str]
    """The group that is treated worse, and the reference."""
    favourable: str
    names: pd.DataFrame | None = None

    def sample(self, seed: int, *, by_name: bool) -> Sample:
        outcome = {"column": "y", "kind": "binary", "favourable": self.favourable}
        columns = {"reported_group": "group", "truth": "truth", "features": list(self.features)}
        given = {"name": "-", "records": "-", "seed": seed, "reference_group": self.pair[1]}
        frame = self.features.add_prefix(c.FEATURE).assign(outcome=self.today, truth=self.truth)
        frame = frame.join(self.names) if by_name else frame.assign(reported_group=self.group)
        return Sample.of(frame, parse_spec(given | {"columns": columns, "outcome": outcome}))

    def measure(self, selected: Array, rows: Array) -> tuple[Array, Array]:
        """The accuracy and the size of the gap, of (..., n) chances of selection for `rows`."""
        truth, group = self.truth[rows], self.group[rows]
        accuracy = (selected * truth + (1 - selected) * (1 - truth)).mean(axis=-1)
        worse, reference = (selected[..., group == each].mean(axis=-1) for each in self.pair)
        return accuracy, np.abs(worse - reference)


def _floats(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(dict.fromkeys(frame.select_dtypes("number"), float))


def _matrix(features: pd.DataFrame) -> Array:
    return scale(pd.get_dummies(features, dtype=float))


def adult() -> Data:
    """By sex. Today's decisions are a logistic regression's, out of fold."""
    people = load_adult()
    features = _floats(people.drop(columns=["sex", "race", "country", "education", "high_income"]))
    truth = people["high_income"].to_numpy(float)
    today = cross_val_predict(LEARNERS["logistic"](), _matrix(features), truth, cv=2)
    return Data(features, truth, today, people["sex"].to_numpy(), ("female", "male"), "high")


def compas(trained: proxy.NameProxy, validation: Path) -> Data:
    """Black against white. Today's decisions are COMPAS's own: a decile of 5 or more."""
    people = pd.read_csv(validation / "compas_shuffled.csv", keep_default_na=False)
    words = {"African-American": "black", "Caucasian": "white", "Hispanic": "hispanic"}
    counts = [column for column in people if column.endswith("_count")]
    names = people[["last", "first"]].set_axis([c.SURNAME, c.FIRST_NAME], axis=1)
    return Data(
        _floats(people[["age", "sex", "c_charge_degree", *counts]]),
        people["two_year_recid"].to_numpy(float),
        (people["decile_score"] >= 5).to_numpy(float),
        people["race"].map(words).fillna("other").to_numpy(),
        ("black", "white"),
        "low",
        proxy_frame(names, trained, proxy.build_geography()),
    )


def fairlearn_models(data: Data, method: str, learner: str, train: Array) -> list[Array]:
    """Each model's chance of selecting each row. It is told of the two groups and "the rest"."""
    x = _matrix(data.features)
    groups = np.where(np.isin(data.group, data.pair), data.group, "rest")[train]
    given = {"X": x[train], "y": data.truth[train], "sensitive_features": groups}
    if method == "GridSearch":
        grid = GridSearch(LEARNERS[learner](), DemographicParity(), grid_size=25)
        grid.fit(**given)
        return [model.predict(x) for model in grid.predictors_]
    chances = []
    for bound in BOUNDS:
        mix = ExponentiatedGradient(LEARNERS[learner](), DemographicParity(difference_bound=bound))
        mix.fit(**given)
        used = mix.weights_[mix.weights_ > 0]
        chances.append(used.to_numpy() @ [mix.predictors_[i].predict(x) for i in used.index])
    return chances


class Ours:
    """One search, and its candidates' ranks on the rows for choosing and the held-out rows."""

    def __init__(self, data: Data, seed: int, *, by_name: bool) -> None:
        sample, start = data.sample(seed, by_name=by_name), time.process_time()
        problem = define_problem(sample, fit_membership(sample))
        found = search(problem)
        evaluate_finalists(problem, found, "all")
        self.seconds = time.process_time() - start
        self.contrast = problem.choose.contrast(*data.pair)
        self.choose, self.held_out = (
            pd.DataFrame([rows.applicants.points(each.candidate.rule) for each in found.tried])
            .rank(axis=1, pct=True)
            .to_numpy()
            for rows in (problem.choose, problem.held_out)
        )

    def gap_at(self, data: Data, rival: Array, choose: Array, held_out: Array) -> float:
        """Between two candidates it is a lottery of both, as ExponentiatedGradient's models are."""
        cut = 1 - rival[choose].mean()
        gaps = np.abs((self.choose > cut) @ self.contrast)
        best = _unbeaten(data.measure(self.choose > cut, choose)[0], gaps)
        accuracy, gap = data.measure(self.held_out[best] > cut, held_out)
        wanted, order = data.measure(rival[held_out], held_out)[0], np.argsort(accuracy)
        # Past its most accurate candidate the search offers nothing, which counts as no gain.
        today = data.measure(data.today[held_out], held_out)[1]
        worst = float(max(today, gap.max()))
        return float(np.interp(wanted, accuracy[order], gap[order], right=worst))


def _unbeaten(accuracy: Array, gap: Array) -> Array:
    return np.sum((accuracy >= accuracy[:, None]) & (gap < gap[:, None]), axis=1) == 0


def pairs(data: Data, seed: int) -> Iterator[dict[str, Any]]:
    train, choose, held_out = split_rows(np.arange(len(data.truth)), seed)
    ours = {"ours": Ours(data, seed, by_name=False)}
    if data.names is not None:
        ours["names"] = Ours(data, seed, by_name=True)
    today = data.measure(data.today[held_out], held_out)[1]
    for method, learner in product(("ExponentiatedGradient", "GridSearch"), LEARNERS):
        seconds, models = in_cpu_time(fairlearn_models, data, method, learner, train)
        accuracy, gap = data.measure(np.array(models)[:, choose], choose)
        narrows = gap < data.measure(data.today[choose], choose)[1]
        # A model that selects nobody has no gap, and is of no use.
        useful = accuracy > (accuracy.max() + max(data.truth.mean(), 1 - data.truth.mean())) / 2
        for index in np.flatnonzero(_unbeaten(accuracy, gap) & narrows & useful):
            rival = models[index]
            yield {
                "method": f"{method}, {learner}",
                "today": today,
                "seconds": seconds,
                "our_seconds": ours["ours"].seconds,
                **dict(
                    zip(("accuracy", "rival"), data.measure(rival[held_out], held_out), strict=True)
                ),
                **{key: each.gap_at(data, rival, choose, held_out) for key, each in ours.items()},
            }


def in_cpu_time(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start, result = time.process_time(), work(*arguments)
    return time.process_time() - start, result


def table(name: str, data: Data, runs: int) -> Iterator[list[str]]:
    found = pd.DataFrame(row for seed in range(runs) for row in pairs(data, seed))
    for method, rows in found.groupby("method", sort=False):
        mean = rows.mean(numeric_only=True)
        cells = [mean.get(key, np.nan) for key in ("accuracy", "today", "rival", "ours", "names")]
        kept = (mean["today"] - cells[-1]) / (mean["today"] - mean["ours"])
        figures = [f"{each:.3f}" for each in cells] + [f"{kept:.0%}"]
        times = f"{mean['seconds']:.1f} s, {mean['our_seconds']:.1f} s"
        shown = ["" if "nan" in each else each for each in figures]
        yield [name, str(method), str(len(rows)), *shown, times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_validation_option(parser)
    parser.add_argument("--proxy", type=Path, help="a saved name proxy; by default one is trained")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--data", choices=["adult", "compas"], nargs="+", default=["adult", "compas"]
    )
    given = parser.parse_args()
    header = ["Data", "Rival", "Pairs", "Accuracy", "Today's gap", "The rival's", "Ours"]
    header += ["Ours from names", "Gain kept", "Time: rival, ours"]
    for name in given.data:
        data = adult() if name == "adult" else compas(name_proxy(given.proxy), given.validation)
        print_table(header, table(name, data, given.runs))


if __name__ == "__main__":
    main()
