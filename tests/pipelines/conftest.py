import json
import re
import shutil
import signal
import sys
import threading
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache, lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from io import StringIO
from pathlib import Path
from unittest import mock
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from alembic.script import ScriptDirectory

from fairness_core.progress import silent
from pipelines.cli import app as cli
from pipelines.cli.runs import trained_proxy
from pipelines.plan import mark_materialized
from pipelines.store.audit import Audit
from pipelines.store.home import Home
from pipelines.store.intake import intake
from pipelines.store.work import Work

SETTINGS = """\
name = "prices"
records = "records/*.csv"
reference_group = "male"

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
settle_seconds = 0
"""


@pytest.fixture(scope="session", autouse=True)
def _quicker_storage():
    """Dagster makes an engine for each query, and reads all its migrations for each database.

    Keeping both spares it from compiling every statement again. No test cuts the power, so
    nothing waits for the disk either.
    """

    @lru_cache(maxsize=8)
    def engine(url, **connect_args):
        return sqlalchemy.create_engine(
            url, poolclass=sqlalchemy.NullPool, connect_args=connect_args
        )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.fsync", lambda file: None)
        patch.setattr(ScriptDirectory, "from_config", cache(ScriptDirectory.from_config))
        for storage in ("event_log.sqlite.sqlite_event_log", "runs.sqlite.sqlite_run_storage"):
            patch.setattr(
                import_module(f"dagster._core.storage.{storage}"),
                "create_engine",
                lambda url, **options: engine(url, **options.get("connect_args", {})),
            )
        yield


@dataclass
class Ran:
    status: int
    out: str
    err: str


def command(*arguments):
    """The real command line, in this process, so that the libraries are imported once."""
    out, err = StringIO(), StringIO()
    with (
        mock.patch.object(sys, "argv", ["disparity", *map(str, arguments)]),
        mock.patch.dict("os.environ"),
        mock.patch.object(signal, "signal"),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as stopped,
    ):
        cli.main()
    return Ran(stopped.value.code or 0, out.getvalue(), err.getvalue())


@dataclass
class Project:
    """A small audit with reported groups, in which women pay 60 more, and its home."""

    folder: Path

    @property
    def settings(self):
        return self.folder / "audit.toml"

    @property
    def home(self):
        return Home.open(self.folder / "home")

    def month(self, month):
        return self.folder / "records" / f"{month}.csv"

    def write(self, month, gap=60, **columns):
        rng, rows = np.random.default_rng(month), 600
        sex, claim = rng.choice(["male", "female"], rows), rng.random(rows) < 0.3
        risk = rng.normal(claim, 1)
        price = 500 + 40 * risk + gap * (sex == "female") + rng.normal(0, 20, rows)
        frame = pd.DataFrame({"sex": sex, "risk": risk, "claim": claim * 1, "price": price})
        self.month(month).parent.mkdir(exist_ok=True)
        frame = frame.round(2).assign(day=f"2026-{month:02}-15", **columns)
        frame.to_csv(self.month(month), index=False)

    def spoil(self, month):
        """Leave a fifth of the month without an outcome, which blocks it."""
        self.write(month, price=lambda frame: frame["price"].where(frame.index % 5 > 0))

    def edit(self, old, new):
        assert old in self.settings.read_text()
        self.settings.write_text(self.settings.read_text().replace(old, new))

    def add(self, text):
        self.settings.write_text(f"{self.settings.read_text()}\n{text}\n")

    def work(self):
        return Work.on(Audit.load(self.home, self.settings))

    def register(self):
        registration = self.work().audit.registration
        self.home.register(registration)
        return registration

    def run(self, *options):
        return command("run", self.settings, "--home", self.home.root, *options)

    def dead_links(self):
        """Of every page in the home, each of which must lead somewhere."""
        dead = []
        for page in self.home.reports.rglob("*.html"):
            links = re.findall(r'<a href="([^"#]+)', page.read_text("utf-8"))
            assert links
            dead += [(page, link) for link in links if not (page.parent / unquote(link)).exists()]
        return dead

    def current(self, period):
        return self.home.reports / "prices" / period / "current"


def new_project(folder):
    project = Project(folder)
    project.settings.write_text(SETTINGS)
    project.write(1)
    project.write(2)
    return project


@pytest.fixture
def disparity():
    return command


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path)


@pytest.fixture(scope="session")
def _audited(tmp_path_factory):
    project = new_project(tmp_path_factory.mktemp("audited"))
    ran = project.run()
    assert ran.status == 0, ran.err
    return project


@pytest.fixture
def audited(_audited, tmp_path):
    """A project whose two months have been audited."""
    shutil.copytree(_audited.folder, tmp_path, symlinks=True, dirs_exist_ok=True)
    project = Project(tmp_path)
    work = project.work()
    project.register()
    mark_materialized(work, intake, work.make(intake)[0].key)  # the copies have new stamps
    return project


@pytest.fixture(scope="session")
def proxy_home(tmp_path_factory):
    """A home whose name proxy is trained, though only for seconds."""
    from benchmarks.resilience import quick_home

    home = quick_home(tmp_path_factory.mktemp("proxy") / "home")
    trained_proxy(home.root, silent)
    return home


@pytest.fixture
def webhook():
    """A local receiver. It answers with its `statuses` first, and keeps what it accepts."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.statuses.pop(0) if server.statuses else 200
            server.posts += 1
            if status is None:
                closing.wait()
                return
            if status == 200:
                server.messages.append(body)
            self.send_response(status)
            if server.retry_after:
                self.send_header("Retry-After", server.retry_after)
            self.end_headers()

        def log_message(self, *_):
            pass

    closing = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.statuses, server.posts, server.retry_after = [], [], 0, ""
        server.url = f"http://127.0.0.1:{server.server_port}/secret-token"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        with mock.patch.dict("os.environ", no_proxy="127.0.0.1"):
            yield server
        closing.set()
        server.shutdown()
