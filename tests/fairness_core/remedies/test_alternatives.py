"""The search, from names alone, judged by the hidden groups."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import d2_tweedie_score, roc_auc_score

import fairness_core
from benchmarks.alternatives import Population
from benchmarks.studies import fitted
from benchmarks.synthetic.loans import BOOKS_WITHOUT_AN_ALTERNATIVE, STAND_IN, LoanBook
from benchmarks.synthetic.scenarios import Scenario
from fairness_core import InputError
from fairness_core.api import Run, frame_settings
from fairness_core.data import columns as c
from fairness_core.remedies.alternatives import evaluate_finalists, find_alternatives
from fairness_core.remedies.costs import Accountant
from fairness_core.remedies.evaluation import Rows, auc, performance, split_rows
from fairness_core.remedies.goal import Goal
from fairness_core.remedies.held_out import TODAY, HeldOut
from fairness_core.remedies.problem import Comparison, define_problem, other_questions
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
    found = search(problem)
    return problem, found, evaluate_finalists(problem, found, "all")


def test_on_new_applicants_the_proxys_gap_goes_and_the_approval_rate_stays(searched):
    result, population = searched[2], Population(BOOK, size=30_000)
    best = result.named(result.recommended)
    assert STAND_IN not in best.features
    assert (best.recipe.is_blind, best.helps) == (True, ["black"])
    decided = best.rule.decide(population.loans[best.features])
    change, loss, moved = population.effect(decided.to_numpy(float))
    assert change / population.carried > 0.8
    assert loss < 0.01
    assert abs(moved) < 0.01


def test_the_gain_is_split_into_steps_and_an_idle_change_is_in_no_name(searched):
    _, found, result = searched
    best = result.named(result.recommended)
    first, *_, last = changes = [part.disparity_change["black"] for part in best.parts]
    assert best.parts[0].recipe.name == result.refit
    assert sum(each.estimate for each in changes) == pytest.approx(
        best.disparity_change["black"].estimate
    )
    assert abs(first.estimate) < 0.02 < -last.estimate
    assert any(each.recipe.dropped == ("factor_1",) for each in found.tried)
    assert not [each.name for each in result.alternatives if "factor_1" in each.name]


def test_small_changes_are_tried_and_a_moved_cutoff_is_shown_with_its_cost(searched):
    result = searched[2]
    assert STAND_IN in result.best_change
    assert result.named(result.best_change).recipe.target == "outcome"
    kinds = {each.recipe.change.kind for each in result.searched if each.recipe.change}
    assert kinds == {"shrink", "cap", "merge", "drop"}
    today = result.baseline.costs.favourable_rate
    for each in (moved := [each for each in result.alternatives if each.recipe.moved]):
        assert each.costs.favourable_rate == pytest.approx(today + each.recipe.moved, abs=0.015)
        assert "changes_volume" in each.objections
        assert each.costs.bad_rate_change.estimate > 0
    assert moved


def test_a_feature_that_is_the_group_by_another_name_reaches_no_candidate(loans, stored):
    black = stored[c.NAME_LIKELIHOOD + "black"] / stored[c.NAME_LIKELIHOOD + "white"]
    telling = {"segment": loans["group"], "flag": (loans["group"] == "api") * 1.0, "bisg": black}
    harmless = {"branch": (loans.index % 3000).astype(str), "file": loans.index.astype(str)}
    added = pd.DataFrame(telling | harmless).add_prefix(c.FEATURE)
    problem = define_problem(*fitted(stored.join(added), BOOK.spec))
    assert problem.features == [*BOOK.features, *harmless]
    assert '"segment"' in problem.notes[0]


def test_challengers_are_judged_whichever_way_they_run(searched):
    result = searched[2]
    fair, noise = result.named("challenger fair"), result.named("challenger noise")
    assert fair.objections == []
    assert fair.disparity_change["black"].high < 0
    assert fair.impact_ratio["black"].estimate > result.baseline.impact_ratio["black"].estimate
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
    assert {each.recipe.family for each in result.searched} == {"linear"}
    unbeaten = {each.name for each in result.searched if each.on_frontier}
    costly = [
        a for a in result.alternatives if a.name in unbeaten and a.loss.low > result.tolerance
    ]
    assert max(each.gap_removed for each in costly) > 0.5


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
        ({"black": -40, "white": 55, "hispanic": 55}, []),
        ({"black": -5}, ["gain_small"]),
        ({"black": 10}, ["gain_unproven", "no_better_off"]),
    ],
)
def test_each_condition_for_a_recommendation(make_spec, changes, objections):
    group = pd.Series(["white", "black", "hispanic"] * 300)
    price = 1000 + 100 * (group == "black") + np.random.default_rng(0).normal(size=len(group))
    frame = pd.DataFrame({c.REPORTED_GROUP: group, c.OUTCOME: price})
    goal = Goal(
        "white", ["black"], ["black", "hispanic"], worse=1, tolerance=0.01, harm=50, limit=50
    )
    new = (price + group.map(changes).fillna(0)).to_numpy()
    held = HeldOut.measure(Comparison(make_spec(), goal, None, frame), {"new": new})
    assert held.objections("new", "black", (0.0, 0.001), TODAY, tests=1) == objections


def test_a_rule_is_offered_only_to_the_groups_that_it_helps():
    """The Black gap comes from a useless factor, and the Hispanic one from a real risk."""
    rng = np.random.default_rng(0)
    group = rng.choice(["white", "black", "hispanic"], 9000)
    risk, area = rng.normal([[1.0], [2.0]] * (group == [["hispanic"], ["black"]]))
    frame = pd.DataFrame({"race": group, "risk": risk, "area": area})
    frame["premium"] = 1000 * np.exp(0.3 * risk + 0.1 * area)
    frame["losses"] = rng.poisson(np.exp(0.3 * risk))
    columns = {"reported_group": "race", "features": ["risk", "area"], "loss": "losses"}
    settings = {"columns": columns, "outcome": {"column": "premium", "favourable": "low"}}
    result = fairness_core.find_alternatives(frame, settings)
    assert sorted(result.groups) == ["black", "hispanic"]
    assert [group for group in result.groups if result.offers(group)] == ["black"]
    assert result.named(result.recommended).past_limits == {"black": [], "hispanic": ["raw_gap"]}


def test_no_rule_is_recommended_that_narrows_a_gap_by_race_and_opens_one_by_sex():
    """`area` stands in for race, and also offsets women's higher `risk`."""
    rng, rows = np.random.default_rng(0), 5000
    black, woman = rng.random((2, rows)) < 0.4
    risk, area = rng.normal([0.6 * woman, 1.2 * black - 1.2 * woman])
    frame = pd.DataFrame(
        {"risk": risk, "area": area, "premium": 1000 * np.exp(0.2 * risk + 0.1 * area)}
    )
    frame = frame.assign(race=np.where(black, "black", "white"), sex=np.where(woman, "F", "M"))
    frame["losses"] = rng.poisson(3 * np.exp(0.2 * risk))
    columns = {
        "reported_group": "race",
        "sex": "sex",
        "features": ["risk", "area"],
        "loss": "losses",
    }
    settings = {"columns": columns, "outcome": {"column": "premium", "favourable": "low"}}

    def gap_by_sex(result):
        prices = result.named(result.recommended).rule.decide(frame)
        return prices[woman].mean() - prices[~woman].mean()

    alone = fairness_core.find_alternatives(frame, settings)
    assert gap_by_sex(alone) > 100
    assert "not checked by sex" in " ".join(alone.notes)
    both = fairness_core.find_alternatives(frame, settings | {"attributes": ["race", "sex"]})
    assert both.recommended is None or gap_by_sex(both) < 40
    opening = [each for each in both.alternatives if each.features == ["risk"]]
    assert opening
    assert all("opens_gap" in a.objections and a.widens == {"sex": ["female"]} for a in opening)


@pytest.mark.parametrize(
    ("before", "after", "opens"),
    [(-136, 126, True), (136, -126, True), (-136, -126, False), (-136, 20, False)],
)
def test_a_gap_that_changes_sides_is_opened(before, after, opens):
    goal = Goal("male", [], ["female"], worse=1, tolerance=0.01, harm=50, limit=50, two_sided=True)
    assert goal.opens(before, after, is_clear=True) == opens


def test_dear_firms_without_a_name_do_not_loosen_what_counts_as_harm():
    scenario = Scenario(gaps={"black": 80})
    people = scenario.draw(4000, np.random.default_rng(0))
    nameless = dict.fromkeys(people.filter(like=c.NAME_LIKELIHOOD), 1 / 6)
    firms = people.head(400).assign(**nameless, **{c.OUTCOME: 9000.0})
    alone, mixed = (
        define_problem(*fitted(frame, scenario.spec)).goal
        for frame in (people, pd.concat([people, firms], ignore_index=True))
    )
    assert mixed.harm == pytest.approx(alone.harm, rel=0.02)


def problem_of(frame, attributes, **columns):
    outcome = {"column": "premium", "favourable": "low", "unit": "$"}
    columns = {"reported_group": "race", "sex": "sex"} | columns
    spec = frame_settings({"attributes": attributes, "outcome": outcome, "columns": columns}, "")
    own = spec.asking(spec.questions[0])
    run = Run.of(frame, spec).asking(own)
    found = map(run.get, ("sample", "membership", "table"))
    return define_problem(*found, other_questions(spec, own))


@pytest.fixture
def policies():
    rng, rows = np.random.default_rng(0), 3000
    frame = pd.DataFrame(
        {"race": rng.choice(["black", "white"], rows), "sex": rng.choice(["F", "M"], rows)}
    )
    frame = frame.assign(risk=rng.normal(size=rows), premium=lambda f: 1000 * np.exp(f["risk"] / 2))
    return frame.assign(losses=300.0 * rng.poisson(frame["premium"] / 300))


@pytest.mark.parametrize(
    ("attributes", "allowed"),
    [(["sex", "race"], ["risk"]), (["race", "sex"], ["risk", "sex"]), (["race_sex"], ["risk"])],
)
def test_a_copy_of_any_attribute_is_barred_but_a_declared_column_is_not(
    policies, attributes, allowed
):
    frame = policies.assign(segment=policies["race"], title=policies["sex"] + "x")
    problem = problem_of(frame, attributes, features=["risk", "sex", "segment", "title"])
    assert problem.features == allowed
    assert 'may read "segment", "title"' in " ".join(problem.notes)


def test_one_persons_many_policies_get_no_loss_ratio_and_no_tenth(policies):
    owner = np.where(policies.index < 1200, policies.index // 150 * 150, policies.index)
    names = np.where(owner < 1200, [f"Zelda Quist {n}" for n in owner], "Retired")
    frame = policies.assign(owner=owner, employer=names)
    columns = {"features": ["risk", "employer"], "cluster": "owner", "loss": "losses"}
    problem = problem_of(frame, ["race", "sex"], **columns)
    is_named = (problem.held_out.applicants.frame["employer"] != "Retired").to_numpy()
    assert is_named.sum() >= 150
    costs = Accountant(problem).costs(np.where(is_named, 2000.0, 1000.0), in_full=True)
    assert [row.level for row in costs.loss_ratios if row.feature == "employer"] == ["Retired"]
    assert len(costs.lift) == 1


def test_expected_defaults_are_modelled_where_only_the_approved_have_a_result(loans, stored):
    hidden = stored.iloc[:6000].assign(truth=lambda f: f[c.TRUTH].where(f[c.OUTCOME] == 0))
    result = find_alternatives(*fitted(hidden, BOOK.spec), "all")
    assert (result.target, result.bad_rate_from) == ("outcome", "model")
    looser = max(result.alternatives, key=lambda each: each.recipe.moved)
    true = loans["defaulted"][looser.rule.decide(loans) == 0].mean()
    assert looser.costs.bad_rate == pytest.approx(true, abs=0.02)
    assert looser.costs.bad_rate_change.low > 0


def test_deviance_is_scikit_learns_and_its_paired_error_is_the_samplings():
    rng, weight = np.random.default_rng(0), np.random.default_rng(1).uniform(0.2, 1, 4000)
    risk, noise = rng.normal(size=(2, 4000))
    good, worse, losses, errors = np.exp(0.5 * risk), np.exp(0.5 * risk + 0.15 * noise), [], []
    for _ in range(200):
        target = rng.poisson(good * weight) / weight
        rows = Rows(None, good, target, weight, np.arange(4000), [], None)
        first, second = (performance(each, rows, "deviance") for each in (good, worse))
        loss, error = second.loss(first, rows)
        losses, errors = [*losses, loss], [*errors, error]
    level = good * (weight @ target) / (weight @ good)
    assert first.value == pytest.approx(
        d2_tweedie_score(target, level, sample_weight=weight, power=1)
    )
    assert np.mean(errors) == pytest.approx(np.std(losses), rel=0.2)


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
