"""Canonical records to their proxied columns, in memory or block by block."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from fairness_core.data import columns
from fairness_core.data.columns import FIRST_NAME, FULL_NAME, PROXY_SOURCE, SURNAME, TRACT, ZIP
from fairness_core.data.table import Array, Sums, Table, row_lottery
from fairness_core.progress import Progress, silent
from fairness_core.proxy.cleaning import KINDS
from fairness_core.proxy.groups import GROUPS, share_vector
from fairness_core.proxy.mixture import Mixture, fit_mixture, fixed_mixture, name_likelihood
from fairness_core.proxy.name_proxy import PARTS, NameProxy
from fairness_core.proxy.names import Names, score_names
from fairness_core.proxy.places import PLACE_KINDS, UNKNOWN, Places
from fairness_core.proxy.results import ProxySummary
from fairness_core.proxy.shares import posterior
from fairness_core.spec import AuditSpec, Proxy

INPUTS = [SURNAME, FIRST_NAME, FULL_NAME, ZIP, TRACT]
LIKELIHOODS = {SURNAME: columns.SURNAME_LIKELIHOOD, FIRST_NAME: columns.FIRST_NAME_LIKELIHOOD}
KEYS = {SURNAME: columns.SURNAME_KEY, FIRST_NAME: columns.FIRST_NAME_KEY}
PLACE = "place"
KIND = "kind:"
"""Before "surname", "first_name" or "place": the column that says what kind the row had."""

SAMPLE_ROWS, SAMPLE_SEED = 40_000, 0
"""The mixture is fitted to about this many rows, which gives each share to within a point."""

_EVIDENCE = [["", part, f"{part}_spelling"] for part in PARTS] + [[*PLACE_KINDS[:UNKNOWN], ""]]
_SOURCES = pd.Index(["+".join(filter(None, used)) or "shares" for used in product(*_EVIDENCE)])


def proxy_frame(
    frame: pd.DataFrame,
    name_proxy: NameProxy,
    geography: pd.DataFrame,
    settings: Proxy | None = None,
) -> pd.DataFrame:
    """The proxied columns for every row of `frame`, in its order and with its index.

    `frame` has any of the columns surname, first_name, full_name, zip and tract, as text.
    """
    settings = settings or Proxy()
    with ThreadPoolExecutor(1) as beside:
        placed = beside.submit(lambda: _places(geography, list(frame), settings).look_up(frame))
        names = score_names(frame, name_proxy, settings.method)
    place, kinds = placed.result()
    lottery = row_lottery(np.arange(len(frame)), SAMPLE_SEED)
    rows = np.flatnonzero(lottery < SAMPLE_ROWS / max(len(frame), 1))
    sample = {part: each.rows(rows) for part, each in names.items()}
    mixture = _mixture(sample, place[rows], name_proxy, settings)
    return _columns(names, place, kinds, mixture).set_axis(frame.index)


def proxy_records(
    table: Table,
    name_proxy: NameProxy,
    geography: pd.DataFrame,
    spec: AuditSpec,
    out: Path,
    progress: Progress = silent,
) -> ProxySummary:
    """Store in `out` the columns that `proxy_frame` would give for the whole of `table`."""
    settings, inputs = spec.proxy, [column for column in INPUTS if column in table.columns]
    places = _places(geography, inputs, settings)
    sample = table.sample(SAMPLE_ROWS, SAMPLE_SEED, inputs)
    names = score_names(sample, name_proxy, settings.method)
    mixture = _mixture(names, places.look_up(sample)[0], name_proxy, settings)

    out.mkdir(parents=True, exist_ok=True)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    score = partial(_proxy_block, name_proxy, places, settings.method, mixture)
    for tallies in table.derive_and_sum(score, inputs, out):
        for column, tally in tallies.items():
            counts[column] += tally
        progress("Proxying the records", counts[PROXY_SOURCE].total(), table.rows)
    return ProxySummary(
        method=settings.method,
        rows=table.rows,
        shares=dict(zip(GROUPS, mixture.shares, strict=True)),
        shares_stated=settings.shares is not None,
        sources=dict(counts[PROXY_SOURCE].most_common()),
        names={part: dict(counts[KIND + part].most_common()) for part in names},
        places=dict(counts[KIND + PLACE].most_common()) if places.likelihoods else {},
    )


def _places(geography: pd.DataFrame, inputs: list[str], settings: Proxy) -> Places:
    return Places.of(geography, inputs, smooth=settings.method != "cfpb")


def _mixture(names: dict[str, Names], place: Array, proxy: NameProxy, settings: Proxy) -> Mixture:
    if settings.shares is not None:
        return fixed_mixture(names, share_vector(settings.shares))
    if settings.method == "cfpb":
        return fixed_mixture(names, proxy.cfpb.nation)
    return fit_mixture(names, place, proxy.lexicons[SURNAME].nation)


def _proxy_block(
    proxy: NameProxy, places: Places, method: str, mixture: Mixture, block: pd.DataFrame
) -> tuple[pd.DataFrame, Sums]:
    """The block's proxied columns, and how many rows have each source and kind."""
    proxied = _columns(score_names(block, proxy, method), *places.look_up(block), mixture)
    counted = [column for column in proxied if column.startswith((KIND, PROXY_SOURCE))]
    return proxied, {each: Counter(proxied[each].value_counts().to_dict()) for each in counted}


def _columns(names: dict[str, Names], place: Array, kinds: Array, mixture: Mixture) -> pd.DataFrame:
    """`place` is overwritten: fresh memory for a million rows costs more than the arithmetic."""
    families = {
        LIKELIHOODS[part]: name_likelihood(each, mixture.populations[part])
        for part, each in names.items()
    }
    both = families[columns.NAME_LIKELIHOOD] = reduce(np.multiply, families.values())
    place *= both
    families[columns.PROBABILITY] = posterior(place, mixture.prior, out=place)
    frames = [
        pd.DataFrame(values, columns=columns.family(prefix, GROUPS), copy=False)
        for prefix, values in families.items()
    ]
    labels = {KIND + PLACE: pd.Categorical.from_codes(kinds, PLACE_KINDS)}
    evidence = [np.zeros_like(kinds), np.zeros_like(kinds), np.minimum(kinds, UNKNOWN)]
    for part, each in names.items():
        labels[KIND + part] = pd.Categorical.from_codes(each.kinds[each.codes], KINDS)
        labels[KEYS[part]] = each.keys[each.codes]
        evidence[PARTS.index(part)] = each.scored[each.codes]
    labels[PROXY_SOURCE] = _SOURCES.take(np.ravel_multi_index(evidence, list(map(len, _EVIDENCE))))
    return pd.concat([*frames, pd.DataFrame(labels, copy=False)], axis=1)
