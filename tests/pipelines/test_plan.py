"""A change redoes what depends on it, and nothing else."""

import pandas as pd
import pytest

from pipelines.plan import intake_task, period_task, trend_task
from pipelines.stages import stages_of
from pipelines.stages.people import records

EQUALITY = {"prevalence_shift", "proportional_equality", "report"}
ESTIMATES = {"disparity_bounds", "disparity_estimates", "score_validation", "report"}
NETWORK = {"bayesian_tarnet", "mc_samples", *ESTIMATES}
EVERYTHING = {"membership", *NETWORK, *EQUALITY}


def keys(project):
    work = project.work()
    stages = [stage for stage in stages_of(work.spec) if stage.scope == "period"]
    for each in work.periods():
        each.make(records)
    return {each.period: each.keys(*stages) for each in work.periods()}


def resave(project):
    frame = pd.read_csv(project.month(1))
    frame.assign(note="x").iloc[:, ::-1].to_csv(project.month(1), index=False, sep=";")


CHANGES = {
    "resaved file": (resave, set(), set()),
    "new month": (lambda p: p.write(3), set(), set()),
    "webhook": (lambda p: p.add('[notify]\nwebhook = "http://127.0.0.1/"'), set(), set()),
    "cron": (lambda p: p.add('cron = "0 0 1 * *"'), set(), set()),
    "late truth": (
        lambda p: p.write(1, claim=None),
        {"records", "score_validation", *EQUALITY},
        EQUALITY,
    ),
    "corrected prices": (lambda p: p.write(2, gap=0), set(), {"records", *EVERYTHING}),
    "policy": (lambda p: p.add("[policy]\nmaterial_gap = 0.1"), *[ESTIMATES | EQUALITY] * 2),
    "threshold": (lambda p: p.edit("550", "560"), *[ESTIMATES | EQUALITY] * 2),
    "draws": (
        lambda p: p.edit("draws = 5", "draws = 6"),
        *[{"mc_samples", "disparity_bounds", "report"}] * 2,
    ),
    "epochs": (lambda p: p.edit("max_epochs = 2", "max_epochs = 3"), NETWORK, NETWORK),
    "quantifier": (lambda p: p.add('[shift]\nquantifier = "scaled_average"'), EQUALITY, EQUALITY),
    "seed": (lambda p: p.edit("records =", "seed = 1\nrecords ="), EVERYTHING, EVERYTHING),
}


@pytest.mark.parametrize(("change", "january", "february"), CHANGES.values(), ids=CHANGES)
def test_what_a_change_redoes(project, change, january, february):
    before = keys(project)
    change(project)
    after = keys(project)
    redone = [{name for name in old if after[p][name] != old[name]} for p, old in before.items()]
    assert redone == [january, february]


def test_late_losses_redo_their_own_test_and_train_nothing(project):
    project.month(2).unlink()
    project.edit('truth = "claim"', 'truth = "claim"\nloss = "paid"')
    found = []
    for paid in (100.5, 900.5):
        project.write(1, paid=lambda frame, paid=paid: paid * frame["claim"])
        found.append(keys(project)["2026-01"].items())
    assert dict(found[0] ^ found[1]).keys() == {"records", "loss_ratios", "report"}


def test_reported_groups_or_own_probabilities_need_no_proxy(project):
    assert "name_proxy" not in [stage.name for stage in stages_of(project.work().spec)]
    project.edit('reported_group = "sex"', 'surname = "n"')
    project.edit('"male"', '"white"')
    assert "name_proxy" in [stage.name for stage in stages_of(project.work().spec)]
    project.edit('surname = "n"', 'surname = "n"\nprobabilities = {white = "w", black = "b"}')
    assert "name_proxy" not in [stage.name for stage in stages_of(project.work().spec)]


def test_only_another_database_makes_dagster_record_everything_again(audited):
    def tasks():
        work = audited.work()
        return [intake_task(work), *map(period_task, work.periods()), trend_task(work)]

    settings = audited.home.dagster / "dagster.yaml"
    settings.write_text(settings.read_text().replace("runs: 2", "runs: 4"))
    assert not any(tasks())
    settings.write_text(settings.read_text() + "storage:\n  sqlite:\n    base_dir: elsewhere\n")
    assert all(tasks())
