"""Sending the outbox to the webhook, in a bounded time, whatever the receiver does."""

import json
import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from fairness_core.spec import Notify
from pipelines.publish.teams import body_for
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


class _Refusal(NamedTuple):
    """Why a message was not accepted. It never holds the address, which is a secret."""

    why: str
    general: bool = True
    """Silence and a rate limit would meet the other messages too."""
    final: bool = False
    wait: float = 0.0
    """The seconds for which the receiver has asked to be left alone."""


def outbox(audit: Audit) -> Path:
    return audit.home.outbox / audit.registration.slug


def waiting(audit: Audit) -> list[Path]:
    """The messages that have yet to be sent, oldest first."""
    return sorted(outbox(audit).glob("*.json"), key=lambda path: path.stat().st_mtime_ns)


def due(audit: Audit) -> bool:
    """Whether any waiting message is new, or has sat out the pause after its last failure."""
    return not _held(audit) and any(
        time.time() - last >= min(FIRST_PAUSE_SECONDS * 2 ** (failures - 1), LONGEST_PAUSE_SECONDS)
        for failures, last in map(_failures, outbox(audit).glob("*.json"))
    )


def deliver(audit: Audit) -> None:
    """Send the outbox, oldest first. No failure here fails an audit."""
    notify = audit.spec.notify
    if not notify.webhook or not any(outbox(audit).glob("*.json")):
        return
    deadline = time.monotonic() + max(DEADLINE_SECONDS, notify.timeout_seconds)
    # If another process is sending, what it leaves is for the next delivery.
    with suppress(Timeout), FileLock(outbox(audit) / ".lock", blocking=False):
        refusal = None
        for path in waiting(audit):
            if _held(audit):
                break
            if refusal is None or not refusal.general:
                refusal = _send(notify, path, deadline)
                if refusal:
                    log.warning("The webhook failed (%s). %s", refusal.why, _fate(path, refusal))
            _settle(path, refusal)


def _held(audit: Audit) -> bool:
    """Whether the time that the receiver gave in Retry-After is yet to come."""
    with suppress(FileNotFoundError, ValueError):
        return time.time() < float((outbox(audit) / _HOLD).read_text())
    return False


def _send(notify: Notify, path: Path, deadline: float) -> _Refusal | None:
    for attempt in range(notify.retries + 1):
        refusal = _post(notify, path, min(notify.timeout_seconds, deadline - time.monotonic()))
        if refusal and refusal.wait:
            write_atomically(path.with_name(_HOLD), str(time.time() + refusal.wait))
        pause = max(0.5 * 2**attempt, refusal.wait if refusal else 0)
        last = attempt == notify.retries or time.monotonic() + pause >= deadline
        if refusal is None or refusal.final or last:
            break
        time.sleep(pause)
    return refusal


def _post(notify: Notify, path: Path, seconds: float) -> _Refusal | None:
    """One attempt. It has a thread, since a socket's timeout starts again with every byte."""
    import requests

    outcomes: list[_Refusal | None] = [_Refusal("no answer in time")]

    def attempt() -> None:
        try:
            with requests.post(
                str(notify.webhook),
                data=body_for(str(notify.webhook), path.read_bytes()),
                headers={"Content-Type": "application/json", "Idempotency-Key": path.stem},
                timeout=seconds,
                allow_redirects=False,
                stream=True,
            ) as response:
                status, wait = response.status_code, response.headers.get("Retry-After", "")
        except Exception as error:  # a malformed host raises errors of several libraries
            outcomes.append(_Refusal(type(error).__name__))
            return
        final = status < 500 and status not in (408, 425, 429)
        refusal = _Refusal(f"status {status}", status == 429, final, 0 if final else _seconds(wait))
        outcomes.append(refusal if status >= 300 else None)

    if seconds > 0:
        thread = threading.Thread(target=attempt, daemon=True)
        thread.start()
        thread.join(seconds)
    return outcomes[-1]


def _seconds(retry_after: str) -> float:
    """The header is a number of seconds, or a date."""
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    with suppress(InvalidHeader, ValueError, OverflowError):
        return min(Retry().parse_retry_after(retry_after), LONGEST_HOLD_SECONDS)
    return 0.0


def _is_hopeless(path: Path, refusal: _Refusal) -> bool:
    return refusal.final or time.time() - path.stat().st_mtime > LIFETIME_SECONDS


def _fate(path: Path, refusal: _Refusal) -> str:
    if _is_hopeless(path, refusal):
        return f"The message is given up, and kept in {path.with_name(DEAD_LETTERS)}."
    return "The message will be tried again."


def _settle(path: Path, refusal: _Refusal | None) -> None:
    """A message that is done with keeps its name, so that its cause is not told twice."""
    count = path.with_suffix(".failures")
    if refusal and not _is_hopeless(path, refusal):
        write_atomically(count, str(_failures(path)[0] + 1))
        return
    if refusal:
        letter = {"why": refusal.why, "message": json.loads(path.read_bytes())}
        with path.with_name(DEAD_LETTERS).open("a", encoding="utf-8") as file:
            file.write(json.dumps(letter) + "\n")
    path.rename(path.with_suffix(".dead" if refusal else ".sent"))
    count.unlink(missing_ok=True)


def _failures(path: Path) -> tuple[int, float]:
    """How many deliveries of the message have failed, and when the last did."""
    count = path.with_suffix(".failures")
    with suppress(FileNotFoundError):
        return int(count.read_text()), count.stat().st_mtime
    return 0, 0.0
