"""Whose real result is known: everyone's, only that of the approved, or too few people's."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.data.columns import OUTCOME, TRUTH
from fairness_core.data.sample import Sample
from fairness_core.data.table import Array, Sums
from fairness_core.inference.ranges import critical_value
from fairness_core.measures.decisions import favourable
from fairness_core.measures.scores import filled_in
from fairness_core.reasons import Reason
from fairness_core.score_results import TruthKnown
from fairness_core.spec import AuditSpec

MIN_ARRIVED = 0.9
"""Below this share the truth is not used: what comes first, such as claims, is no random sample."""
NO_TRUTH = Reason.of("no_truth_column")
FILLED_IN = Reason.of("truth_filled_in")
FAR_FEWER = 0.5
"""A judgement: if the declined have their truth under this many times as often as the approved,
it is the decision that hides it, and not the calendar."""


@dataclass(frozen=True)
class ResultsKnown:
    """How much of a sample's truth can be used."""

    of: TruthKnown
    share: float | None
    """Of all the records, those that have a truth. None without a truth column."""
    why: Reason | None = None
    """Why the truth cannot stand for all the records, if it cannot."""
    has_gaps: bool = False
    """Whether some of those whose truth should be known lack it."""


def results(spec: AuditSpec, block: pd.DataFrame) -> tuple[Array, Array]:
    """Who had the result that a positive decision predicts, and who had the other."""
    truth = block[TRUTH].to_numpy()
    return truth == spec.outcome.predicts, truth == 1 - spec.outcome.predicts


def good_results(spec: AuditSpec, block: pd.DataFrame) -> tuple[Array, Array]:
    """Who had the result that the favourable decision predicts, and who had the other."""
    predicted, other = results(spec, block)
    return (predicted, other) if spec.outcome.favourable == "high" else (other, predicted)


def find_results_known(sample: Sample) -> ResultsKnown:
    """None is usable if `outcome.predicts` is the wrong way round, as that swaps every finding."""
    found, predicts = count_results(sample), sample.spec.outcome.predicts
    if found.of != "none" and _is_reversed(sample, found.of):
        return ResultsKnown(
            "none", found.share, Reason.of("truth_reversed", found=1 - predicts, setting=predicts)
        )
    return found


def _is_reversed(sample: Sample, known_of: TruthKnown) -> bool:
    """Whether the outcome runs against its truth, at the level of the check `truth_direction`.

    Yes-or-no decisions among the approved cannot show that, so most of them must have done well.
    """
    spec, rows = sample.spec, sample.pilot[sample.pilot[TRUTH].notna()]
    if known_of == "approved":
        rows = rows[favourable(spec, rows) == 1]
        if good_results(spec, rows)[0].mean() < 1 / 2:
            return True
    pair = np.array([rows[OUTCOME].rank(), results(spec, rows)[0]])
    if len(rows) < 2 or not pair.std(axis=1).all():
        return False
    return bool(np.corrcoef(pair)[0, 1] * np.sqrt(len(rows)) < -critical_value(10))


def count_results(sample: Sample) -> ResultsKnown:
    """A lender sees no result for those it declines, and its file has a blank or a 0 for them."""
    if TRUTH not in sample.columns:
        return ResultsKnown("none", None, NO_TRUTH)
    counts = sample.table.sum(partial(_counts, sample.spec), [OUTCOME, TRUTH])["counts"]
    declined, approved = counts
    known = counts[:, :2].sum(axis=1)
    shares, share = known / np.maximum(counts.sum(axis=1), 1), known.sum() / max(counts.sum(), 1)
    if not share:
        return ResultsKnown("none", share, Reason.of("truth_not_arrived"))
    is_binary = sample.spec.outcome.kind == "binary"
    if approved[:2].all() and declined.any():
        is_constant = known[0] >= filled_in.MIN_FILLED_IN and not declined[:2].all()
        bad = int(sample.spec.outcome.predicts == (sample.spec.outcome.favourable == "low"))
        is_constant |= filled_in.is_too_good(declined[:2], approved[:2], bad)
        if is_constant or (is_binary and filled_in.is_near_constant(declined[:2], approved[:2])):
            return ResultsKnown(_unfilled(sample), share, FILLED_IN, bool(approved[2]))
        if shares[0] < FAR_FEWER * shares[1] or share < MIN_ARRIVED <= shares[1]:
            return ResultsKnown(
                "approved", share, Reason.of("truth_of_approved"), bool(approved[2])
            )
    if share < MIN_ARRIVED:
        return ResultsKnown(
            "none", share, Reason.of("truth_partly_arrived", percent=int(100 * share))
        )
    if not counts[:, :2].sum(axis=0).all():
        return ResultsKnown("none", share, Reason.of("truth_constant"))
    if not is_binary and filled_in.has_jump(sample.spec, filled_in.scored_rows(sample)):
        return ResultsKnown(_unfilled(sample), share, FILLED_IN, bool(approved[2]))
    return ResultsKnown("all", share, has_gaps=bool(share < 1))


def _unfilled(sample: Sample) -> TruthKnown:
    """Whose truth is real where some was filled in: the approved's, unless it reaches them too."""
    spec = sample.spec
    if not spec.outcome.has_decision:
        return "none"
    rows = filled_in.scored_rows(sample)
    return "none" if filled_in.has_jump(spec, rows[favourable(spec, rows) == 1]) else "approved"


def _counts(spec: AuditSpec, block: pd.DataFrame) -> Sums:
    """(2, 3): the declined and the approved, by a truth of 0, 1 or none."""
    approved = favourable(spec, block) if spec.outcome.has_decision else 1
    cell = 3 * approved + np.nan_to_num(block[TRUTH].to_numpy(), nan=2)
    return {"counts": np.bincount(cell.astype(int), minlength=6).reshape(2, 3)}
