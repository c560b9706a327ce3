"""Choosing and fitting the best way to tell the groups of one sample apart."""

from functools import partial

import pandas as pd

from fairness_core.checks import at_most
from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.errors import InputError
from fairness_core.group_words import group_label
from fairness_core.membership import contradiction
from fairness_core.membership.answers import asked_rows
from fairness_core.membership.assisted import fit_assisted
from fairness_core.membership.given import check_not_labels
from fairness_core.membership.linear import LinearWeights, fit_linear, fit_own_mix
from fairness_core.membership.model import Membership
from fairness_core.membership.traits import find_traits, relative_efficiency
from fairness_core.membership.weights import ReportedWeights, UsualWeights, indicators
from fairness_core.membership.within_place import fit_within_place
from fairness_core.reasons import Reason

MIN_REPORTED, MIN_REPORTED_SHARE, AMPLE_REPORTED = 100, 0.01, 2000
"""Names alone are used with fewer reported groups than the first, or than both of the others.
A judgement: the correction's noise would then outweigh the bias that it removes."""
MIN_REPORTERS = 10
"""Of one group, for a verdict on it. With fewer, its correction and its error are both guesses."""
MIN_SINGLE_EFFICIENCY = 0.01
"""A name with less than this share of the precision of both, as when it is nearly all blank, has
ten times their error, and so can contradict nothing."""
SINGLE_NAMES = {c.SURNAME_KEY: c.SURNAME_LIKELIHOOD, c.FIRST_NAME_KEY: c.FIRST_NAME_LIKELIHOOD}


def fit_membership(sample: Sample) -> Membership:
    """Choose and fit the weights that tell the groups of `sample` apart.

    They are the reported groups if every row has one, and AIPW weights if enough rows do. Otherwise
    they are the linear estimator's, within place where the records have ZIP codes or tracts.
    """
    has_reports = c.REPORTED_GROUP in sample.columns
    reported = sample.table.counts(c.REPORTED_GROUP) if has_reports else pd.Series(dtype=int)
    names, usual, singles = _from_names(sample)
    short = contradiction.shortfalls(sample.draw(contradiction.ROWS)) if len(singles) == 2 else {}
    excess = {race: value - contradiction.MAX_SHORTFALL[race] for race, value in short.items()}
    placed = fit_within_place(sample, names) if names else None
    supplied = bool(names and names.names.prefix == c.GIVEN)
    # If they did not use these places, they may have used others.
    controlled = placed and placed.priors is None
    dilutions = {}
    if proxied := placed or names:
        dilutions = dict(zip(proxied.groups, proxied.dilution(sample.pilot).tolist(), strict=True))
    make = partial(
        Membership,
        rows=sample.rows,
        min_cell=sample.spec.policy.min_cell,
        names=names,
        within_place=placed,
        place_unknown=supplied and not controlled and sample.spec.proxy.made_from != "names",
        dilutions=dilutions,
        own_mix=names and fit_own_mix(sample, names),
        usual=usual,
        singles=list(singles.values()),
        contradicted=[race for race in excess if excess[race] > 0],
        has_surnames=bool(c.members(c.SURNAME_LIKELIHOOD, sample.columns)),
    )
    if reported.sum() == sample.rows:
        return make(known=ReportedWeights(groups=list(reported.index)).summed(sample)())
    if names is None:
        raise InputError("Some records have neither a reported group nor group probabilities.")

    pilot, groups, checks = sample.pilot, names.names.groups, []
    reporters = reported.reindex(groups, fill_value=0)
    enough = reporters.sum() >= min(MIN_REPORTED_SHARE * sample.rows, AMPLE_REPORTED)
    asked = asked_rows(sample, groups, MIN_REPORTED)
    if asked is not None or (enough and indicators(groups, pilot).sum() >= MIN_REPORTED):
        assisted = fit_assisted(sample, names.names, asked)
        if assisted.answering:
            checks.append(assisted.answering.check())
            if not checks[0].passed:
                assisted, asked = fit_assisted(sample, names.names), None
        checks.append(assisted.check_overlap(pilot))
        if checks[-1].passed:
            checks.append(assisted.check_balance(pilot if asked is None else asked, names))
            few = reporters.index[reporters < MIN_REPORTERS]
            caveats = {g: Reason.of("few_reporters", least=MIN_REPORTERS, group=g) for g in few}
            return make(known=assisted.summed(sample)(), checks=checks, caveats=caveats)
    if supplied:
        checks.append(check_not_labels(pilot, names))
    if worst := max(excess, key=excess.__getitem__, default=None):
        most = contradiction.MAX_SHORTFALL[worst]
        checks.append(
            at_most("surnames_are_borne_out", short[worst], most, group=group_label(worst, "race"))
        )
    traits = find_traits(pilot, singles, names)
    return make(traits=traits, checks=checks)


def _from_names(
    sample: Sample,
) -> tuple[LinearWeights | None, list[UsualWeights], dict[str, LinearWeights]]:
    """The linear weights, the usual ones, and those from each name alone by the name's key."""
    prefix = c.GIVEN if c.members(c.GIVEN, sample.columns) else c.NAME_LIKELIHOOD
    if not (groups := c.members(prefix, sample.columns)):
        return None, [], {}
    sharpest = c.family(c.GIVEN if prefix == c.GIVEN else c.PROBABILITY, groups)
    methods = ("weighting", "highest_probability") if sharpest[0] in sample.columns else ()
    usual = [UsualWeights(name=n, groups=groups, columns=sharpest).summed(sample) for n in methods]
    two_names = prefix != c.GIVEN and c.members(c.FIRST_NAME_LIKELIHOOD, sample.columns)
    both, *alone = fit_linear(sample, [prefix, *(SINGLE_NAMES.values() if two_names else ())])
    singles = zip(SINGLE_NAMES, alone, strict=False)
    informative = {
        key: each
        for key, each in singles
        if relative_efficiency(each, both) > MIN_SINGLE_EFFICIENCY
    }
    return both, [summed() for summed in usual], informative
