"""Redlining from end to end: each market measured, judged and, with shapes, drawn."""

from pathlib import Path

import pandas as pd

from fairness_core.data.columns import TRACT
from fairness_core.errors import InputError
from fairness_core.measures.redlining import peer_evidence, with_shares
from fairness_core.measures.tract_maps import draw_market
from fairness_core.progress import Progress, silent
from fairness_core.redlining_results import MarketFinding, MarketMap, RedliningResult
from fairness_core.sources.market import Market, market_files, market_from_frame, read_market
from fairness_core.sources.shapes import read_shapes
from fairness_core.spec import AuditSpec
from fairness_core.spec.redlining import Redlining
from fairness_core.verdicts.judge import judge_market

MAPS, MAPS_WITH_DISPARITIES = 3, 8
"""How many markets of a year are drawn: those with a disparity, and then the largest. Judgements:
a map of a city adds a page, and a few hundred kilobytes."""


def redlining_in_files(spec: AuditSpec, base: Path, progress: Progress = silent) -> RedliningResult:
    """The comparison on the files that the settings name. `base` is the settings' folder."""
    with market_files(spec, base) as files:
        return compare_with_peers(read_market(spec, files, progress), spec, base)


def redlining_in_frame(frame: pd.DataFrame, spec: AuditSpec) -> RedliningResult:
    """The same on a data frame, unless `redlining.peers` names files. Paths start from here."""
    assert spec.redlining
    if spec.redlining.peers:
        return redlining_in_files(spec, Path())
    return compare_with_peers(market_from_frame(frame, spec), spec, Path())


def in_period(whole: RedliningResult, period: str) -> RedliningResult:
    """The part that belongs in the report of one of the audit's periods."""
    return whole.during(period)


def compare_with_peers(market: Market, spec: AuditSpec, base: Path) -> RedliningResult:
    """The findings on each of the lender's markets and years."""
    settings = spec.redlining
    assert settings
    frame = with_shares(market, spec)
    evidence = peer_evidence(frame, market.lender, settings)
    verdict = {"verdict", "rules", "assessed", "reason", "why"}
    findings = [
        MarketFinding(**dict(each.judged), **finding.model_dump(include=verdict))
        for each in evidence
        for finding in [judge_market(each, spec.policy, settings.min_peers)]
    ]
    lenders = market.applications.groupby("period", observed=True)["lender"].nunique()
    return RedliningResult(
        lender=market.lender,
        tracts=settings.tracts,
        peer_volume=settings.peer_volume,
        min_peers=settings.min_peers,
        threshold=spec.policy.min_impact_ratio,
        market_column=market.columns.get("market"),
        minority_column=market.columns.get("minority_share"),
        markets=findings,
        other_tracts=[other for each in evidence for other in each.others],
        rows=market.rows,
        lenders=dict(sorted(lenders.items())),
        inputs=market.inputs,
        maps=_maps(frame, market.lender, settings, findings, base),
    )


def _maps(
    frame: pd.DataFrame, lender: str, settings: Redlining, findings: list[MarketFinding], base: Path
) -> list[MarketMap]:
    if not settings.shapes:
        return []
    if TRACT not in frame:
        raise InputError(
            "redlining.shapes needs each application's census tract. Set redlining.tract to that "
            "column, or take the shapes out."
        )
    shapes = read_shapes(base / Path(settings.shapes).expanduser(), frame[TRACT].dropna().unique())
    maps: list[MarketMap] = []
    for period in dict.fromkeys(row.period for row in findings):
        rows, first = [row for row in findings if row.period == period], len(maps)
        found = [row.market for row in rows if row.verdict == "disparity"]
        for name in dict.fromkeys([*found, *(row.market for row in rows)]):
            if len(maps) - first < (MAPS_WITH_DISPARITIES if name in found else MAPS):
                its = frame[(frame["period"] == period) & (frame["market"] == name)]
                maps += filter(None, [draw_market(its, lender, settings, shapes)])
    return maps
