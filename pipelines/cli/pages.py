"""Serving the reports beside the UI, since a browser follows no link from a site to a file."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pipelines.stages.reports import CURRENT
from pipelines.store.home import HOST, Home

_SWEPT = re.compile(r"(?:(?<=/trend/)|(?<=/review/))[0-9a-f]{20}(?=/(trend|[^/]+/review)\.html$)")
"""The version in the address of a page of which only the newest is kept."""


class _Pages(SimpleHTTPRequestHandler):
    def send_head(self) -> Any:
        # Another name for this address would be a website's, whose scripts could read the pages.
        local = self.headers.get("Host", "").rsplit(":", 1)[0] in (HOST, "localhost")
        # set_aside.parquet is a link into the store.
        page = Path(self.translate_path(self.path))
        if not local or not page.resolve().is_relative_to(self.directory):
            return self.send_error(HTTPStatus.NOT_FOUND)
        if page.suffix == ".html" and not page.exists() and (other := self._instead(page)):
            self.send_response(HTTPStatus.FOUND)
            self.send_header("Location", f"/{quote(other.as_posix())}")
            return self.end_headers()
        return super().send_head()

    def _instead(self, page: Path) -> Path | None:
        """For a link in Dagster's history: the newest trend or review, or else the index."""
        path = page.relative_to(self.directory).as_posix()
        newest = Path(_SWEPT.sub(CURRENT, path))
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
    handler = partial(_Pages, directory=str(home.reports.resolve()))
    with ThreadingHTTPServer((HOST, home.reports_port), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
