"""The stages that hold a row per person: the records, and their group probabilities."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from fairness_core import sources, steps
from fairness_core.checks import checked
from fairness_core.data import columns as c
from fairness_core.errors import InputError
from fairness_core.proxy.diagnostics import Calibration, ProxySummary
from fairness_core.results import Check
from fairness_core.sources import PeriodRecords
from pipelines.stages.census import geography_table, name_proxy
from pipelines.store.entries import Entry, Output
from pipelines.store.intake import intake, stored_file
from pipelines.store.stage import DECLARED, Stage, stage
from pipelines.store.work import Work

_sample_cache: list[tuple[Any, Any]] = []


def columns(work: Work, *, only: tuple[str, ...] = ("",), but: tuple[str, ...] = ()) -> Any:
    """The hashes of the period's columns whose names start with one of `only` and none of `but`."""
    entry = work.made(records)
    if entry is None:
        return work.keys(records)
    hashes = entry.result(PeriodRecords).hashes
    others = _of_other_questions(work)
    wanted = (n for n in hashes if n.startswith(only) and not n.startswith(but))
    return {name: hashes[name] for name in wanted if name not in others}


def _of_other_questions(work: Work) -> set[str]:
    whole, spec = work.audit.spec, work.spec
    outcomes = {each.label for each in spec.all_outcomes}
    unused = {c.FEATURE + name for name in whole.all_features if name not in spec.all_features}
    return unused | {
        whole.stored(column, outcome)
        for column in c.OF_AN_OUTCOME
        for outcome in whole.all_outcomes
        if outcome.label not in outcomes
    }


def run_step(work: Work, stage: Stage, **given: Any) -> tuple[Any, list[Check]]:
    """Run the stage's step, on what is `given` and on what earlier stages have stored."""
    try:
        return steps.run(
            stage.name, lambda name: given[name] if name in given else step_argument(work, name)
        )
    except BaseException:
        _sample_cache.clear()  # Its table may hold a sum that would fail the next step too.
        raise


def step_argument(work: Work, name: str) -> Any:
    """Load the argument of a step that `fairness_core.steps` calls `name`."""
    if name == "validate":
        if work.validator:
            return work.validator
        from pipelines.defs.expectations import validate

        return validate
    if name in steps.TABLES:
        return _table(work, name)
    if stage := DECLARED.get(name):
        return stage.load(work, work.get(stage)) if stage.applies(work.spec) else None
    return getattr(work, name)


def _table(work: Work, name: str) -> Any:
    from fairness_core.data.sample import Sample
    from fairness_core.data.table import Table

    stages = (DECLARED[each] for each in steps.TABLES["table" if name == "sample" else name])
    folders = [work.get(stage).folder for stage in stages if stage.applies(work.spec)]
    rows = Table.open(*folders, runner=work.runner)
    if name != "sample":
        return rows
    # One run's stages share the period's sample, so that they draw its pilot once.
    wanted = (rows.blocks, rows.runner, work.spec)
    if not _sample_cache or _sample_cache[0][0] != wanted:
        _sample_cache[:] = [(wanted, Sample.asked(rows, work.spec))]
    return _sample_cache[0][1]


def result_loader(model: type[BaseModel]) -> Callable[[Work, Entry], Any]:
    return lambda work, entry: entry.result(model)


def _records_inputs(work: Work) -> dict[str, Any]:
    summary = work.intake.summary
    if problems := _unread_parts(work):
        return {"unread": problems}
    return {
        "files": {name: work.intake.read[name] for name in summary.periods[work.period].files},
        "reading": [intake.code_version, sources.reading_settings(work.spec)],
        "settings": [work.spec.all_outcomes, work.spec.policy],
        # Rows without a date could belong to any period, so each period bears its share of them.
        "undated": summary.undated and [summary.undated, summary.undated_by_question, summary.read],
    }


def _unread_parts(work: Work) -> list[str]:
    """What is wrong with the files that are known to hold some of the period's rows."""
    if work.period not in work.intake.periods:
        raise InputError(f'The records no longer have the period "{work.period}".')
    return [file.problem for file in work.intake.unread.values() if work.period in file.periods]


@stage(
    by_question=False,
    needs=(intake,),
    inputs=_records_inputs,
    content=lambda entry: [entry.result(PeriodRecords).hashes, bool(entry.manifest.blockers)],
)
def records(work: Work, out: Path) -> Output:
    """One row per usable record of the period, typed and under the product's column names."""
    from fairness_core.data.table import Table

    if problems := _unread_parts(work):
        check = checked("records_are_valid", False, message=problems[0])
        return Output(PeriodRecords(audited=0), [check])
    summary, read = work.intake.summary, work.intake.read
    files = [stored_file(work, n, read[n].conventions) for n in summary.periods[work.period].files]
    parts = [(file.result(sources.FileRecords), file.folder) for file in files]
    counts = sources.assemble_period(work.spec, work.period, parts, out)
    summary = summary.with_period(work.period, counts)
    checks, _ = run_step(work, records, read=Table.open(out), summary=summary)
    facts = {
        "rows": counts.audited,
        "set aside": counts.set_aside,
        "with a reported group": counts.reported,
        "with truth": counts.with_truth,
    }
    return Output(counts, checks + counts.checks, {**facts})


@stage(
    by_question=False,
    inputs=lambda work: {
        "columns": columns(work, only=c.NAMES_AND_PLACES),
        "settings": [work.spec.proxy, work.spec.proxies_race, work.spec.proxies_sex],
        **work.keys(name_proxy, geography_table),
    },
    load=result_loader(ProxySummary),
)
def proxied_records(work: Work, out: Path) -> Output:
    """One row per record: the likelihood of its names in each group, and its probabilities."""
    summary, valid = run_step(work, proxied_records, out=out)
    shares = {f"share of {group}": share for group, share in summary.shares.items()}
    return Output(summary, valid, {"rows": summary.rows, **shares})


@stage(
    by_question=False,
    inputs=lambda work: {
        "columns": columns(work, only=(c.REPORTED_GROUP, c.SEX)),
        "settings": [work.spec.seed, work.spec.policy.min_cell],
        **work.keys(proxied_records),
    },
    load=result_loader(Calibration),
)
def proxy_calibration(work: Work, out: Path) -> Output:
    """How far the probabilities can be trusted: on held-out names, and on reported groups."""
    found, _ = run_step(work, proxy_calibration)
    return Output(found, found.checks, {"reported rows": found.reported_rows})
