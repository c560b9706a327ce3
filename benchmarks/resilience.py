"""Killed runs, simultaneous runs and a killed Dask worker, against an undisturbed run."""

import argparse
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from benchmarks.studies import print_table
from fairness_core import proxy
from fairness_core.data.sample import PILOT_ROWS
from fairness_core.progress import silent
from fairness_core.synthetic.insurance import write_insurance_book
from fairness_core.synthetic.mortgages import write_mortgage_book
from pipelines.cli import app as cli
from pipelines.cli.runs import trained_proxy
from pipelines.defs.instance import open_instance
from pipelines.store.home import Home

if TYPE_CHECKING:
    from distributed import LocalCluster

LARGE = PILOT_ROWS * 6 // 5
"""A smaller period's sums are made from its pilot, and never reach a worker."""
# Runs are forked with their libraries loaded, so that kills fall on work and not on imports.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    ["pipelines.cli.launch", "pipelines.defs.expectations"]
    + [f"fairness_core.{name}" for name in ("measures.estimates", "monitoring.shift")]
)


class Ending(NamedTuple):
    disturbed: bool
    """False if the run had written its reports before the kill came."""
    same: bool
    """Equal bytes in every report.json, no draft left, and no run left open in Dagster."""


class Trial:
    """Runs one audit again and again, each time in a copy of one home."""

    def __init__(self, settings: Path, template: Home) -> None:
        self._settings, self._template = settings, template
        home = self._new_home()
        run = self._start(home)
        started = time.monotonic()
        run.join()
        self.seconds = time.monotonic() - started
        self._expected = _reports(home)
        if run.exitcode or not self._expected:
            raise RuntimeError("The undisturbed run failed.")

    def killed(self, fraction: float) -> Ending:
        home = self._new_home()
        run = self._start(home)
        run.join(fraction * self.seconds)
        return self._kill(home, run, successors=1)

    def killed_in(self, stage: str, successors: int) -> Ending:
        """Killed once the stage has begun, however busy the machine is."""
        home = self._new_home()
        run = self._start(home)
        while run.is_alive() and not any(home.store.glob(f"audits/*/{stage}")):
            time.sleep(0.01)
        return self._kill(home, run, successors)

    def _kill(self, home: Home, run: BaseProcess, successors: int) -> Ending:
        run.kill()
        run.join()
        disturbed = run.exitcode == -signal.SIGKILL and _reports(home) != self._expected
        reruns = [self._start(home) for _ in range(successors)]
        return Ending(disturbed, self._finish(home, *reruns))

    def together(self) -> Ending:
        home = self._new_home()
        return Ending(True, self._finish(home, self._start(home), self._start(home)))

    def on_cluster(self, *, kill: bool) -> Ending:
        """The kill comes once the estimates have begun, which give the workers the most to do."""
        home, killed = self._new_home(), False
        with local_cluster() as cluster, cluster.get_client() as client:
            run = self._start(home, cluster.scheduler_address)
            while kill and not killed and run.is_alive():
                begun = any(home.store.glob("audits/**/disparity_estimates"))
                busy = [address for address, tasks in client.processing().items() if tasks]
                for worker in cluster.workers.values():
                    if begun and not killed and worker.worker_address in busy:
                        os.kill(worker.pid, signal.SIGKILL)
                        killed = True
                time.sleep(0.02)
            return Ending(killed, self._finish(home, run))

    def _new_home(self) -> Home:
        root = tempfile.mkdtemp(dir=self._template.root.parent)
        return Home(Path(shutil.copytree(self._template.root, root, dirs_exist_ok=True)))

    def _start(self, home: Home, scheduler: str = "") -> BaseProcess:
        run = _PROCESSES.Process(target=_run, args=(self._settings, home.root, scheduler))
        run.start()
        return run

    def _finish(self, home: Home, *runs: BaseProcess) -> bool:
        for run in runs:
            run.join()
        with open_instance(home) as instance:
            closed = all(run.is_finished for run in instance.get_runs())
        tidy = closed and not any(home.root.rglob(".draft-*"))
        same = tidy and not any(run.exitcode for run in runs) and _reports(home) == self._expected
        shutil.rmtree(home.root)
        return same


def quick_home(root: Path) -> Home:
    """A home whose LSTM trains in seconds."""
    home = Home.open(root)
    settings = proxy.Training.quick().model_dump(mode="json", exclude_defaults=True)
    lines = [f"{key} = {str(value).lower()}" for key, value in settings.items()]
    home.settings_file.write_text("\n".join(["[name_proxy]", *lines]))
    return home


def local_cluster() -> "LocalCluster":
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )


def _run(settings: Path, home: Path, scheduler: str) -> None:
    os.environ["DISPARITY_DASK_SCHEDULER"] = scheduler
    sys.argv = ["disparity", "run", str(settings), "--home", str(home)]
    sys.stdout = sys.stderr = (home / f"{os.getpid()}.log").open("w")
    cli.main()


def _reports(home: Home) -> dict[str, bytes]:
    paths = home.reports.glob("**/current/report.json")
    return {str(path.relative_to(home.reports)): path.read_bytes() for path in paths}


def _kills(trial: Trial, wanted: int, rng: random.Random) -> list[Ending]:
    """Trials until `wanted` kills have come before their run's end."""
    endings: list[Ending] = []
    while sum(ending.disturbed for ending in endings) < wanted:
        endings.append(trial.killed(rng.random()))
    return endings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        small = write_insurance_book(Path(scratch, "small"), rows=3000, months=2, truth_lag=1)
        prices = write_insurance_book(Path(scratch, "prices"), rows=LARGE, months=1, truth_lag=0)
        loans = write_mortgage_book(Path(scratch, "loans"), rows=LARGE)
        for book in small, prices, loans:
            with book.settings.open("a") as file:
                file.write("[model]\nmax_epochs = 5\n")
        home = quick_home(Path(scratch) / "home")
        trained_proxy(home.root, silent)
        shutil.rmtree(home.dagster)  # so that kills can also fall on creating the instance
        trial = Trial(small.settings, home)
        large = [Trial(book.settings, home) for book in (prices, loans)]
        scenarios = {
            "Killed at a random moment, then run again": lambda: _kills(trial, options.kills, rng),
            "Two runs started together": lambda: [trial.together()],
            "Dask, two worker processes": lambda: [each.on_cluster(kill=False) for each in large],
            "Dask, one worker killed": lambda: [each.on_cluster(kill=True) for each in large],
        }
        endings = ((name, run()) for name, run in scenarios.items())
        print_table(
            ["Scenario", "Trials", "Disturbed", "Same report.json, byte for byte"],
            (
                [name, len(ends), sum(e.disturbed for e in ends), sum(e.same for e in ends)]
                for name, ends in endings
            ),
        )


if __name__ == "__main__":
    main()
