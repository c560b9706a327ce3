"""Loss experience by premium decile, for the whole book and for each group."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import OUTCOME
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array
from fairness_core.inference.means import group_means
from fairness_core.inference.ranges import interval
from fairness_core.loss_results import Decile
from fairness_core.measures.losses import experience as x
from fairness_core.membership.model import Membership
from fairness_core.membership.weights import Weights

_LEVELS = np.arange(1, 10) / 10


class _DecileWeights(Weights):
    """The indicator of each decile, as if it were a group."""

    edges: list[float]

    def of(self, block: pd.DataFrame) -> Array:
        decile = np.searchsorted(self.edges, block[OUTCOME].to_numpy())
        return (decile[:, None] == np.arange(len(self.groups))) * 1.0


def by_decile(
    sample: Sample, membership: Membership, experience: x.Experience, ratios: x.Ratios, basis: str
) -> Callable[[], list[Decile]]:
    """Ask for the sums by decile of exposure. Call the result to have the rows."""
    premiums, exposure = sample.pilot[OUTCOME].to_numpy(), row_weights(sample.pilot)[:, 0]
    edges = np.unique(np.quantile(premiums, _LEVELS, weights=exposure, method="inverted_cdf"))
    edges = edges[edges < premiums.max()]
    names = [str(number + 1) for number in range(len(edges) + 1)]
    deciles = _DecileWeights(name="decile", groups=names, columns=[OUTCOME], edges=edges.tolist())
    deciles = deciles.summed(sample)()
    whole = x.Ratios(
        group_means(sample, membership, experience, x.COLUMNS, deciles),
        ratios.book,
        dict(zip(names, deciles.counts.tolist(), strict=True)),
        dict.fromkeys(names, 1.0),
    )
    variables = partial(_within_deciles, experience, deciles, basis)
    cells = group_means(sample, membership, variables, x.COLUMNS, membership.headline, ranges=False)
    shown = [group for group in membership.groups if not membership.withheld(group)]
    least = sample.spec.policy.min_cell

    def rows() -> list[Decile]:
        found, credible = [], [name for name in names if whole.claimants(name) >= least]
        revealing = whole.revealing_large_losses(credible, least)
        for name in names:
            if name not in credible:
                found.append(Decile(decile=int(name)))
                continue
            bases = [basis] if name in revealing else [x.CAPPED, x.UNCAPPED]
            others = {
                "premium": (x.PREMIUM, x.EXPOSURE),
                **{f"{each}_loss_ratio": (each, x.PREMIUM) for each in bases},
                "claim_frequency": (x.CLAIMS, x.EXPOSURE),
                "claim_severity": (basis, x.CLAIMS),
            }
            values = {key: whole.ratio(*pair, name).value for key, pair in others.items()}
            figures = {key: value for key, value in values.items() if math.isfinite(value)}
            figures |= _loss_ratio(whole, basis, name)
            found.append(Decile.model_validate({"decile": name, **figures}))
            within = replace(ratios, means=cells, suffix=name)
            for group in shown:
                enough = within.effective_claims(group) >= least
                figures = _loss_ratio(within, basis, group) if enough else {}
                found.append(Decile.model_validate({"decile": name, "group": group, **figures}))
        return found

    return rows


def _within_deciles(
    experience: x.Experience, deciles: _DecileWeights, basis: str, block: pd.DataFrame
) -> dict[str, Array]:
    values = experience(block)
    return {
        variable + name: values[variable] * inside
        for name, inside in zip(deciles.groups, deciles.of(block).T, strict=True)
        for variable in (x.PREMIUM, basis, x.TRIMMED, x.CLAIMANTS)
    }


def _loss_ratio(ratios: x.Ratios, basis: str, group: str) -> dict[str, float]:
    if not (figure := ratios.level(basis, x.PREMIUM, group)):
        return {}
    logs = np.minimum([figure.value, *interval(figure)], 700)
    return dict(zip(("loss_ratio", "low", "high"), np.exp(logs).tolist(), strict=True))
