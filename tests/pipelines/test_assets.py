"""The assets as the UI and Dagster's own command line run them."""

import json
import re
import socket

import dagster as dg
import pandas as pd
import pytest
import requests

import fairness_core.tarnet.fitting
from fairness_core.synthetic.insurance import write_insurance_book
from pipelines.cli.server import serving_reports
from pipelines.definitions import load_definitions
from pipelines.defs import instance as home_instance
from pipelines.defs.instance import add_periods, fail_killed_runs, open_instance, run_lock
from pipelines.defs.metadata import NOT_RAISED

SURNAME, ID = "Zzyzxwicz", "ID-8675309"
MARKUP = "<img src=x> [link](x) **loud**"


def materialize(project, name, period, job="audit_prices"):
    project.register()
    job = load_definitions(project.home).resolve_job_def(job)
    with open_instance(project.home) as instance:
        add_periods(instance, project.work())
        return job.execute_in_process(
            instance=instance,
            partition_key=period,
            asset_selection=[dg.AssetKey(["prices", name])],
            raise_on_error=False,
        )


def history(home):
    with open_instance(home) as instance:
        return [entry for run in instance.get_run_ids() for entry in instance.all_logs(run)]


def test_one_asset_alone_reuses_what_is_stored(audited):
    [made] = materialize(audited, "mc_samples", "2026-01").get_asset_materialization_events()
    assert made.materialization.metadata["reused"].value


def test_one_asset_alone_never_reads_a_stale_input(audited):
    audited.write(2, gap=0)
    assert materialize(audited, "report", "2026-02").success
    report = json.loads((audited.current("2026-02") / "report.json").read_text())
    gaps = [row for row in report["estimates"] if row["measure"] == "adjusted_gap"]
    assert all(abs(row["estimate"]) < 10 for row in gaps if row["headline"])


def test_a_failed_check_stops_a_later_downstream_only_run(audited):
    # Only the limit changes, so the network and its samples are still in the store.
    audited.spoil(2)
    audited.add("[policy]\nmax_set_aside = 0.5")
    assert materialize(audited, "mc_samples", "2026-02").success
    audited.edit("max_set_aside = 0.5", "max_set_aside = 0.1")
    checks = materialize(audited, "records", "2026-02").get_asset_check_evaluations()
    assert [check.check_name for check in checks if not check.passed] == ["few_rows_set_aside"]
    for name in ("disparity_bounds", "report"):
        [failure] = materialize(audited, name, "2026-02").get_step_failure_events()
        assert "few_rows_set_aside" in failure.step_failure_data.user_failure_data.description
    assert not audited.current("2026-02").exists()


def test_the_text_of_a_library_error_reaches_no_log(project, monkeypatch):
    def fail(*_):
        raise ValueError(f"could not convert {SURNAME!r}")

    monkeypatch.setattr(fairness_core.tarnet.fitting, "fit_tarnet", fail)
    ran = project.run("--period", "2026-01")
    assert ran.status == 1
    assert "ValueError" in ran.err
    assert SURNAME not in ran.out + ran.err + repr(history(project.home))


def test_a_killed_run_is_closed_and_a_live_one_is_not(audited):
    job = load_definitions(audited.home).resolve_job_def("train_name_proxy")
    with open_instance(audited.home) as instance:
        killed, live = (
            instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED).run_id
            for _ in range(2)
        )
    (audited.home.locks / f"{killed}.run").touch()
    with run_lock(audited.home, live), open_instance(audited.home) as instance:
        assert instance.get_run_by_id(killed).is_failure
        assert not instance.get_run_by_id(live).is_finished


def test_a_run_that_is_about_to_succeed_is_not_taken_for_killed(audited, monkeypatch):
    store = dg.DagsterInstance.handle_new_event

    def after_a_tick(instance, event, **options):
        if event.dagster_event_type == dg.DagsterEventType.RUN_SUCCESS:
            fail_killed_runs(audited.home, instance)
        store(instance, event, **options)

    monkeypatch.setattr(dg.DagsterInstance, "handle_new_event", after_a_tick)
    run = materialize(audited, "records", "2026-01").run_id
    ends = [event.dagster_event_type for event in history(audited.home) if event.run_id == run]
    assert dg.DagsterEventType.RUN_SUCCESS in ends
    assert dg.DagsterEventType.RUN_FAILURE not in ends


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    """Names and ZIP codes, with one person who is easy to find, and markup wherever it fits."""
    book = write_insurance_book(tmp_path_factory.mktemp("book"), rows=8000, months=1, truth_lag=0)
    [path] = book.settings.parent.glob("records/*.csv")
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    frame.loc[[0, 1, 2], ["last_name", "policy_id"]] = SURNAME, ID
    frame.loc[1, "premium"] = SURNAME
    frame.replace("liability", MARKUP).to_csv(path, index=False)
    settings = book.settings.read_text().replace("auto-pricing", MARKUP)
    book.settings.write_text(settings + "[model]\nmax_epochs = 3\n[schedule]\nsettle_seconds = 0")
    return book


def test_from_census_files_to_a_report_that_names_nobody(book, proxy_home, disparity):
    ran = disparity("run", book.settings, "--home", proxy_home.root, "--json")
    assert ran.status == 0, ran.err
    [report] = json.loads(ran.out)
    verdicts = {
        f["group"]: f["verdict"] for f in report["findings"] if f["measure"] == "adjusted_gap"
    }
    assert verdicts[book.gap_group] == "disparity" != verdicts[book.clean_group]
    assert set(report["provenance"]["tables"]) == {"name_tables", "name_proxy", "geography_table"}

    events = [entry.dagster_event for entry in history(proxy_home) if entry.dagster_event]
    of_type = {kind: [e for e in events if e.event_type == kind] for kind in dg.DagsterEventType}
    checks = [e.event_specific_data for e in of_type[dg.DagsterEventType.ASSET_CHECK_EVALUATION]]
    assert {check["name"] for check in report["checks"]} <= {each.check_name for each in checks}
    assert not any({"value", "measured"} & set(each.metadata) for each in checks)

    made = [e.materialization for e in of_type[dg.DagsterEventType.ASSET_MATERIALIZATION]]
    reports = [each for each in made if each.asset_key.path[-1] == "report"]
    [metadata] = [each.metadata for each in reports if "loud" in each.asset_key.path[0]]
    curves = [each.metadata["reliability"] for each in made if "reliability" in each.metadata]
    assert all("data:image/png;base64" in each.value for each in (metadata["charts"], curves[0]))
    assert "loud" in metadata["scope"].value
    assert not re.search(r"(?<!\\)(<img|\[link|\*\*loud)", metadata["scope"].value)

    outside_the_store = [
        p for name in ("dagster", "reports") for p in (proxy_home.root / name).rglob("*")
    ]
    seen = [p.read_bytes() for p in outside_the_store if p.is_file()]
    seen.append((ran.out + ran.err + repr(events)).encode())
    assert not any(word.lower().encode() in text.lower() for text in seen for word in (SURNAME, ID))


def test_a_missing_census_file_is_refused(book, disparity, tmp_path):
    (tmp_path / "settings.toml").write_text('[census]\nsurnames = "newer.xlsx"')
    ran = disparity("run", book.settings, "--home", tmp_path)
    assert ran.status == 2
    assert "census.surnames" in ran.err


def test_a_run_that_died_before_its_first_step_is_closed_and_says_so(audited, monkeypatch):
    job = load_definitions(audited.home).resolve_job_def("audit_prices")
    with open_instance(audited.home) as instance:
        chosen = {"asset_selection": {key("report")}, "tags": {"dagster/partition": "2026-02"}}
        run = instance.create_run_for_job(job, **chosen)
        instance.report_dagster_event(dg.DagsterEvent("PIPELINE_START", job.name), run.run_id)
        fail_killed_runs(audited.home, instance)
        assert not instance.get_run_by_id(run.run_id).is_finished
        monkeypatch.setattr(home_instance, "SILENT_SECONDS", -1)
        fail_killed_runs(audited.home, instance)
        assert instance.get_run_by_id(run.run_id).is_failure
    assert "killed" in why_it_failed(audited, "2026-02")


def key(name):
    return dg.AssetKey(["prices", name])


def why_it_failed(project, period):
    wanted = dg.AssetRecordsFilter(key("report"), asset_partitions=[period])
    with open_instance(project.home) as instance:
        [seen] = instance.fetch_observations(wanted, limit=1).records
    return seen.asset_observation.metadata["why it failed"].value


def latest_checks(project):
    """What the UI lists for each check of the audit's assets. One that was skipped is None."""
    graph = load_definitions(project.home).resolve_asset_graph()
    keys = [check for check in graph.asset_check_keys if check.asset_key.path[0] == "prices"]
    with open_instance(project.home) as instance:
        found = {check: instance.get_latest_asset_check_evaluation_record(check) for check in keys}
    return {
        (check.asset_key.path[-1], check.name): each.evaluation
        if each.status.value != "PLANNED"
        else None
        for check, each in found.items()
    }


def test_a_healthy_audit_has_every_check_passed(audited):
    checks = latest_checks(audited)
    assert len(checks) > 20
    assert [name for name, check in checks.items() if not (check and check.passed)] == []


def test_a_check_with_nothing_to_test_says_so_and_one_that_was_made_has_its_figures(audited):
    # The first period has nothing to be compared with, and the second has.
    first, second = (materialize(audited, "prevalence_shift", p) for p in ("2026-01", "2026-02"))
    told = {check.description.replace("\\", "") for check in first.get_asset_check_evaluations()}
    assert told == {NOT_RAISED}
    checks = second.get_asset_check_evaluations()
    assert "prior_shift" in [check.check_name for check in checks if check.metadata]
    figures = [figure.value for check in checks for figure in check.metadata.values()]
    assert all(len(f"{abs(figure):e}".split("e")[0].rstrip("0")) <= 4 for figure in figures)


def test_the_link_on_the_report_asset_opens_the_report(audited, browser):
    [made] = materialize(audited, "report", "2026-02").get_asset_materialization_events()
    metadata = made.materialization.metadata
    assert list(metadata)[:2] == ["open report", "findings"]
    assert metadata["findings"].value.startswith("### Disparity found")
    [group] = [text for title, text in metadata.items() if title.endswith(": Disparity")]
    assert "Next:" in group.value
    # The UI shows no longer text in place.
    assert max(len(metadata["findings"].value), len(group.value)) < 1000
    link = metadata["open report"]
    assert (
        browser.get(link.value).content == (audited.current("2026-02") / "report.html").read_bytes()
    )
    assert not browser.get(link.value, headers={"Host": "another.example"}).ok
    assert not browser.get(f"{audited.home.reports_url}/prices/set_aside.parquet").ok


def test_the_alarm_on_the_trend_is_the_newest_periods_and_execute_all_keeps_older_ones(audited):
    def mostly_women(frame):
        return frame["sex"].where(frame.index < 200, "female")

    audited.write(3, sex=mostly_women)
    assert audited.run().status == 0
    [latest] = [c for name, c in latest_checks(audited).items() if "steady" in name[1]]
    assert (latest.asset_key, latest.passed) == (key("trend"), False)
    alarm = r"2026-03: .*female: Its share of records rose from \d+% to \d+%"
    assert re.match(alarm, latest.description.replace("\\", ""))
    assert re.search(r"Shift alarm\. .*female: Its share of", audited.home.index.read_text())

    # The mix of the three months before.
    audited.write(4, sex=lambda frame: frame["sex"].where(frame.index < 467, "female"))
    assert audited.run().status == 0
    assert latest_checks(audited)["trend", "newest_period_is_steady"].passed

    # As the UI's "Execute all" asks: checks alone, and no partition.
    job = load_definitions(audited.home).resolve_job_def("audit_prices")
    mix = dg.AssetCheckKey(key("prevalence_shift"), "group_mix")
    with open_instance(audited.home) as instance:
        checks = job.get_subset(asset_selection=set(), asset_check_selection={mix})
        ran = checks.execute_in_process(instance=instance)
    [check] = ran.get_asset_check_evaluations()
    assert (check.passed, ran.get_asset_materialization_events()) == (False, [])
    assert re.match(alarm, check.description.replace("\\", ""))


def test_a_new_month_that_is_blocked_says_why_on_its_report(audited):
    audited.write(3, price=lambda frame: frame["price"].astype(str).where(frame.index % 3 > 0, "x"))
    assert audited.run().status == 1
    assert shown(audited)["2026-03"] == "FAILED"
    assert "few_rows_set_aside" in why_it_failed(audited, "2026-03")

    audited.month(3).unlink()
    assert audited.run().status == 0
    with open_instance(audited.home) as instance:
        newest = instance.get_latest_materialization_event(key("report"))
        assert newest.run_id == instance.get_runs(limit=1)[0].run_id
    assert newest.asset_materialization.partition == "2026-02"
    assert all(check.passed for check in latest_checks(audited).values())


def test_a_step_that_fails_says_why_on_the_report_that_it_stops(audited, monkeypatch):
    audited.write(3)
    monkeypatch.setattr(fairness_core.tarnet.fitting, "fit_tarnet", lambda *_: 1 / 0)
    assert audited.run().status == 1
    assert "ZeroDivisionError" in why_it_failed(audited, "2026-03")


@pytest.fixture
def browser(audited):
    with socket.create_server(("127.0.0.1", 0)) as free:
        audited.home.settings_file.write_text(f"reports_port = {free.getsockname()[1]}")
    with serving_reports(audited.home), requests.Session() as session:
        session.trust_env = False
        yield session


def test_a_remedy_shows_its_finding_and_a_link(audited, browser):
    ran = materialize(audited, "alternatives", "2026-02", "remedies_prices")
    [made] = ran.get_asset_materialization_events()
    metadata = made.materialization.metadata
    headline = metadata["finding"].value.splitlines()[0].removeprefix("### ")
    assert headline.endswith("less discriminatory alternative was found")
    assert headline in browser.get(metadata["open alternatives"].value).text
    assert (audited.current("2026-02") / "alternatives.html").exists()


def test_an_earlier_link_to_the_trend_opens(audited, browser):
    [made] = materialize(audited, "trend", None).get_asset_materialization_events()
    link = made.materialization.metadata["open trend"].value
    # Earlier releases linked to the version, which the next one replaces.
    older = link.replace("current", audited.current("trend").resolve().name)
    audited.month(2).unlink()
    assert audited.run().status == 0
    page = (audited.current("trend") / "trend.html").read_bytes()
    assert [browser.get(each).content for each in (link, older)] == [page, page]
    gone = browser.get(f"{audited.home.reports_url}/prices/2026-02/current/report.html")
    assert gone.content == audited.home.index.read_bytes()


def shown(project):
    """What colour the UI gives each period of the report."""
    periods = dg.DynamicPartitionsDefinition(name="prices_periods")
    with open_instance(project.home) as instance:
        keys = instance.get_dynamic_partitions("prices_periods")
        found = instance.get_status_by_partition(dg.AssetKey(["prices", "report"]), keys, periods)
    return {period: status.value for period, status in found.items()}


def test_the_ui_agrees_with_the_home_as_a_month_is_spoiled_restored_and_removed(audited, webhook):
    audited.add(f'[notify]\nwebhook = "{webhook.url}"')
    audited.spoil(2)
    assert audited.run().status == 1
    assert shown(audited) == {"2026-01": "MATERIALIZED", "2026-02": "FAILED"}
    assert [message["event"] for message in webhook.messages] == ["run_failed"]
    audited.write(2)
    assert audited.run().status == 0
    assert shown(audited) == {"2026-01": "MATERIALIZED", "2026-02": "MATERIALIZED"}
    audited.month(2).unlink()
    assert audited.run().status == 0
    assert shown(audited) == {"2026-01": "MATERIALIZED"}
