"""How far one period's probabilities can be trusted, and whether its names are real at all.

Names that say nothing about the group make every gap look like zero. Those cases block the audit.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from fairness_core.checks import at_least, at_most
from fairness_core.data.columns import (
    FIRST_NAME,
    PROBABILITY,
    REPORTED_GROUP,
    ROW,
    SEX,
    SEX_LIKELIHOOD,
    SURNAME,
    TRACT,
    ZIP,
    family,
)
from fairness_core.data.table import Array, Table, row_lottery
from fairness_core.proxy.curves import MIN_BIN, group_calibration
from fairness_core.proxy.diagnostics import Calibration, GroupCalibration, ProxySummary
from fairness_core.proxy.groups import CATCH_ALL, GROUPS, MIN_NAMED
from fairness_core.proxy.name_proxy import NameProxy
from fairness_core.proxy.names import UNLISTED_BEARERS
from fairness_core.proxy.places import Places, places_check
from fairness_core.proxy.scoring import KEYS, LIKELIHOODS, PLACE
from fairness_core.proxy.shares import estimate_shares, posterior
from fairness_core.results import Check
from fairness_core.spec import AuditSpec
from fairness_core.spec.questions import FEMALE

SAMPLE_ROWS, REPORTED_ROWS = 50_000, 200_000
"""Rows read for the checks on names and on reported groups. Chance then moves a share by under
half a point. The checks' own limits are judgements, each eased by its sampling error."""
MIN_ROWS = 30
"""A judgement: fewer names than this cannot show that they are wrong."""
MIN_AGREEMENT, MIN_EXPECTED_AGREEMENT = 0.3, 0.005
"""Judgements. The first leans toward shuffled names (0) and away from real ones (1), since it
stops an audit. Below the second, the ratio would divide by next to nothing."""
MIN_COVERED = 0.9
"""A judgement: with more records than the other tenth unseen, a gap could lie among them."""
CLEAR_NAME = 0.9
"""A first name with this likelihood of one sex points clearly to it, and is right as often."""
CLEAR_GROUPS, CLEAR_GROUP, MIN_CLEAR = ("black", "hispanic", "api"), 0.8, 10
"""The groups that names can point to clearly, the probability at which they do, and the fewest
such records that could contradict their names by more than chance."""
WEAK_GROUPS = ("aian", CATCH_ALL)
"""Names hardly tell these groups apart anywhere, so a low AUC for them is no news."""


def calibrate(
    table: Table,
    name_proxy: NameProxy,
    geography: pd.DataFrame,
    summary: ProxySummary,
    spec: AuditSpec,
) -> Calibration:
    """The figures and checks for a table of records with their proxied columns.

    A check that does not apply, for want of a column or of rows, is left out.
    """
    of_sex = list(_sex_checks(table, spec.seed)) if spec.proxies_sex else []
    parts, listed = list(summary.names), _listed_shares(summary)
    if not summary.shares:
        keys = table.sample(SAMPLE_ROWS, spec.seed, [KEYS[part] for part in parts])
        return Calibration(held_out=[], checks=[*_real_names(keys, name_proxy, listed), *of_sex])
    wanted = [column for part in parts for column in family(LIKELIHOODS[part], GROUPS)]
    places = [kind for kind in (ZIP, TRACT) if kind in table.columns]
    wanted += [KEYS[part] for part in parts] + [c for c in table.columns if c == REPORTED_GROUP]
    sample = table.sample(SAMPLE_ROWS, spec.seed, wanted + places)

    evidence = {part: sample[family(LIKELIHOODS[part], GROUPS)].to_numpy() for part in parts}
    # Within its area, a place means the same in a national book as in a regional one.
    evidence[PLACE], _ = Places.of(geography, places, within_area=True).look_up(sample)
    evidence = {
        name: each for name, each in evidence.items() if _informative(each).sum() >= MIN_ROWS
    }
    implied = {
        p: estimate_shares(evidence[p][_informative(evidence[p])]) for p in parts if p in evidence
    }
    if PLACE in evidence:
        national, _ = Places.of(geography, places).look_up(sample)
        rows, nation = _informative(evidence[PLACE]), name_proxy.lexicons[SURNAME].nation
        implied[PLACE] = shares_from_places(national[rows], evidence[PLACE][rows], nation)

    reported_rows, known = _reported_records(table, sample, spec)
    reported = [
        _calibration_of(known, group, spec.policy.min_cell) for group in GROUPS if len(known)
    ]
    of_names = [*_name_checks(sample, summary, listed), *_agreement_checks(evidence, implied)]
    if reported_rows >= MIN_COVERED * table.rows:
        of_names = list(map(_advisory, of_names))
    return Calibration(
        held_out=name_proxy.quality.held_out,
        reported_rows=reported_rows,
        reported=reported,
        unlisted_share=1 - listed[SURNAME] if SURNAME in listed else None,
        implied_shares={k: dict(zip(GROUPS, v, strict=True)) for k, v in implied.items()},
        checks=[
            *name_proxy.quality.checks,
            *of_names,
            *([places_check(summary.places)] if summary.places else []),
            *_real_names(sample, name_proxy, listed),
            *_shares_check(evidence, implied, summary),
            *_fit_check(summary, name_proxy),
            *_reported_checks(reported),
            *_contradiction_check(known),
            *of_sex,
        ],
    )


def agreement(first: Array, second: Array, shares: Array) -> float | None:
    """The covariance of two posteriors, over its expectation under conditional independence.

    It is near one for real people and near zero for shuffled ones. The one-sided 99.9% upper
    confidence bound is returned, or None if the expected covariance is near zero.
    """
    a, b = posterior(first, shares), posterior(second, shares)
    centred = [p - p.mean(axis=0) for p in (a, b)]
    # Row j: the mean centred probabilities of group j's members.
    by_group = [p.T @ c / p.sum(axis=0)[:, None] for p, c in zip((a, b), centred, strict=True)]
    expected = shares @ (by_group[0] * by_group[1]).sum(axis=1)
    if expected < MIN_EXPECTED_AGREEMENT:
        return None
    products = (centred[0] * centred[1]).sum(axis=1)
    return float((products.mean() + 3.1 * products.std() / np.sqrt(len(products))) / expected)


def shares_from_places(place: Array, within_area: Array, nation: Array) -> Array:
    """The shares under which the records' places are likeliest, given their areas.

    Which areas a book covers says where it is sold, not to whom, so only the rest is evidence.
    """
    from scipy.optimize import minimize

    area = place / within_area

    def loss(tilt: Array) -> tuple[float, Array]:
        prior = nation * np.exp(tilt)
        of_area, of_place = area @ prior, place @ prior
        slope = prior * (1 / of_area @ area - 1 / of_place @ place)
        return np.log(of_area / of_place).sum() + tilt @ tilt, slope + 2 * tilt

    tilt = minimize(loss, np.zeros(len(nation)), jac=True, method="L-BFGS-B").x
    return posterior(place, nation * np.exp(tilt)).mean(axis=0)


def _informative(likelihood: Array) -> Array:
    """The rows whose likelihood differs between groups."""
    return np.ptp(likelihood, axis=1) > 0


def _listed_shares(summary: ProxySummary) -> dict[str, float]:
    """The share of usable names that a table lists, for each name column with enough of them."""
    listed = {part: kinds.get("listed", 0) for part, kinds in summary.names.items()}
    usable = {part: n + summary.names[part].get("unlisted", 0) for part, n in listed.items()}
    return {part: n / usable[part] for part, n in listed.items() if usable[part] >= MIN_ROWS}


def _name_checks(
    sample: pd.DataFrame, summary: ProxySummary, listed: dict[str, float]
) -> Iterator[Check]:
    named = sum(rows for source, rows in summary.sources.items() if "name" in source)
    yield at_least("names_present", named / max(summary.rows, 1), MIN_NAMED)
    yield at_least("name_coverage", named / max(summary.rows, 1), MIN_COVERED)
    if SURNAME in listed:
        yield at_most("unlisted_names", 1 - listed[SURNAME], 0.2)
        counts = sample[KEYS[SURNAME]].value_counts().drop(0, errors="ignore")
        top = counts.to_numpy().max(initial=0) / len(sample)
        yield at_most("name_variety", top, 0.05 + 1 / np.sqrt(len(sample)))


def _real_names(
    sample: pd.DataFrame, proxy: NameProxy, listed: dict[str, float]
) -> Iterator[Check]:
    """Check that the names are listed, and that surnames and first names are not swapped."""
    if listed:
        yield at_least("names_recognised", min(listed.values()), 0.4)
    fit = np.zeros(len(sample))
    for column in (part for part, key in KEYS.items() if key in sample):
        for part, lexicon in proxy.lexicons.items():
            bearers = lexicon.bearers(sample[KEYS[column]])
            fit += np.log1p(bearers / UNLISTED_BEARERS) * (1 if part == column else -1)
    if (decided := np.count_nonzero(fit)) >= MIN_ROWS:
        yield at_most("names_in_order", (fit < 0).sum() / decided, 0.3 + 1 / np.sqrt(decided))


def _agreement_checks(evidence: dict[str, Array], implied: dict[str, Array]) -> Iterator[Check]:
    vouched_for = False
    for name, other in {"names_agree": FIRST_NAME, "places_agree": PLACE}.items():
        if SURNAME in evidence and other in evidence:
            value = agreement(evidence[SURNAME], evidence[other], implied[SURNAME])
            if value is not None:
                check = at_least(name, value, MIN_AGREEMENT)
                # If the two names agree, the fault is in the places, on which no gap rests.
                yield _advisory(check) if vouched_for else check
                vouched_for = check.passed


def _advisory(check: Check) -> Check:
    return check.model_copy(update={"bears_on_verdicts": False})


def _shares_check(
    evidence: dict[str, Array], implied: dict[str, Array], summary: ProxySummary
) -> Iterator[Check]:
    estimates = list(implied.values())
    if summary.shares_stated:
        estimates.append(np.array([summary.shares[group] for group in GROUPS]))
    if len(estimates) > 1:
        fewest = min(_informative(each).sum() for each in evidence.values())
        yield at_most("shares_agree", np.ptp(estimates, axis=0).max(), 0.1 + 5 / np.sqrt(fewest))


def _fit_check(summary: ProxySummary, proxy: NameProxy) -> Iterator[Check]:
    if not summary.shares_stated and summary.rows >= MIN_ROWS:
        usual = proxy.lexicons[SURNAME].nation[GROUPS.index(CATCH_ALL)]
        limit = 2 * usual + 2.5 / np.sqrt(summary.rows)
        yield at_most("names_fit_tables", summary.shares[CATCH_ALL], limit)


def _draw_reported(share: float, seed: int, block: pd.DataFrame) -> tuple[int, pd.DataFrame]:
    reported = block[block[REPORTED_GROUP].notna()]
    return len(reported), reported[row_lottery(reported[ROW].to_numpy(), seed) < share]


def _reported_records(
    table: Table, sample: pd.DataFrame, spec: AuditSpec
) -> tuple[int, pd.DataFrame]:
    """How many records have a reported group, and a sample of them unless they are too few."""
    if REPORTED_GROUP not in sample:
        return 0, pd.DataFrame()
    expected = max(sample[REPORTED_GROUP].notna().mean() * table.rows, 1)
    draw = partial(_draw_reported, REPORTED_ROWS / expected, spec.seed)
    blocks = list(table.map(draw, [ROW, REPORTED_GROUP, *family(PROBABILITY, GROUPS)]))
    rows, known = sum(count for count, _ in blocks), pd.concat(drawn for _, drawn in blocks)
    return rows, known if rows >= max(MIN_BIN, spec.policy.min_cell) else pd.DataFrame()


def _calibration_of(known: pd.DataFrame, group: str, min_cell: int) -> GroupCalibration:
    member = (known[REPORTED_GROUP] == group).to_numpy(float)
    return group_calibration(group, known[PROBABILITY + group].to_numpy(), member, min_cell)


def _contradiction_check(known: pd.DataFrame) -> Iterator[Check]:
    """Fail if most people whose names point clearly to a group report another group."""
    found = []
    for group in CLEAR_GROUPS if len(known) else ():
        said = known[REPORTED_GROUP][known[PROBABILITY + group] > CLEAR_GROUP]
        if len(said) >= MIN_CLEAR:
            elsewhere = (said.isin(GROUPS) & (said != group)).mean()
            found.append((elsewhere, 0.5 + 1.5 / np.sqrt(len(said))))
    if found:
        yield at_most("reported_agree", *max(found, key=lambda pair: pair[0] - pair[1]))


def _reported_checks(reported: list[GroupCalibration]) -> Iterator[Check]:
    errors = [each.calibration_error for each in reported if each.calibration_error is not None]
    if errors:
        rows = max(sum(point.count for point in each.curve) for each in reported)
        yield at_most("reported_calibration", max(errors), 0.05 + 1.5 / np.sqrt(rows))
    aucs = [each.auc for each in reported if each.auc is not None and each.group not in WEAK_GROUPS]
    if aucs:
        yield at_least("reported_auc", min(aucs), 0.7)


def _sex_checks(table: Table, seed: int) -> Iterator[Check]:
    wanted = [SEX_LIKELIHOOD + FEMALE, SEX]
    sample = table.sample(SAMPLE_ROWS, seed, [each for each in wanted if each in table.columns])
    female, sex = (column for _, column in sample.reindex(columns=wanted).items())
    yield at_least("sex_coverage", ((female != 0.5) | sex.notna()).mean(), MIN_COVERED)
    clear = sex.notna() & (np.maximum(female, 1 - female) > CLEAR_NAME)
    if clear.sum() >= MIN_ROWS:
        agreed = ((female > 0.5) == (sex == FEMALE))[clear].mean()
        yield at_least("reported_sex", agreed, CLEAR_NAME - 1 / np.sqrt(clear.sum()))
