"""Whom to ask, and what the answers give, where names mislead and the true groups are known."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.studies import fitted
from benchmarks.synthetic.records import exact_likelihoods
from fairness_core import InputError, audit, plan_survey
from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.data.table import Table
from fairness_core.evidence import Evidence, Figure, Measured, Standard
from fairness_core.measures import raw
from fairness_core.membership.fitting import fit_membership
from fairness_core.reasons import Reason
from fairness_core.remedies import survey
from fairness_core.remedies.sample_size import count_people_to_ask
from fairness_core.remedies.survey_design import MAX_EXCESS_SHARE, MAX_GROUP_SHARE, UNIFORM_SHARE
from fairness_core.results import Estimate
from fairness_core.spec import parse_spec
from fairness_core.synthetic import people

GROUPS, ROWS, GAP = ["white", "black", "hispanic"], 8000, 40


@pytest.fixture(scope="module")
def book():
    """The more distinctive a name, the higher the price, so names alone overstate the gap."""
    rng = np.random.default_rng(0)
    p = rng.dirichlet([0.6, 0.25, 0.15], ROWS)
    group = np.array(GROUPS)[(rng.random((ROWS, 1)) > p.cumsum(axis=1)).sum(axis=1)]
    price = 1000 + GAP * (group == "black") + 100 * p[:, 1] + 40 * rng.standard_t(4, ROWS)
    frame = pd.DataFrame(p, columns=c.family(c.GIVEN, GROUPS))
    return frame.assign(outcome=price, group=group, row=np.arange(ROWS))


@pytest.fixture(scope="module")
def draw(make_spec):
    def draw(frame, size=500, groups=(), seed=0, **blocks):
        spec = make_spec(seed=seed)
        return survey.plan_survey(
            *fitted(frame, spec, **blocks), "all", spec.survey.unless(size, groups)
        )

    return draw


def answered(book, listed, replies=True):
    chance = listed.set_index(c.ROW)["probability"].reindex(book[c.ROW]).to_numpy()
    group = book["group"].where(~np.isnan(chance) & replies)
    return book.assign(**{c.ASKED_PROBABILITY: chance, c.REPORTED_GROUP: group})


def black_gap(frame, spec):
    sample, membership = fitted(frame, spec)
    return raw.gap(raw.outcome_means(sample, membership), "black", "white"), membership


def true_gap(book):
    means = book.groupby("group")[c.OUTCOME].mean()
    return means["black"] - means["white"]


def test_the_list_is_a_probability_sample_of_the_size_asked_for(book, draw):
    found = draw(book)
    chance = found.listed["probability"]
    assert len(found.listed) == found.listed[c.ROW].nunique() == 500
    assert (1 / chance).sum() == pytest.approx(ROWS, rel=0.02)
    assert chance.min() >= UNIFORM_SHARE * 500 / ROWS
    assert all(each.random_equivalent > 600 for each in found.plan.precision)
    pd.testing.assert_frame_equal(found.listed, draw(book, block_rows=3000).listed)
    assert (draw(book, size=ROWS).listed["probability"] == 1).all()


def test_no_probability_labels_its_people(book, draw):
    """A rare group with telling names is what an unguarded design would single out."""
    rare = book.index % 40 == 0
    p = np.where(rare[:, None], [0.2, 0.001, 0.799], [0.75, 0.249, 0.001])
    found = draw(book.assign(**dict(zip(book.columns, p.T, strict=False))), groups=["Hispanic"])
    by_probability = pd.Series(p[found.listed[c.ROW], 2]).groupby(
        found.listed["probability"].values
    )
    assert by_probability.mean().max() <= MAX_GROUP_SHARE
    for each in draw(book).plan.disclosure:
        assert each.largest_share <= max(MAX_GROUP_SHARE, each.share + MAX_EXCESS_SHARE) + 0.1
        assert each.from_probability < each.from_names <= each.from_both + 0.01


def test_answers_remove_the_bias_of_names_though_some_stay_silent(book, draw, make_spec):
    spec, truth, found = make_spec(), true_gap(book), []
    assert black_gap(book, spec)[0].value > 1.25 * truth
    willing = np.where(book[c.OUTCOME] > 1050, 0.4, 0.8)
    for seed in range(8):
        planned = draw(book, size=800, seed=seed)
        replies = np.random.default_rng(seed).random(ROWS) < willing
        found.append(black_gap(answered(book, planned.listed, replies), spec)[0])
    error = np.mean([each.error for each in found])
    assert abs(np.mean([each.value for each in found]) - truth) < 3 * error / np.sqrt(len(found))
    promised = planned.plan.precision[0]
    assert promised.half_width < 1.96 * error < 1.3 * promised.half_width_if_half_answer


def test_the_weights_are_horvitz_and_thompsons(book, draw, make_spec):
    frame = answered(book, draw(book).listed)
    weights = fitted(frame, make_spec())[1].headline
    q = weights.of(frame.assign(**{c.REPORTED_GROUP: None}))
    stands_for = (1 / frame[c.ASKED_PROBABILITY]).fillna(0).to_numpy()[:, None]
    known = frame[["group"]].to_numpy() == weights.groups
    expected = q + stands_for * ROWS / stands_for.sum() * (known - q)
    assert weights.of(frame) == pytest.approx(expected)


def test_volunteers_are_not_asked_and_speak_only_for_themselves(book, draw, make_spec):
    eager = (book["group"] == "black") & (book[c.OUTCOME] > 1100)
    listed = draw(book.assign(**{c.REPORTED_GROUP: book["group"].where(eager)})).listed
    assert not eager[listed[c.ROW]].any()
    frame = answered(book, listed)
    frame.loc[eager, c.REPORTED_GROUP] = "black"
    gap, membership = black_gap(frame, make_spec())
    assert membership.headline.of(frame[eager])[:, 1] == pytest.approx(1)
    assert abs(gap.value - true_gap(book)) < 3 * gap.error


def test_probabilities_of_no_such_list_are_not_used(book, draw, make_spec):
    frame = answered(book, draw(book).listed)
    frame[c.ASKED_PROBABILITY] /= 100
    membership = fitted(frame, make_spec())[1]
    assert membership.headline.answering is None
    assert "survey_probabilities" in [each.name for each in membership.checks if not each.passed]


def test_answers_about_sex_count_by_their_probabilities_too():
    rng = np.random.default_rng(0)
    drawn = people.draw_people(3000, {"white": 1.0}, rng)
    stored = exact_likelihoods(drawn, by_sex=True).assign(outcome=rng.normal(size=3000))
    columns = {"first_name": "first", "sex": "answer", "asked_probability": "probability"}
    given = {"name": "-", "records": "-", "attributes": ["sex"], "columns": columns}
    spec = parse_spec(given | {"outcome": {"column": "y", "favourable": "low"}})
    spec = spec.asking(spec.question)
    before = Sample.asked(Table.of(stored), spec)
    listed = survey.plan_survey(before, fit_membership(before), "all", spec.survey).listed
    stored[c.ASKED_PROBABILITY] = chance = listed.set_index(c.ROW)["probability"]
    stored[c.SEX] = drawn[c.SEX].map({"F": "female", "M": "male"}).loc[chance.index]
    membership = fit_membership(Sample.asked(Table.of(stored), spec))
    assert membership.headline.answering.reach == pytest.approx(1, abs=0.05)


def test_a_person_is_drawn_with_all_their_records(book, draw):
    twice = pd.concat([book, book], ignore_index=True).rename(columns={c.ROW: c.CLUSTER})
    listed = draw(twice, size=200).listed
    each = listed.groupby(listed[c.ROW] % ROWS)["probability"]
    assert (len(each), set(each.size()), set(each.nunique())) == (200, {2}, {1})


def test_the_number_to_ask_gives_the_precision_that_a_verdict_takes(book, draw, make_spec):
    def needed(gap, flags=()):
        about = {"measure": "raw_gap", "group": "black", "reference": "white", "estimator": ""}
        figure, standard = Figure(value=gap, error=1, name_bias=1000), Standard(50, "above")
        measured = Measured(
            estimates=[Estimate(**about, estimate=gap, error=1)],
            evidence=[
                Evidence(**about, figure=figure, standard=standard, flags=flags, comparisons=2)
            ],
        )
        return count_people_to_ask(*fitted(book, make_spec()), measured).evidence[0].people_to_ask

    size = needed(gap=38)
    assert needed(gap=10) < size
    error = black_gap(answered(book, draw(book, size).listed), make_spec())[0].error
    assert (50 - 38) / error == pytest.approx(2.24 + 0.84, rel=0.3)
    assert needed(gap=49.9) is None
    assert needed(gap=38, flags=[Reason.of("no_decision")]) is None


def test_from_a_frame_to_a_list_and_back(book):
    frame = book.iloc[:3000].assign(quote=[f"q{n}" for n in range(3000)], price=book[c.OUTCOME])
    given = {"id": "quote", "probabilities": {group: c.GIVEN + group for group in GROUPS}}
    settings = {"columns": given, "outcome": {"column": "price", "favourable": "low"}}
    plan, listed = plan_survey(frame.iloc[::-1], settings, size=400)
    assert list(listed) == ["quote", "probability"]
    frame = frame.merge(listed, how="left")
    frame["answer"] = frame["group"].where(frame["probability"].notna())
    more = {"asked_probability": "probability", "reported_group": "answer"}
    quick = {"columns": given | more, "model": {"max_epochs": 1, "draws": 2}}
    report = audit(frame, outcome="price", favourable="low", settings=quick)
    gap = report.headline("raw_gap", "black")
    assert gap.estimator == "assisted"
    assert gap.high - gap.estimate == pytest.approx(plan.precision[0].half_width, rel=0.3)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda f: f, {"size": ROWS + 1}, "only 8,000 records"),
        (lambda f: f, {"size": 0}, "at least one person"),
        (lambda f: f, {"groups": ["white"]}, 'not "white"'),
        (lambda f: f.iloc[:15], {"size": 5}, "too few records"),
        (lambda f: f.assign(reported_group=f["group"]), {}, "nobody to ask"),
        (lambda f: f.assign(reported_group=f["group"][300:]), {}, "only 300 in this period"),
    ],
)
def test_what_cannot_be_planned_is_refused_with_its_cause(book, draw, change, options, cause):
    with pytest.raises(InputError, match=cause):
        draw(change(book), **options)
