"""A lender's share of applications and loans from minority tracts, against its peers'."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from fairness_core.data.columns import TRACT
from fairness_core.errors import InputError
from fairness_core.measures.peer_spread import PeerSpread, ratio_interval
from fairness_core.proxy.groups import GROUPS
from fairness_core.proxy.places import build_geography
from fairness_core.redlining_results import (
    MIN_EXPECTED,
    PEER_PERCENTILES,
    SIGNIFICANCE,
    PeerComparison,
    PeerEvidence,
)
from fairness_core.sources.market import Market
from fairness_core.spec import AuditSpec
from fairness_core.spec.redlining import BY_RACE, Redlining, TractKind
from fairness_core.spelling import listing

KINDS: dict[TractKind, tuple[str, float]] = {
    "majority_minority": ("minority", 0.5),
    "high_minority": ("minority", 0.8),
    "black_and_hispanic": ("black_and_hispanic", 0.5),
    "majority_black": ("black", 0.5),
}
"""Each kind of tract: whose share of its people, and what that share must exceed."""
_MARKET = ["period", "market"]


class Volumes(NamedTuple):
    """Of one market, year, basis and kind of tract. Each has `hits`, `placed` and `unplaced`."""

    about: dict[str, Any]
    own: pd.Series
    peers: pd.DataFrame

    def testable(self, settings: Redlining) -> bool:
        """It turns on the lender's volume and on the peers, and never on the lender's share."""
        hits, placed = self.peers["hits"].sum(), self.peers["placed"].sum()
        enough = len(self.peers) >= settings.min_peers
        return enough and self.own["placed"] * hits >= MIN_EXPECTED * placed


@cache
def census_shares() -> pd.DataFrame:
    """By tract, the shares of its adults that the kinds of tract go by."""
    geography = build_geography()
    adults = geography[geography["kind"] == TRACT].set_index("code")[GROUPS]
    total = adults.sum(axis=1)
    people = {
        "minority": total - adults["white"],
        "black_and_hispanic": adults["black"] + adults["hispanic"],
        "black": adults["black"],
    }
    shares = pd.DataFrame(people).div(total, axis=0).dropna()
    return shares.set_axis(_without_region(shares.index))


def shares_of(tracts: pd.Index) -> pd.DataFrame:
    """The rows of `census_shares` for these tracts, with NaN for any that the census lacks."""
    return census_shares().reindex(_without_region(tracts)).set_axis(tracts)


def _without_region(tracts: pd.Index) -> pd.Index:
    """Connecticut's tracts kept their numbers when regions took its counties' place in 2022."""
    return tracts.astype("str").str.replace(r"^09\d{3}", "09000", regex=True)


def with_shares(market: Market, spec: AuditSpec) -> pd.DataFrame:
    """The applications in the lender's markets, with each share that their tracts have."""
    assert spec.redlining
    frame = market.applications
    own = frame["lender"] == market.lender
    frame = frame[own.groupby([frame[key] for key in _MARKET], observed=True).transform("any")]
    if TRACT in frame:
        tracts = frame[TRACT].cat
        census = shares_of(tracts.categories).reset_index(drop=True).reindex(tracts.codes)
        known = (name for name in census if name not in frame and census[name].notna().any())
        frame = frame.assign(**{name: census[name].to_numpy() for name in known})
    share = KINDS[spec.redlining.tracts][0]
    if TRACT not in frame and spec.redlining.tracts in BY_RACE:
        raise InputError(
            f'redlining.tracts = "{spec.redlining.tracts}" needs each application\'s census tract. '
            "Set redlining.tract to that column."
        )
    _require_tracts(frame.assign(placed=share in frame and frame[share].notna()), market, spec)
    return frame


def _require_tracts(frame: pd.DataFrame, market: Market, spec: AuditSpec) -> None:
    """Refuse a market with no tract at all, unless it is a few stray rows or one lender's."""
    assert spec.redlining
    each = frame.groupby(_MARKET, observed=True).agg(
        placed=("placed", "any"), rows=("placed", "size"), lenders=("lender", "nunique")
    )
    real = (each["rows"] >= spec.policy.min_cell) & (each["lenders"] > 1)
    bare = each[~each["placed"] & (real | (not each["placed"].any()))]
    if bare.empty:
        return
    own_column = spec.redlining.tracts not in BY_RACE and market.columns.get("minority_share")
    cause = (
        f'"{own_column}" is blank in every row'
        if own_column
        else f'"{market.columns[TRACT]}" never holds the eleven digits of a 2020 census tract'
    )
    names = list(dict.fromkeys(bare.index.get_level_values("market")))
    raise InputError(
        f"The market{'s' * (len(names) > 1)} {listing(names, 5)} "
        f"{'have' if len(names) > 1 else 'has'} no tracts: {cause} there. Fill them in, name "
        "another column, or leave such markets out with redlining.only."
    )


def peer_evidence(frame: pd.DataFrame, lender: str, settings: Redlining) -> list[PeerEvidence]:
    """For each year, market and basis in which the lender has a record. Largest markets first."""
    kinds = [kind for kind, (share, _) in KINDS.items() if share in frame]
    volumes = {kind: list(_volumes(frame, lender, kind, settings)) for kind in kinds}
    judged, others = volumes.pop(settings.tracts), list(volumes.values())
    tested = {(v.about["period"], v.about["market"]) for v in judged if v.testable(settings)}
    markets = Counter(period for period, _ in tested)
    evidence = []
    for main, *rest in zip(judged, *others, strict=True):
        family = markets[main.about["period"]] or 1
        evidence.append(
            PeerEvidence(
                judged=compare(main, settings, family),
                others=[compare(each, settings, family * len(rest)) for each in rest],
                **_at_extremes(main, settings, family),
            )
        )
    return evidence


def peers_among(volumes: pd.Series, lender: str, settings: Redlining) -> pd.Index:
    """The other lenders whose volume is within `peer_volume` of the lender's, the ends included."""
    least, most = (round(volumes[lender] * factor, 6) for factor in settings.peer_volume)
    return volumes.index[volumes.between(max(least, 1), most) & (volumes.index != lender)]


def _volumes(
    frame: pd.DataFrame, lender: str, kind: TractKind, settings: Redlining
) -> Iterator[Volumes]:
    share, above = KINDS[kind]
    marks = pd.DataFrame({"hits": frame[share] > above, "placed": frame[share].notna()})
    marks["unplaced"] = ~marks["placed"]
    bases = {"applications": marks}
    if "originated" in frame:
        bases["originations"] = marks.where(frame["originated"], False, axis=0)
    keys = [frame[key] for key in (*_MARKET, "lender")]
    counts = pd.concat(bases, axis=1).groupby(keys, observed=True).sum()
    sizes = counts.xs(lender, level="lender")["applications"][["placed", "unplaced"]].sum(axis=1)
    by_market = dict(list(counts.groupby(_MARKET, observed=True)))
    for period, market in sorted(sizes.index, key=lambda key: (key[0], -sizes[key], key[1])):
        for basis in bases:
            lenders = by_market[period, market][basis].droplevel(_MARKET)
            if (own := lenders.loc[lender]).any():
                about = {"market": market, "period": period, "basis": basis, "tracts": kind}
                peers = peers_among(lenders["placed"], lender, settings)
                yield Volumes(about, own, lenders.loc[peers])


def compare(volumes: Volumes, settings: Redlining, comparisons: int) -> PeerComparison:
    """The figures and, if the market can be tested, the test, corrected for `comparisons`."""
    hits, count, unplaced = (int(volumes.own[key]) for key in ("hits", "placed", "unplaced"))
    x, n = volumes.peers["hits"].to_numpy(), volumes.peers["placed"].to_numpy()
    fields = volumes.about | {"count": count, "minority_count": hits, "unplaced": unplaced}
    fields |= {"share": hits / count if count else None, "comparisons": comparisons}
    if len(n):
        pooled = x.sum() / n.sum()
        fields |= {
            "peers": len(n),
            "peer_count": n.sum(),
            "peer_unplaced": volumes.peers["unplaced"].sum(),
            "peer_share": pooled,
            "shortfall": pooled * count - hits,
            "ratio": hits / count / pooled if pooled else None,
            "rank": 1 + (x * count > hits * n).sum(),
            "peer_percentiles": np.percentile(x / n, PEER_PERCENTILES).tolist(),
            "binomial_p_value": stats.binomtest(hits, count, pooled).pvalue,
        }
    if volumes.testable(settings):
        low, high = ratio_interval(hits, count, x, n, SIGNIFICANCE / 2 / comparisons)
        chance = PeerSpread(x, n).chance_of_at_most(hits, count)
        fields |= {"low": low, "high": high, "p_value": min(2 * comparisons * chance, 1)}
    return PeerComparison(**fields)


def _at_extremes(volumes: Volumes, settings: Redlining, comparisons: int) -> dict[str, Any]:
    """Manski's bounds for the lender's records without a tract, against the same peers."""
    own, peers = volumes.own, volumes.peers
    if not (own["unplaced"] and volumes.testable(settings)):
        return {}
    x, n = peers["hits"].to_numpy(), peers["placed"].to_numpy()
    tail = SIGNIFICANCE / 2 / comparisons
    low, _ = ratio_interval(own["hits"], own["placed"] + own["unplaced"], x, n, tail)
    excess = round(own["unplaced"] - own["placed"] * peers["unplaced"].sum() / n.sum())
    if excess <= 0:
        return {"worst_low": low}
    moved = own + pd.Series({"hits": excess, "placed": excess, "unplaced": -excess})
    return {"worst_low": low, "best": compare(volumes._replace(own=moved), settings, comparisons)}
