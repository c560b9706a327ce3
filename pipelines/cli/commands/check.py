"""`disparity check`: what an audit would read, without training or storing anything."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from pipelines.cli.console import HomeOption, progress_bars, say

if TYPE_CHECKING:
    from fairness_core.results import Check
    from fairness_core.sources import PeriodRecords, RecordsSummary
    from fairness_core.spec import AuditSpec

_COUNTS = ("read", "audited", "out of scope", "set aside", "reported", "with truth")


def check(
    audit: Annotated[Path, typer.Argument(metavar="AUDIT.toml", help="The audit's settings.")],
    set_aside: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="List the rows set aside in a .csv, .parquet or .xlsx."),
    ] = None,
    home: HomeOption = None,
) -> None:
    """Validate the settings and the records. Trains nothing."""
    from fairness_core.spec import load_spec

    spec = load_spec(audit)
    if spec.model.device == "cuda":  # only then is torch worth importing
        from fairness_core.tarnet.fitting import choose_device

        choose_device(spec.model.device)
    summary = _read(spec, audit.parent, set_aside)
    print("\n".join([*_describe(summary, spec), *_markets(spec, audit.parent)]), flush=True)
    for notice in dict.fromkeys([*summary.notices, *_on_outcomes(summary, spec)]):
        say(f"Note: {notice}")
    for caution in (cautions := _cautions(summary)):
        say(f"Caution: {caution}")
    if blocked := _blocked(summary, spec):
        say(
            f"Blocked: over {100 * spec.policy.max_set_aside:g}% of the rows are set aside in "
            f"{', '.join(blocked)}. Mend them (--set-aside FILE lists them all), or raise "
            "policy.max_set_aside."
        )
        raise typer.Exit(1)
    but = ", though its reports will carry these cautions" if cautions else ""
    say(f"The settings and the records are ready for `disparity run`{but}.")


def _read(spec: "AuditSpec", base: Path, set_aside: Path | None) -> "RecordsSummary":
    """Read as a run does, but keep nothing, except a file of the rows set aside."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from fairness_core.sources import SET_ASIDE_FILE, find_files, read_records
    from pipelines.cli.export import check_destination, write_file

    inputs = find_files(spec, base)
    if set_aside:
        check_destination(set_aside, inputs)
    with TemporaryDirectory() as scratch, progress_bars() as progress:
        summary = read_records(spec, base, Path(scratch), progress)
        if set_aside:
            rows = pq.read_table(Path(scratch, SET_ASIDE_FILE))
            check_destination(set_aside, inputs, len(rows))
            write_file(
                rows.to_batches() or [pa.RecordBatch.from_pylist([], rows.schema)], set_aside
            )
    return summary


def _markets(spec: "AuditSpec", base: Path) -> Iterator[str]:
    """Read the peers and the shapes too, so that what a run would refuse is refused here."""
    if spec.redlining:
        from fairness_core.report.prose.redlining import RedliningWords
        from fairness_core.report.prose.text import plain
        from fairness_core.verdicts.redlining import redlining_in_files

        with progress_bars() as progress:
            told = RedliningWords(redlining_in_files(spec, base, progress))
        yield plain(f"Redlining: {' '.join(told.accounts)}")


def _on_outcomes(summary: "RecordsSummary", spec: "AuditSpec") -> Iterator[str]:
    from fairness_core.sources.summary import one_sided

    for question in spec.questions:
        own, outcome = summary.asked(question), spec.asking(question).outcome
        yield from one_sided(outcome, own.outcome)
        reasons = (reason for period in own.periods.values() for reason in period.reasons)
        if any(reason.startswith("the outcome") for reason in reasons):
            yield (
                "An all-clear must survive the worst that the rows without a usable "
                f'"{outcome.column}" could hold. If a blank means that no decision was made, set '
                'outcome.blank = "undecided".'
            )


def _blocked(summary: "RecordsSummary", spec: "AuditSpec") -> list[str]:
    asked = {question: summary.asked(question) for question in spec.questions}
    return [
        period + f" for {question.outcome} by {question.attribute}" * (len(asked) > 1)
        for period in summary.periods
        for question, own in asked.items()
        if not own.check_set_aside(period, spec.policy.max_set_aside).passed
    ]


def _cautions(summary: "RecordsSummary") -> list[str]:
    """Each kind of failed check once, in the words of the first period that has it."""
    from fairness_core.report.prose.summary import until_mended

    failed: dict[tuple[str, frozenset[str]], list[tuple[str, Check]]] = {}
    for period, records in summary.periods.items():
        whole = {check.name for check in records.checks}
        asked = (check for own in records.questions.values() for check in own.checks)
        for check in [*records.checks, *(check for check in asked if check.name not in whole)]:
            subject = frozenset(re.findall(r'"[^"]*"|having no \w+', check.message))
            failed.setdefault((check.name, subject), []).append((period, check))
    cautions = []
    for (period, check), *others in failed.values():
        also = f" So it is in {len(others)} more of the periods." * bool(others)
        bar = f" {until_mended(check)}" * check.bears_on_verdicts
        cautions.append(f"{period}: " * (len(summary.periods) > 1) + check.message + bar + also)
    return cautions


def _describe(summary: "RecordsSummary", spec: "AuditSpec") -> Iterator[str]:
    periods = {name: _counts([period]) for name, period in summary.periods.items()}
    if (undated := sum(summary.undated.values())) or summary.out_of_scope:
        read = undated + summary.out_of_scope
        periods["no period"] = {"read": read, "out of scope": summary.out_of_scope}
        periods["no period"]["set aside"] = undated
    yield from _table("period", periods)
    if len(spec.questions) > 1:
        asked = {f"{q.outcome} by {q.attribute}": summary.asked(q) for q in spec.questions}
        yield ""
        yield from _table("question", {k: _counts(v.periods.values()) for k, v in asked.items()})
    yield ""
    for outcome in spec.all_outcomes:
        question = next(q for q in spec.questions if q.outcome == outcome.label)
        low, mean, high = (f"{value:,.6g}" for value in summary.asked(question).outcome)
        whose = f'with "{outcome.column}" ' * bool(outcome.per)  # The range is the numerator's.
        yield f"Outcome: {outcome.label}, {whose}from {low} to {high}, mean {mean}"
    numeric = [name for name in spec.all_features if name not in summary.categorical]
    groups = [f"{group} {count:,}" for group, count in summary.groups.items()]
    for title, names in (
        ("Numeric features", numeric),
        ("Categorical features", summary.categorical),
        ("Reported groups", groups),
    ):
        if names:
            yield f"{title}: {', '.join(names)}"


def _counts(periods: Collection["PeriodRecords"]) -> dict[str, int]:
    return {key: sum(getattr(p, key.replace(" ", "_")) for p in periods) for key in _COUNTS}


def _table(title: str, rows: dict[str, dict[str, int]]) -> Iterator[str]:
    scoped = any(row["out of scope"] for row in rows.values())
    keys = [key for key in _COUNTS if scoped or key != "out of scope"]
    width = max(map(len, [title, *rows]))
    yield f"{title:<{width}}" + "".join(f"{key:>14}" for key in keys)
    for label, row in rows.items():
        yield f"{label:<{width}}" + "".join(f"{row.get(key, 0):>14,}" for key in keys)
