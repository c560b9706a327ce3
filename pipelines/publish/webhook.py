"""Telling the user's webhook about changed verdicts and failed runs, at least once each."""

import json
import logging
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from fairness_core.report import Report
from pipelines.store.audit import Audit
from pipelines.store.entries import FORMAT, digest, write_atomically

log = logging.getLogger(__name__)

_SUBJECT = ("measure", "group", "segment")


def queue(audit: Audit, event: str, cause: Any, **details: Any) -> None:
    """Put a message in the outbox, unless one with the same `cause` has been there."""
    if not audit.spec.notify.webhook:
        return
    message_id = digest([audit.spec.name, event, cause])[:20]
    path = audit.home.outbox / audit.registration.slug / f"{message_id}.json"
    if not (path.exists() or path.with_suffix(".sent").exists()):
        head = {"format": FORMAT, "id": message_id, "event": event, "audit": audit.spec.name}
        now = datetime.now(UTC).isoformat(timespec="seconds")
        write_atomically(path, json.dumps({**head, "at": now, **details}))


def queue_failure(audit: Audit, run_id: str, period: str | None) -> None:
    """The error's text stays on this machine, in the run's log."""
    queue(audit, "run_failed", run_id, period=period, run_id=run_id)


def queue_refusal(audit: Audit, problem: str) -> None:
    """No run could start. The same problem is told once a day."""
    queue(audit, "run_failed", [problem, datetime.now(UTC).date()], period=None, run_id=None)


def queue_changes(audit: Audit, before: Report | None, after: Report | None) -> None:
    """With nothing to compare with, a disparity is the only news."""
    if after is None:
        return
    old, new = _verdicts(before), _verdicts(after)
    changes = [
        {**dict(zip(_SUBJECT, key, strict=True)), "before": old.get(key), "after": new.get(key)}
        for key in old | new
        if old.get(key) != new.get(key) and (before or new[key] == "disparity")
    ]
    if changes:
        details = {"period": after.period, "compared_with": before.period if before else None}
        queue(audit, "verdict_changed", datetime.now(UTC), **details, changes=changes)


def _verdicts(report: Report | None) -> dict[tuple[str, str, str | None], str]:
    if report is None:
        return {}
    parts = {None: report.findings} | {f"{s.column}={s.value}": s.findings for s in report.segments}
    return {(f.measure, f.group, part): f.verdict for part in parts for f in parts[part]}


def waiting(audit: Audit) -> list[Path]:
    """The messages that have yet to be sent, oldest first."""
    paths = (audit.home.outbox / audit.registration.slug).glob("*.json")
    return sorted(paths, key=lambda path: path.stat().st_mtime_ns)


def deliver(audit: Audit) -> None:
    """Send the outbox, oldest first. What cannot be sent waits for the next run."""
    notify, outbox = audit.spec.notify, audit.home.outbox / audit.registration.slug
    if not notify.webhook or not any(outbox.glob("*.json")):
        return
    import requests
    from urllib3 import Retry

    retry = Retry(
        notify.retries,
        backoff_factor=0.5,
        backoff_max=10,
        allowed_methods=None,
        status_forcelist=[408, 429, 500, 502, 503, 504],
        respect_retry_after_header=False,
    )
    # The address is a secret, and urllib3 logs it with each retry.
    logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)
    with FileLock(outbox / ".lock"), requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
        for path in waiting(audit):
            try:
                status = session.post(
                    notify.webhook,
                    json=json.loads(path.read_bytes()),
                    timeout=notify.timeout_seconds,
                    allow_redirects=False,
                ).status_code
                problem = f"status {status}" if status >= 300 else None
            except requests.RequestException as error:
                problem = type(error).__name__
            if problem:
                log.warning("The webhook failed (%s). The next run will try it again.", problem)
                return
            path.rename(path.with_suffix(".sent"))
