"""An audit that asks several questions."""

import json
import re

import dagster as dg
import numpy as np
import pandas as pd
import pytest

from fairness_core.report import Report
from fairness_core.spec import Question
from pipelines.definitions import load_definitions
from pipelines.defs.instance import open_instance
from pipelines.defs.names import PARTITION_TAG
from pipelines.plan import period_task, trend_task
from pipelines.stages import stages_of
from pipelines.stages.people import records
from pipelines.store.home import question_slug

SETTINGS = """\
name = "prices"
records = "records/*.csv"
attributes = ["sex"]
model = { max_epochs = 2, draws = 5 }
schedule = { settle_seconds = 0 }
columns = { sex = "sex", age = "age", date = "day", features = ["risk"] }

[[outcomes]]
column = "price"
favourable = "low"

[[outcomes]]
name = "late fee"
column = "fee"
favourable = "low"
only = { claim = [0] }
"""


def write(project, fee=50):
    noise = np.random.default_rng(0).normal(size=600).round(2)
    project.write(1, fee=fee + noise, age=30 + np.arange(600) % 50)


@pytest.fixture
def asking(project):
    project.month(2).unlink()
    write(project)
    project.settings.write_text(SETTINGS)
    return project


def test_each_question_has_a_report_a_trend_and_a_place_on_the_cover(asking):
    ran = asking.run("--json")
    assert ran.status == 0, ran.err
    price, fee = map(Report.model_validate, json.loads(ran.out))
    assert [price.question, fee.question] == [Question("price", "sex"), Question("late fee", "sex")]
    frame = pd.read_csv(asking.month(1))
    for report, rows, column in ((price, frame, "price"), (fee, frame.query("claim == 0"), "fee")):
        means = rows.groupby("sex")[column].mean()
        gap = report.headline("raw_gap", "female").estimate
        assert (report.rows.audited, gap) == (len(rows), pytest.approx(means.diff(-1)["female"]))

    # One question is finished before the next begins.
    with open_instance(asking.home) as instance:
        [run] = instance.get_run_ids(dg.RunsFilter(tags={PARTITION_TAG: "2026-01"}))
        starts = instance.all_logs(run, of_type=dg.DagsterEventType.STEP_START)
    of_fee = ["fee" in event.step_key for event in starts]
    assert any(of_fee) and of_fee == sorted(of_fee)

    folder = asking.home.reports / "prices"
    cover = folder / "review/current/2026-01/review.html"
    assert str(cover) in asking.run().out
    assert [price.records.filtered_by, fee.records.filtered_by] == [[], ["claim"]]
    # In the cover's table of scope, and in that question's own section.
    assert cover.read_text().count("out of scope, with rows chosen by “claim”") == 2
    assert cover.with_suffix(".xlsx").exists()
    assert Report.load(folder / "late-fee-by-sex/2026-01/current/report.json") == fee
    pages = list(asking.home.reports.rglob("*.html"))
    assert len(pages) == 6  # the index, the cover, and two each of reports and trends
    assert asking.dead_links() == []
    work = asking.work()
    assert not any([*map(period_task, work.periods()), trend_task(work)])

    # A question that is dropped has no current report, and keeps the one that it had.
    kept = (folder / "late-fee-by-sex/2026-01/current").resolve()
    asking.settings.write_text(SETTINGS[: SETTINGS.rindex("[[outcomes]]")])
    assert asking.run().status == 0
    assert (asking.current("2026-01") / "report.html").exists()
    assert not cover.exists()
    assert not kept.with_name("current").exists()
    assert kept.name in asking.home.index.read_text()


def test_a_question_that_is_blocked_stops_no_other_and_shows_on_the_cover(asking):
    asking.write(2, fee=50.5 + np.arange(600) / 100, age=40, claim=1)  # none owes a fee
    ran = asking.run("--json", "--period", "2026-02")
    assert ran.status == 1
    assert [each["question"]["outcome"] for each in json.loads(ran.out)] == ["price"]
    assert re.search("late-fee-by-sex: .*question_has_records", ran.err)
    cover = asking.home.reports / "prices/review/current/2026-02/review.html"
    assert "out of this question" in cover.read_text()
    assert period_task(asking.work().at("2026-02")) is None


def test_a_corrected_outcome_remakes_only_its_own_question(asking):
    def keys():
        work = asking.work().at("2026-01")
        work.make(records)
        stages = [each for each in stages_of(work.spec) if each.name == "disparity_estimates"]
        return [work.entry(stage).key for stage in stages]

    before = keys()
    write(asking, fee=51)
    assert [old == new for old, new in zip(before, keys(), strict=True)] == [True, False]


def test_the_records_are_shared_and_only_questions_of_race_wait_for_the_proxy(asking):
    asking.edit('["sex"]', '["race", "age"]')
    asking.edit('sex = "sex"', 'surname = "name"')
    asking.register()
    specs = load_definitions(asking.home).resolve_all_asset_specs()
    needs = {s.key.to_user_string(): {dep.asset_key.path[-1] for dep in s.deps} for s in specs}
    assert "proxied_records" in needs["prices/price-by-race/membership"]
    assert "proxied_records" not in needs["prices/price-by-age/membership"]
    assert [key for key in needs if key.endswith("/records")] == ["prices/records"]
    [review] = [spec for spec in specs if spec.key.path == ["prices", "review"]]
    assert len(review.deps) == 4

    asking.edit('["race", "age"]', '["age"]')
    assert "name_proxy" not in [stage.name for stage in stages_of(asking.work().spec)]


@pytest.mark.parametrize("outcome", ["../up", "a/b", "価格", ".", "x" * 300, "a\nb"])
def test_any_outcome_name_gives_one_plain_folder(outcome):
    assert re.fullmatch(r"[a-z0-9-]{1,70}", question_slug(Question(outcome, "sex")))
