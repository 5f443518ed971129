"""A Prefect server to run against: the user's own, or else a temporary one on loopback.

Prefect can start a temporary server itself, but only once the flow is called. Ours starts while
the libraries load, ends when its parent does, and does not share a database with a run beside it.
"""

import atexit
import gc
import json
import os
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from urllib.parse import urljoin

from filelock import FileLock, Timeout

from segmentry.skills.errors import InputError

STARTUP_SECONDS = 180
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def switch_telemetry_off() -> None:
    """Call before Prefect is imported. A value that the user has set stays."""
    for name, value in NO_TELEMETRY.items():
        os.environ.setdefault(name, value)


def collect_garbage_seldom() -> None:
    """For a process of our own. The libraries leave millions of objects that live to the end:
    collecting less often, and not at all on the way out, saves seconds."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def configured_url() -> str | None:
    switch_telemetry_off()
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_up(url: str) -> bool:
    try:
        with _direct.open(f"{url}/health", timeout=5):
            return True
    except OSError:
        return False


def current_ui(ui: str) -> str:
    """The address of a server's V2 UI, if it says that it has one. Any other deep link opens V1."""
    try:
        with _direct.open(f"{ui}/ui-settings", timeout=10) as reply:
            return urljoin(ui, json.load(reply)["v2_base_url"] or ui).rstrip("/")
    except (OSError, ValueError, KeyError, TypeError):
        return ui


def launch(port: int, variables: dict[str, str]) -> Callable[[], str]:
    """Start a server that lives as long as this process. The result waits for its URL."""
    log = TemporaryFile()  # noqa: SIM115
    command = [sys.executable, "-P", "-m", __name__, str(port)]
    server = subprocess.Popen(
        command,
        env=os.environ | variables,
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        start_new_session=True,
    )

    @atexit.register
    def stop() -> None:
        server.terminate()
        try:
            server.wait(10)
        except subprocess.TimeoutExpired:
            server.kill()

    def wait() -> str:
        url, deadline = f"http://127.0.0.1:{port}/api", time.monotonic() + STARTUP_SECONDS
        while not is_up(url):
            if server.poll() is not None or time.monotonic() > deadline:
                log.seek(0)
                cause = log.read().decode(errors="replace").strip()[-600:] or "it took too long"
                raise InputError(
                    f"Prefect's server did not start ({cause}). Check PREFECT_HOME, or set "
                    "PREFECT_API_URL."
                )
            time.sleep(0.05)
        return url

    return wait


@cache
def _temporary() -> Callable[[], str]:
    from prefect.settings import get_current_settings

    variables = {
        "PREFECT_UI_ENABLED": "0",
        "PREFECT__SERVER_EPHEMERAL": "1",
        "PREFECT__SERVER_FINAL": "1",
    }
    home = Path(get_current_settings().home)
    home.mkdir(parents=True, exist_ok=True)
    lock = FileLock(home / "segmentry-server.lock", timeout=0, thread_local=False)
    try:
        lock.acquire()
        atexit.register(lock.release)
    except Timeout:  # two servers on one SQLite file lose records
        spare = TemporaryDirectory()
        atexit.register(spare.cleanup)
        variables["PREFECT_HOME"] = spare.name
    return launch(free_port(), variables)


def warm_up() -> None:
    """Begin to start the temporary server, if one will be needed."""
    if configured_url() is None:
        _temporary()


def meanwhile_import(*modules: str) -> None:
    """Spend the wait for the temporary server on libraries that the run will need later."""
    for module in modules if configured_url() is None else ():
        import_module(module)


@contextmanager
def connected() -> Iterator[None]:
    from prefect.settings import PREFECT_API_URL, temporary_settings

    if url := configured_url():
        from prefect import get_client

        with get_client(sync_client=True) as client:
            if error := client.api_healthcheck():
                raise InputError(
                    f"The Prefect server at {url} does not answer ({type(error).__name__}). Start "
                    "it, or unset PREFECT_API_URL to use a temporary one."
                )
        yield
    else:
        with temporary_settings({PREFECT_API_URL: _temporary()()}):
            yield


def _serve(port: int) -> None:
    def end_with_parent() -> None:
        sys.stdin.read()
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    collect_garbage_seldom()
    import uvicorn
    from prefect.server.api.server import create_app

    from segmentry.deployments.retrying import retrying

    uvicorn.run(retrying(create_app()), host="127.0.0.1", port=port, log_level="error")


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
