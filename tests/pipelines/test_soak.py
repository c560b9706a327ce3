from benchmarks.soak import trial


def test_the_daemon_alone_recovers_from_a_kill_while_two_months_arrive(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    ending = trial(tmp_path, short=True)
    assert (ending["files"], ending["failed ticks"]) == (True, 0)
