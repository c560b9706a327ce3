"""The proxy's speed beside surgeo's BIFSG, on the same rows in the same run.

python -m benchmarks.proxy_speed [FOLDER]    keeps the trained proxy in FOLDER between runs
"""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from surgeo import BIFSGModel

from benchmarks.proxy_quality import BOOK, proxy_parser, trained_proxy
from benchmarks.studies import print_table
from fairness_core.data.table import Array
from fairness_core.proxy import build_geography, proxy_frame
from fairness_core.synthetic.people import draw_people

ROWS = int(os.environ.get("ROWS", 1_000_000))
INPUTS = ["first_name", "surname", "zip"]
REPEATS = 3


def with_unlisted(people: pd.DataFrame, share: float, rng: np.random.Generator) -> pd.DataFrame:
    """Three random letters end that share of the surnames, so nearly all of those differ."""
    rows = people.index[rng.random(len(people)) < share]
    endings = rng.integers(ord("A"), ord("Z") + 1, (len(rows), 3), dtype=np.uint8).view("S3")
    changed = people.copy()
    changed.loc[rows, "surname"] = people["surname"][rows].str[:5] + endings.ravel().astype(str)
    return changed


def clocked(work: Callable[[], object]) -> Array:
    """Its time and its processor time."""
    start = np.array([time.perf_counter(), time.process_time()])
    work()
    return np.array([time.perf_counter(), time.process_time()]) - start


def rows() -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    listed = draw_people(ROWS, BOOK, rng)[INPUTS]
    books = {
        "Listed names": (listed, 20),
        "10% unlisted surnames": (with_unlisted(listed, 0.1, rng), 8),
    }
    # Both sides load their tables and run once before the clock starts.
    ours = partial(
        proxy_frame,
        name_proxy=trained_proxy(proxy_parser(__doc__).parse_args().folder),
        geography=build_geography(),
    )
    surgeo = BIFSGModel()
    for label, (people, target) in books.items():
        peer = partial(surgeo.get_probabilities, *(people[c] for c in INPUTS))
        answers, proxied = peer(), ours(people)
        rounds = [(clocked(peer), clocked(partial(ours, people))) for _ in range(REPEATS)]
        theirs, seconds = np.median(rounds, axis=0)
        yield [
            label,
            *(f"{wall:.2f} s ({processor:.2f} s)" for wall, processor in (seconds, theirs)),
            "{:.1f}× ({:.1f}×)".format(*theirs / seconds),
            f"{target}×",
            f"{proxied['p_white'].notna().mean():.0%}",
            f"{answers['white'].notna().mean():.0%}",
        ]


if __name__ == "__main__":
    header = ["Ours (processor)", "surgeo", "Faster by", "Target", "We answer", "surgeo answers"]
    print_table([f"Proxy, {ROWS:,} rows", *header], rows())
