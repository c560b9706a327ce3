"""A report's summary and key charts as Markdown, for Dagster's metadata."""

import base64
import re
import string

from fairness_core.monitoring.shift_and_trend_results import Trend
from fairness_core.proxy.diagnostics import Calibration
from fairness_core.report.model import Report
from fairness_core.report.pictures import key_charts, reliability_chart
from fairness_core.report.prose.next_steps import Shell
from fairness_core.report.prose.summary import summarize
from fairness_core.report.prose.text import capital, listed, plain
from fairness_core.report.prose.wording import DISCLAIMER, VERDICTS, heading

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
_ADDRESS = re.compile(r"(?<=www)(?=\.)|(?<=:)(?=//)|(?=@)", re.IGNORECASE)
_WORD_JOINER = "\u2060"


def escape_markdown(text: str) -> str:
    """Text that any Markdown renderer shows as it is."""
    # Some renderers link an address even when it is escaped, so an unseen character breaks it.
    return _PUNCTUATION.sub(r"\\\g<0>", _ADDRESS.sub(_WORD_JOINER, plain(text)).strip())


def markdown_summary(report: Report, *, trend: Trend | None = None) -> str:
    """What the page's first screens say: the headline and any alarm, then each group."""
    (_, headline), *parts = markdown_parts(report, trend=trend).items()
    blocks = [headline]
    for title, text in parts:
        blocks += ["#### " + ": ".join(map(escape_markdown, capital(title).split(": "))), text]
    return "\n\n".join(blocks) + "\n"


def markdown_parts(
    report: Report, *, trend: Trend | None = None, shell: Shell | None = None
) -> dict[str, str]:
    """The same in short parts, by plain title. Dagster's UI hides a long text behind a link."""
    summary, escape = summarize(report, trend, shell), escape_markdown
    parts = {
        "findings": [f"### {escape(summary.headline)}", escape(summary.qualifier)],
        "cautions": [*map(escape, summary.cautions)],
        summary.since: [*map(escape, summary.changes)],
    }
    figures = {}
    for group in summary.groups:
        name, step = plain(listed(group.names)), f"**Next:** {escape(group.action)}"
        parts[f"{name}: {group.status}"] = [escape(group.told), step]
        parts[f"{name}, the next command"] = [_code(group.command)]
        figures[f"{name}, in figures"] = [
            f"- {escape(line.question)}: **{VERDICTS[line.verdict]}**. {escape(line.statement)}"
            for line in group.lines
        ]
    terms = (f"- **{term}:** {escape(meaning)}" for term, meaning in summary.terms.items())
    parts |= {
        "also seen": [*map(escape, summary.also.values())],
        "scope": [escape(f"{heading(report)}. {summary.scope}")],
        **figures,
        "terms": [*terms, escape(DISCLAIMER)],
    }
    return {
        title: "\n\n".join(filter(None, blocks)) for title, blocks in parts.items() if any(blocks)
    }


def _code(text: str) -> str:
    """A code span, inside more backticks than the text has."""
    fence = "`" * (text.count("`") + 1)
    return f"{fence} {plain(text)} {fence}" * bool(text)


def charts_markdown(report: Report) -> str:
    """The key charts, each as an image held in the text itself."""
    return "\n\n".join(_image(title, png) for title, png in key_charts(report).items())


def reliability_markdown(calibration: Calibration) -> str:
    """The reliability curves as such an image, or nothing if there are none."""
    png = reliability_chart(calibration)
    return _image("Reliability curves", png) if png else ""


def _image(title: str, png: bytes) -> str:
    return f"![{title}](data:image/png;base64,{base64.b64encode(png).decode()})"
