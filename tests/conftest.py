"""Shared fixtures: one real Prefect server, a scripted model, and data with known segments."""

import atexit
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from segmentry.deployments import server

# Before Prefect is imported: the tests get a home and a server of their own, and no real model.
HOME = tempfile.mkdtemp(prefix="segmentry-tests-")
atexit.register(shutil.rmtree, HOME, ignore_errors=True)
PORT = server.free_port()
for name in [
    name for name in os.environ if name.startswith("PREFECT_") or name.endswith("_API_KEY")
]:
    del os.environ[name]
os.environ |= {
    "PREFECT_HOME": HOME,
    "PREFECT_API_URL": f"http://127.0.0.1:{PORT}/api",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}
server.switch_telemetry_off()
server.collect_garbage_seldom()

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
import pytest  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

import segmentry  # noqa: E402
from segmentry.skills import threads  # noqa: E402
from segmentry.skills.segmentation.simulate import Kind, simulate_log  # noqa: E402
from tests.scripted import ScriptedModel  # noqa: E402
from tests.support import PASSWORD, listening, program  # noqa: E402

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

THREE_KINDS = (
    Kind(0.45, ticket=12, favourites=(0,), hour=9),
    Kind(0.35, ticket=30, favourites=(3,), weekend=0.8),
    Kind(0.20, ticket=150, favourites=(2,), pace=2.5, hour=20),
)


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if {"prefect_url", "postgres", "mariadb", "bucket"} & {*item.fixturenames}:
            item.add_marker(pytest.mark.system)


@pytest.fixture(autouse=True)
def one_thread():
    with threads.one_thread():
        yield


@pytest.fixture(scope="session")
def prefect_url():
    return server.launch(PORT, {"PREFECT_SERVER_UI_API_URL": "/api"})()


@pytest.fixture
def client(prefect_url):
    from prefect import get_client

    with get_client(sync_client=True) as client:
        yield client


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture(scope="session")
def shop():
    """A log of three kinds of customer, and each customer's kind."""
    log, truth = simulate_log(THREE_KINDS, entities=240, events=9_000, seed=1)
    return log.astype({"customer_id": str, "department": str}), truth


@pytest.fixture(scope="session")
def shop_file(shop, tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "orders.csv"
    shop[0].to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def shop_run(prefect_url, shop_file, tmp_path_factory):
    return segmentry.segment(shop_file, out=tmp_path_factory.mktemp("runs") / "first")


@pytest.fixture(scope="session")
def blobs():
    """A table of three far-apart groups, of 70, 50 and 30 rows in that order."""
    rng = np.random.default_rng(0)
    centres = np.repeat([[30, 20], [90, 20], [60, 80]], [70, 50, 30], axis=0)
    table = pd.DataFrame(rng.normal(centres, 4).round(2), columns=["income", "savings"])
    table.insert(0, "member_id", [f"m{n:03}" for n in range(len(table))])
    return table


@pytest.fixture(scope="session")
def cloud():
    """A table with no structure at all."""
    return pd.DataFrame(np.random.default_rng(0).normal(size=(150, 4)), columns=list("abcd"))


@pytest.fixture(scope="session")
def continuum():
    """One smooth scale among much noise. Its halves come out again, and shade into each other."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(0.55 * rng.normal(size=(300, 1)) + rng.normal(size=(300, 20))).add_prefix(
        "m"
    )


@pytest.fixture
def segment(prefect_url, tmp_path):
    """Run the whole flow, each time into a new folder."""
    return lambda data, **options: segmentry.segment(data, outputs=tmp_path / "outputs", **options)


@pytest.fixture(scope="session")
def postgres():
    tools = Path(program("initdb", "usr/lib/postgresql/*/bin/initdb")).resolve().parent
    folder, port = Path(tempfile.mkdtemp()), server.free_port()
    (folder / "password").write_text(PASSWORD)
    owner = "nobody" if os.geteuid() == 0 else None  # PostgreSQL will not run as root
    for path in (folder, folder / "password") if owner else ():
        shutil.chown(path, owner)

    def run(tool, *words):
        subprocess.run(
            [tools / tool, "-D", folder / "data", *words],
            user=owner,
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    run(
        "initdb",
        "-U",
        "shop",
        "-A",
        "scram-sha-256",
        "--pwfile",
        folder / "password",
        "--no-sync",
        "-E",
        "UTF8",
        "--locale=C",
    )
    run("pg_ctl", "-w", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start")
    yield f"postgresql://shop@127.0.0.1:{port}/postgres"
    run("pg_ctl", "-m", "immediate", "stop")
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def mariadb(tmp_path_factory):
    """With its usual collation, which ignores case."""
    daemon, folder = program("mariadbd", "usr/sbin/mariadbd"), tmp_path_factory.mktemp("mariadb")
    own, port = ["--no-defaults", f"--datadir={folder}/data", "--user=root"], server.free_port()
    subprocess.run([program("mariadb-install-db"), *own], check=True, capture_output=True)
    (folder / "start.sql").write_text(
        f"CREATE DATABASE shop CHARACTER SET utf8mb4;\n"
        f"GRANT ALL ON shop.* TO shop@localhost IDENTIFIED BY '{PASSWORD}';\n"
    )
    own += [
        f"--init-file={folder}/start.sql",
        f"--socket={folder}/s",
        "--innodb-flush-log-at-trx-commit=0",
    ]
    with listening([daemon, *own, "--bind-address=127.0.0.1", f"--port={port}"], port):
        yield f"mysql+pymysql://shop@127.0.0.1:{port}/shop"


@pytest.fixture
def ask(prefect_url, tmp_path):
    """Put a request to a team. Answers and threads go to a new folder for each test."""
    return lambda request=None, **options: segmentry.ask(
        request, **{"outputs": tmp_path / "outputs"} | options
    )


@pytest.fixture
def bucket(monkeypatch):
    from tests.bucket import serving

    with serving() as bucket:
        for name, value in bucket.variables.items():
            monkeypatch.setenv(name, value)
        yield bucket
