"""Tables 3 and 5 of Racicot, Khoury and Pere: the truth, the paper, its rule, and our default."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from benchmarks.studies import fitted, print_table
from benchmarks.synthetic import paper
from benchmarks.synthetic.scenarios import Scenario
from fairness_core.data.table import Array, Table
from fairness_core.measures.bounds import disparity_bounds
from fairness_core.spec import Model
from fairness_core.tarnet import fit_tarnet, summarise_draws

# As published: the estimates, lower bounds and upper bounds for the pairs a-b, a-c and b-c.
TABLE_3 = """
    87.5 184.4 96.9  18.3 79.0 38.5  170.5 290.3 158.4
    493.1 989.4 496.4  356.3 741.1 320.6  629.9 1237.8 672.1
    96.1 185.4 89.3  56.4 132.8 31.9  143.6 237.9 149.3
    455.3 956.9 501.6  375.0 812.2 313.9  535.7 1101.6 689.3
    92.4 185.5 93.1  50.0 131.7 47.1  137.7 239.4 142.0
    477.8 961.4 483.7  393.6 810.3 345.1  561.9 1112.6 622.2
    96.8 195.4 98.5  60.0 149.0 51.6  135.1 241.7 146.6
    508.1 967.1 458.9  436.3 837.6 296.6  580.0 1096.6 621.3
    101.2 193.6 92.4  55.8 142.0 46.0  148.6 245.3 142.0
    505.3 968.6 463.4  428.5 850.8 323.1  582.0 1086.4 603.6
    98.9 198.6 99.7  58.2 148.5 53.0  142.3 248.6 149.1
    484.9 983.5 498.6  420.3 866.3 354.6  549.6 1100.7 642.6"""
TABLE_5 = """
    91.5 184.7 93.2  53.0 138.8 49.4  130.9 230.6 140.0
    97.5 194.4 96.9  60.6 148.9 51.7  135.6 239.9 144.0
    92.0 200.5 108.5  53.0 153.0 58.4  132.5 247.9 159.8
    73.2 182.0 108.7  43.6 141.2 66.1  104.1 222.7 151.4
    103.4 187.7 84.3  65.0 147.0 46.9  141.9 228.3 128.7"""
PUBLISHED_SHORTFALL = np.array([2.1, 3.3, 1.3])
"""The paper's own truths lie this far under the differences of `disp`."""
NOISE_LEVELS = (0.0, 0.2, 0.4, 0.6, 0.8)


def bounds(frame: pd.DataFrame, classes: Sequence[str], rule: str) -> Array:
    """(3, pairs): the estimates, lower bounds and upper bounds."""
    settings = {"reference_group": classes[-1], "model": Model.model_validate({"rule": rule})}
    spec = Scenario().spec.model_copy(update=settings)
    sample, membership = fitted(frame, spec)
    model = fit_tarnet(sample, membership)
    draws = Table.of(summarise_draws(model, frame, spec))
    found = {
        frozenset((p.group, p.other)): p for p in disparity_bounds(sample, membership, draws).pairs
    }
    pairs = [found[frozenset(pair)] for pair in combinations(classes, 2)]
    return np.array([[p.distance, p.low, p.high] for p in pairs], dtype=float).T


def true_disparities(situation: paper.Situation) -> Array:
    return np.array([high - low for low, high in combinations(situation.disp, 2)])


def _rows(
    cases: dict[str, tuple[paper.Situation, pd.DataFrame]], classes: Sequence[str], published: str
) -> Iterator[list[str]]:
    scores = []
    theirs = np.array(published.split(), dtype=float).reshape(-1, 3, 3)
    for (name, (situation, frame)), printed in zip(cases.items(), theirs, strict=True):
        truth = true_disparities(situation)
        found = [printed, bounds(frame, classes, "paper"), bounds(frame, classes, "mixture")]
        truths = [truth - PUBLISHED_SHORTFALL, truth, truth]
        scores.append(
            [
                [abs(middle - t), (low <= t) & (t <= high), high - low]
                for (middle, low, high), t in zip(found, truths, strict=True)
            ]
        )
        cells = [", ".join("{:.0f} [{:.0f}, {:.0f}]".format(*p) for p in f.T) for f in found]
        yield [name, ", ".join(f"{t:.0f}" for t in truth), *cells]
    error, held, width = np.moveaxis(np.array(scores), (2, 1), (0, 1)).reshape(3, 3, -1)
    yield ["Mean error", "", *(f"{each.mean():.1f}" for each in error)]
    yield ["Truth in bounds", "", *(f"{each.sum():.0f} of {each.size}" for each in held)]
    yield ["Mean width", "", *(f"{each.mean():.0f}" for each in width)]
    yield ["Widest, over the paper's", "", *(f"{(each / width[0]).max():.2f}" for each in width)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    rows, rng = parser.parse_args().rows, np.random.default_rng(0)
    header = ["Truth", "Published", "The paper's rule", "Our default"]
    situations = {
        str(i): (situation, paper.with_synthetic_proxy(situation, rows, rng))
        for i, situation in enumerate(paper.SITUATIONS, start=1)
    }
    print_table(["Situation", *header], _rows(situations, paper.CLASSES, TABLE_3))
    noisy = {str(ni): replace(paper.SITUATIONS[2], ni=ni) for ni in NOISE_LEVELS}
    named = {name: (each, paper.with_names(each, rows, rng)) for name, each in noisy.items()}
    print_table(["Ni", *header], _rows(named, paper.NAMED_CLASSES, TABLE_5))


if __name__ == "__main__":
    main()
