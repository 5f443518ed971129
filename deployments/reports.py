"""Serve the runs' reports on loopback, since a page of the Prefect UI cannot link to a file."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote

# An answer's report shows its charts in frames.
_PAGE = re.compile(r"/([^/\\]+)/((?:report|chart(?:_\d+)?)\.html)")
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Cache-Control": "no-store",  # each edit rewrites the report
    "Content-Security-Policy": "sandbox allow-scripts allow-downloads",
}


def _page(outputs: Path, address: str) -> bytes | None:
    if found := _PAGE.fullmatch(unquote(address.partition("?")[0])):
        with suppress(OSError, ValueError):
            path = (outputs / found[1] / found[2]).resolve()
            if path.parent.parent == outputs.resolve() and path.name == found[2]:  # links, followed
                return path.read_bytes()
    return None


@contextmanager
def serving_reports(outputs: Path, port: int) -> Iterator[str]:
    """Yield the address. It has `port` if that is free, so that links outlive a restart."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            # Under any other name, the request is a web site's that points its own name here.
            ours = _LOOPBACK.fullmatch(self.headers.get("Host", ""))
            page = _page(outputs, self.path) if ours else None
            if page is None:
                why = "Only reports are served. Other files are in the run's folder"
                self.send_error(HTTPStatus.NOT_FOUND, explain=why)
                return
            self.send_response(HTTPStatus.OK)
            for name, value in (_HEADERS | {"Content-Length": str(len(page))}).items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(ConnectionError):  # the reader closed the tab
                self.wfile.write(page)

        def log_message(self, format: str, *args: Any) -> None:
            """The terminal is for the runs."""

    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    except (OSError, OverflowError):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
