"""The short form of a report, a review or a remedy, for the terminal."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from fairness_core.monitoring.shift_and_trend_results import Trend
from fairness_core.redlining_results import RedliningResult
from fairness_core.report.model import Report
from fairness_core.report.prose.comparisons import questions
from fairness_core.report.prose.groups import GroupSummary
from fairness_core.report.prose.next_steps import Shell
from fairness_core.report.prose.redlining import MOST_UNASSESSED, RedliningWords
from fairness_core.report.prose.remedies import Remedy, tell
from fairness_core.report.prose.review import Answer, review_of
from fairness_core.report.prose.scores import SECTIONS
from fairness_core.report.prose.summary import summarize
from fairness_core.report.prose.terms import rows_told, where_groups_come_from
from fairness_core.report.prose.text import NO_FIGURE, capital, joined, listed, plain
from fairness_core.report.prose.wording import (
    GAPS,
    LOSS_GAP,
    NOT_ASSESSED,
    STATES,
    Wording,
    heading,
    period_name,
)
from fairness_core.spec import Question

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.table import Table
    from rich.text import Text

STYLES = {"disparity": "bold red", "inconclusive": "yellow", "no_material_disparity": "green"}


def terminal_table(
    report: Report, *, trend: Trend | None = None, shell: Shell | None = None, brief: bool = False
) -> "RenderableType":
    """The findings, for a rich console; if `brief`, only the headline and any cautions.

    Users' text is never read as markup. Print it with `crop=False`, so that a command stays whole.
    """
    from rich.console import Group

    summary, words = summarize(report, trend, shell), Wording(report)
    opening = Group(
        _text(f"{heading(report)}: {summary.headline}", "bold"),
        *(_text(f"Caution: {caution}", "yellow") for caution in summary.cautions),
    )
    if brief:
        return opening
    gaps = [measure for measure in questions(report) if measure in (*GAPS, "impact_ratio")]
    heads = list(map(words.measure, gaps))
    if report.losses and not report.losses.reason:
        gaps, heads = [*gaps, LOSS_GAP], [*heads, "Loss ratio gap, in points"]
    table = _table(["Group", *heads, "Verdict"])
    for group in summary.groups:
        for key, name in zip(group.keys, group.names, strict=True):
            figures = [_gap(report, words, m, key) if group.lines else NO_FIGURE for m in gaps]
            table.add_row(*map(_text, [capital(name), *figures]), _verdict(group))
    caption = joined(
        rows_told(report),
        where_groups_come_from(report),
        f"Gaps in the {words.outcome}{words.in_units('raw_gap')},",
        f"against {words.baseline('raw_gap', '').removeprefix('than ')}",
        "(with the best single figure)." if report.names_leak else "(with the range of each).",
    )
    return Group(
        opening,
        _text(caption, "dim"),
        *([table] if table.rows else [_text(summary.qualifier)]),
        *(
            _step(listed(group.names), group, _beyond_the_table(group))
            for group in summary.groups
            if group.is_due
        ),
        *(_text(f"{summary.since}: {change}", "cyan") for change in summary.changes),
        *(_text(f"{_label(key)}: {note}", "cyan") for key, note in summary.also.items()),
    )


def review_table(
    reports: Sequence[Report],
    *,
    missing: Mapping[Question, str] | None = None,
    trends: Mapping[Question, Trend] | None = None,
    shells: Mapping[Question, Shell] | None = None,
    brief: bool = False,
) -> "RenderableType":
    """The same for one period's questions: a grid, and then each step that is due."""
    from rich.console import Group

    review = review_of(reports, missing=missing, trends=trends, shells=shells)
    outcomes = list(dict.fromkeys(answer.question.outcome for answer in review.answers))
    table = _table(["Group", *map(capital, outcomes)])
    for answers in review.by_attribute.values():
        asked = {answer.question.outcome: answer for answer in answers}
        for key, name in review.groups(answers).items():
            table.add_row(_text(capital(name)), *(_cell(asked.get(o), key) for o in outcomes))
    title = f"{reports[0].audit}, {period_name(reports[0].period)}"
    opening = Group(
        _text(f"{title}: {review.headline}", "bold"),
        *(_text(f"{a.title} has no report. {a.problem}", "yellow") for a in review.absent),
        *(
            _text(f"Caution ({review.questions(titles)}): {caution}", "yellow")
            for caution, titles in review.cautions.items()
        ),
    )
    steps = (
        _step(f"{answer.title}, {listed(each.names)}", each, joined(each.finding, each.meaning))
        for answer, each in review.steps
    )
    also = (
        _text(f"Also seen ({answer.title}): {note}", "cyan")
        for answer in review.answers
        for note in (answer.summary.also.values() if answer.summary else [])
    )
    return opening if brief else Group(opening, table, *steps, *also)


def remedy_table(result: Remedy, report: Report) -> "RenderableType":
    """A search for alternatives or a survey's plan, in the terms of the period's `report`."""
    from rich.console import Group

    told = tell(result, report)
    table = _table(told.heads)
    for row in told.rows:
        table.add_row(*(_text(figure) for figure, _ in row))
    return Group(
        _text(f"{heading(report)}: {told.headline}", "bold"),
        _text(told.conclusion),
        *([table] if told.rows else []),
        *(_text(f"Note: {note}", "yellow") for note in told.notes),
    )


def redlining_table(result: RedliningResult, audit: str) -> "RenderableType":
    """A comparison with peers: the markets that were tested, or else the largest."""
    from rich.console import Group

    told, keys = RedliningWords(result), ("count", "share", "peer_share", "shortfall", "p_value")
    table = _table(["Market", "Records", "Share", "Peers’", "Shortfall", "p-value", "Verdict"])
    shown = told.assessed or told.unassessed[:MOST_UNASSESSED]
    for row in shown:
        cells = [f"{capital(told.market(row))}, {row.basis}", *map(told.cells(row).get, keys)]
        state = row.verdict if row.assessed else NOT_ASSESSED
        table.add_row(*(_text(c or "") for c in cells), _text(STATES[state], STYLES.get(state, "")))
    rest = len(result.markets) - len(shown)
    return Group(
        _text(f"{audit}: {told.headline}", "bold"),
        _text(joined(told.finding, told.action)),
        table,
        _text(joined(told.method, *told.accounts), "dim"),
        *[_text(f"Not assessed, for want of peers or records: {rest:,} more.", "dim")] * bool(rest),
    )


def _label(section: str) -> str:
    return "Against real results" if section in SECTIONS else "Also seen"


def _gap(report: Report, words: Wording, measure: str, group: str) -> str:
    row, finding = report.headline(measure, group), report.finding(measure, group)
    figure = words.brief(measure, row.estimate if row else None)
    if not finding or finding.low is None:
        return figure
    span = words.span(measure, finding.low, finding.high)
    return f"{span} ({figure})" if report.names_leak else f"{figure} ({span})"


def _beyond_the_table(group: GroupSummary) -> str:
    shown = group.main is not None and group.main.measure in (*GAPS, "impact_ratio")
    return joined(group.finding, group.meaning * (not shown), group.cause, group.robustness)


def _step(title: str, group: GroupSummary, told: str) -> "RenderableType":
    from rich.console import Group
    from rich.text import Text

    lead = _text(f"{capital(title)}: ", STYLES[group.verdict])
    step = _text("").append(lead).append(f"{plain(told)}\n  Next: {plain(group.action)}")
    # A line break in a command would be pasted with it.
    command = Text(f"    {plain(group.command)}", no_wrap=True, overflow="ignore")
    return Group(step, command) if group.command else step


def _cell(answer: Answer | None, group: str) -> "Text":
    if answer and (found := answer.cell(group)):
        report = answer.report if found.lines else None
        ratio = report and Wording(report).level("impact_ratio", group)
        return _verdict(found).append(f"\nimpact ratio {ratio}" if ratio else "")
    return _text("No report" if answer and not answer.summary else NO_FIGURE)


def _verdict(group: GroupSummary) -> "Text":
    return _text(group.status, STYLES.get(group.verdict, "dim"))


def _text(content: str, style: str = "") -> "Text":
    from rich.text import Text

    return Text(plain(content), style, overflow="fold")


def _table(heads: list[str]) -> "Table":
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for head in heads:
        table.add_column(_text(head))
    return table
