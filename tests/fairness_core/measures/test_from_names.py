"""Shares and their ranges, and the groups that names cannot find."""

import numpy as np
import pytest

from benchmarks.studies import fitted
from benchmarks.synthetic.scenarios import USUAL_SHARES, Scenario
from fairness_core.data import columns as c
from fairness_core.inference.assessor import Assessor
from fairness_core.measures.gaps import headline_gaps
from fairness_core.measures.shares import share_rows
from fairness_core.spec import Proxy
from fairness_core.verdicts.judge import judged

SPEC = Scenario().spec


@pytest.fixture(scope="module")
def book():
    return Scenario().draw(20_000, np.random.default_rng(0)).drop(columns=[c.SEX, c.REGION])


def findings(frame):
    sample, membership = fitted(frame, SPEC)
    found = judged(
        headline_gaps(sample, None, Assessor.of(membership, SPEC)).results, SPEC.policy
    ).findings
    return {finding.group: finding for finding in found if finding.measure == "raw_gap"}


def test_a_fair_book_is_cleared_but_for_the_groups_that_names_cannot_find(book):
    found = findings(book)
    assert (found["multiracial"].verdict, found["multiracial"].assessed) == ("inconclusive", False)
    verdicts = {group: each.verdict for group, each in found.items() if each.assessed}
    assert verdicts == dict.fromkeys(["black", "hispanic", "api"], "no_material_disparity")


def test_a_large_group_is_never_left_out_of_an_all_clear():
    shares = {"white": 0.6, "black": 0.25, "hispanic": 0.15}
    found = findings(Scenario(shares=shares).draw(150, np.random.default_rng(0)))["black"]
    assert (found.verdict, found.assessed) == ("inconclusive", True)


def test_places_reports_and_stated_shares_each_narrow_the_range_of_a_share(book):
    names_alone = book.drop(columns=c.ZIP)
    some = names_alone.assign(reported_group=book["group"].where(book.index % 10 == 0))
    stated = SPEC.model_copy(update={"proxy": Proxy(shares=USUAL_SHARES)})
    widths = []
    for frame, spec in (names_alone, SPEC), (book, SPEC), (some, SPEC), (names_alone, stated):
        sample, membership = fitted(frame, spec)
        [row] = [r for r in share_rows(sample, Assessor.of(membership, spec)) if r.group == "black"]
        assert row.range_low < USUAL_SHARES["black"] < row.range_high
        widths.append(row.range_high - row.range_low)
    assert widths == sorted(widths, reverse=True)
