"""An audit in a team's own code location, under the team's own Dagster instance."""

import shutil
import sys
from pathlib import Path

import dagster as dg
import pytest

from fairness_core.report import Report
from pipelines import DisparityAudit
from pipelines.defs import instance as runs
from pipelines.store.code import ROOT

UPSTREAM = dg.AssetKey(["marts", "quotes"])
BY_NAMES = """\
name = "{}"
records = "*.csv"
columns = {{ surname = "last" }}
outcome = {{ column = "price", favourable = "low" }}
"""


@pytest.fixture
def team(tmp_path):
    (tmp_path / "team").mkdir()
    with dg.DagsterInstance.local_temp(str(tmp_path / "team")) as instance:
        yield instance


@pytest.fixture
def example(tmp_path, monkeypatch):
    """A copy of the example project. Calling it loads its definitions."""
    folder = shutil.copytree(ROOT / "examples/dagster-project", tmp_path / "example")
    monkeypatch.syspath_prepend(folder / "src")
    monkeypatch.setenv("WAREHOUSE_URL", f"sqlite:///{tmp_path}/warehouse.db")
    with (folder / "src/pricing/defs/quotes_audit/audit.toml").open("a") as settings:
        settings.write("[model]\nmax_epochs = 2\ndraws = 5\n")
    yield folder
    for module in [name for name in sys.modules if name.split(".")[0] == "pricing"]:
        del sys.modules[module]


def tick(definitions, instance, name):
    repository = definitions.get_repository_def()
    # With `instance=`, Dagster cannot look up the partitions of the requests.
    options = {"instance_ref": instance.get_ref(), "repository_def": repository}
    with dg.build_sensor_context(**options) as context:
        return repository.get_sensor_def(f"{name}_files").evaluate_tick(context).run_requests


def run(definitions, instance, keys, partition=None):
    job = definitions.resolve_implicit_global_asset_job_def()
    return job.execute_in_process(instance=instance, asset_selection=keys, partition_key=partition)


def follow(definitions, instance, name):
    """Launch what the sensor asks for until it rests, and give the materializations."""
    made = []
    for _ in range(6):
        if not (requests := tick(definitions, instance, name)):
            return {each.asset_key.to_user_string(): each for each in made}
        for request in requests:
            ran = run(definitions, instance, request.asset_selection, request.partition_key)
            made += [event.materialization for event in ran.get_asset_materialization_events()]
    raise AssertionError("The sensor never rests.")


def test_in_the_example_a_report_follows_from_the_upstream_asset(example, team):
    definitions = dg.load_from_defs_folder(path_within_project=example)
    assert not (example / ".disparity").exists()
    assert definitions.executor is None
    intake, report = (dg.AssetKey(["compliance", "quotes", name]) for name in ("intake", "report"))
    graph = definitions.resolve_asset_graph()
    assert UPSTREAM in dg.AssetSelection.assets(report).upstream().resolve(graph)
    follower = definitions.resolve_sensor_def("quotes_upstream")
    assert follower.default_status == dg.DefaultSensorStatus.RUNNING

    before = dg.evaluate_automation_conditions(definitions, team)
    assert (before.total_requested, tick(definitions, team, "quotes")) == (0, [])
    run(definitions, team, [UPSTREAM])
    after = dg.evaluate_automation_conditions(definitions, team, cursor=before.cursor)
    assert (after.total_requested, after.get_num_requested(intake)) == (1, 1)
    run(definitions, team, [intake])
    made = follow(definitions, team, "quotes")

    page = made["compliance/quotes/report"].metadata["open report"].value
    found = Report.load(Path(page).with_suffix(".json"))
    assert found.finding("adjusted_gap", "female").verdict == "disparity"
    home = example / ".disparity"
    assert "quotes/2026-01/" in (home / "reports/index.html").read_text()
    assert not (home / "dagster").exists() and not list(home.glob("audits/*"))


def proxies(definitions):
    dg.Definitions.validate_loadable(definitions)
    return [key.path for key in definitions.resolve_all_asset_keys() if "name_proxy" in key.path]


def test_two_audits_share_one_proxy_from_yaml_and_from_python(example):
    defs, audits = example / "src/pricing/defs", []
    for name in ("auto", "home"):
        shutil.copytree(defs / "quotes_audit", defs / name)
        (defs / name / "audit.toml").write_text(BY_NAMES.format(name))
        audits.append(DisparityAudit(settings=defs / name / "audit.toml", home=example / "h"))
    for _ in range(2):  # as when a code location is loaded again
        from_yaml = dg.load_from_defs_folder(path_within_project=example)
        assert proxies(from_yaml) == [["compliance", "name_proxy"]]
    own = dg.Definitions(resources={"dask": object()}, executor=dg.multiprocess_executor)
    merged = dg.Definitions.merge(own, *(audit.definitions() for audit in audits))
    assert proxies(merged) == [["name_proxy"]]


def test_losses_scores_and_redlining_lie_between_the_upstream_asset_and_the_report(project):
    project.edit('truth = "claim"', 'truth = "claim"\nloss = "paid"')
    project.add('[redlining]\nlender = "A"\nminority_share = "minority"\npeers = "market.csv"')
    audit = embedded(project, deps=[UPSTREAM], key_prefix="a")
    quotes = dg.asset(key=UPSTREAM)(lambda: None)
    definitions = dg.Definitions.merge(dg.Definitions(assets=[quotes]), audit)
    dg.Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()
    for name in ("loss_ratios", "score_validation", "redlining"):
        key = dg.AssetKey(["a", "prices", name])
        assert key in graph.get(dg.AssetKey(["a", "prices", "report"])).parent_keys
        assert UPSTREAM in dg.AssetSelection.assets(key).upstream().resolve(graph)


def embedded(project, **options):
    return DisparityAudit(
        settings=project.settings, home=project.home.root, **options
    ).definitions()


def test_a_new_instance_gets_the_stored_reports_and_links_where_the_team_says(audited, team):
    audited.month(2).unlink()
    definitions = embedded(audited, key_prefix="a/b", reports_url="https://reports.example/")
    link = follow(definitions, team, "prices")["a/b/prices/report"].metadata["open report"]
    assert link.value.startswith("https://reports.example/prices/2026-01/")
    (audited.folder / "another").mkdir()
    with dg.DagsterInstance.local_temp(str(audited.folder / "another")) as another:
        assert follow(definitions, another, "prices")["a/b/prices/report"].metadata["reused"].value


def test_a_teams_run_is_never_closed_and_an_abandoned_one_holds_nothing_up(
    project, team, monkeypatch
):
    definitions = embedded(project)
    job = definitions.resolve_job_def("audit_prices")
    stuck = team.create_run_for_job(job, asset_selection={dg.AssetKey(["prices", "intake"])})
    team.report_dagster_event(dg.DagsterEvent("PIPELINE_START", job.name), stuck.run_id)
    monkeypatch.setattr(runs, "SILENT_SECONDS", -1)
    assert tick(definitions, team, "prices") == []
    monkeypatch.setattr(runs, "ABANDONED_SECONDS", -1)
    with project.work().audit.in_use():
        assert tick(definitions, team, "prices") == []
    assert len(tick(definitions, team, "prices")) == 1
    assert not team.get_run_by_id(stuck.run_id).is_finished


def test_a_component_does_not_take_a_registered_audits_name(audited, team):
    other = shutil.copy(audited.settings, audited.folder / "other.toml")
    definitions = DisparityAudit(settings=other, home=audited.home.root).definitions()
    with pytest.raises(dg.Failure, match="already has an audit"):
        run(definitions, team, [dg.AssetKey(["prices", "intake"])])


def test_a_teams_own_sensor_can_evaluate_the_condition(project):
    everything = dg.AutomationConditionSensorDefinition("all", target=dg.AssetSelection.all())
    upstream = dg.AssetSpec(UPSTREAM)
    audit = embedded(project, deps=[upstream], automation_sensor=False)
    merged = dg.Definitions.merge(dg.Definitions(assets=[upstream], sensors=[everything]), audit)
    dg.Definitions.validate_loadable(merged)
    assert merged.resolve_asset_graph().get(dg.AssetKey(["prices", "intake"])).automation_condition


def test_the_audit_does_not_follow_a_table_that_failed_a_blocking_check(project, team):
    verdicts = [False, True]

    @dg.asset(key=UPSTREAM, check_specs=[dg.AssetCheckSpec("whole", asset=UPSTREAM, blocking=True)])
    def quotes():
        return dg.MaterializeResult(check_results=[dg.AssetCheckResult(passed=verdicts.pop(0))])

    definitions = dg.Definitions.merge(
        dg.Definitions(assets=[quotes]), embedded(project, deps=[quotes])
    )
    result, requested = dg.evaluate_automation_conditions(definitions, team), []
    while verdicts:
        dg.materialize([quotes], instance=team, raise_on_error=False)
        result = dg.evaluate_automation_conditions(definitions, team, cursor=result.cursor)
        requested.append(result.total_requested)
    assert requested == [0, 1]
