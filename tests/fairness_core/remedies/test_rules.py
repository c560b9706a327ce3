"""An exported rule is the function that the search measured: in Python, in SQL and by hand."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import d2_tweedie_score, roc_auc_score

from fairness_core import InputError, export_alternative, find_alternatives, load_alternative
from fairness_core.api import Run, frame_settings
from fairness_core.remedies.applicants import Applicants
from fairness_core.remedies.candidates import Glm, trees_of
from fairness_core.remedies.evaluation import Rows, held_out_rows
from fairness_core.remedies.inputs import fit_inputs
from fairness_core.remedies.rule import Curve, Levels, Number, Reading, Rule
from fairness_core.remedies.rule_sql import to_sql
from fairness_core.sources import ids_in_frame, listing_in_frame, read_records

ROWS, ODD = 4000, 'the "use"; --'
USES = ["O'Hare'); DROP TABLE applicants; --", "=1+1", "back\\'slash\\", "ÉLAN"]
FEATURES = ["risk", "area", ODD, "owner", "months", "zone"]
OUTCOMES = {
    "price": {"column": "premium", "favourable": "low", "unit": "$", "threshold": 1200},
    "decision": {"column": "status", "positive": "Approved", "favourable": "high", "predicts": 0},
    "score": {"column": "margin", "favourable": "low", "threshold": 0.5},
}


@pytest.fixture(scope="module")
def book():
    """With blanks, codes, yes and no, awkward text, a wide category and one person's own level."""
    rng = np.random.default_rng(0)
    black = rng.random(ROWS) < 0.35
    risk, zone = rng.normal(size=ROWS).round(3), rng.integers(80, size=ROWS)
    inner, owner = rng.random(ROWS) < 0.15 + 0.6 * black, rng.random(ROWS) < 0.5
    use = rng.integers(len(USES), size=ROWS)
    true = 0.8 * risk + 0.1 * use - 0.2 * owner + 0.15 * (zone % 3)
    used, exposure = true + 0.7 * inner, rng.uniform(0.2, 1, ROWS).round(2)
    frame = pd.DataFrame(
        {
            "race": np.where(black, "black", "white"),
            "risk": np.where(rng.random(ROWS) < 0.02, np.nan, risk),
            "area": np.where(inner, "Inner", rng.choice(["2", "Outer"], ROWS)),
            ODD: np.take(USES, use),
            "owner": np.where(owner, "Yes", "No"),
            "months": np.where(rng.random(ROWS) < 0.1, -1, rng.integers(60, size=ROWS)),
            "zone": zone,
            "exposure": exposure,
            "premium": (1000 * np.exp(0.4 * used)).round(2),
            "status": np.where(used < 0.9, "Approved", "Denied"),
            "margin": used - 0.4,
            "losses": 300.0 * rng.poisson(2 * exposure * np.exp(0.4 * true)),
            "default": (true + rng.normal(size=ROWS) > 0.8) * 1,
        }
    )
    frame.loc[:4, "area"] = [f"Zelda Quist {n}" for n in range(5)]
    return frame


@pytest.fixture(scope="module", params=OUTCOMES)
def spec(request):
    columns = {"reported_group": "race", "features": FEATURES, "categorical": ["zone"]}
    is_price = request.param == "price"
    columns |= {"loss": "losses", "weight": "exposure"} if is_price else {"truth": "default"}
    settings = {"columns": columns, "outcome": OUTCOMES[request.param]}
    codes = {"missing": {"months": [-1]}, "recode": {"area": {"2": "Outer"}}}
    return frame_settings(settings | codes, request.param)


@pytest.fixture(scope="module")
def search(book, spec):
    return find_alternatives(book, spec)


@pytest.fixture
def held(book, spec):
    sample = Run.of(book, spec).asking(spec.asking(spec.question)).get("sample")
    with listing_in_frame(book, spec) as listing:
        return book.loc[ids_in_frame(book, spec, listing, held_out_rows(sample))]


@pytest.fixture(scope="module")
def applicants(book):
    """With values that training never saw, and others spelled differently."""
    frame = book[FEATURES].head(400).copy()
    frame.loc[5:9, "area"] = [None, "moon", " INNER ", "n/a", ""]
    frame.loc[10:12, "risk"] = [-99, 99, np.nan]
    frame.loc[13, "zone"], frame.loc[14, "owner"], frame.loc[15, ODD] = 999, None, "élan"
    return frame


def test_an_export_reproduces_the_held_out_figures_of_every_rule(search, held, tmp_path):
    is_price, black = search.metric == "deviance", held["race"] == "black"
    weight = held["exposure"] if is_price else np.ones(len(held))
    today = held["status"] == "Approved" if search.held_equal == "rate" else held[search.outcome]
    for number, each in enumerate(search.alternatives, start=1):
        export_alternative(search, tmp_path, number)
        new = load_alternative(tmp_path).decide(held[each.features])
        assert (tmp_path / "rule.sql").exists() == (each.recipe.family == "linear")
        good, was_good = (
            x == 1 if search.held_equal == "rate" else x < (1200 if is_price else 0.5)
            for x in (new, today)
        )

        def mean(values, rows):
            return np.average(values[rows], weights=weight[rows])

        figures = [
            (each.disparity["black"].estimate, mean(new, black) - mean(new, ~black)),
            (each.impact_ratio["black"].estimate, mean(good, black) / mean(good, ~black)),
            (each.costs.mean, np.average(new, weights=weight)),
        ]
        if each.gained:
            figures.append((each.gained["black"].estimate, mean(good & ~was_good, black)))
            figures.append((each.lost["white"].estimate, mean(was_good & ~good, ~black)))
        if is_price:
            rate = held["losses"].clip(upper=search.loss_cap) / weight
            level = new * (weight @ rate) / (weight @ new)
            explained = d2_tweedie_score(rate, level, sample_weight=weight, power=1)
            figures.append((each.performance, explained))
            figures.append((each.costs.dislocation[0], (new / today < 0.8).mean()))
            for row in (r for r in each.costs.loss_ratios if r.level == "Inner"):
                own = held["area"] == "Inner"
                figures.append((row.ratio, held["losses"][own].sum() / (new * weight)[own].sum()))
        else:
            truth = 1 - held["default"] if search.held_equal == "rate" else held["default"]
            figures.append((each.performance, roc_auc_score(truth, new)))
            figures.append((each.costs.bad_rate, held["default"][good].mean()))
        stored, found = zip(*figures, strict=True)
        assert found == pytest.approx(stored), each.name


def test_the_rule_keeps_todays_rate_or_total_without_the_proxys_gap(search):
    best, today = search.named(search.best_blind), search.baseline
    assert best.disparity["black"].estimate / today.disparity["black"].estimate < 0.4
    if search.metric == "deviance":
        assert best.costs.mean == pytest.approx(today.costs.mean, rel=0.01)
        assert best.costs.gini > today.costs.gini > 0
        assert best.costs.lift[-1].losses > 1.5 > 0.7 > best.costs.lift[0].losses
    else:
        assert best.costs.favourable_rate == pytest.approx(today.costs.favourable_rate, abs=0.025)


def test_the_sql_agrees_and_users_text_stays_text(search, applicants):
    for rule in (each.rule for each in search.alternatives[:2] if each.rule.is_table):
        for table in applicants, applicants.astype(str).fillna(""):
            with closing(sqlite3.connect(":memory:")) as database:
                table.to_sql("applicants", database)
                found = pd.read_sql(to_sql(rule), database)["rule_outcome"]
                assert len(pd.read_sql("SELECT * FROM applicants", database)) == len(table)
            assert found.tolist() == pytest.approx(rule.decide(applicants).tolist())
            assert rule.decide(table).tolist() == pytest.approx(found.tolist())


def test_the_workbook_can_be_worked_by_hand_and_holds_no_record(search, book, tmp_path):
    written = export_alternative(search, tmp_path, search.refit)
    sheets = pd.read_excel(tmp_path / "rule.xlsx", sheet_name=None, dtype=object, engine="openpyxl")
    about, is_price = dict(sheets["Rule"].values), "Rate table" in sheets
    table = sheets["Rate table" if is_price else "Scorecard"]
    table.columns = ["feature", "row", "value", "part"]
    rows = book[(book["area"] == "Inner") & book["risk"].notna() & (book["months"] > 0)].head(3)
    for (_, row), expected in zip(
        rows.iterrows(), load_alternative(tmp_path).decide(rows), strict=True
    ):
        row["owner"], parts = float(row["owner"] == "Yes"), []
        for feature, own in table.groupby("feature"):
            if len(numbers := own[own["row"] == "number"]):
                parts.append(np.interp(row[feature], *numbers[["value", "part"]].T.to_numpy(float)))
            else:
                listed = dict(own[own["row"] == "level"][["value", "part"]].values)
                parts.append(listed.get(str(row[feature]), own["part"].iloc[-2]))
        if is_price:
            assert about["base rate"] * np.prod(parts) == pytest.approx(expected)
        elif "Scale" in sheets:
            assert np.interp(sum(parts), *sheets["Scale"].T.to_numpy(float)) == pytest.approx(
                expected
            )
        else:
            assert (sum(parts) >= about["cutoff"]) == expected
    cells = [c for sheet in openpyxl.load_workbook(written[1]) for row in sheet for c in row]
    assert {cell.data_type for cell in cells if cell.value == "=1+1"} == {"s"}
    text = " ".join([*(str(cell.value) for cell in cells), *(p.read_text() for p in written[::2])])
    assert [word for word in ("zelda", "black", "white") if word in text.lower()] == []


def test_a_fresh_process_needs_only_the_folder(tmp_path):
    area = Levels(feature="area", values={"town": 1.2}, other=1.1, blank=1.0)
    rule = Rule(outcome="premium", gives="price", base=500, terms=[area])
    (tmp_path / "rule.json").write_text(rule.model_dump_json())
    code = (
        "import sys, pandas, fairness_core\n"
        "frame = pandas.DataFrame({'AREA': ['Town', 'moon', None]})\n"
        "print(fairness_core.load_alternative(sys.argv[1]).decide(frame).tolist())\n"
        "sys.exit(bool({'torch', 'sklearn', 'dagster'} & set(sys.modules)))"
    )
    ran = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, check=True)
    assert json.loads(ran.stdout) == pytest.approx([600, 550, 500])


def test_trees_as_data_predict_what_scikit_learns_do():
    rng = np.random.default_rng(0)
    x = np.where(rng.random((2000, 3)) < [0.2, 0, 0], np.nan, rng.normal(size=(2000, 3)))
    y = 3 * np.isnan(x[:, 0]) + np.nan_to_num(x[:, 0]) * x[:, 1] + np.abs(x[:, 2])
    model = HistGradientBoostingRegressor(max_iter=15).fit(x, y)
    terms = [Number(feature=name) for name in "abc"]
    rule = Rule(outcome="y", gives="decision", terms=terms, trees=trees_of(model))
    x[:50, 1] = np.nan
    points = Applicants(pd.DataFrame(x, columns=list("abc"))).points(
        Rule.model_validate_json(rule.model_dump_json())
    )
    assert points + y.mean() == pytest.approx(model.predict(x))


def test_relativities_are_those_of_a_poisson_glm_with_exposure(book):
    frame, exposure = book[["owner", ODD]], book["exposure"].to_numpy()
    rate = book["losses"].to_numpy() / exposure
    rows = Rows(Applicants(frame), rate + 1, rate, exposure, np.arange(ROWS), [], None)
    glm = Glm(fit_inputs(rows, list(frame), least=11), rate, seed=0, is_price=True)
    for dropped in (), ("owner",):
        design = sm.add_constant(pd.get_dummies(frame.drop(columns=list(dropped)), drop_first=True))
        fit = sm.GLM(book["losses"], design * 1.0, sm.families.Poisson(), exposure=exposure).fit()
        table = glm.tables(glm.fit(dropped))[ODD][: len(USES)]
        assert table[1:] - table[0] == pytest.approx(fit.params.iloc[-3:].tolist(), abs=0.002)


@pytest.mark.parametrize("spec", ["decision"], indirect=True)
def test_bad_input_is_refused_with_its_cause_and_loses_nothing(search, applicants, tmp_path):
    rule = search.named(search.refit).rule
    assert len(rule.decide(applicants.head(0))) == 0
    with pytest.raises(InputError, match='no column named "risk"'):
        rule.decide(applicants.drop(columns="risk"))
    with pytest.raises(InputError, match=r'"risk" is no number .* row 1\.'):
        rule.decide(applicants.assign(risk="high"))
    with pytest.raises(InputError, match="cannot be read"):
        load_alternative(tmp_path)
    with pytest.raises(InputError, match="--rule"):
        export_alternative(search.model_copy(update={"recommended": None}), tmp_path)
    (tmp_path / "rule.json").write_text('{"mine": 1}')
    with pytest.raises(InputError, match="not an exported rule"):
        load_alternative(tmp_path)
    with pytest.raises(InputError, match="no export wrote"):
        export_alternative(search, tmp_path, 1)
    assert (tmp_path / "rule.json").read_text() == '{"mine": 1}'
    with pytest.raises(InputError, match="no folder"):
        export_alternative(search, tmp_path / "rule.json" / "inside", 1)


def test_the_sql_reads_spaces_and_numeric_codes_as_decide_does():
    levels = {"Sports car": 2, "> 5": 3, "7": 5, "0": 7, "St.": 11, "x x": 13}
    use = Levels(feature="use", values=levels, other=17, blank=19)
    months = Curve(feature="months", values=[(0, 1), (10, 2)], blank=23)
    reading = {
        "use": Reading(missing=("-1",), recode={"2.5": "7", "two  seats": "Sports car"}),
        "months": Reading(missing=("-1",), recode={"99": "5"}),
    }
    rule = Rule(outcome="premium", gives="price", terms=[use, months], reading=reading)
    uses = {"Sports  car": 2, " SPORTS \t\xa0  CAR\r\n": 2, "two   seats": 2, ">  5": 3, "07": 5}
    uses |= {"7.00": 5, "2.50": 5, "00.0": 7, "st": 11, "ST.": 11, "X  X": 13, "-1.00": 19}
    uses |= {"7.5": 17, "70": 17, "-1-2": 17, "1.2.3": 17, "sportscar": 17}
    numbers = {"-1.00": 23, "-01": 23, "99.000": 1.5, "-1.5": 1, "n/a": 23}
    rows = [(word, "0") for word in uses] + [("7", number) for number in numbers]
    expected = [*uses.values(), *(5 * each for each in numbers.values())]
    frame = pd.DataFrame(rows, columns=["use", "months"])
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("applicants", database)
        assert pd.read_sql(to_sql(rule), database)["rule_outcome"].tolist() == expected
    assert rule.decide(frame).tolist() == expected


def test_a_rule_reads_numbers_with_the_decimal_mark_that_the_audit_settled(book, tmp_path):
    """Alone, an income of 45.000 would be 45. Only the risk of 0,85 beside it shows otherwise."""
    clean = book.dropna().head(1000).assign(income=lambda f: (f["premium"] // 20 + 1) * 1000)
    written = clean.assign(
        income=[f"{x:,.0f}".replace(",", ".") for x in clean["income"]],
        risk=[f"{x:.3f}".replace(".", ",") for x in clean["risk"]],
    )
    columns = {"reported_group": "race", "features": ["income", "risk"]}
    search = find_alternatives(written, {"columns": columns, "outcome": OUTCOMES["price"]})
    export_alternative(search, tmp_path, search.refit)
    rule = load_alternative(tmp_path)
    assert rule.decide(written).tolist() == rule.decide(clean).tolist()
    assert np.corrcoef(rule.decide(written), clean["premium"])[0, 1] > 0.95

    written.to_csv(tmp_path / "a.csv", index=False, sep=";", decimal=",")
    clean.astype({"income": int}).to_csv(tmp_path / "b.csv", index=False)
    spec = frame_settings({"columns": columns, "outcome": OUTCOMES["price"]}, "test")
    both = read_records(spec.model_copy(update={"records": "*.csv"}), tmp_path, tmp_path / "out")
    assert [both.periods["all"].decimals[name] for name in rule.features] == [[","], [",", "."]]


@pytest.mark.parametrize(
    ("marks", "cells", "numbers"),
    [
        (".", ["1,250", "950", "1.250"], [1250, 950, 1.25]),
        (",", ["1,250", "950", "1.250", 1.234, "never"], [1.25, 950, 1250, 1.234, 2000]),
        (",.", ["1,25", "1.25", "950", 1.234], [1.25, 1.25, 950, 1.234]),
    ],
)
def test_a_row_is_decided_the_same_in_any_batch(marks, cells, numbers):
    income = Curve(feature="income", values=[(0, 0), (4096, 4096)], blank=1)
    reading = {"income": Reading(decimals=tuple(marks), recode={"never": "2000"})}
    rule = Rule(outcome="premium", gives="price", terms=[income], reading=reading)
    assert rule.decide(pd.DataFrame({"income": cells})).tolist() == numbers
    assert [rule.decide(pd.DataFrame({"income": [cell]})).item() for cell in cells] == numbers
    if len(marks) > 1:
        with pytest.raises(InputError, match=r"row 1, .* both decimal marks"):
            rule.decide(pd.DataFrame({"income": ["1,250", "1,5"]}))


@pytest.mark.parametrize("spec", ["decision"], indirect=True)
@pytest.mark.parametrize("name", ["rule.json", "rule.xlsx", "rule.sql"])
def test_an_export_replaces_no_file_that_was_changed_or_added(search, tmp_path, name):
    table = search.named(search.refit)
    score = Rule(outcome="status", gives="decision", terms=[Number(feature="risk")])
    without_sql = search.model_copy(
        update={"alternatives": [table.model_copy(update={"rule": score})]}
    )
    for first in search, without_sql:
        folder = tmp_path / str(first is search)
        export_alternative(first, folder, search.refit)
        with (folder / name).open("ab") as file:
            file.write(b"\n")
        before = {path: path.read_bytes() for path in folder.iterdir()}
        for second in search, without_sql:
            with pytest.raises(InputError, match=f'has "{name}", which no export wrote'):
                export_alternative(second, folder, search.refit)
        assert {path: path.read_bytes() for path in folder.iterdir()} == before
