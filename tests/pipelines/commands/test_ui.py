import socket
import subprocess
import sys

import requests


def test_a_port_in_use_is_refused(disparity, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = disparity("ui", "--port", taken.getsockname()[1], "--home", tmp_path)
    assert ran.status == 2
    assert "--port" in ran.err


def test_the_ui_serves_the_audits_assets_and_stops_when_told(audited):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "pipelines", "ui", "--port", str(port)]
    command += ["--home", audited.home.root]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("The UI is at" in line for line in server.stderr)
            session = requests.Session()
            session.trust_env = False
            query = {"query": "{ assetNodes { assetKey { path } } }"}
            answer = session.post(f"http://127.0.0.1:{port}/graphql", json=query, timeout=60).json()
        finally:
            server.terminate()
    assert {"assetKey": {"path": ["prices", "report"]}} in answer["data"]["assetNodes"]
    assert server.returncode == 0
