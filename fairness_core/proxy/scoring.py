"""Canonical records to their proxied columns, in memory or block by block."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from fairness_core.data import columns
from fairness_core.data.columns import CO_SURNAME, FIRST_NAME, PROXY_SOURCE, SURNAME, TRACT, ZIP
from fairness_core.data.table import Array, Sums, Table, row_lottery
from fairness_core.progress import Progress, silent
from fairness_core.proxy.applicants import CO_PARTS, NAME_COLUMNS, fit_name_order
from fairness_core.proxy.cleaning import KINDS
from fairness_core.proxy.diagnostics import ProxySummary
from fairness_core.proxy.groups import GROUPS, share_vector
from fairness_core.proxy.mixture import (
    Mixture,
    co_applicant_likelihood,
    fit_mixture,
    fixed_mixture,
    with_matching,
)
from fairness_core.proxy.name_proxy import PARTS, NameProxy
from fairness_core.proxy.names import Names, score_names, surname_odds
from fairness_core.proxy.places import PLACE_KINDS, UNKNOWN, Places
from fairness_core.proxy.sexes import SEXES, sex_likelihood
from fairness_core.proxy.shares import posterior
from fairness_core.spec import AuditSpec, Proxy
from fairness_core.threads import on_cores, one_thread

INPUTS = [*NAME_COLUMNS, ZIP, TRACT]
OWN_NAMES = [SURNAME, FIRST_NAME, columns.FULL_NAME]
LIKELIHOODS = {SURNAME: columns.SURNAME_LIKELIHOOD, FIRST_NAME: columns.FIRST_NAME_LIKELIHOOD}
KEYS = {SURNAME: columns.SURNAME_KEY, FIRST_NAME: columns.FIRST_NAME_KEY}
PLACE, CO_NAME = "place", "co_name"
KIND = "kind:"
"""Before "surname", "first_name" or "place": the column that says what kind the row had."""

SAMPLE_ROWS, SAMPLE_SEED = 40_000, 0
"""The mixture is fitted to about this many rows, which gives each share to within a point."""

_EVIDENCE = [["", part, f"{part}_spelling"] for part in PARTS]
_EVIDENCE += [["", CO_NAME], [*PLACE_KINDS[:UNKNOWN], ""]]
_SOURCES = pd.Index(["+".join(filter(None, used)) or "shares" for used in product(*_EVIDENCE)])


@one_thread()
def proxy_frame(
    frame: pd.DataFrame,
    name_proxy: NameProxy,
    geography: pd.DataFrame,
    settings: Proxy | None = None,
    *,
    by_sex: bool = False,
) -> pd.DataFrame:
    """The proxied columns for every row of `frame`, in its order and with its index.

    `frame` has any of the `INPUTS`, as text. The result's `attrs["shares"]` are the shares used.
    """
    settings = settings or Proxy()
    lottery = row_lottery(np.arange(len(frame)), SAMPLE_SEED)
    rows = np.flatnonzero(lottery < SAMPLE_ROWS / max(len(frame), 1))
    with ThreadPoolExecutor(1) as beside:
        placed = beside.submit(lambda: _places(geography, list(frame), settings).look_up(frame))
        order = fit_name_order(frame.iloc[rows], partial(surname_odds, name_proxy))
        names = score_names(frame, name_proxy, settings.method, order)
    place, kinds = placed.result()
    sample = {column: each.rows(rows) for column, each in names.items()}
    mixture = _mixture(sample, place[rows], name_proxy, settings)
    found = [*_of_race(names, place, mixture), _labels(names, kinds)]
    proxied = pd.concat([*found, _of_sex(names)] if by_sex else found, axis=1)
    proxied = proxied.set_axis(frame.index)
    proxied.attrs["shares"] = dict(zip(GROUPS, mixture.shares.tolist(), strict=True))
    return proxied


def proxy_records(
    table: Table,
    name_proxy: NameProxy,
    geography: pd.DataFrame,
    spec: AuditSpec,
    out: Path,
    progress: Progress = silent,
) -> ProxySummary:
    """Store in `out` the columns that `proxy_frame` would give for the whole of `table`.

    Nothing is inferred about race, or about sex, unless the audit asks about it.
    """
    settings, by_race = spec.proxy, spec.proxies_race or not spec.proxies_sex
    inputs = [each for each in (INPUTS if by_race else OWN_NAMES) if each in table.columns]
    places, method = _places(geography, inputs, settings), settings.method if by_race else None
    sample = table.sample(SAMPLE_ROWS, SAMPLE_SEED, inputs)
    order = fit_name_order(sample, partial(surname_odds, name_proxy))
    names, mixture = score_names(sample, name_proxy, method, order), None
    if by_race:
        mixture = _mixture(names, places.look_up(sample)[0], name_proxy, settings)

    out.mkdir(parents=True, exist_ok=True)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    score = _BlockScorer(name_proxy, places, method, order, mixture, spec.proxies_sex)
    for tallies in table.derive_and_sum(score, inputs, out):
        for column, tally in tallies.items():
            counts[column] += tally
        progress("Proxying the records", counts[PROXY_SOURCE].total(), table.rows)
    joint = sum(rows for source, rows in counts[PROXY_SOURCE].items() if CO_NAME in source)
    parts = [part for part in PARTS if part in names and (by_race or part == FIRST_NAME)]
    return ProxySummary(
        method=settings.method,
        rows=table.rows,
        shares=dict(zip(GROUPS, mixture.shares, strict=True)) if mixture else {},
        shares_stated=settings.shares is not None,
        sources=dict(counts[PROXY_SOURCE].most_common()),
        names={part: dict(counts[KIND + part].most_common()) for part in parts},
        places=dict(counts[KIND + PLACE].most_common()) if places.likelihoods else {},
        joint=joint,
        matching=mixture.matching if mixture and joint else None,
    )


@dataclass(frozen=True)
class _BlockScorer:
    """All that was fitted to the sample, to be applied to each block."""

    proxy: NameProxy
    places: Places
    method: str | None
    surname_first: float
    mixture: Mixture | None
    """None, like `method`, if race is not proxied."""
    by_sex: bool

    def __call__(self, block: pd.DataFrame) -> tuple[pd.DataFrame, Sums]:
        """The block's proxied columns, and how many rows have each source and kind."""
        names = score_names(block, self.proxy, self.method, self.surname_first)
        place, kinds = self.places.look_up(block)
        found = _of_race(names, place, self.mixture) if self.mixture else []
        found += [_labels(names, kinds), _of_sex(names)] if self.by_sex else [_labels(names, kinds)]
        proxied = pd.concat(found, axis=1)
        counted = [column for column in proxied if column.startswith((KIND, PROXY_SOURCE))]
        return proxied, {each: Counter(proxied[each].value_counts().to_dict()) for each in counted}


def _places(geography: pd.DataFrame, inputs: list[str], settings: Proxy) -> Places:
    return Places.of(geography, inputs, smooth=settings.method != "cfpb")


def _mixture(names: dict[str, Names], place: Array, proxy: NameProxy, settings: Proxy) -> Mixture:
    stated = None if settings.shares is None else share_vector(settings.shares)
    if settings.method == "cfpb":
        shares = proxy.cfpb.nation if stated is None else stated
        return replace(fixed_mixture(names, shares), matching=1.0)
    if stated is not None:
        return with_matching(fixed_mixture(names, stated), names)
    return with_matching(fit_mixture(names, place, proxy.lexicons[SURNAME].nation), names)


def _of_race(names: dict[str, Names], place: Array, mixture: Mixture) -> list[pd.DataFrame]:
    """The likelihoods and posteriors of race. It overwrites `place`, to save an allocation."""
    parts = {LIKELIHOODS[part]: part for part in PARTS if part in names}
    found = on_cores(partial(mixture.likelihood, names), parts.values())
    families = dict(zip(parts, found, strict=True))
    joint = reduce(np.multiply, families.values())
    if CO_SURNAME in names:
        theirs = mixture.of_co_applicants(names)
        joint = joint * co_applicant_likelihood(theirs, mixture.shares, mixture.matching)
    families[columns.NAME_LIKELIHOOD] = joint
    place *= joint
    families[columns.PROBABILITY] = posterior(place, mixture.prior, out=place)
    return [
        pd.DataFrame(values, columns=columns.family(prefix, GROUPS), copy=False)
        for prefix, values in families.items()
    ]


def _of_sex(names: dict[str, Names]) -> pd.DataFrame:
    first, rows = names.get(FIRST_NAME), range(len(names[SURNAME].codes))
    sexes = sex_likelihood(first.whole, first.head).take(first.codes, axis=0) if first else 0.5
    return pd.DataFrame(sexes, rows, columns.family(columns.SEX_LIKELIHOOD, SEXES))


def _labels(names: dict[str, Names], kinds: Array) -> pd.DataFrame:
    """Each row's kinds of name and place, its names' keys, and its `proxy_source`."""
    labels = {KIND + PLACE: pd.Categorical.from_codes(kinds, PLACE_KINDS)}
    source = np.zeros(len(kinds), dtype=np.int16)
    for part, choices in zip(PARTS, _EVIDENCE, strict=False):
        source *= len(choices)
        if each := names.get(part):
            labels[KIND + part] = pd.Categorical.from_codes(each.kinds[each.codes], KINDS)
            labels[KEYS[part]] = each.keys[each.codes]
            source += each.scored[each.codes]
    joint = np.any([names[co].informative for co in CO_PARTS.values() if co in names], axis=0)
    source = (2 * source + joint) * (UNKNOWN + 1) + np.minimum(kinds, UNKNOWN)
    labels[PROXY_SOURCE] = pd.Categorical.from_codes(source, _SOURCES)
    return pd.DataFrame(labels, copy=False)
