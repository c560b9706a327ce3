"""Serving the reports beside the UI, since a browser follows no link from a site to a file."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from pipelines.store.home import HOST, Home


class _Pages(SimpleHTTPRequestHandler):
    def send_head(self) -> Any:
        # Another name for this address would be a website's, whose scripts could read the pages.
        local = self.headers.get("Host", "").rsplit(":", 1)[0] in (HOST, "localhost")
        # set_aside.parquet is a link into the store.
        inside = Path(self.translate_path(self.path)).resolve().is_relative_to(self.directory)
        return super().send_head() if local and inside else self.send_error(HTTPStatus.NOT_FOUND)

    def list_directory(self, path: Any) -> None:
        self.send_error(HTTPStatus.NOT_FOUND)

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-store")  # `current` may move to an older file
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serving_reports(home: Home) -> Iterator[None]:
    handler = partial(_Pages, directory=str(home.reports.resolve()))
    with ThreadingHTTPServer((HOST, home.reports_port), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
