"""An all-clear from names must hold if they overstate the group's share. The limit is 10."""

import pytest

from fairness_core.evidence import Standard
from fairness_core.monitoring.pooling import pool
from fairness_core.results import Spread
from fairness_core.spec import Policy
from fairness_core.verdicts.judge import judge


@pytest.mark.parametrize(
    ("value", "error", "dilution", "rules"),
    [
        (6, 0.1, 1, []),
        (6, 0.1, 2, ["diluted"]),
        (4.8, 0.1, 2, []),
        (4.9, 0.1, 2, ["diluted"]),  # a significant gap is taken at its far end
        (3, 2, 2.5, []),  # and one that may be chance is not,
        (0.5, 2, 6, ["diluted"]),  # unless the limit, so shrunk, is lost in the noise
        (-6, 2, 6, []),
        (11, 0.1, 6, []),
    ],
)
def test_the_gap_times_its_dilution_must_be_within_the_limit(
    evidence, value, error, dilution, rules
):
    found = judge(evidence(value, error, dilution=dilution), [], Policy())
    assert found.rules == rules
    assert (found.verdict == "inconclusive") == bool(rules)


@pytest.mark.parametrize(("ratio", "rules"), [(0.88, ["diluted"]), (0.92, [])])
def test_a_ratio_is_diluted_toward_one(evidence, ratio, rules):
    found = evidence(ratio, 0.001, dilution=2, standard=Standard(0.8, "below", 1.0))
    assert judge(found, [], Policy()).rules == rules


def test_without_a_limit_it_is_held_to_a_small_gap(evidence):
    standard = Standard(10, "above", spread=Spread(small=4, negligible=2))
    assert judge(evidence(1.9, 0.1, dilution=2.5, standard=standard), [], Policy()).rules == [
        "diluted"
    ]


def test_pooling_does_not_average_it_away(evidence):
    pooled = pool([evidence(6, 3, dilution=2)] * 12, 0.0, 1)
    assert judge(pooled, [], Policy()).rules == ["diluted"]


def test_names_that_are_taken_on_trust_waive_it(evidence):
    assert not judge(evidence(6, 0.1, dilution=2), [], Policy(name_correlation=0)).rules
