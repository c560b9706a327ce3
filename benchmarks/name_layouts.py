"""How often full names are split right, beside two name-parsing libraries if they are installed.

python -m benchmarks.name_layouts [FOLDER]    keeps the trained proxy in FOLDER between runs
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd

from benchmarks.proxy_quality import BOOK, proxy_parser, trained_proxy
from benchmarks.studies import print_table
from fairness_core.proxy import NameProxy
from fairness_core.proxy.applicants import fit_name_order, read_applicants
from fairness_core.proxy.cleaning import clean_names
from fairness_core.proxy.name_proxy import PARTS
from fairness_core.proxy.names import surname_odds
from fairness_core.synthetic.people import draw_people

Splitter = Callable[[pd.Series], list[pd.Index]]
"""From full names to their surnames and their first names."""

LAYOUTS = [
    "{last}, {first}",
    "{first} {other} {last}",
    "{last}, JR {first} A",
    "{last} JR, {first} A",
    "MR. {first} Q. {last} III",
    "{last} {first} A",
    "{first} & {other} {last}",
    "{last}, {first} AND {other}",
]


def ours(proxy: NameProxy, names: pd.Series) -> list[pd.Index]:
    frame, odds = names.to_frame("full_name"), partial(surname_odds, proxy)
    texts = read_applicants(frame, odds, fit_name_order(frame, odds))
    return [texts[part].distinct.take(texts[part].codes) for part in PARTS]


def with_nameparser(names: pd.Series) -> list[pd.Index]:
    from nameparser import parse

    parsed = list(map(parse, names))
    return [pd.Index([n.family for n in parsed]), pd.Index([n.given for n in parsed])]


def with_probablepeople(names: pd.Series) -> list[pd.Index]:
    from probablepeople import parse

    parsed = [{label: word for word, label in reversed(parse(name))} for name in names]
    return [pd.Index([n.get(label, "") for n in parsed]) for label in ("Surname", "GivenName")]


def share_read_right(split: Splitter, people: pd.DataFrame, layout: str, share: float) -> float:
    """Of the rows in `layout`, when they are that `share` of a file of "First Last"."""
    rows = round(share * len(people))
    layouts = [layout] * rows + ["{first} {last}"] * (len(people) - rows)
    cells = zip(
        layouts, people["surname"], people["first_name"], people["first_name"][::-1], strict=True
    )
    found = split(pd.Series([each.format(last=s, first=f, other=o) for each, s, f, o in cells]))
    right = [clean_names(texts, p)[1] == people[p] for texts, p in zip(found, PARTS, strict=True)]
    return float(np.all(right, axis=0)[:rows].mean())


def rows(splitters: list[Splitter]) -> Iterator[list[str]]:
    people = draw_people(20_000, BOOK, np.random.default_rng(0))
    for layout in LAYOUTS:
        label = layout.format(last="SMITH", first="JOHN", other="MARY")
        right = (share_read_right(split, people[:1000], layout, 0.5) for split in splitters)
        yield [f"`{label}`", *(f"{share:.1%}" for share in right)]
    names, micros = people["surname"] + ", " + people["first_name"], []
    for split in splitters:
        start = time.process_time()
        split(names)
        micros.append(f"{1e6 * (time.process_time() - start) / len(names):.0f}")
    yield ["CPU µs per `SMITH, JOHN`", *micros]


if __name__ == "__main__":
    peers = {"nameparser": with_nameparser, "probablepeople": with_probablepeople}
    splitters: dict[str, Splitter] = {
        "Ours": partial(ours, trained_proxy(proxy_parser(__doc__).parse_args().folder))
    }
    splitters |= {name: split for name, split in peers.items() if find_spec(name)}
    print_table(["Layout, in half the rows", *splitters], rows(list(splitters.values())))
