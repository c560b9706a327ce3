"""The webhook's messages: changed verdicts and failed runs, each queued once."""

import html
import json
import re
from datetime import UTC, datetime
from typing import Any

from fairness_core.report import Report
from fairness_core.report.prose.wording import AGAINST_RESULTS
from fairness_core.spec import Question
from pipelines.publish.delivery import outbox
from pipelines.store.audit import Audit
from pipelines.store.entries import FORMAT, digest, write_atomically

_SUBJECT = ("measure", "group", "segment")
_MARKUP = re.compile(r"(?<=\])\(|(?<=:)//|(?<=www)\.|@")
"""What would make a link or a mention."""
LINES = 10
"""Changes that `text` spells out. A judgement: about what a chat window shows unfolded."""


def queue(audit: Audit, event: str, cause: Any, text: str, **details: Any) -> None:
    """Put a message in the outbox, unless one with the same `cause` has been there."""
    if not audit.spec.notify.webhook:
        return
    message_id = digest([audit.spec.name, event, cause])[:20]
    path = outbox(audit) / f"{message_id}.json"
    if not any(path.parent.glob(f"{message_id}.*")):
        head = {"format": FORMAT, "id": message_id, "event": event, "audit": audit.spec.name}
        now = datetime.now(UTC).isoformat(timespec="seconds")
        text = _as_text(f"{audit.spec.name}: {text}")
        write_atomically(path, json.dumps({**head, "at": now, "text": text, **details}))


def queue_failure(audit: Audit, run_id: str, period: str | None) -> None:
    """Report a failed run. The error's text stays on this machine, in the run's log."""
    text = f"run {run_id} failed" + (f" in {period}." if period else ".")
    queue(audit, "run_failed", run_id, text, period=period, run_id=run_id)


def queue_refusal(audit: Audit, problem: str) -> None:
    """Report that no run could start. The same problem is sent at most once a day."""
    cause = [problem, datetime.now(UTC).date()]
    text = "it could not be run, so its reports may be out of date."
    queue(audit, "run_failed", cause, text, period=None, run_id=None)


def queue_changes(
    audit: Audit, question: Question, before: Report | None, after: Report | None
) -> None:
    """Report the verdicts that differ from `before`. With no earlier report, only disparities."""
    if after is None:
        return
    old, new = _verdicts(before), _verdicts(after)
    if after.scores and after.scores.truth_known == "none":
        # A period whose truth has yet to arrive has not lost the verdicts that rest on it.
        old = {key: verdict for key, verdict in old.items() if key[0] not in AGAINST_RESULTS}
    changes = [
        {**dict(zip(_SUBJECT, key, strict=True)), "before": old.get(key), "after": new.get(key)}
        for key in old | new
        if old.get(key) != new.get(key) and (before or new[key] == "disparity")
    ]
    if changes:
        details = {"period": after.period, "compared_with": before.period if before else None}
        title = f"verdicts on {question.outcome} by {question.attribute} changed in {after.period}."
        more = [f"And {len(changes) - LINES} more."] if len(changes) > LINES else []
        text = "\n\n".join([title, *map(_line, changes[:LINES]), *more])
        about = {"question": vars(question), "changes": changes}
        queue(audit, "verdict_changed", datetime.now(UTC), text, **details, **about)


def _line(change: dict[str, Any]) -> str:
    subject = ", ".join(filter(None, (change[key] for key in _SUBJECT)))
    before, after = (change[key] or "no verdict" for key in ("before", "after"))
    return f"{subject}: {after}, from {before}.".replace("_", " ")


def _verdicts(report: Report | None) -> dict[tuple[str, str, str | None], str]:
    if report is None:
        return {}
    parts = {None: report.findings} | {f"{s.column}={s.value}": s.findings for s in report.segments}
    markets = report.redlining.markets if report.redlining else []
    return {(f.measure, f.group, part): f.verdict for part in parts for f in parts[part]} | {
        (f"redlining_{row.basis}", row.tracts, f"market={row.market}, {row.period}"): row.verdict
        for row in markets
        if row.assessed
    }


def _as_text(text: str) -> str:
    """Slack and Teams read markup in `text`. Entities and an unseen joiner keep it plain."""
    return _MARKUP.sub("\u2060\\g<0>\u2060", html.escape(text, quote=False))
