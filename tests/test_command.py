import json
import re
import shutil
import subprocess
import sys
import textwrap
import zipfile

import pytest
from prefect import flow

from segmentry import Settings
from segmentry.skills.segmentation.personas.profiles import Profile
from segmentry.tasks.agent import Run
from segmentry.tasks.workspace import Workspace
from tests.support import ROOT, command, load, saved, scratch, segments_in


def test_help_loads_no_heavy_library():
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "segmentry", "run", "--help"],
        capture_output=True,
        text=True,
        cwd=scratch(),
    )
    assert "--must-have" in loaded.stdout
    assert not re.search(
        r"\| +(prefect|pandas|numpy|sklearn|duckdb|torch|litellm)$", loaded.stderr, re.M
    )


def test_inspect_needs_no_prefect(shop_file, shop):
    done = command("inspect", shop_file, "--json", PREFECT_API_URL="http://127.0.0.1:9/api")
    reading = json.loads(done.stdout)
    assert (reading["rows"], reading["kind"], reading["entities"]) == (len(shop[0]), "events", 240)
    assert reading["columns"]["amount"]["mean"] == pytest.approx(shop[0].amount.mean())
    assert reading["columns"]["timestamp"]["max"] == shop[0].timestamp.max().isoformat()
    assert "its name is that of an amount" in command("inspect", shop_file).stdout


@pytest.mark.parametrize(
    "words, cause",
    [
        (["run"], "No data was given"),
        (["run", "x.csv", "--k", "one"], "--k 'one'"),
        (["run", "x.csv", "--config", "none.yaml"], "none.yaml cannot be read"),
        (["inspect", "[bold]x.csv"], "[bold]x.csv was not found"),
        (["review", "x", "--approve", "--k", "3"], "or edits"),
    ],
)
def test_unusable_input_is_exit_2_with_no_traceback(words, cause):
    done = command(*words)
    assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr


@pytest.mark.system
def test_the_number_of_threads_changes_nothing(shop_run, shop_file, tmp_path):
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "3")
    header, *rows = shop_file.read_text().splitlines()
    done = command(
        "run", saved("\n".join([header, *reversed(rows)])), "--out", tmp_path / "run", **threads
    )
    assert done.returncode == 0 and str(tmp_path / "run/report.html") in done.stdout
    assert done.stdout.split()[0] == "Natural."
    assert segments_in(tmp_path / "run").equals(segments_in(shop_run.folder))
    assert load(tmp_path / "run", "personas.json") == load(shop_run.folder, "personas.json")


@pytest.mark.system
def test_the_wheel_holds_everything_and_its_demo_runs_outside_the_checkout(prefect_url, tmp_path):
    packages = ["segmentry", "flows", "tasks", "skills", "deployments"]
    for name in packages:
        shutil.copytree(ROOT / name, tmp_path / "source" / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "source")
    subprocess.run(
        [
            sys.executable,
            "-m",
            "build",
            "--no-isolation",
            "--outdir",
            tmp_path,
            tmp_path / "source",
        ],
        check=True,
        capture_output=True,
        cwd=tmp_path,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        held = {name.removeprefix("segmentry/") for name in wheel.namelist()}
    sources = [
        p
        for name in packages
        for p in (ROOT / name).rglob("*")
        if p.is_file() and p.suffix != ".pyc"
    ]
    assert {str(p.relative_to(ROOT)).removeprefix("segmentry/") for p in sources} <= held

    done = command("demo", "--out", tmp_path / "demo", PYTHONPATH=str(tmp_path / "site"))
    result = load(tmp_path / "demo", "result.json")
    assert (done.returncode, result["structure"], result["n_segments"]) == (0, "natural", 5)


def python_block(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    return "\n".join(map(textwrap.dedent, blocks))


def test_the_docs_python_example_runs(prefect_url, shop, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(python_block("running.md"), {"orders": shop[0]})
    assert "No drift" in capsys.readouterr().out


def test_the_docs_new_agent_runs(shop_run, tmp_path):
    namespace = {}
    exec(python_block("architecture.md"), namespace)
    run = Run(settings=Settings(), workspace=Workspace(folder=tmp_path), fingerprint="")
    profiles = {
        int(n): Profile(**p) for n, p in load(shop_run.folder, "cluster_profiles.json").items()
    }
    clustering = namespace["Clustering"].model_construct(profiles=profiles)
    reach = flow(lambda: namespace["check_reach"](run, clustering), name="docs")()
    assert reach.smallest == segments_in(shop_run.folder).value_counts().min()
    assert run.messages[0].agent == "ReachChecker"
