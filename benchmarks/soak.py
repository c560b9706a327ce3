"""Audits under Dagster's own daemon, with a schedule each minute, while things go wrong.

One audit reads files and one queries PostgreSQL, in the same home. Nothing here starts a run or
mends the home. It must end with the reports of an undisturbed run on the last records.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dagster as dg
import numpy as np
import pandas as pd
import sqlalchemy

from benchmarks.costs import HERE
from benchmarks.studies import print_table
from fairness_core.progress import silent
from pipelines.cli.runs import run_audit
from pipelines.cli.server import WORKSPACE
from pipelines.defs.names import PARTITION_TAG
from pipelines.publish.status import Status
from pipelines.store.home import Home

PATIENCE_SECONDS = 900
"""For one recovery. Dagster itself takes 210 s to give up a run that was killed as it started."""
URL_VARIABLE = "SOAK_WAREHOUSE_URL"
ROWS = 400
SETTINGS = """\
name = "{name}"
reference_group = "male"
{records}

[columns]
reported_group = "sex"
date = "day"
features = ["risk"]
truth = "claim"

[outcome]
column = "price"
favourable = "low"
threshold = 550

[model]
max_epochs = 2
draws = 5

[schedule]
cron = "* * * * *"
settle_seconds = 1

[notify]
webhook = "{webhook}"
"""


def month(number: int, *, truth: bool = True, bad: bool = False) -> pd.DataFrame:
    """Women pay 60 more. A bad month has text in a third of its prices."""
    rng = np.random.default_rng(number)
    sex, claim = rng.choice(["male", "female"], ROWS), rng.random(ROWS) < 0.3
    risk = rng.normal(claim, 1)
    price = 500 + 40 * risk + 60 * (sex == "female") + rng.normal(0, 20, ROWS)
    frame = pd.DataFrame({"line": range(ROWS), "sex": sex, "risk": risk, "price": price})
    frame = frame.round(2).astype({"price": str}).assign(day=f"2026-{number:02}-15")
    frame.loc[frame.index % 3 == 0 if bad else [], "price"] = "see file"
    return frame.assign(claim=claim * 1.0 if truth else np.nan)


class Postgres:
    """A server of our own, which listens only on a socket in its folder."""

    def __init__(self, folder: Path) -> None:
        folders = [*map(str, Path("/usr/lib/postgresql").glob("*/bin")), os.environ["PATH"]]
        if not (initdb := shutil.which("initdb", path=os.pathsep.join(folders))):
            sys.exit("This needs PostgreSQL's initdb, on the PATH or where Debian installs it.")
        self._programs, self._folder = Path(initdb).parent, folder
        self._user = "nobody" if os.geteuid() == 0 else None  # it will not run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "-Uauditor", "-Atrust", "-EUTF8", "--no-locale", "-N")
        self.url = f"postgresql+psycopg2://auditor@/postgres?host={folder}"

    def start(self) -> None:
        self._run("pg_ctl", "start", "--log=log", "-o", f"-F -h '' -k '{self._folder}'")

    def stop(self) -> None:
        if (self._folder / "data/postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--mode=fast")

    def _run(self, program: str, *arguments: str) -> None:
        command = [str(self._programs / program), "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)


@dataclass
class Feed:
    """One audit's settings and records: in files, or in the database at `url`."""

    name: str
    folder: Path
    url: str | None = None
    months: dict[int, pd.DataFrame] = field(default_factory=dict)

    def configure(self, webhook: str) -> Path:
        query = 'query = "select * from quotes order by day, line"'
        source = f'[source]\nurl_variable = "{URL_VARIABLE}"\n{query}'
        records = source if self.url else 'records = "*.csv"'
        path = self.folder / f"{self.name}.toml"
        path.write_text(SETTINGS.format(name=self.name, records=records, webhook=webhook))
        return path

    def write(self, months: dict[int, pd.DataFrame]) -> None:
        self.months |= months
        if self.url:
            with sqlalchemy.create_engine(self.url, poolclass=sqlalchemy.NullPool).begin() as db:
                pd.concat(self.months.values()).to_sql(
                    "quotes", db, index=False, if_exists="replace"
                )
        else:
            for number, frame in months.items():
                frame.to_csv(self.folder / f"{number}.csv", index=False)

    def reports(self, home: Home) -> dict[str, Any]:
        """Each current report, by period."""
        found = {}
        for path in (home.reports / self.name).glob("*/current/report.json"):
            with suppress(FileNotFoundError):
                found[path.parts[-3]] = made = json.loads(path.read_bytes())
                if self.url:  # a report names the whole result of the query that it came from
                    del made["provenance"]["inputs"]
        return found

    def status(self, home: Home) -> Status:
        return Status.kept_in(home.reports / self.name) or Status(audit=self.name)

    def settled(self, home: Home) -> bool:
        status = self.status(home)
        current = sum(bool(period.current) for period in status.periods.values())
        return current == len(self.months) and bool(status.trend) and not status.problem


class Daemon:
    """`dagster-daemon run` on a home. Its process group has its code server and its runs too."""

    def __init__(self, home: Home, *, hasty: bool) -> None:
        quick = ["--module-name", "benchmarks.hasty_location", "--working-directory", str(HERE)]
        self._location = quick if hasty else ["--workspace", str(WORKSPACE)]
        self.home, self.log = home, home.root.parent / "daemon.log"
        self.instance = dg.DagsterInstance.local_temp(str(home.dagster))

    def start(self) -> None:
        program = Path(sys.executable).with_name("dagster-daemon")
        homes = {"DISPARITY_HOME": str(self.home.root), "DAGSTER_HOME": str(self.home.dagster)}
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                [program, "run", *self._location],
                env=os.environ | homes | {"no_proxy": "127.0.0.1", "OMP_NUM_THREADS": "1"},
                cwd=self.home.dagster,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def kill(self) -> None:
        """As a power cut would."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def runs(self, **filters: Any) -> list[dg.DagsterRun]:
        return [run.dagster_run for run in self.instance.get_run_records(dg.RunsFilter(**filters))]

    def kill_a_run(self, feed: Feed) -> str | None:
        """The id of a run that was making a report, if one was."""
        for run in self.runs(job_name=f"audit_{feed.name}", statuses=[dg.DagsterRunStatus.STARTED]):
            reports = any(key.path[-1] == "report" for key in run.asset_selection or ())
            steps = self.instance.all_logs(run.run_id, of_type=dg.DagsterEventType.STEP_START)
            if reports and PARTITION_TAG in run.tags and steps:
                pid = steps[0].get_dagster_event().pid
                assert pid and os.getpgid(pid) == self._process.pid
                os.kill(pid, signal.SIGKILL)
                return run.run_id
        return None

    def failed_ticks(self) -> int:
        states = self.instance.all_instigator_state()
        ticks = (self.instance.get_ticks(s.instigator_origin_id, s.selector_id) for s in states)
        return sum(tick.is_failure for each in ticks for tick in each)


@contextmanager
def receiver() -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """A webhook's address, and the messages that it has had."""
    messages = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", messages
        finally:
            server.shutdown()


def wait_until(what: str, happened: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not happened():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting until {what}.")
        time.sleep(1)
    print(f"{time.strftime('%X')} {what}", file=sys.stderr, flush=True)


@dataclass
class Soak:
    """The disturbances. Each waits for what should follow from it."""

    feeds: list[Feed]
    daemon: Daemon
    messages: list[dict[str, Any]]
    database: Postgres | None

    def two_months_and_a_kill(self) -> None:
        home, killed = self.daemon.home, dict[str, str | None]()
        for feed in self.feeds:
            feed.write({2: month(2, truth=False), 3: month(3, truth=False)})

        def kill() -> bool:
            for feed in self.feeds:
                killed[feed.name] = killed.get(feed.name) or self.daemon.kill_a_run(feed)
            return all(killed.values())

        wait_until("a run of each audit is killed", kill)
        wait_until("both months are audited", lambda: all(f.settled(home) for f in self.feeds))
        wait_until(
            "the webhook has heard of the kills",
            lambda: {*killed.values()} <= {message.get("run_id") for message in self.messages},
        )

    def a_bad_month(self) -> None:
        home = self.daemon.home
        for feed in self.feeds:
            feed.write({3: month(3, truth=False, bad=True)})
        wait_until(
            "the bad month is blocked",
            lambda: all("Blocked" in f.status(home).periods["2026-03"].problem for f in self.feeds),
        )
        if any("2026-03" in feed.reports(home) for feed in self.feeds):
            raise AssertionError("A blocked month has a current report.")

    def an_outage_and_a_restart(self) -> None:
        assert self.database
        self.database.stop()
        told = len(self.messages)
        wait_until(
            "the index and the webhook tell of the outage",
            lambda: (
                "cannot be reached" in self.daemon.home.index.read_text()
                and any(
                    m["audit"] == "postgres" and m["event"] == "run_failed" and not m["period"]
                    for m in self.messages[told:]
                )
            ),
        )
        self.daemon.kill()
        self.daemon.start()
        self.database.start()

    def a_mend_with_late_truth(self) -> None:
        for feed in self.feeds:
            feed.write({2: month(2), 3: month(3)})
        wait_until("all is audited", lambda: all(f.settled(self.daemon.home) for f in self.feeds))


def trial(scratch: Path, *, short: bool = False) -> dict[str, Any]:
    """One soak. The short form has only the files, two months at once, a kill, and quick ticks."""
    home, started = Home.open(scratch / "home"), time.monotonic()
    with ExitStack() as stack:
        webhook, messages = stack.enter_context(receiver())
        feeds, database = [Feed("files", scratch)], None
        if not short:
            database = Postgres(Path(stack.enter_context(TemporaryDirectory())))
            stack.callback(database.stop)
            database.start()
            os.environ[URL_VARIABLE] = database.url
            feeds.append(Feed("postgres", scratch, database.url))
        settings = [feed.configure(webhook) for feed in feeds]
        for feed, path in zip(feeds, settings, strict=True):
            feed.write({1: month(1)})
            run_audit(home, path, silent)
        daemon = Daemon(home, hasty=short)
        stack.enter_context(daemon.instance)
        daemon.start()
        stack.callback(daemon.kill)
        soak = Soak(feeds, daemon, messages, database)
        soak.two_months_and_a_kill()
        if not short:
            soak.a_bad_month()
            soak.an_outage_and_a_restart()
            soak.a_mend_with_late_truth()
        daemon.kill()
        calm = Home.open(scratch / "undisturbed")
        same = {}
        for feed, path in zip(feeds, settings, strict=True):
            run_audit(calm, path, silent)
            expected = feed.reports(calm)
            same[feed.name] = len(expected) == 3 and feed.reports(home) == expected
        print(f"{time.strftime('%X')} the reports are the same: {same}", file=sys.stderr)
        return {
            **same,
            "runs": len(daemon.runs()),
            "failed ticks": daemon.failed_ticks(),
            "minutes": round((time.monotonic() - started) / 60, 1),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="a new folder for the homes and daemon logs")
    options = parser.parse_args()
    os.environ["no_proxy"] = "127.0.0.1"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    with TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        endings = [trial(folder / str(number)) for number in range(1, options.trials + 1)]
    print_table(
        ["Trial", "Same reports: files", "PostgreSQL", "Runs", "Failed ticks", "Minutes"],
        ([number, *ending.values()] for number, ending in enumerate(endings, 1)),
    )
    if not all(ending["files"] and ending["postgres"] for ending in endings):
        sys.exit("A soak ended with other reports than those of an undisturbed run.")


if __name__ == "__main__":
    main()
