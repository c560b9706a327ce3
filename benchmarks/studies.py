"""What the benchmarks share: fitting, timing, tables, and where the validation data lies."""

import argparse
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import pandas as pd

    from fairness_core.data.sample import Sample
    from fairness_core.membership.model import Membership
    from fairness_core.proxy import NameProxy
    from fairness_core.spec import AuditSpec

T = TypeVar("T")

VALIDATION = Path(__file__).resolve().parents[2] / "shared" / "data" / "validation"
"""The default folder of the validation data, which is not distributed."""


def add_validation_option(parser: argparse.ArgumentParser) -> None:
    """Give `--validation FOLDER` to a benchmark that reads the validation data."""
    parser.add_argument(
        "--validation",
        type=Path,
        default=VALIDATION,
        metavar="FOLDER",
        help="the validation data; by default ../shared/data/validation",
    )


def fitted(
    frame: "pd.DataFrame", spec: "AuditSpec", **blocks: int
) -> tuple["Sample", "Membership"]:
    """A frame of stored columns as a sample and its membership, with which most steps begin."""
    from fairness_core.data.sample import Sample
    from fairness_core.membership.fitting import fit_membership

    sample = Sample.of(frame, spec, **blocks)
    return sample, fit_membership(sample)


def proxy_from(folder: Path | None) -> "NameProxy":
    """The name proxy that was saved there or, with no folder, a newly trained one."""
    from fairness_core.proxy import NameProxy, build_name_tables

    return NameProxy.load(folder) if folder else NameProxy.train(build_name_tables())


def timed(work: Callable[[], T]) -> tuple[float, T]:
    """The seconds that `work` takes, and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, each row as soon as it is ready."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
