"""Sending the outbox to the webhook, in a bounded time, whatever the receiver does."""

import html
import json
import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from fairness_core.spec import Notify
from pipelines.store.audit import Audit
from pipelines.store.entries import write_atomically

log = logging.getLogger(__name__)

DEAD_LETTERS, _HOLD = "dead-letters.jsonl", "retry-after"
DEADLINE_SECONDS = 30.0
"""For a whole delivery, unless `timeout_seconds` is more. A judgement: a command waits for it."""
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 60, 3600
"""Between the daemon's deliveries of a message, doubling. A judgement, as mail servers make it."""
LONGEST_HOLD_SECONDS = 6 * 3600
"""The most that Retry-After can ask for, as in urllib3. A wrong clock must not end all messages."""
LIFETIME_SECONDS = 7 * 86400
"""A message that still fails at this age is given up. A judgement: it outlasts a holiday."""
_TRIGGER = "/triggers/manual/paths/invoke"
"""How a workflow's address ends. Its host varies with the tenant and the cloud."""


class _Failure(NamedTuple):
    """Why a post failed. It never holds the webhook's address, which is a secret."""

    why: str
    affects_all: bool = True
    """Whether the other messages would fail too, as with no answer or a rate limit."""
    permanent: bool = False
    wait: float = 0.0
    """The seconds that Retry-After asks for."""


def outbox(audit: Audit) -> Path:
    return audit.home.outbox / audit.registration.slug


def waiting(audit: Audit) -> list[Path]:
    """The messages that have yet to be sent, oldest first."""
    return sorted(outbox(audit).glob("*.json"), key=lambda path: path.stat().st_mtime_ns)


def due(audit: Audit) -> bool:
    """Whether any waiting message is new, or has sat out the pause after its last failure."""
    return not _held(audit) and any(
        time.time() - last >= min(FIRST_PAUSE_SECONDS * 2 ** (failures - 1), LONGEST_PAUSE_SECONDS)
        for failures, last in map(_failed_deliveries, outbox(audit).glob("*.json"))
    )


def deliver(audit: Audit) -> None:
    """Send the outbox, oldest first. No failure here fails an audit."""
    notify = audit.spec.notify
    if not notify.webhook or not any(outbox(audit).glob("*.json")):
        return
    deadline = time.monotonic() + max(DEADLINE_SECONDS, notify.timeout_seconds)
    # If another process is sending, what it leaves is for the next delivery.
    with suppress(Timeout), FileLock(outbox(audit) / ".lock", blocking=False):
        failure = None
        for path in waiting(audit):
            if _held(audit):
                break
            if failure is None or not failure.affects_all:
                failure = _send(notify, path, deadline)
                if failure:
                    log.warning(
                        "The webhook failed (%s). %s", failure.why, _what_next(path, failure)
                    )
            _record_outcome(path, failure)


def _held(audit: Audit) -> bool:
    """Whether the time that the receiver gave in Retry-After is yet to come."""
    with suppress(FileNotFoundError, ValueError):
        return time.time() < float((outbox(audit) / _HOLD).read_text())
    return False


def _send(notify: Notify, path: Path, deadline: float) -> _Failure | None:
    for attempt in range(notify.retries + 1):
        failure = _post(notify, path, min(notify.timeout_seconds, deadline - time.monotonic()))
        if failure and failure.wait:
            write_atomically(path.with_name(_HOLD), str(time.time() + failure.wait))
        pause = max(0.5 * 2**attempt, failure.wait if failure else 0)
        last = attempt == notify.retries or time.monotonic() + pause >= deadline
        if failure is None or failure.permanent or last:
            break
        time.sleep(pause)
    return failure


def _post(notify: Notify, path: Path, seconds: float) -> _Failure | None:
    """One attempt. It has a thread, since a socket's timeout starts again with every byte."""
    import requests

    outcomes: list[_Failure | None] = [_Failure("no answer in time")]

    def attempt() -> None:
        try:
            with requests.post(
                str(notify.webhook),
                data=_request_body(str(notify.webhook), path.read_bytes()),
                headers={"Content-Type": "application/json", "Idempotency-Key": path.stem},
                timeout=seconds,
                allow_redirects=False,
                stream=True,
            ) as response:
                status, wait = response.status_code, response.headers.get("Retry-After", "")
        except Exception as error:  # a malformed host raises errors of several libraries
            outcomes.append(_Failure(type(error).__name__))
            return
        permanent = status < 500 and status not in (408, 425, 429)
        failure = _Failure(
            f"status {status}", status == 429, permanent, 0 if permanent else _seconds(wait)
        )
        outcomes.append(failure if status >= 300 else None)

    if seconds > 0:
        thread = threading.Thread(target=attempt, daemon=True)
        thread.start()
        thread.join(seconds)
    return outcomes[-1]


def _seconds(retry_after: str) -> float:
    """Parse Retry-After, which is a number of seconds or a date."""
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    with suppress(InvalidHeader, ValueError, OverflowError):
        return min(Retry().parse_retry_after(retry_after), LONGEST_HOLD_SECONDS)
    return 0.0


def _gives_up(path: Path, failure: _Failure) -> bool:
    return failure.permanent or time.time() - path.stat().st_mtime > LIFETIME_SECONDS


def _what_next(path: Path, failure: _Failure) -> str:
    if _gives_up(path, failure):
        return f"The message is given up, and kept in {path.with_name(DEAD_LETTERS)}."
    return "The message will be tried again."


def _record_outcome(path: Path, failure: _Failure | None) -> None:
    """Count the failure, or rename the message as sent or dead, so that it is not queued again."""
    count = path.with_suffix(".failures")
    if failure and not _gives_up(path, failure):
        write_atomically(count, str(_failed_deliveries(path)[0] + 1))
        return
    if failure:
        letter = {"why": failure.why, "message": json.loads(path.read_bytes())}
        with path.with_name(DEAD_LETTERS).open("a", encoding="utf-8") as file:
            file.write(json.dumps(letter) + "\n")
    path.rename(path.with_suffix(".dead" if failure else ".sent"))
    count.unlink(missing_ok=True)


def _failed_deliveries(path: Path) -> tuple[int, float]:
    """How many deliveries of the message have failed, and when the last did."""
    count = path.with_suffix(".failures")
    with suppress(FileNotFoundError):
        return int(count.read_text()), count.stat().st_mtime
    return 0, 0.0


def _request_body(address: str, message: bytes) -> bytes:
    """The message, with an Adaptive Card added if the address is that of a Teams workflow.

    A workflow does not show `text`. Other receivers get no card, since some give `type` and
    `attachments` another meaning.
    """
    if not urlsplit(address).path.rstrip("/").endswith(_TRIGGER):
        return message
    fields = json.loads(message)
    # A TextRun, unlike a TextBlock, is not read as Markdown.
    lines = [
        {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]}
        for line in html.unescape(fields["text"]).split("\n\n")
    ]
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": lines,
    }
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": card,
    }
    return json.dumps({**fields, "type": "message", "attachments": [attachment]}).encode()
