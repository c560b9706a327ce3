"""Choosing among the candidates by their figures on the validation rows: finalists and frontier."""

from collections.abc import Iterator, Sequence

import numpy as np

from fairness_core.remedies.search import SAFE_Z, Tried

FALLBACK_SHARE, TIE_SHARE = 0.4, 0.9
"""Shares of the largest gain. A more cautious finalist must reach the first, which lets in a proxy
shrunk by half. Gains above the second count as tied. Both are judgements."""
MAX_TRADE_OFFS = 6
"""How many candidates on each frontier are measured on the held-out rows. A judgement."""


def best_blind(tried: Sequence[Tried]) -> Tried | None:
    """The best that was trained without the groups or, if none is eligible, the cheapest gain."""
    blind = [each for each in tried if each.recipe.is_blind and not each.idle]
    if eligible := _eligible(blind):
        return _best(eligible)
    helping = [each for each in blind if each.benefit > 0 and each.recipe.parent]
    dropping = [each for each in helping if each.recipe.dropped] or helping
    return min(dropping, key=lambda each: each.loss / each.benefit, default=None)


def finalists(tried: Sequence[Tried]) -> list[Tried]:
    """At most four, in order: two of the rules that never saw the groups, and two of the safe ones.

    Each pair is the best, and the one with the lowest upper confidence bound on its loss.
    """
    eligible, chosen = _eligible(tried), []
    blind, safe = ([t for t in eligible if t.recipe.is_blind], [t for t in eligible if t.safe])
    for pool in filter(None, (blind, safe or eligible)):
        best = _best(pool)
        enough = [each for each in pool if each.benefit >= FALLBACK_SHARE * best.benefit]
        others = [each for each in enough if each is not best] or enough
        chosen += [best, min(others, key=lambda each: each.loss + SAFE_Z * each.loss_error)]
    return sorted(dict.fromkeys(chosen), key=lambda each: not each.recipe.is_blind)


def frontier(tried: Sequence[Tried]) -> list[Tried]:
    """The Pareto frontiers of all the candidates, and of those that never saw the groups."""
    return [each for found in _frontiers(tried) for each in found]


def trade_offs(tried: Sequence[Tried]) -> Iterator[Tried]:
    """Evenly spaced candidates along each frontier, whatever the tolerance."""
    for found in _frontiers(tried):
        benefits = np.array([each.benefit for each in found])
        marks = np.linspace(benefits[0], benefits[-1], MAX_TRADE_OFFS)
        yield from (found[i] for i in np.unique(np.abs(benefits - marks[:, None]).argmin(axis=1)))


def _frontiers(tried: Sequence[Tried]) -> Iterator[list[Tried]]:
    """Of performance lost against gap removed, at today's rate or total."""
    ranked = sorted((t for t in tried if not (t.idle or t.recipe.moved)), key=lambda t: t.loss)
    for pool in ranked, [each for each in ranked if each.recipe.is_blind]:
        found = pool[:1]
        for each in pool:
            if each.benefit > found[-1].benefit:
                found.append(each)
        yield found


def _eligible(tried: Sequence[Tried]) -> list[Tried]:
    return [each for each in tried if each.eligible and each.benefit > 0 and not each.idle]


def _best(tried: Sequence[Tried]) -> Tried:
    """Of those that tie for the largest gain, the simplest.

    That is a table before trees, then one inside the limits, the fewest features, a change to
    today's rule and the least loss. A gain that is less only by chance ties too.
    """
    top = max(tried, key=lambda each: each.benefit)
    least = min(TIE_SHARE * top.benefit, top.benefit - SAFE_Z * top.benefit_error)

    def preference(each: Tried) -> tuple[float, ...]:
        rule = each.candidate.rule
        tied = each.benefit >= TIE_SHARE * top.benefit
        simplicity = bool(rule.trees), not each.within_limits, len(rule.terms)
        return *simplicity, each.recipe.target != "outcome", not tied, each.loss

    return min((each for each in tried if each.benefit >= least), key=preference)
