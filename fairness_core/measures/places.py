"""Outcomes by the minority share of the place, as in a review for redlining. No name is used."""

from functools import cache

import numpy as np
import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import group_shares
from fairness_core.measures import raw
from fairness_core.measures.regression import regress
from fairness_core.membership.fitting import fit_membership
from fairness_core.proxy.groups import GROUPS
from fairness_core.proxy.places import build_geography
from fairness_core.reasons import Reason
from fairness_core.results import Places
from fairness_core.sources.percents import as_fractions

BANDS = ("under_20", "20_to_50", "50_to_80", "over_80")
EDGES = (0.2, 0.5, 0.8)
"""The bands of the HMDA disclosure tables. An edge belongs to the band above it."""


def outcomes_by_place(sample: Sample) -> Places | None:
    """Each band's share, mean, and raw and adjusted gap from the whitest band, on the pilot.

    It counts every decision, with or without a group. The adjusted gap is a spline regression's.
    None without places, and for other attributes.
    """
    kinds = [kind for kind in (c.MINORITY, c.TRACT, c.ZIP) if kind in sample.columns]
    if sample.spec.attribute != "race" or not kinds:
        return None
    if sample.everyone and sample.spec.keeps_ungrouped:
        sample = Sample(sample.everyone, sample.spec)
    pilot = sample.pilot
    found = {kind: _bands(pilot[kind], kind) for kind in kinds}
    # The file's own figure wins, unless it is blank for half of the rows that the census can place.
    kind = max(kinds, key=lambda each: found[each].count() * (1 + (each == c.MINORITY)))
    if not found[kind].count():
        return None
    kept = [c.ROW, c.OUTCOME, *sample.features, *sample.design_columns]
    rows = pilot[kept].assign(**{c.REPORTED_GROUP: found[kind]})[found[kind].notna()]
    if c.WEIGHT in rows:
        rows[c.WEIGHT] /= rows[c.WEIGHT].mean()
    placed = Sample.of(rows.reset_index(drop=True), sample.spec)
    membership = fit_membership(placed)
    # A book may have nobody in the whitest band.
    reference = next((b for b in BANDS if not membership.too_small(b)), BANDS[0])
    assessor = Assessor(membership, reference, rho=0.0)
    means = raw.outcome_means(placed, membership)
    shares = group_shares(membership)
    estimates = [assessor.estimate("share", band, shares[band], limits=(0, 1)) for band in shares]
    estimates += [assessor.estimate("mean", band, means[c.OUTCOME, band]) for band in shares]
    estimates += raw.raw_gap_rows(means, assessor, sample.spec)
    fit = regress(placed, membership, "spline")()
    for band in assessor.others:
        gap = fit.difference(band, reference, like=raw.gap(means, band, reference))
        reason = None if gap.defined else Reason.of("place_is_a_feature")
        row = assessor.estimate("adjusted_gap", band, gap, reference=reference, reason=reason)
        estimates.append(row.model_copy(update={"estimator": "spline_regression"}))
    return Places(
        kind="zip" if kind == c.ZIP else "tract",
        column=sample.spec.minority_share if kind == c.MINORITY else None,
        rows=round(len(rows) / sample.pilot_share),
        unplaced=round((len(pilot) - len(rows)) / sample.pilot_share),
        estimates=sorted(estimates, key=lambda row: BANDS.index(row.group)),
    )


def _bands(places: pd.Series, kind: str) -> pd.Series:
    if kind == c.MINORITY:
        return _banded(as_fractions(places.dropna())).reindex(places.index)
    return places.map(minority_bands(kind)).astype("str")


def _banded(minority: pd.Series) -> pd.Series:
    return pd.Series(np.take(BANDS, np.digitize(minority, EDGES)), minority.index, dtype="str")


@cache
def minority_bands(kind: str) -> pd.Series:
    """By tract or ZIP code, the band of the share of its adults who are not non-Hispanic white."""
    geography = build_geography()
    adults = geography[geography["kind"] == kind].set_index("code")[GROUPS]
    return _banded((1 - adults["white"] / adults.sum(axis=1)).dropna())
