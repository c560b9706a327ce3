"""Table 1 of Biswas and Mukherjee: the PE classifier and its baseline on three data sets."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.german_credit import load_german_credit
from benchmarks.studies import VALIDATION, add_validation_option, print_table
from fairness_core.data import columns as c
from fairness_core.monitoring.pe_classifier import measure_yardstick
from fairness_core.monitoring.quantifier import fit_quantifier
from fairness_core.spec import parse_spec
from fairness_core.synthetic.adult import load_adult

GROUP, REFERENCE = "group", "reference"
SPEC = parse_spec(
    {
        "name": "study",
        "records": "-",
        "reference_group": REFERENCE,
        "columns": {"reported_group": "group", "truth": "truth"},
        "outcome": {"column": "outcome", "favourable": "high"},
    }
)


def as_records(features: pd.DataFrame, member: pd.Series, truth: pd.Series) -> pd.DataFrame:
    """Canonical columns, for an audit that has no decision of its own."""
    numbers = dict.fromkeys(features.select_dtypes("number"), float)
    own = {
        c.ROW: np.arange(len(features)),
        c.REPORTED_GROUP: np.where(member, GROUP, REFERENCE),
        c.TRUTH: truth.astype(float),
    }
    return features.astype(numbers).add_prefix(c.FEATURE).assign(**own)


def compas(validation: Path) -> pd.DataFrame:
    rows = pd.read_csv(validation / "compas_shuffled.csv")
    rows = rows[rows["race"].isin(["Caucasian", "African-American"])]
    features = rows.filter(regex="^(sex|age|c_charge_degree)$|_count$")
    return as_records(features, rows["race"] == "Caucasian", rows["is_recid"])


def adult() -> pd.DataFrame:
    rows = load_adult()
    features = rows.drop(columns=["sex", "race", "education", "country", "high_income"])
    return as_records(features, rows["sex"] == "female", rows["high_income"])


def german(member: str) -> pd.DataFrame:
    rows = load_german_credit()
    features = rows.drop(columns=["sex", "personal_status", "good_risk"])
    return as_records(features, rows.eval(member), rows["good_risk"])


@dataclass(frozen=True)
class Study:
    load: Callable[[Path], pd.DataFrame]
    """Takes the folder of the validation data."""
    published: tuple[float, float, float, float]
    """The true ratio, the quantifier's, the PE classifier's and the baseline's."""


# The paper does not say how it groups German Credit, and neither usual way gives its ratio.
GERMAN = (0.7463, 0.7096, 0.7195, 0.6588)
STUDIES = {
    "COMPAS": Study(compas, (0.7584, 0.7679, 0.7573, 0.4617)),
    "Adult": Study(lambda _: adult(), (0.3647, 0.3855, 0.3759, 0.2033)),
    "German, by age": Study(lambda _: german("age <= 25"), GERMAN),
    "German, by sex": Study(lambda _: german("sex == 'female'"), GERMAN),
}


def split(records: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """70% and 30% of the rows, at random."""
    train = records.sample(frac=0.7, random_state=seed)
    return train, records.drop(train.index)


def one_split(records: pd.DataFrame, seed: int) -> dict[str, float]:
    """The four ratios and two accuracies on the held-out rows, by the paper's quantifier."""
    train, test = split(records, seed)
    quantifier = fit_quantifier(train, SPEC)
    assert quantifier
    period = quantifier.measure(test)
    groups = (GROUP, REFERENCE)
    targets = {g: quantifier.prevalence(period, g, "scaled_average").value for g in groups}
    yardstick = measure_yardstick(period, targets)
    assert yardstick
    group, reference = yardstick.groups
    return {
        "true": group.true_rate / reference.true_rate,
        "quantifier": targets[GROUP] / targets[REFERENCE],
        "pe": group.pe_rate / reference.pe_rate,
        "baseline": group.baseline_rate / reference.baseline_rate,
        "pe_accuracy": yardstick.pe_accuracy,
        "baseline_accuracy": yardstick.baseline_accuracy,
    }


def run(name: str, splits: int, validation: Path = VALIDATION) -> pd.DataFrame:
    records = STUDIES[name].load(validation)
    return pd.DataFrame(one_split(records, seed) for seed in range(splits))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_validation_option(parser)
    parser.add_argument("--splits", type=int, default=100)
    parser.add_argument("--data", nargs="+", choices=STUDIES, default=list(STUDIES))
    arguments = parser.parse_args()
    rows = []
    for name in arguments.data:
        found = run(name, arguments.splits, arguments.validation)
        mean = found.mean()
        ratios = zip(mean.iloc[:4], STUDIES[name].published, strict=True)
        rows.append(
            [
                name,
                *(f"{ours:.3f} ({theirs:.3f})" for ours, theirs in ratios),
                f"{found['pe'].min():.2f} to {found['pe'].max():.2f}",
                f"{mean['pe_accuracy']:.3f}",
                f"{mean['baseline_accuracy']:.3f}",
            ]
        )
    ratios_of = ["True ratio (paper)", "Quantifier", "PE classifier", "Baseline"]
    print_table(["Data", *ratios_of, "PE, all splits", "PE accuracy", "Baseline accuracy"], rows)


if __name__ == "__main__":
    main()
