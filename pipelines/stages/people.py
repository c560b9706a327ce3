"""The stages that hold a row per person: the records, and their group probabilities."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairness_core import sources
from fairness_core.checks import checked
from fairness_core.data import columns as c
from fairness_core.errors import InputError
from fairness_core.proxy.results import Calibration, ProxySummary
from fairness_core.report import reliability_markdown
from fairness_core.sources import PeriodRecords
from pipelines.stages.census import geography_table, load_proxy, name_proxy
from pipelines.store.entries import Made
from pipelines.store.intake import intake, stored_file
from pipelines.store.stage import Stage, stage
from pipelines.store.work import Work

if TYPE_CHECKING:
    from fairness_core.data.table import Table

_NAMES = (c.SURNAME, c.FIRST_NAME, c.FULL_NAME, c.CO_SURNAME, c.CO_FIRST_NAME, c.CO_FULL_NAME)
_NAMES_AND_PLACES = (*_NAMES, c.ZIP, c.TRACT)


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


def table(work: Work, *beside: Stage) -> "Table":
    """The period's records, with the columns of those stages `beside` that the audit has."""
    from fairness_core.data.table import Table

    folders = [work.get(stage).folder for stage in beside if stage.applies(work.spec)]
    return Table.open(work.get(records).folder, *folders, runner=work.runner)


def _records_inputs(work: Work) -> dict[str, Any]:
    summary = work.intake.summary
    if problems := _unread_parts(work):
        return {"unread": problems}
    return {
        "files": {name: work.intake.read[name] for name in summary.periods[work.period].files},
        "reading": [intake.code_version(work.home), sources.reading_settings(work.spec)],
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
    asks=False,
    needs=(intake,),
    inputs=_records_inputs,
    content=lambda entry: [entry.result(PeriodRecords).hashes, bool(entry.manifest.blockers)],
)
def records(work: Work, out: Path) -> Made:
    """One row per usable record of the period, typed and under the product's column names."""
    from fairness_core import steps
    from fairness_core.data.table import Table
    from pipelines.defs.expectations import validate

    if problems := _unread_parts(work):
        check = checked("records_are_valid", False, message=problems[0])
        return Made(PeriodRecords(audited=0), [check])
    summary, read = work.intake.summary, work.intake.read
    files = [stored_file(work, n, read[n].conventions) for n in summary.periods[work.period].files]
    parts = [(file.result(sources.FileRecords), file.folder) for file in files]
    counts = sources.assemble_period(work.spec, work.period, parts, out)
    summary = summary.with_period(work.period, counts)
    checks = steps.check_records(Table.open(out), summary, work.period, work.spec, validate)
    facts = {
        "rows": counts.audited,
        "set aside": counts.set_aside,
        "with a reported group": counts.reported,
        "with truth": counts.with_truth,
    }
    return Made(counts, checks + counts.checks, {**facts})


@stage(
    asks=False,
    needs=(records, name_proxy, geography_table),
    applies=lambda spec: spec.uses_proxy,
    inputs=lambda work: {
        "columns": columns(work, only=_NAMES_AND_PLACES),
        "settings": [work.spec.proxy, work.spec.proxies_race, work.spec.proxies_sex],
        **work.keys(name_proxy, geography_table),
    },
)
def proxied_records(work: Work, out: Path) -> Made:
    """One row per record: the likelihood of its names in each group, and its probabilities."""
    from fairness_core import steps
    from pipelines.defs.expectations import validate

    summary, valid = steps.proxy_records(
        table(work), *load_proxy(work), work.spec, out, work.progress, validate
    )
    shares = {f"share of {group}": share for group, share in summary.shares.items()}
    return Made(summary, [valid], {"rows": summary.rows, **shares})


@stage(
    asks=False,
    needs=(proxied_records,),
    applies=lambda spec: spec.uses_proxy,
    inputs=lambda work: {
        "columns": columns(work, only=(c.REPORTED_GROUP, c.SEX)),
        "settings": [work.spec.seed, work.spec.policy.min_cell],
        **work.keys(proxied_records),
    },
    preview=lambda work, entry: {"reliability": reliability_markdown(entry.result(Calibration))},
)
def proxy_calibration(work: Work, out: Path) -> Made:
    """How far the probabilities can be trusted: on held-out names, and on reported groups."""
    from fairness_core import steps

    summary = work.get(proxied_records).result(ProxySummary)
    found = steps.calibrate(table(work, proxied_records), *load_proxy(work), summary, work.spec)
    return Made(found, found.checks, {"reported rows": found.reported_rows})
