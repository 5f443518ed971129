"""Serve the reports and the explorer on loopback. A page of Prefect's cannot link to a file."""

import re
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from importlib.resources import files
from pathlib import Path

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles

from segmentry.deployments.explorer_api import explorer_routes
from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.report.page import with_explorer
from segmentry.skills.storage.store import RESULT

STATIC = Path(str(files("segmentry.skills.segmentation.explorer"))) / "static"
_PAGE = re.compile(r"(report|chart(_\d+)?)\.html")  # an answer's report has its charts in frames
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {
    "Cache-Control": "no-store",  # each edit rewrites the report
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data: blob:; frame-ancestors 'none'",
}
_SANDBOX = {"Content-Security-Policy": "sandbox allow-scripts allow-downloads"}
_NOT_SERVED = "Only reports are served. Other files are in the run's folder."


def _file(outputs: Path, run: str, name: str) -> Path:
    with suppress(OSError, ValueError):
        path = (outputs / run / name).resolve()  # links, followed
        if path.parent.parent == outputs.resolve() and path.name == name and path.is_file():
            return path
    raise HTTPException(404, _NOT_SERVED)


def application(outputs: Path, token: str, open_reports: bool, data: str | None) -> FastAPI:
    """A report has no row of data, so with `open_reports` it needs no token."""
    app = FastAPI(openapi_url=None)

    def has_token(request: Request) -> bool:
        given = request.headers.get("X-Token") or request.query_params.get("token", "")
        return secrets.compare_digest(given.encode(), token.encode())

    def require_token(request: Request) -> None:
        if not has_token(request):
            raise HTTPException(403, "Open the whole link that Segmentry gave, with its token.")

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        # Under any other name, the request is a web site's that points its own name here.
        host = request.headers.get("Host", "")
        if not _LOOPBACK.fullmatch(host):
            return PlainTextResponse(_NOT_SERVED, 404)
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("Requests from other sites are refused.", 403)
        response = await answer(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.exception_handler(InputError)
    def refuse(_request: Request, error: InputError) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    @app.get("/static/plotly.js")
    def plotly() -> Response:
        library = Path(str(files("plotly"))) / "package_data/plotly.min.js"
        return FileResponse(library, headers={"Cache-Control": "max-age=86400"})

    app.mount("/static", StaticFiles(directory=STATIC))
    routes = explorer_routes(lambda run: _file(outputs, run, RESULT).parent, data)
    app.include_router(routes, prefix="/{run}/api", dependencies=[Depends(require_token)])

    @app.get("/{run}/explore", dependencies=[Depends(require_token)])
    def explore(run: str) -> Response:
        _file(outputs, run, RESULT)
        return FileResponse(STATIC / "index.html")

    @app.get("/{run}/{name}")
    def report(run: str, name: str, request: Request) -> Response:
        if not _PAGE.fullmatch(name):
            raise HTTPException(404, _NOT_SERVED)
        if not open_reports:
            require_token(request)
        page = _file(outputs, run, name).read_text("utf-8")
        return HTMLResponse(
            with_explorer(page, token) if has_token(request) else page, 200, _SANDBOX
        )

    return app


@contextmanager
def serving_reports(
    outputs: Path, port: int, token: str, open_reports: bool = True, data: str | None = None
) -> Iterator[str]:
    """Yield the address. It has `port` if that is free, so that links outlive a restart."""
    try:
        listening = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError):
        listening = socket.create_server(("127.0.0.1", 0))
    app = application(outputs, token, open_reports, data)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off"))
    # In this context, whose settings say which Prefect server is ours.
    thread = threading.Thread(
        target=copy_context().run, args=(server.run, [listening]), daemon=True
    )
    with listening:
        thread.start()
        try:
            yield f"http://127.0.0.1:{listening.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(5)
