"""The one place where a finding is made. Nothing edits one afterwards."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from fairness_core.evidence import MIN_FOR_VERDICT, Evidence, Measured, Standard
from fairness_core.inference.ranges import PANEL, Tuning
from fairness_core.reasons import Reason, because
from fairness_core.redlining_results import PeerEvidence
from fairness_core.results import Check, Finding, Results
from fairness_core.spec import Policy
from fairness_core.verdicts.peer_rules import NO_VERDICT, NOT_ASSESSED, PeerCase, PeerRule
from fairness_core.verdicts.rules import POWER_Z, RULES, SETTLED_BY_ANSWERS, Case, roundup


def judge(
    evidence: Evidence, checks: Sequence[Check], policy: Policy, tuning: Tuning = PANEL
) -> Finding:
    """The finding on one comparison, of a period, a segment or a pool.

    An estimate past the limit can only be a disparity, and any other only an all-clear. It is
    `inconclusive` if any rule stands against that, and the first to do so gives the reason.
    """
    if unknown := {flag.code for flag in evidence.flags} - {rule.code for rule in RULES}:
        raise ValueError(f"No rule acts on these flags: {unknown}")
    case = Case(evidence, checks, policy.name_correlation, tuning)
    figure, standard = evidence.figure, evidence.standard
    fields: dict[str, Any] = {"verdict": "inconclusive", "assessed": evidence.assessed}
    against = _fired(case, "no_range")
    widenings: list[Reason] = []
    if figure and not against:
        effects = ["no_verdict"] + ["no_all_clear"] * (not standard.material(figure.value))
        widenings, against = _fired(case, "widens"), _fired(case, *effects)
        low, high = case.widened[0]
        verdict = standard.verdict(figure.value, (low, high))
        low = max(low, -evidence.claims.loss_ratio) if evidence.claims else low
        fields |= {"threshold": standard.threshold, "spread": standard.spread}
        fields |= {"low": low, "high": high, "single_names": figure.single_names * bool(case.rho)}
        # Evidence that is too thin for a verdict can still be too strong to leave out.
        fields["assessed"] |= verdict == "disparity"
        if not against:
            erasing = _limit(lambda rho: case.settles(rho=rho, skipped="each_name_alone"))
            fields |= {"verdict": verdict, "erasing_rho": erasing}
        elif against[0].code in SETTLED_BY_ANSWERS and evidence.periods == 1:
            fields |= _needed(case, {reason.code for reason in against})
        if evidence.claims and any(reason.code == "noisy_losses" for reason in against):
            fields["exposure_needed"] = roundup(evidence.claims.exposure * case.exposure_growth)
            if evidence.periods == 1:
                fields["records_needed"] = roundup(evidence.rows * (case.exposure_growth - 1))
    why = next(iter(against), None)
    return Finding(
        measure=evidence.measure,
        group=evidence.group,
        reference=evidence.reference,
        rules=[reason.code for reason in widenings + against],
        people_to_ask=evidence.people_to_ask if why and why.code in SETTLED_BY_ANSWERS else None,
        **fields,
        **because(why),
    )


def judged(measured: Measured, policy: Policy, checks: Sequence[Check] = ()) -> Results:
    """A finding on each piece of evidence, under its own checks and these others."""
    every = [*measured.checks, *checks]
    findings = [judge(each, every, policy) for each in measured.evidence]
    return Results(estimates=measured.estimates, findings=findings, checks=measured.checks)


def judge_market(evidence: PeerEvidence, policy: Policy, min_peers: int) -> Finding:
    """The finding on a lender's share from minority tracts, in one market, year and basis.

    Its ratio to the peers' share is held to the adverse impact ratio's limit. As in `judge`, the
    estimate says which verdict is possible, and any rule that fires makes it `inconclusive`.
    """
    case = PeerCase(evidence, Standard(policy.min_impact_ratio, "below", 1.0), min_peers)

    def fired(rules: Sequence[PeerRule]) -> list[Reason]:
        found = ((rule.__name__, rule(case)) for rule in rules)
        return [it if isinstance(it, Reason) else Reason.of(code) for code, it in found if it]

    untested = fired(NOT_ASSESSED)[:1]
    against = untested or fired(NO_VERDICT)
    material = case.is_material(case.row)
    return Finding(
        measure="redlining",
        group=case.row.tracts,
        verdict="inconclusive" if against else "disparity" if material else "no_material_disparity",
        rules=[reason.code for reason in against],
        assessed=not untested,
        **because(next(iter(against), None)),
    )


def _fired(case: Case, *effects: str) -> list[Reason]:
    return [reason for rule in RULES if rule.effect in effects if (reason := rule.fires(case))]


def _needed(case: Case, against: set[str]) -> dict[str, int]:
    """How many more records, or how many reported groups, would settle it four times in five."""
    evidence, needed, z = case.evidence, {}, case.terms.z + POWER_Z
    if case.margin <= 0:
        return {}
    least = MIN_FOR_VERDICT / max(min(evidence.effective.values(), default=math.inf), 1e-9)
    if against <= {"too_few_records", "thin_evidence", "no_limit"}:
        growth = max((z / (_limit(lambda z: case.settles(z=z)) or math.inf)) ** 2, least)
        if growth > 1:
            needed["records_needed"] = roundup(evidence.rows * (growth - 1))
    if evidence.worth is not None:
        growth = max((z * case.figure.error / case.margin) ** 2, least)
        needed["reported_needed"] = roundup(evidence.rows * evidence.worth * growth)
    return needed


def _limit(stands: Callable[[float], bool]) -> float | None:
    """Where `stands` turns false as its argument grows from zero, by bisection. None if never."""
    low, high = 0.0, next((2.0**n for n in range(40) if not stands(2.0**n)), None)
    while high and high - low > 1e-9 * max(high, 1):
        middle = (low + high) / 2
        low, high = (middle, high) if stands(middle) else (low, middle)
    return high
