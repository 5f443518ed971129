"""Short ways to call the skills, and to look at a run."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.metrics import adjusted_rand_score
from typer.testing import CliRunner

from segmentry.cli.commands import app
from segmentry.skills.reading import sql
from segmentry.skills.reading.meaning.describing import Describer
from segmentry.skills.reading.read import read_table
from segmentry.skills.reading.roles import Choices, find_roles
from segmentry.skills.reading.table import Hints
from segmentry.skills.segmentation.features.build import build_features
from segmentry.skills.segmentation.features.planner import make_plan, profile_data, usual_recipes
from segmentry.skills.segmentation.fit.whole import fit_source
from segmentry.skills.segmentation.precedent import Precedent, continued
from segmentry.skills.segmentation.settings import FitSettings

ROOT = Path(__file__).parent.parent
PASSWORD = "s3cr3t-p@ss"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
SEGMENTRY = [sys.executable, "-m", "segmentry"]


def scratch():
    return Path(mkdtemp(dir=os.environ["PREFECT_HOME"]))


def saved(content, name="data.csv"):
    path = scratch() / name
    if isinstance(content, pd.DataFrame):
        content.to_parquet(path := path.with_suffix(".parquet"))
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(source, password=None, **hints):
    """Return the table's description and its values. Text, bytes and DataFrames are saved first."""
    is_content = isinstance(source, bytes | pd.DataFrame) or "\n" in str(source)
    folder = scratch()
    db = sql.connect(folder)
    table = read_table(
        db, str(saved(source) if is_content else source), Hints(**hints), folder, password
    )
    table = Describer(db, guessers=(), of_the_main_log=()).described(table, ["data"])
    return table, db.sql(
        f"SELECT {', '.join(map(sql.name, table.names))} FROM {table.relation}"
    ).df()


def roles_of(source, **choices):
    chosen = Choices(**choices)
    return find_roles(sql.connect(scratch()), read(source, types=chosen.types())[0], chosen)


def features_of(source, as_of=None, detailed=False, **choices):
    """Return the plan, and what it builds."""
    chosen, db = Choices(**choices), sql.connect(scratch())
    table = read(source, types=chosen.types())[0]
    data = profile_data(db, table, find_roles(db, table, chosen), as_of)
    plan = make_plan(data, usual_recipes(data, detailed))
    return plan, build_features(db, plan, table, plan.as_of)


def find_segments(data, previous=None, **options):
    """The whole fit, with no Prefect."""
    settings = FitSettings.parse({"data": saved(data), **options})
    return fit_source(Precedent(*continued(settings, str(previous or "none"))), scratch())


def load(folder, name):
    return json.loads((Path(folder) / name).read_text("utf-8"))


def segments_in(folder):
    return pd.read_parquet(Path(folder) / "assignments.parquet").set_index("entity").segment


def table_in(answer, name="table"):
    return pd.read_parquet(answer.folder / answer.artifacts[name])


def agreement(truth, found):
    return adjusted_rand_score(truth, found.loc[truth.index])


def steps(result):
    """The log as 'Agent', or 'Agent!' where it blocked."""
    log = load(result.folder, "pipeline_log.json")
    return [message["agent"] + "!" * (message["status"] == "blocked") for message in log]


def command(*words, cwd=None, **variables):
    return subprocess.run(
        [*SEGMENTRY, *map(str, words)],
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        cwd=cwd or scratch(),
        env={name: value for name, value in (os.environ | variables).items() if value is not None},
        timeout=300,
    )


@contextmanager
def running(words, whole_tree=True, **options):
    """A process that is killed at the end of the block."""
    process = subprocess.Popen(list(map(str, words)), start_new_session=True, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            for member in [process, *psutil.Process(process.pid).children(recursive=True)][
                : None if whole_tree else 1
            ]:
                with suppress(psutil.Error):
                    member.kill()
        process.wait()


def until(condition, seconds=180, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return value


class _Patient(httpx.HTTPTransport):
    def handle_request(self, request):
        for _ in range(40):
            if (reply := super().handle_request(request)).status_code != 503:
                break
            reply.read()
            time.sleep(0.25)
        return reply


def api_at(url):
    """A client that asks again, as Prefect's does, while the server's SQLite is busy."""
    return httpx.Client(base_url=url, timeout=120, transport=_Patient())


@contextmanager
def listening(command, port, **options):
    """Run a server for the duration, once it answers on this port of loopback."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet, **options) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            assert process.poll() is None, f"{command[0]} did not start"
            yield
        finally:
            process.kill()


def program(name, *also):
    """Find a system program, or skip. CI installs them all, and fails instead."""
    found = shutil.which(name) or next(
        (str(p) for glob in also for p in sorted(Path("/").glob(glob))), None
    )
    if found is None:
        (pytest.fail if os.environ.get("SEGMENTRY_TESTS_NEED_PROGRAMS") else pytest.skip)(
            f"{name} is not installed"
        )
    return found


def run_page(name):
    """Run a page's Python and its commands in turn, and check the lines that it shows of them."""
    page, names, commands = (ROOT / "docs" / name).read_text(), {}, 0
    steps = r"```python\n((?s:.*?))```|^\$ segmentry (.*)\n((?:[^$`\n].*\n)*)"
    for code, words, shown in re.findall(steps, page, re.M):
        if code:
            exec(code, names)
            continue
        done = CliRunner().invoke(app, shlex.split(words), catch_exceptions=False)
        commands += 1
        for line in shown.splitlines():
            assert line.removesuffix(" ...") in done.stdout, done.stdout
    return commands


def churners(n=2000):
    """New monthly customers leave, and so do those with many tickets."""
    rng = np.random.default_rng(0)
    tenure, tickets = rng.integers(1, 72, n), rng.poisson(0.8, n)
    contract = rng.choice(["Monthly", "Yearly"], n)
    risk = 0.04 + 0.5 * ((contract == "Monthly") & (tenure < 20)) + 0.35 * (tickets >= 2)
    return pd.DataFrame(
        {
            "customer_id": [f"C{i:04}" for i in range(n)],
            "contract": contract,
            "tenure": tenure,
            "support_tickets": tickets,
            "monthly_fee": rng.normal(60, 15, n).round(2),
            "churn": np.where(rng.random(n) < risk, "Yes", "No"),
        }
    )


def fading_log(n=700):
    """A year of orders by customers who each have a pace and a basket, and one day stop."""
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(n), rng.poisson(rng.gamma(2, 10, n)))
    day = rng.uniform(0, 366, len(who))
    log = pd.DataFrame(
        {
            "customer_id": [f"C{i:04}" for i in who],
            "timestamp": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D").floor("s"),
            "amount": rng.lognormal(rng.normal(3, 0.5, n)[who], 0.3).round(2),
        }
    )
    return log[day < rng.exponential(500, n)[who]].sort_values("timestamp", ignore_index=True)
