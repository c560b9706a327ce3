import operator
import os
import socket
from functools import partial

import pytest

from benchmarks.resilience import local_cluster
from fairness_core.errors import InputError
from pipelines.defs import cluster
from pipelines.failures import StepError


@pytest.fixture(scope="module")
def workers():
    with local_cluster() as started:
        yield started


def test_results_come_in_order_from_other_processes(workers):
    with cluster.connect(workers.scheduler_address) as runner:
        assert list(runner(partial(pow, exp=2), range(100))) == [n**2 for n in range(100)]
        assert os.getpid() not in set(runner(operator.call, [os.getpid] * 4))


def test_the_text_of_an_error_stays_on_the_worker_and_out_of_its_log(workers):
    with cluster.connect(workers.scheduler_address) as runner, pytest.raises(StepError) as raised:
        list(runner(float, ["Zzyzx"]))
    assert "ValueError" in str(raised.value)
    assert "Zzyzx" not in str(raised.value) + repr(workers.get_logs())


def test_a_report_is_the_same_when_a_worker_is_killed(audited, workers, monkeypatch):
    expected = (audited.current("2026-01") / "report.json").read_text()
    for folder in (audited.home.store, audited.home.reports):
        folder.rename(folder.with_suffix(".old"))
    wait, waits = cluster._wait, []

    def kill_then_wait(client, future):
        waits.append(future)
        if len(waits) == 5:
            os.kill(workers.workers[0].pid, 9)
        return wait(client, future)

    monkeypatch.setattr(cluster, "_wait", kill_then_wait)
    monkeypatch.setenv("DISPARITY_DASK_SCHEDULER", workers.scheduler_address)
    assert audited.run("--period", "2026-01").status == 0
    assert len(waits) > 5
    assert (audited.current("2026-01") / "report.json").read_text() == expected


def test_a_worker_of_another_version_is_refused_even_if_it_joins_late(workers, monkeypatch):
    with cluster.connect(workers.scheduler_address) as runner:
        monkeypatch.setattr(cluster, "source_digest", lambda: "another")
        with pytest.raises(InputError, match="this version"):
            list(runner(abs, [1]))
    with pytest.raises(InputError, match="worker at"), cluster.connect(workers.scheduler_address):
        pass


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(InputError, match=address), cluster.connect(address):
            pass
