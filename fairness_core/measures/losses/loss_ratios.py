"""Loss ratios by group, and the evidence on whether a group pays more for each dollar of loss."""

import math
from functools import partial
from itertools import product

import pandas as pd

from fairness_core.data import columns as c
from fairness_core.data.sample import Sample, row_weights
from fairness_core.data.table import Array
from fairness_core.evidence import Claims, Companion, Evidence, Figure, Measured, Standard
from fairness_core.inference.assessor import Assessor
from fairness_core.inference.means import group_means
from fairness_core.inference.quantity import span
from fairness_core.loss_results import Losses, LossTests
from fairness_core.measures.losses import experience as x
from fairness_core.measures.losses.deciles import by_decile
from fairness_core.measures.losses.factors import Factors, assess_factors
from fairness_core.measures.losses.soundness import (
    check_losses_are_amounts,
    check_premium_is_a_rate,
)
from fairness_core.measures.set_aside import allow_for_blanks, compare_set_aside
from fairness_core.membership.model import CLEAR_NOTHING, Membership
from fairness_core.reasons import Reason, because
from fairness_core.results import Estimate

GAP = "loss_ratio_gap"
MIN_ARRIVED = 0.9
"""The share of rows whose loss must be known, as for a yes-or-no truth. Blanks may stand for no
claim, and the known rows would then be the claimants alone."""
_ALL_PREMIUM, _BLANKS = "all_premium", "blanks"


def assess_losses(sample: Sample, membership: Membership, *, models: bool = True) -> Losses:
    """Hold one period's premiums against its losses.

    Args:
        sample: The rows of a price, with `columns.loss`.
        membership: The weights of its groups.
        models: Whether to give the deciles and the factors' tests, which take most of the time.

    Returns:
        Each group's loss ratio, frequency and severity, the evidence on `loss_ratio_gap`, the same
        by premium decile, and the tests of the rating factors. Until the losses have arrived the
        rows are null, with that reason.
    """
    spec, assessor = sample.spec, Assessor.of(membership, sample.spec)
    experience = x.Experience.of(sample)
    book = x.Book.of(sample, experience)
    arrived = book.known_rows / sample.rows
    if reason := _unusable(book, arrived, spec.policy.min_cell):
        return _without_figures(assessor, LossTests(arrived=arrived, **because(reason)))
    basis = x.CAPPED if spec.outcome.loss_cap else x.UNCAPPED
    ratios = _ratios(sample, membership, experience, book)
    deciles = by_decile(sample, membership, experience, ratios, basis) if models else list
    comparison = _Comparison(sample, assessor, ratios, basis)
    checks = [check_premium_is_a_rate(sample), check_losses_are_amounts(sample)]
    unfit = None if all(check.passed for check in checks) else Reason.of("unfit_losses")
    found = comparison.measured(unfit)
    if unaided := assessor.from_names_alone:
        named = _ratios(sample, unaided.membership, experience, book)
        found = _beside_names(found, _Comparison(sample, unaided, named, basis).measured(None))
    found = allow_for_blanks(found, compare_set_aside(sample, assessor), spec)
    factors = assess_factors(sample, assessor, experience, ratios) if models else Factors()
    return Losses(
        estimates=[*found.estimates, *factors.estimates],
        evidence=found.evidence,
        checks=checks,
        tests=LossTests(
            arrived=arrived,
            exposure=comparison.exposure,
            cap=experience.cap if math.isfinite(experience.cap) else None,
            deciles=deciles(),
            factors=list(factors.tests),
            why_no_factors=factors.why_not,
            controlled_for=list(factors.controlled_for),
        ),
    )


def _unusable(book: x.Book, arrived: float, least: int) -> Reason | None:
    claimants = round(book.totals[x.CLAIMANTS])
    if not claimants:
        return Reason.of("losses_not_arrived")
    if arrived < MIN_ARRIVED:
        return Reason.of("losses_partly_arrived", percent=math.floor(100 * arrived))
    if claimants < least:
        return Reason.of("few_claims", least=least, group="any group")
    least_total = min(book.totals[each] for each in (x.PREMIUM, x.TRIMMED))
    return Reason.of("no_loss_ratio") if least_total <= 0 else None


def _without_figures(assessor: Assessor, tests: LossTests) -> Losses:
    row = partial(assessor.estimate, quantity=None, reason=tests.why)
    gaps = [row(GAP, group, reference=assessor.reference) for group in assessor.others]
    return Losses(
        estimates=[*(row("loss_ratio", group) for group in assessor.membership.all_groups), *gaps],
        evidence=[assessor.evidence(gap, None, Standard(0.0, "below")) for gap in gaps],
        tests=tests,
    )


def _ratios(
    sample: Sample, membership: Membership, experience: x.Experience, book: x.Book
) -> x.Ratios:
    means = group_means(sample, membership, partial(_variables, experience), x.COLUMNS)
    sizes = dict(zip(membership.groups, membership.headline.counts.tolist(), strict=True))
    # Uneven exposure lowers an effective count, but makes no claim less telling.
    weights = row_weights(sample.pilot)
    unevenness = float((weights**2).mean() / weights.mean() ** 2)
    worth = {g: membership.effective_count(g) / max(membership.count(g), 1) for g in sizes}
    return x.Ratios(means, book, sizes, {g: min(unevenness * worth[g], 1) for g in sizes})


def _variables(experience: x.Experience, block: pd.DataFrame) -> dict[str, Array]:
    blanks = block[c.LOSS].isna().to_numpy() / row_weights(block)[:, 0]
    return experience(block) | {_ALL_PREMIUM: block[c.OUTCOME].to_numpy(), _BLANKS: blanks}


def _beside_names(found: Measured, by_name: Measured) -> Measured:
    """With what names alone give in the evidence, by which the judge checks the reported groups."""
    named = {
        each.group: each.figure
        for each in by_name.evidence
        if not each.thin and all(flag.code in CLEAR_NOTHING for flag in each.flags)
    }
    evidence = [
        each.model_copy(update={"by_name": each.figure and named.get(each.group)})
        for each in found.evidence
    ]
    return found.model_copy(update={"evidence": evidence})


def _coarse(companion: Companion) -> Companion:
    """A withheld gap as the judge needs it, since the report stores its evidence.

    It is rounded to about its standard error, and towards a disparity so as to hide none.
    """
    figure, limit = companion.figure, companion.standard.threshold
    step = 2.0 ** math.floor(math.log2(figure.error or 1))
    rounded = {"value": step * math.floor(figure.value / step), "error": step}
    return Companion(
        measure=companion.measure,
        figure=figure.model_copy(update=rounded),
        standard=Standard(float(f"{limit:.1e}"), "below"),
    )


class _Comparison:
    """The rows and the evidence of every group. The verdict's losses are those called `basis`."""

    def __init__(self, sample: Sample, assessor: Assessor, ratios: x.Ratios, basis: str) -> None:
        self._sample, self._assessor, self._ratios, self._basis = sample, assessor, ratios, basis
        self._reference = assessor.reference
        self._other = x.UNCAPPED if basis == x.CAPPED else x.CAPPED
        shown = (g for g in ratios.sizes if not assessor.membership.withheld(g))
        self._revealing = ratios.revealing_large_losses(
            [group for group in shown if not self._withheld(basis, group)],
            sample.spec.policy.min_cell,
        )
        self.exposure = float(ratios.book.totals[x.EXPOSURE] * sample.mean_weight)

    def measured(self, unfit: Reason | None) -> Measured:
        basis, assessor = self._basis, self._assessor
        loss_ratios = {
            "loss_ratio": (basis, x.PREMIUM),
            "capped_loss_ratio": (x.CAPPED, x.PREMIUM),
            "uncapped_loss_ratio": (x.UNCAPPED, x.PREMIUM),
        }
        compared = loss_ratios | {"pure_premium": (basis, x.EXPOSURE)}
        compared |= {"claim_frequency": (x.CLAIMS, x.EXPOSURE), "claim_severity": (basis, x.CLAIMS)}
        levels = compared | {f"{b}_claim_severity": (b, x.CLAIMS) for b in (x.CAPPED, x.UNCAPPED)}
        levels["earned_premium"] = x.PREMIUM, x.EXPOSURE
        rows = [
            assessor.estimate(
                measure,
                group,
                self._ratios.level(*pair, group),
                estimator=self._estimator,
                reason=self._withheld(pair[0], group),
                from_log=True,
            )
            for measure, pair in levels.items()
            for group in assessor.membership.all_groups
        ]
        gaps = [
            self._gap_row(f"{measure}_gap", *pair, group)
            for measure, pair in compared.items()
            for group in assessor.others
        ]
        evidence = [self._evidence(row, unfit) for row in gaps if row.measure == GAP]
        return Measured(estimates=rows + gaps, evidence=evidence)

    @property
    def _estimator(self) -> str:
        membership = self._assessor.membership
        return "linear" if membership.kind == "proxied" else membership.estimator

    def _withheld(self, variable: str, *groups: str) -> Reason | None:
        least = self._sample.spec.policy.min_cell
        if few := [group for group in groups if self._ratios.effective_claims(group) < least]:
            return Reason.of("few_claims", least=least, group=few[0])
        reveals = variable == self._other and self._revealing.intersection(groups)
        return Reason.of("revealing") if reveals else None

    def _gap_row(self, measure: str, top: str, bottom: str, group: str) -> Estimate:
        parts = product((top, bottom), (group, self._reference))
        positive = all(self._ratios.mean(*each).value > 0 for each in parts)
        return self._assessor.estimate(
            measure,
            group,
            self._ratios.gap(top, bottom, group, self._reference) if positive else None,
            reference=self._reference,
            estimator=self._estimator,
            reason=self._withheld(top, group, self._reference),
            limits=(-self._ratios.ratio(top, bottom, self._reference).value, math.inf),
        )

    def _standard(self, losses: str) -> Standard:
        """The gap at which a dollar of loss costs materially more premium than the reference's.

        That is `policy.material_gap` more, or `outcome.limit` on the reference's average premium.
        """
        spec, ratios = self._sample.spec, self._ratios
        share = spec.policy.material_gap
        if spec.outcome.limit is not None:
            share = spec.outcome.limit / ratios.ratio(x.PREMIUM, x.EXPOSURE, self._reference).value
        usual = ratios.ratio(losses, x.PREMIUM, self._reference).value
        return Standard(-usual * share / (1 + share), "below")

    def _evidence(self, row: Estimate, unfit: Reason | None) -> Evidence:
        ratios, basis, pair = self._ratios, self._basis, (row.group, self._reference)
        figure = ratios.gap(basis, x.PREMIUM, *pair)
        if row.estimate is None or figure is None:
            return self._assessor.evidence(row, None, Standard(0.0, "below"))
        standard, other = self._standard(basis), self._other
        companions = [
            Companion(measure=f"{other}_{GAP}", figure=each, standard=self._standard(other))
            for each in [ratios.gap(other, x.PREMIUM, *pair)]
            if each
        ]
        flags = [unfit]
        if basis == x.CAPPED and companions:
            uncapped = companions[0].standard.material(companions[0].figure.value)
            if uncapped != standard.material(figure.value) and self._tails_differ(row.group):
                flags.append(Reason.of("large_losses_differ", group=row.group))
        if self._withheld(other, *pair):
            companions = [_coarse(each) for each in companions]
        figure = figure.model_copy(update={"extremes": self._extremes(figure, row.group)})
        evidence = self._assessor.evidence(row, figure, standard, flags, companions)
        return evidence.model_copy(update={"claims": self._claims(row.group)})

    def _tails_differ(self, group: str) -> bool:
        """Whether the cap surely takes another share of the group's losses than the reference's."""
        own, usual = (self._ratios.ratio(x.CAPPED, x.UNCAPPED, g) for g in (group, self._reference))
        low, high = span(own - usual)
        return low * high > 0

    def _extremes(self, figure: Figure, group: str) -> list[Figure]:
        """The gap if no row with a blank loss had a claim, and if each had an average one."""
        ratios = self._ratios
        if ratios.book.known_rows == self._sample.rows:
            return []
        found = []
        for claim in 0.0, ratios.book.ratio(self._basis, x.CLAIMANTS):
            own, usual = (
                (ratios.mean(self._basis, each) + ratios.mean(_BLANKS, each) * claim)
                / ratios.mean(_ALL_PREMIUM, each)
                for each in (group, self._reference)
            )
            found.append(figure.model_copy(update={"value": own.value - usual.value}))
        return found

    def _claims(self, group: str) -> Claims:
        """With known groups, a ratio's variance is the book's over its share of the premium."""
        ratios, book, pair = self._ratios, self._ratios.book, (group, self._reference)
        premiums = (ratios.mean(x.PREMIUM, each).value * ratios.sizes[each] for each in pair)
        spread = sum(book.totals[x.PREMIUM] / premium for premium in premiums)
        relative_error = math.sqrt(book.noise(self._basis, x.PREMIUM) * spread)
        return Claims(
            exposure=self.exposure,
            count=min(map(ratios.effective_claims, pair)),
            known_error=book.ratio(self._basis, x.PREMIUM) * relative_error,
            loss_ratio=ratios.ratio(self._basis, x.PREMIUM, self._reference).value,
            premium=ratios.ratio(x.PREMIUM, x.EXPOSURE, self._reference).value,
        )
