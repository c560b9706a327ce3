"""The search, from names alone, judged by the hidden groups."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.alternatives import Population
from benchmarks.studies import fitted
from benchmarks.synthetic.loans import BOOKS_WITHOUT_AN_ALTERNATIVE, STAND_IN, LoanBook
from fairness_core import InputError
from fairness_core.data import columns as c
from fairness_core.remedies.alternatives import evaluate_finalists, find_alternatives
from fairness_core.remedies.evaluation import auc, split_rows
from fairness_core.remedies.held_out import TODAY, HeldOut
from fairness_core.remedies.problem import Goal, define_problem
from fairness_core.remedies.search import search

BOOK = LoanBook()


@pytest.fixture(scope="module")
def loans():
    return BOOK.draw(16_000, np.random.default_rng(0))


@pytest.fixture(scope="module")
def stored(loans):
    challengers = {"fair": -BOOK.score(loans, stand_in=0), "noise": loans["factor_1"]}
    return BOOK.stored(loans).join(pd.DataFrame(challengers).add_prefix(c.CHALLENGER))


@pytest.fixture(scope="module")
def searched(stored):
    problem = define_problem(*fitted(stored, BOOK.spec))
    found = search(problem, seed=0)
    return problem, found, evaluate_finalists(problem, found, BOOK.spec, "all")


def named(result, name):
    return next(each for each in result.alternatives if each.name == name)


def test_the_stand_in_is_dropped_and_its_gap_goes(searched):
    _, found, result = searched
    assert STAND_IN not in named(result, result.recommended).features
    population = Population(BOOK, size=40_000)
    tried = [each for each in found.tried if each.name == result.recommended]
    change, loss = population.effect(found.scores(tried, population.matcher.rows.frame)[0])
    assert change / population.carried > 0.8
    assert loss < 0.01


def test_scores_read_only_features_and_keep_the_approval_rate(searched):
    problem, found, _ = searched
    assert all(column.startswith((c.FEATURE, c.CHALLENGER)) for column in problem.held_out.frame)
    matcher = Population(BOOK, size=2000).matcher
    own = [each for each in found.tried if not each.candidate.recipe.column]
    for scores in found.scores(own, matcher.rows.frame):
        assert matcher.assign(scores)[0].sum() == matcher.rows.outcome.sum()


def test_a_feature_that_is_the_group_by_another_name_reaches_no_candidate(loans, stored):
    black = stored[c.NAME_LIKELIHOOD + "black"] / stored[c.NAME_LIKELIHOOD + "white"]
    telling = {"segment": loans["group"], "flag": (loans["group"] == "api") * 1.0, "bisg": black}
    harmless = {"branch": (loans.index % 3000).astype(str), "file": loans.index.astype(str)}
    added = pd.DataFrame(telling | harmless).add_prefix(c.FEATURE)
    problem = define_problem(*fitted(stored.join(added), BOOK.spec))
    assert c.members(c.FEATURE, problem.features) == [*BOOK.features, *harmless]
    assert '"segment"' in problem.notes[0]


def test_challengers_are_judged_whichever_way_they_run(searched):
    result = searched[2]
    fair, noise = named(result, "challenger fair"), named(result, "challenger noise")
    assert fair.objections == []
    assert fair.disparity_change["black"].high < 0
    assert "loss_too_large" in noise.objections


def test_the_search_never_sees_the_held_out_rows(stored):
    few = stored.iloc[:2500]
    held_out = split_rows(few[c.ROW].to_numpy(), seed=0)[2]
    spoiled = few.copy()
    spoiled.loc[held_out, [c.OUTCOME, c.TRUTH]] = 1 - few.loc[held_out, [c.OUTCOME, c.TRUTH]]
    first, second = (find_alternatives(*fitted(each, BOOK.spec), "all") for each in (few, spoiled))
    assert first.searched == second.searched
    assert first.baseline != second.baseline


def test_none_is_recommended_where_the_gap_is_all_risk():
    book = BOOKS_WITHOUT_AN_ALTERNATIVE["the same, prices"]
    stored = book.stored(book.draw(5000, np.random.default_rng(0)))
    result = find_alternatives(*fitted(stored, book.spec), "all")
    assert (result.groups, result.recommended, result.held_equal) == (["black"], None, "total")
    assert f"among the {len(result.searched)} that were tried" in result.conclusion
    assert {each.recipe.family for each in result.searched} == {"linear", "boosted"}


def test_without_a_truth_it_says_that_it_copies_the_outcome(stored):
    result = find_alternatives(*fitted(stored.iloc[:2500].drop(columns=c.TRUTH), BOOK.spec), "all")
    assert result.target == "outcome"
    assert "reproduce today's outcomes" in result.notes[0]


def test_features_that_cannot_copy_the_outcome_are_no_evidence_against_an_alternative(stored):
    blind = stored.iloc[:6000].drop(columns=[c.TRUTH, *c.family(c.FEATURE, BOOK.features[:-1])])
    result = find_alternatives(*fitted(blind, BOOK.spec), "all")
    assert result.recommended is None
    assert "no evidence that none exists" in result.conclusion


@pytest.mark.parametrize(
    ("changes", "objections"),
    [
        ({"black": -60, "white": 20}, []),
        ({"white": 60}, ["no_better_off"]),
        ({"black": -60, "hispanic": 70}, ["harms_another"]),
        ({"black": -5}, ["gain_small"]),
        ({"black": 10}, ["gain_unproven", "no_better_off"]),
    ],
)
def test_each_condition_for_a_recommendation(make_spec, changes, objections):
    group = pd.Series(["white", "black", "hispanic"] * 300)
    price = 1000 + 100 * (group == "black") + np.random.default_rng(0).normal(size=len(group))
    frame = pd.DataFrame({c.REPORTED_GROUP: group, c.OUTCOME: price})
    goal = Goal("white", ["black"], ["black", "hispanic"], worse=1, tolerance=0.01, harm=50)
    new = (price + group.map(changes).fillna(0)).to_numpy()
    held = HeldOut.measure(frame, {"new": new}, goal, make_spec())
    assert held.objections("new", "black", (0.0, 0.001), TODAY, tests=1) == objections


def test_the_area_under_the_curve_is_scikit_learns():
    rng = np.random.default_rng(0)
    level, weight = rng.integers(8, size=500), rng.random(500)
    truth = (rng.random(500) < level / 8).astype(float)
    expected = roc_auc_score(truth, level, sample_weight=weight)
    assert auc(level, truth, weight).value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda f: f.iloc[:400], "at least 500 independent records"),
        (lambda f: f.drop(columns=c.family(c.FEATURE, BOOK.features)), "columns.features"),
        (lambda f: f.assign(outcome=0.0), "the same in nearly every record"),
        (lambda f: f.assign(truth=1 - f[c.TRUTH]), "outcome.predicts = 0"),
        (lambda f: f.assign(**{c.CHALLENGER + "fair": np.nan}), "must score every record"),
    ],
)
def test_what_cannot_be_searched_is_refused_with_its_cause(stored, spoil, cause):
    with pytest.raises(InputError, match=cause):
        find_alternatives(*fitted(spoil(stored.iloc[:2000]), BOOK.spec), "all")
