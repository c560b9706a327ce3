"""Files to review, on a book with ten denials that nothing in the features explains."""

import numpy as np
import pandas as pd
import pytest

from fairness_core import InputError, files_to_review
from fairness_core.data import columns as c
from fairness_core.data.sample import Sample
from fairness_core.remedies import files

FEATURES, PLANTED = ["score", "debt"], list(range(10))


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    loans = pd.DataFrame(rng.normal(size=(2000, 2)), columns=FEATURES)
    loans.loc[PLANTED, ["score", "debt"]] = rng.normal([1.0, -0.5], 0.1, (10, 2))
    risk = loans["debt"] - loans["score"] + rng.normal(0, 0.2, len(loans))
    group = np.where(loans.index.isin(PLANTED) | (loans.index % 3 == 0), "black", "white")
    denied = (risk > 1) | loans.index.isin(PLANTED)
    return loans.assign(denied=denied.astype(float), group=group, loan=loans.index + 5000)


def stored(loans, make_spec, kind="binary", block_rows=5000, **more):
    frame = loans[FEATURES].add_prefix(c.FEATURE).assign(**{c.OUTCOME: loans["denied"]} | more)
    return Sample.of(frame, make_spec({"kind": kind}), block_rows)


def test_the_unexplained_denials_come_beside_like_approvals_of_the_reference(loans):
    columns = {"id": "loan", "reported_group": "group", "features": FEATURES}
    outcome = {"column": "denied", "kind": "binary", "favourable": "low"}
    listed = files_to_review(
        loans, {"columns": columns, "outcome": outcome}, group="black", size=10
    )
    assert list(listed) == ["comparison", "decision", "loan", *FEATURES]
    joined = listed.merge(loans, on=["loan", *FEATURES])
    denials, matches = (joined[joined["denied"] == each] for each in (1, 0))
    assert sorted(denials["loan"] - 5000) == PLANTED
    assert (len(matches), set(matches["group"])) == (20, {"white"})
    assert set(matches["decision"]) == {"favourable"}
    assert (joined.groupby("comparison")[FEATURES].agg(np.ptp) < 0.4).all(axis=None)


def test_a_person_is_listed_once_however_often_denied(loans, make_spec):
    twice = pd.concat([loans, loans], ignore_index=True)
    sample = stored(twice, make_spec, block_rows=1500, **{c.CLUSTER: twice["loan"]})
    denials = files.files_to_review(sample, None, 10).query("decision == 'unfavourable'")
    assert sorted(denials[c.ROW] % len(loans)) == PLANTED


def test_what_names_suggest_never_changes_the_list(loans, make_spec):
    black = (loans["group"] == "black") * 0.9
    first, second = (
        files.files_to_review(stored(loans, make_spec, "binary", rows, p_black=p), "black", 15)
        for p, rows in ((black, 5000), (1 - black, 300))
    )
    pd.testing.assert_frame_equal(first, second)
    assert set(first.query("decision == 'unfavourable'")[c.ROW]) > set(PLANTED)


@pytest.mark.parametrize("tariff", [lambda x: x, lambda x: np.exp(x / 10)], ids=["sum", "product"])
def test_for_a_price_the_most_overcharged_come_first(loans, make_spec, tariff):
    factors = 100 + 10 * loans["debt"] - 10 * loans["score"] + np.sin(loans.index)
    price = tariff(factors + 5 * loans.index.isin(PLANTED))
    sample = stored(loans, make_spec, "continuous", outcome=price)
    listed = files.files_to_review(sample, None, 10)
    assert sorted(listed.query("decision == 'unfavourable'")[c.ROW]) == PLANTED


@pytest.mark.parametrize("favourable", ["low", "high"])
@pytest.mark.parametrize("failing", [0.002, 0.2, 0.998])
def test_an_amount_is_matched_wherever_its_threshold_lies(loans, favourable, failing):
    called_for = 100 + 10 * loans["debt"] - 10 * loans["score"]
    price = called_for + np.sin(loans.index) + 5 * loans.index.isin(PLANTED)
    line, sign = price.quantile(1 - failing), 1 if favourable == "low" else -1
    outcome = {"column": "y", "favourable": favourable, "threshold": sign * line}
    settings = {"columns": {"reported_group": "group", "features": FEATURES}, "outcome": outcome}
    listed = files_to_review(loans.assign(y=sign * price), settings, size=25)
    listed["price"] = price[listed["index"]].to_numpy()
    denials, matches = (listed[listed["decision"] == d] for d in ("unfavourable", "favourable"))
    assert set(denials["index"]) >= set(PLANTED)
    pairs = denials.merge(matches, on="comparison", suffixes=("", " of match"))
    assert (pairs["price"] > pairs["price of match"]).all()
    if failing == 0.2:
        first = pairs[pairs["comparison"] == 1]
        assert first["price of match"].max() < line < first["price"].min()


@pytest.fixture(scope="module")
def products(loans):
    """Purpose and amount move no decision, so only the settings can make files agree in them."""
    rng = np.random.default_rng(1)
    purpose = rng.choice(["Purchase", " purchase", "Refinance", ""], len(loans))
    amount = rng.lognormal(12, 1.5, len(loans))
    reason = np.where(loans["denied"] == 1, "collateral", "")
    return loans.assign(purpose=purpose, amount=amount, reason=reason)


def reviewed(book, size=40, **outcome):
    columns = {"reported_group": "group", "features": [*FEATURES, "amount"]}
    outcome |= {"column": "denied", "kind": "binary", "favourable": "low"}
    return files_to_review(book, {"columns": columns, "outcome": outcome}, size=size)


def test_files_agree_in_kind_and_size_and_show_the_reason(products):
    listed = reviewed(products, match_on="purpose", match_within={"amount": 1.2}, reasons="reason")
    assert list(listed)[:5] == ["comparison", "decision", "index", "reason", "purpose"]
    assert listed["reason"].tolist() == products["reason"][listed["index"]].tolist()
    purposes = products["purpose"][listed["index"]].str.strip().str.lower().to_numpy()
    files = listed.assign(purpose=purposes).groupby("comparison")
    assert len(files) == 40 and (files["purpose"].nunique() == 1).all()
    assert (listed["amount"] / files["amount"].transform("first")).between(1 / 1.2, 1.2).all()


def test_a_denial_with_no_file_of_its_kind_gives_way_to_the_next(products):
    alone = products.assign(purpose=products["purpose"].mask(products.index.isin(PLANTED), "Boat"))
    listed = reviewed(alone, size=2, match_on="purpose")
    assert listed["comparison"].max() == 2 and not listed["index"].isin(PLANTED).any()
    with pytest.raises(InputError, match=r"under outcome\.match_on"):
        reviewed(products, match_on="reason")


@pytest.mark.parametrize(
    ("change", "group", "size", "cause"),
    [
        (lambda f: f.assign(score=1.0, debt=1.0), None, 5, "columns.features"),
        (lambda f: f.iloc[10:30], None, 5, "too few records"),
        (lambda f: f, "martian", 5, 'not "martian"'),
        (lambda f: f, None, 0, "between 1 and"),
        (lambda f: f.assign(group="black"), None, 5, "to set beside it"),
    ],
)
def test_what_cannot_be_matched_is_refused(loans, make_spec, change, group, size, cause):
    loans = change(loans)
    with pytest.raises(InputError, match=cause):
        files.files_to_review(stored(loans, make_spec, reported_group=loans["group"]), group, size)
