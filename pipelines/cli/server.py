"""The servers behind `disparity ui`: `dagster dev` on the home, and one for the reports."""

import os
import re
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote

import requests

from fairness_core.errors import InputError
from pipelines.cli.console import say
from pipelines.defs.instance import open_instance
from pipelines.failures import FAILED
from pipelines.stages.reports import CURRENT
from pipelines.store.home import HOST, Home

WORKSPACE = Path(__file__).parents[1] / "workspace.yaml"
_RELOAD = (
    'mutation { reloadRepositoryLocation(repositoryLocationName: "disparity") { __typename } }'
)
_PRUNED_VERSION = re.compile(
    r"(?:(?<=/trend/)|(?<=/review/))[0-9a-f]{20}(?=/(trend|[^/]+/review)\.html$)"
)
"""The version in the address of a page of which only the newest is kept."""


def serve(home: Home, port: int) -> int:
    """Serve until interrupted. Returns the exit status."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). "
            "Choose another with --port."
        ) from None
    with open_instance(home):
        pass
    command = [sys.executable, "-m", "dagster", "dev", "--workspace", str(WORKSPACE)]
    command += ["--host", HOST, "--port", str(port), "--log-level", "warning"]
    environment = os.environ | {
        "DISPARITY_HOME": str(home.root),
        "DAGSTER_HOME": str(home.dagster),
        "PYTHONWARNINGS": "ignore",
    }
    # A background job inherits an ignored SIGINT, and then Dagster ignores SIGTERM too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    loaded = _settings_stamps(home)
    with ExitStack() as stack:
        try:
            stack.enter_context(serving_reports(home))
            say(f"The reports are at {home.reports_url}.")
        except OSError:
            say(
                f"Port {home.reports_port} is taken, so the UI's links to reports may not open. "
                f"Set reports_port in {home.settings_file}."
            )
        server = stack.enter_context(
            subprocess.Popen(command, env=environment, cwd=home.dagster, stdout=sys.stderr)
        )
        try:
            _watch(server, home, f"http://{HOST}:{port}", loaded)
        except KeyboardInterrupt:
            return 0
        finally:
            server.terminate()
    return FAILED


def _watch(server: subprocess.Popen[bytes], home: Home, url: str, loaded: dict[Path, int]) -> None:
    session, answering = requests.Session(), False
    session.trust_env = False  # a proxy cannot reach this machine's own address
    say("Starting the Dagster webserver and daemon.")
    while server.poll() is None:
        with suppress(subprocess.TimeoutExpired):
            server.wait(timeout=1)
        with suppress(requests.RequestException):
            if not answering and (answering := session.get(f"{url}/server_info", timeout=5).ok):
                say(f"The UI is at {url}. Stop it with Ctrl-C.")
            if answering and (stamps := _settings_stamps(home)) != loaded:
                session.post(f"{url}/graphql", json={"query": _RELOAD}, timeout=120)
                loaded = stamps


def _settings_stamps(home: Home) -> dict[Path, int]:
    stamps = {}
    for path in [home.settings_file, *(audit.settings for audit in home.registrations())]:
        stamps[path] = 0
        with suppress(OSError):
            stamps[path] = path.stat().st_mtime_ns
    return stamps


class _ReportHandler(SimpleHTTPRequestHandler):
    def send_head(self) -> Any:
        # Another name for this address would be a website's, whose scripts could read the pages.
        local = self.headers.get("Host", "").rsplit(":", 1)[0] in (HOST, "localhost")
        # set_aside.parquet is a link into the store.
        page = Path(self.translate_path(self.path))
        if not local or not page.resolve().is_relative_to(self.directory):
            return self.send_error(HTTPStatus.NOT_FOUND)
        if page.suffix == ".html" and not page.exists() and (other := self._redirect_target(page)):
            self.send_response(HTTPStatus.FOUND)
            self.send_header("Location", f"/{quote(other.as_posix())}")
            return self.end_headers()
        return super().send_head()

    def _redirect_target(self, page: Path) -> Path | None:
        """For an old link whose page is gone: the newest trend or review, or the index."""
        path = page.relative_to(self.directory).as_posix()
        newest = Path(_PRUNED_VERSION.sub(CURRENT, path))
        found = (each for each in (newest, Path("index.html")) if (self.directory / each).exists())
        return next(found, None)

    def list_directory(self, path: Any) -> None:
        self.send_error(HTTPStatus.NOT_FOUND)

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-store")  # `current` may move to an older file
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serving_reports(home: Home) -> Iterator[None]:
    """Serve reports/ over HTTP, since a browser follows no link from the UI to a file."""
    handler = partial(_ReportHandler, directory=str(home.reports.resolve()))
    with ThreadingHTTPServer((HOST, home.reports_port), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
