import json
import os
import threading
import time
from email.utils import formatdate
from socketserver import BaseRequestHandler, TCPServer

import dagster as dg
import pytest

from pipelines.definitions import load_definitions
from pipelines.defs.instance import open_instance
from pipelines.publish import delivery
from pipelines.publish.delivery import deliver
from pipelines.publish.webhook import queue_failure


def notified(project, url, retries=1):
    project.add(f'[notify]\nwebhook = "{url}"\nretries = {retries}\ntimeout_seconds = 0.5')
    return project.work().audit


def dead_letters(audit):
    lines = (delivery.outbox(audit) / delivery.DEAD_LETTERS).read_text().splitlines()
    return [(each["why"], each["message"]["run_id"]) for each in map(json.loads, lines)]


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def test_a_changed_verdict_and_a_failed_run_are_each_told_once(audited, webhook):
    notified(audited, webhook.url)
    audited.write(3, gap=0)
    audited.write(4)
    audited.spoil(4)
    audited.run()
    audited.run()
    changed, failed = webhook.messages
    assert (changed["period"], changed["compared_with"]) == ("2026-03", "2026-02")
    assert {
        "measure": "adjusted_gap",
        "group": "female",
        "segment": None,
        "before": "disparity",
        "after": "no_material_disparity",
    } in changed["changes"]
    assert "adjusted gap, female: no material disparity, from disparity" in changed["text"]
    assert (failed["event"], failed["period"]) == ("run_failed", "2026-04")
    assert changed["id"] != failed["id"]
    assert "secret-token" not in (audited.current("2026-03") / "report.json").read_text()


def test_an_error_and_a_timeout_are_retried(project, webhook):
    audit = notified(project, webhook.url, retries=2)
    webhook.statuses += [503, None]
    queue_failure(audit, "run", "2026-01")
    deliver(audit)
    assert [message["run_id"] for message in webhook.messages] == ["run"]


def test_what_cannot_be_sent_waits_and_the_address_is_not_logged(project, webhook, caplog):
    audit = notified(project, webhook.url)
    webhook.statuses += [None, 500]
    for sent in (0, 1, 1):
        queue_failure(audit, "run", "2026-01")
        deliver(audit)
        assert len(webhook.messages) == sent
    assert "webhook failed" in caplog.text
    assert "secret-token" not in caplog.text


def test_a_refused_message_goes_once_and_holds_up_no_other(project, webhook):
    audit = notified(project, webhook.url, retries=3)
    webhook.statuses += [400]
    queue_failure(audit, "refused", None)
    age(delivery.waiting(audit)[0], 1)
    for _ in range(2):
        queue_failure(audit, "refused", None)
        queue_failure(audit, "accepted", None)
        deliver(audit)
    assert [message["run_id"] for message in webhook.messages] == ["accepted"]
    assert dead_letters(audit) == [("status 400", "refused")]


def test_the_daemon_waits_longer_after_each_failure_and_at_last_gives_up(project, webhook):
    audit = notified(project, webhook.url, retries=0)
    webhook.statuses += [503] * 3
    queue_failure(audit, "run", None)
    [message] = delivery.waiting(audit)
    for pause in (60, 120):
        assert delivery.due(audit)
        deliver(audit)
        age(message.with_suffix(".failures"), pause - 30)
        assert not delivery.due(audit)
        age(message.with_suffix(".failures"), pause + 1)
    age(message, delivery.LIFETIME_SECONDS + 1)
    deliver(audit)
    assert (delivery.due(audit), dead_letters(audit)) == (False, [("status 503", "run")])


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_back_every_message_until_its_time(
    project, webhook, monkeypatch, as_date
):
    audit, now = notified(project, webhook.url, retries=3), time.time()
    webhook.statuses, webhook.retry_after = [429], formatdate(now + 600) if as_date else "600"
    for run in "abc":
        queue_failure(audit, run, None)
    for later, posts in [(0, 1), (500, 1), (700, 4)]:
        monkeypatch.setattr(time, "time", lambda later=later: now + later)
        assert delivery.due(audit) == (later != 500)
        deliver(audit)
        assert webhook.posts == posts
    assert len(webhook.messages) == 3


@pytest.mark.parametrize(("header", "pause"), [("7", 7), ("soon", 0.5), ("-1", 0.5)])
def test_a_short_retry_after_is_waited_out(project, webhook, monkeypatch, header, pause):
    audit, pauses = notified(project, webhook.url), []
    webhook.statuses, webhook.retry_after = [503], header
    monkeypatch.setattr(time, "sleep", pauses.append)
    queue_failure(audit, "run", None)
    deliver(audit)
    assert (pauses, len(webhook.messages)) == ([pause], 1)


def test_a_rate_limit_without_retry_after_spares_the_other_messages(project, webhook):
    audit = notified(project, webhook.url, retries=0)
    webhook.statuses += [429] * 3
    for run in "abc":
        queue_failure(audit, run, None)
    deliver(audit)
    assert (webhook.posts, len(delivery.waiting(audit))) == (1, 3)


def test_a_teams_workflow_gets_a_card_and_no_other_receiver_does(project, webhook):
    project.edit('"prices"', '"R&D **prices**"')
    workflow = f"{webhook.url}/workflows/1/triggers/manual/paths/invoke?api-version=1"
    settings = project.settings.read_text()
    for url in (workflow, webhook.url):
        project.settings.write_text(settings)
        audit = notified(project, url)
        queue_failure(audit, str(len(webhook.messages)), None)
        deliver(audit)
    teams, other = webhook.messages
    [card] = teams["attachments"]
    assert (teams["type"], card["contentType"], card["content"]["type"]) == (
        "message",
        "application/vnd.microsoft.card.adaptive",
        "AdaptiveCard",
    )
    [block] = card["content"]["body"]
    assert block["inlines"] == [{"type": "TextRun", "text": "R&D **prices**: run 0 failed."}]
    assert teams.keys() - other.keys() == {"type", "attachments"}


def test_a_receiver_that_never_finishes_its_answer_is_left_at_the_deadline(project, monkeypatch):
    done = threading.Event()

    class Dripping(BaseRequestHandler):
        def handle(self):
            self.request.sendall(b"HTTP/1.1 200 OK\r\nSlow: ")
            while not done.wait(0.05):
                self.request.sendall(b"x")

    monkeypatch.setattr(delivery, "DEADLINE_SECONDS", 0.5)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with TCPServer(("127.0.0.1", 0), Dripping) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        audit = notified(project, f"http://127.0.0.1:{server.server_address[1]}/", retries=10)
        for run in ("first", "second"):
            queue_failure(audit, run, None)
        deliver(audit)
        done.set()
    assert len(delivery.waiting(audit)) == 2


@pytest.mark.parametrize("url", ["http://127.0.0.1:port/secret-token", "http://[/secret-token"])
def test_a_malformed_address_fails_nothing(project, url, caplog):
    audit = notified(project, url, retries=0)
    queue_failure(audit, "run", None)
    deliver(audit)
    assert len(delivery.waiting(audit)) == 1
    assert "secret-token" not in caplog.text


def test_the_name_of_an_audit_stays_text_in_a_chat(project, webhook):
    project.edit('"prices"', '"<!channel> [a](b) @here"')
    audit = notified(project, webhook.url)
    queue_failure(audit, "run", None)
    deliver(audit)
    [message] = webhook.messages
    assert "channel" in message["text"]
    assert not any(markup in message["text"] for markup in ("<", "](", "@here"))


def test_a_killed_run_is_told_by_the_next(audited, webhook):
    notified(audited, webhook.url)
    audited.month(2).touch()
    job = load_definitions(audited.home).resolve_job_def("audit_prices")
    with open_instance(audited.home) as instance:
        killed = instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED).run_id
    (audited.home.locks / f"{killed}.run").touch()
    assert audited.run().status == 0
    assert [(m["event"], m["run_id"]) for m in webhook.messages] == [("run_failed", killed)]
