"""As a data engineer would: deploy, run on a worker, and review in a real browser."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from segmentry.deployments.server import free_port, is_up
from tests.support import QUIET, ROOT, SEGMENTRY, load, program, running, saved, until

PREFECT = Path(sys.executable).with_name("prefect")

pytestmark = pytest.mark.system


def test_deploy_from_prefect_yaml_then_rename_and_approve_in_chromium(
    prefect_url, client, blobs, tmp_path
):
    chromium = program("chromium")
    shutil.copy(ROOT / "prefect.yaml", tmp_path)
    shutil.copytree(ROOT / "flows", tmp_path / "flows")
    data = (
        tmp_path
        / yaml.safe_load((ROOT / "prefect.yaml").read_text())["deployments"][0]["parameters"][
            "settings"
        ]["data"]
    )
    data.parent.mkdir(parents=True)
    blobs.to_csv(data, index=False)
    for words in (["work-pool", "create", "segmentry", "--type", "process"], ["deploy", "--all"]):
        subprocess.run(
            [PREFECT, "--no-prompt", *words], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL
        )
    deployment = client.read_deployment_by_name("segment/refit")
    assert deployment.schedules[0].schedule.cron == "0 6 1 * *"
    run_id = client.create_flow_run_from_deployment(deployment.id).id
    scoring = client.read_deployment_by_name("score/latest")
    pauses = set()

    def next_state():
        state = client.read_flow_run(run_id).state
        key = state.state_details.pause_key
        if state.is_final() or (state.is_paused() and key not in pauses):
            pauses.add(key)
            return state

    worker = [PREFECT, "worker", "start", "--pool", "segmentry"]
    variables = os.environ | {"PREFECT_WORKER_QUERY_SECONDS": "1"}
    with (
        running(worker, cwd=tmp_path, env=variables, stdout=subprocess.DEVNULL),
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page(
            viewport={"width": 1200, "height": 1700}
        )
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())

        def open_form():
            assert until(next_state).is_paused()
            page.goto(f"{prefect_url.removesuffix('/api')}/v2/runs/flow-run/{run_id}")
            page.get_by_role("button", name="Open menu").first.click()
            page.get_by_role("menuitem", name="Resume").click()
            return page.get_by_role("dialog")

        def choose(dialog, field, option):
            dialog.get_by_role("button", name=f"Select {field}").click()
            page.get_by_role("option", name=option).click()

        dialog = open_form()
        expect(dialog).to_contain_text("really there", timeout=30_000)
        expect(dialog.get_by_role("img", name="A map of the segments")).to_be_visible()
        choose(dialog, "Action", "rename")
        choose(dialog, "Segment", re.compile("^2: "))
        dialog.get_by_role("textbox", name="New name").fill("Careful savers")
        dialog.get_by_role("button", name="Resume").click()

        dialog = open_form()
        expect(dialog).to_contain_text("2: Careful savers", timeout=30_000)
        choose(dialog, "Action", "approve")
        dialog.get_by_role("button", name="Resume").click()
        assert until(next_state).is_completed()

        run_id = client.create_flow_run_from_deployment(scoring.id).id
        assert until(next_state).is_completed()

    latest = tmp_path / "outputs/latest"
    assert load(latest, "result.json")["reviewed_by"] == "form"
    assert load(latest, "personas.json")["2"]["name"] == "Careful savers"
    (scored,) = (tmp_path / "outputs").glob("score-*")
    for path in (latest / "report.html", latest / "assignments.csv", scored / "assignments.csv"):
        assert "Careful savers" in path.read_text("utf-8")


def test_serve_starts_a_server_says_where_to_click_and_runs(blobs, tmp_path):
    import httpx

    port = free_port()
    url = f"http://127.0.0.1:{port}/api"
    variables = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    variables |= {"PREFECT_HOME": str(tmp_path / "home"), "PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    words = [*SEGMENTRY, "serve", saved(blobs), "--port", port, "--checkpoint", "auto"]
    with running(
        words, False, env=variables, cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as process:
        link = next(line for line in process.stdout if line.startswith("Segment: ")).split()[1]
        assert link.startswith(f"http://127.0.0.1:{port}/")
        httpx.post(
            f"{url}/deployments/{link.rsplit('/', 1)[1]}/create_flow_run", json={}, timeout=120
        ).raise_for_status()
        until((tmp_path / "outputs/latest/result.json").exists)
    until(lambda: not is_up(url))  # the server does not outlive the command, even a killed one
