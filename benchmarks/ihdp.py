"""The Tarnet on IHDP, with known treatment, beside linear and boosted two-model baselines."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin, clone
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression

from benchmarks.studies import add_validation_option, fitted, print_table
from fairness_core.data import columns as c
from fairness_core.data.table import Array
from fairness_core.spec import parse_spec
from fairness_core.tarnet import fit_tarnet, summarise_draws

FEATURES = c.family(c.FEATURE, (f"x{j}" for j in range(1, 26)))
HELD_OUT = 0.1
SPEC = parse_spec(
    {
        "name": "ihdp",
        "records": "-",
        "reference_group": "control",
        "columns": {"reported_group": "treatment"},
        "outcome": {"column": "y", "favourable": "high"},
    }
)


def replication(path: Path, seed: int) -> list[float]:
    """√PEHE of the Tarnet and the two baselines on held-out rows, then their ATE errors."""
    frame = pd.read_csv(path, names=["treated", c.OUTCOME, "other", "mu0", "mu1", *FEATURES])
    frame[c.REPORTED_GROUP] = np.where(frame["treated"] == 1, "treated", "control")
    test = frame.sample(frac=HELD_OUT, random_state=seed)
    train = frame.drop(test.index)[[c.OUTCOME, c.REPORTED_GROUP, *FEATURES]]
    draws = summarise_draws(fit_tarnet(*fitted(train, SPEC)), test, SPEC)
    effects = [
        (draws[c.MC_MEAN + "treated"] - draws[c.MC_MEAN + "control"]).to_numpy(),
        _two_models(LinearRegression(), train, test),
        _two_models(GradientBoostingRegressor(random_state=0), train, test),
    ]
    errors = np.array(effects) - (test["mu1"] - test["mu0"]).to_numpy()
    return [*np.sqrt((errors**2).mean(axis=1)), *np.abs(errors.mean(axis=1))]


def _two_models(model: RegressorMixin, train: pd.DataFrame, test: pd.DataFrame) -> Array:
    predictions = {
        arm: clone(model).fit(rows[FEATURES], rows[c.OUTCOME]).predict(test[FEATURES])
        for arm, rows in train.groupby(c.REPORTED_GROUP)
    }
    return predictions["treated"] - predictions["control"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_validation_option(parser)
    parser.add_argument("--split", type=int, default=0, help="another draw of held-out rows")
    options = parser.parse_args()
    results = {
        str(i): replication(options.validation / f"ihdp/ihdp_npci_{i}.csv", 100 * options.split + i)
        for i in range(1, 11)
    }
    results["median"] = list(np.median(list(results.values()), axis=0))
    models = ("Tarnet", "linear", "boosted")
    print_table(
        ["Replication", *(f"{m} {s}" for s in ("√PEHE", "ATE error") for m in models)],
        ([name, *(f"{figure:.2f}" for figure in row)] for name, row in results.items()),
    )


if __name__ == "__main__":
    main()
