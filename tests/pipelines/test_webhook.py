from pipelines.publish.webhook import deliver, queue_failure


def notified(project, webhook, retries=1):
    project.add(f'[notify]\nwebhook = "{webhook.url}"\nretries = {retries}\ntimeout_seconds = 0.5')
    return project.work().audit


def test_a_changed_verdict_and_a_failed_run_are_each_told_once(audited, webhook):
    notified(audited, webhook)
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
    assert (failed["event"], failed["period"]) == ("run_failed", "2026-04")
    assert "secret-token" not in (audited.current("2026-03") / "report.json").read_text()


def test_an_error_and_a_timeout_are_retried(project, webhook):
    audit = notified(project, webhook, retries=2)
    webhook.statuses += [503, None]
    queue_failure(audit, "run", "2026-01")
    deliver(audit)
    assert [message["run_id"] for message in webhook.messages] == ["run"]


def test_what_cannot_be_sent_waits_and_the_address_is_not_logged(project, webhook, caplog):
    audit = notified(project, webhook)
    webhook.statuses += [None, 500]
    for sent in (0, 1, 1):
        queue_failure(audit, "run", "2026-01")
        deliver(audit)
        assert len(webhook.messages) == sent
    assert "webhook failed" in caplog.text
    assert "secret-token" not in caplog.text
