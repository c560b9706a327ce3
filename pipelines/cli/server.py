"""Running `dagster dev` on the home, and reloading it when an audit is added or edited."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import requests

from fairness_core.errors import InputError
from pipelines.cli.console import say
from pipelines.cli.pages import serving_reports
from pipelines.defs.instance import open_instance
from pipelines.failures import FAILED
from pipelines.store.home import HOST, Home

WORKSPACE = Path(__file__).parents[1] / "workspace.yaml"
_RELOAD = (
    'mutation { reloadRepositoryLocation(repositoryLocationName: "disparity") { __typename } }'
)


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
