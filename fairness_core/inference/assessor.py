"""From quantities to a report's estimates and the judge's evidence, with small cells withheld."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from fairness_core.evidence import Companion, Evidence, Figure, Span, Standard
from fairness_core.inference.quantity import Quantity
from fairness_core.inference.ranges import Terms, critical_value, p_value, row_of
from fairness_core.membership.model import Membership
from fairness_core.reasons import Reason, because
from fairness_core.results import Estimate
from fairness_core.spec import AuditSpec

ANYWHERE = (-math.inf, math.inf)


@dataclass(frozen=True)
class Assessor:
    """Makes the rows for one table, with nulls and reasons where its groups allow no figure."""

    membership: Membership
    reference: str
    rho: float
    families: int = 1
    """How many times each comparison is repeated, as in segments and in a review's questions."""
    vouched: bool = False
    """Whether the user vouches for supplied probabilities."""

    @classmethod
    def of(cls, membership: Membership, spec: AuditSpec, families: int = 1) -> "Assessor":
        families *= spec.question_count
        rho, vouched = spec.policy.name_correlation, spec.proxy.made_from != "unknown"
        return cls(membership, spec.reference_group, rho, families, vouched)

    @property
    def from_names_alone(self) -> "Assessor | None":
        """As if nobody had reported a group, where some have and there are names too."""
        both = self.membership.known and self.membership.names
        return replace(self, membership=self.membership.from_names_alone) if both else None

    @property
    def others(self) -> list[str]:
        return [group for group in self.membership.all_groups if group != self.reference]

    @property
    def comparisons(self) -> int:
        return self.families * sum(self.membership.withheld(g) is None for g in self.others)

    def terms(self, standard: Standard | None = None) -> Terms:
        """Those of the range behind a verdict."""
        return Terms(self.rho, critical_value(self.comparisons), standard)

    def estimate(
        self,
        measure: str,
        group: str,
        quantity: Quantity | Figure | None,
        *,
        reference: str | None = None,
        estimator: str | None = None,
        headline: bool = True,
        reason: Reason | None = None,
        limits: Span = ANYWHERE,
        from_log: bool = False,
    ) -> Estimate:
        """One row, null if there is a `reason`. Figures are kept within `limits`.

        With `from_log`, `quantity` is the logarithm of the measure.
        """
        row = Estimate(
            measure=measure,
            group=group,
            reference=reference,
            estimator=estimator or self.membership.estimator,
            headline=headline,
        )
        figure = quantity.figure if isinstance(quantity, Quantity) else quantity
        membership = self.membership
        hidden = membership.too_small if measure == "share" else membership.withheld
        reason = hidden(group) or (hidden(reference) if reference else None) or reason
        if reason or figure is None:
            return row.model_copy(update=because(reason or Reason.of("undefined")))
        fields, error = row_of(figure, self.rho), figure.error
        if from_log:
            fields = {key: math.exp(min(value, 700)) for key, value in fields.items()}
            error *= fields["estimate"]
        kept = {key: min(max(value, limits[0]), limits[1]) for key, value in fields.items()}
        if reference and reference != group:
            kept["p_value"] = p_value(figure, 1.0 * measure.startswith("impact_ratio"))
        return row.model_copy(update=kept | {"error": error})

    def evidence(
        self,
        row: Estimate,
        figure: Figure | None,
        standard: Standard,
        flags: Iterable[Reason | None] = (),
        companions: Sequence[Companion] = (),
    ) -> Evidence:
        """On the comparison that `row` shows. What the row withholds is not in the evidence."""
        membership, group, pair = self.membership, row.group, (row.group, self.reference)
        figure = None if row.estimate is None else figure
        effective = {each: membership.effective_count(each) for each in pair if figure}
        named = figure and membership.kind != "reported"
        unchecked = membership.unchecked(vouched=self.vouched, names_trusted=not self.rho)
        unplaced = Reason.of("place_in_probabilities") if membership.lacks_place else None
        caveats = (membership.caveat(*pair), membership.many_unseen, unchecked, unplaced)

        return Evidence(
            measure=row.measure,
            group=group,
            reference=self.reference,
            estimator=row.estimator,
            standard=standard,
            comparisons=self.comparisons,
            figure=figure,
            flags=list(filter(None, [row.why] if row.why else [*flags, *caveats * bool(figure)])),
            companions=list(companions) if figure else [],
            assessed=not membership.unassessable(*pair),
            effective=effective,
            rows=membership.rows,
            worth=effective[group] / max(membership.count(group), 1) if named else None,
            dilution=membership.dilution(*pair),
        )
