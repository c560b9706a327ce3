import socket
import subprocess
import sys

import requests

from benchmarks.soak import wait_until


def test_a_port_in_use_is_refused(disparity, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = disparity("ui", "--port", taken.getsockname()[1], "--home", tmp_path)
    assert ran.status == 2
    assert "--port" in ran.err


def test_the_ui_serves_the_audits_assets_reloads_edits_and_stops_when_told(audited):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "pipelines", "ui", "--port", str(port)]
    command += ["--home", audited.home.root]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("The UI is at" in line for line in server.stderr)
            session = requests.Session()
            session.trust_env = False

            def assets():
                query = {"query": "{ assetNodes { assetKey { path } } }"}
                answer = session.post(f"http://127.0.0.1:{port}/graphql", json=query, timeout=60)
                return [node["assetKey"]["path"] for node in answer.json()["data"]["assetNodes"]]

            assert ["prices", "report"] in assets()
            audited.edit("draws", "drawz")
            wait_until("it is reloaded", lambda: ["prices", "broken_settings"] in assets())
        finally:
            server.terminate()
    assert server.returncode == 0
