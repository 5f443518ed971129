"""As in production: a worker whose runs share only a bucket, a restart, and dbt."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import duckdb
import pytest
import yaml

import segmentry
from segmentry.deployments.server import free_port, is_up
from segmentry.flows.events import WAITING
from segmentry.flows.people import POLL_SECONDS
from tests.support import (
    ROOT,
    SEGMENTRY,
    api_at,
    command,
    load,
    program,
    running,
    saved,
    scratch,
    segments_in,
    until,
)

PREFECT = Path(sys.executable).with_name("prefect")
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

pytestmark = pytest.mark.system


def approve(api, run_id):
    """As soon as the run shows its form."""

    def resumed():
        state = api.get(f"/flow_runs/{run_id}").json()["state"]
        assert state["type"] not in ("FAILED", "CRASHED", "COMPLETED"), state
        answer = {"run_input": {"action": "approve"}}
        sent = state["type"] == "PAUSED" and api.post(f"/flow_runs/{run_id}/resume", json=answer)
        return sent and sent.json().get("status") == "ACCEPT"

    until(resumed, pause=0.5)


def ending(api, run_id):
    def ended():
        state = api.get(f"/flow_runs/{run_id}").json()["state"]
        return state["type"] in ("FAILED", "CRASHED", "COMPLETED") and state

    return until(ended, pause=0.5)


def events(api, wanted):
    return api.post("/events/filter", json={"filter": wanted}).json()["events"]


def test_refit_approval_scoring_drift_and_the_automations_refit(
    prefect_url, bucket, blobs, tmp_path
):
    """The example for containers, on a process pool that gives each run a new folder."""
    project = yaml.safe_load((ROOT / "prefect.container.yaml").read_text())
    for deployment in project["deployments"]:
        deployment["name"] += "-box"
        deployment["work_pool"] = {"name": "boxes"}
    project["pull"] = [{"prefect.deployments.steps.run_shell_script": {"script": "true"}}]
    (tmp_path / "prefect.yaml").write_text(yaml.safe_dump(project))
    for words in (["work-pool", "create", "boxes", "--type", "process"], ["deploy", "--all"]):
        subprocess.run([PREFECT, "--no-prompt", *words], cwd=tmp_path, check=True, **QUIET)
    bucket.put("raw/orders.csv", blobs)
    worker = [PREFECT, "worker", "start", "--pool", "boxes"]
    variables = os.environ | {"PREFECT_WORKER_QUERY_SECONDS": "1"}
    with (
        running(worker, cwd=tmp_path, env=variables, **QUIET),
        api_at(prefect_url) as api,
    ):
        refit, scoring = (
            api.get(f"/deployments/name/{name}-box").json()["id"]
            for name in ("segment/refit", "score/latest")
        )

        def start(deployment):
            home = {"job_variables": {"env": {"PREFECT_HOME": str(scratch())}}}
            return api.post(f"/deployments/{deployment}/create_flow_run", json=home).json()["id"]

        approve(api, first := start(refit))
        assert ending(api, first)["name"] == "Completed"
        before = bucket.get("segments/latest").decode()

        bucket.put("raw/orders.csv", blobs[45:])
        assert "Drift" in ending(api, start(scoring))["message"]
        others = {"flow_runs": {"deployment_id": {"any_": [refit]}, "id": {"not_any_": [first]}}}
        (second,) = until(lambda: api.post("/flow_runs/filter", json=others).json(), pause=0.5)
        assert second["created_by"]["type"] == "AUTOMATION"
        approve(api, second["id"])
        assert ending(api, second["id"])["name"] == "Completed"
        after = bucket.get("segments/latest").decode()
        result = json.loads(bucket.get(f"segments/{after}/result.json"))
        assert result["changes"]["previous"] == f"s3://shop/segments/{before}"
        assert [result["personas"][n]["n_entities"] for n in "012"] == [25, 50, 30]

        for name in ("segmentry.review.waiting", "segmentry.run.published"):
            wanted = {
                "event": {"name": [name]},
                "resource": {"labels": {"prefect.resource.name": after}},
            }
            (event,) = until(partial(events, api, wanted), 30, pause=0.5)
            assert event["payload"]["folder"] == f"s3://shop/segments/{after}"

        bucket.s3.delete_object(Bucket="shop", Key="segments/latest")
        lost = ending(api, start(refit))
        assert lost["type"] == "FAILED" and "would renumber everyone" in lost["message"]
    assert not list(tmp_path.rglob("result.json"))


def test_the_automation_in_the_docs_is_one_that_prefect_accepts(client):
    from prefect.events.schemas.automations import AutomationCore

    page = (ROOT / "docs/deploying.md").read_text()
    automation = AutomationCore(
        **yaml.safe_load(re.search(r"```yaml\n(name: tell.*?)```", page, re.S)[1])
    )
    assert automation.trigger.expect == {WAITING}


def test_a_paused_run_outlasts_a_restart_of_the_server(blobs, tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}/api"
    variables = os.environ | {"PREFECT_HOME": str(tmp_path), "PREFECT_API_URL": url}
    # Few retries, so that Prefect soon gives up on the pause. With none, a busy SQLite ends a run.
    variables |= {"PREFECT_UI_ENABLED": "0", "PREFECT_CLIENT_MAX_RETRIES": "2"}
    variables |= {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING"}
    server = [PREFECT, "server", "start", "--port", port]
    words = [*SEGMENTRY, "run", saved(blobs), "--checkpoint", "form", "--out", tmp_path / "run"]
    log = tmp_path / "log"

    def asking():
        assert process.poll() is None, log.read_text()
        paused = {"flow_runs": {"state": {"type": {"any_": ["PAUSED"]}}}}
        for run in api.post("/flow_runs/filter", json=paused).json():
            form = run["state"]["state_details"]["run_input_keyset"]["description"]
            return api.get(f"/flow_runs/{run['id']}/input/{form}").is_success and run

    with ExitStack() as stack, api_at(url) as api:
        with running(server, env=variables, **QUIET):
            until(lambda: is_up(url))
            said = stack.enter_context(log.open("w"))
            process = stack.enter_context(running(words, env=variables, stdout=said, stderr=said))
            run = until(asking, pause=0.5)
            time.sleep(POLL_SECONDS)
        until(lambda: "does not answer" in log.read_text() or process.poll() is not None)
        with running(server, env=variables, **QUIET):
            until(lambda: is_up(url))
            approve(api, run["id"])
            assert process.wait(120) == 0 and ending(api, run["id"])["name"] == "Completed"
    assert load(tmp_path / "run", "result.json")["reviewed_by"] == "form"


def test_dbt_builds_the_model_and_its_tests_pass(prefect_url, blobs, tmp_path):
    dbt, jinja = program("dbt"), "{{ 1 / 0 }} {% raw %}"
    table = blobs.rename(columns={"income": f"income {jinja}"})
    result = segmentry.segment(table, outputs=tmp_path / "outputs")
    target = {"type": "duckdb", "path": "shop.duckdb"}
    files = {
        "dbt_project.yml": {"name": "shop", "profile": "shop"},
        "profiles.yml": {"shop": {"target": "dev", "outputs": {"dev": target}}},
    }
    for name, content in files.items():
        (tmp_path / name).write_text(yaml.safe_dump(content))
    words = ["export", "latest", "--dialect", "duckdb", "--source", "ref('members')", "--dbt", "."]
    for _ in range(2):  # as after a refit
        assert command(*words, cwd=tmp_path).returncode == 0
    (tmp_path / "models/members.sql").write_text(f"SELECT * FROM '{saved(table)}'")
    built = subprocess.run(
        [dbt, "build", "--no-version-check", "--no-send-anonymous-usage-stats", "--warn-error"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert built.returncode == 0 and "PASS=7" in built.stdout, built.stdout
    with duckdb.connect(tmp_path / "shop.duckdb") as db:
        found = dict(db.sql("SELECT entity, segment FROM segments").fetchall())
    assert found == segments_in(result.folder).to_dict()

    (tmp_path / "models/segments.sql").write_text("SELECT 'mine'")
    assert "is not ours" in command(*words, cwd=tmp_path).stderr
