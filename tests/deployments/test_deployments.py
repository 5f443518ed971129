"""As a data engineer would: deploy, run on a worker, and review in a real browser."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from segmentry.deployments.server import free_port, is_up
from tests.support import QUIET, ROOT, SEGMENTRY, api_at, load, program, running, saved, until

PREFECT = Path(sys.executable).with_name("prefect")

pytestmark = pytest.mark.system


def laptop(playwright, chromium):
    """A browser that has never seen Prefect."""
    browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
    expect.set_options(timeout=30_000)
    return page


def resume(page):
    page.get_by_role("button", name="Open menu").first.click()
    page.get_by_role("menuitem", name="Resume").click()
    return page.get_by_role("dialog")


def choose(dialog, field, option):
    dialog.get_by_role("button", name=f"Select {field}").click()
    dialog.page.get_by_role("option", name=option).click()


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
        page = laptop(playwright, chromium)

        def open_form():
            assert until(next_state).is_paused()
            page.goto(f"{prefect_url.removesuffix('/api')}/v2/runs/flow-run/{run_id}")
            return resume(page)

        dialog = open_form()
        expect(dialog).to_contain_text("really there", timeout=30_000)
        expect(dialog.get_by_role("img", name="A map of the segments")).to_be_visible()
        choose(dialog, "Action", "rename")
        choose(dialog, "Segment", re.compile("^2: "))
        dialog.get_by_role("textbox", name="Name, number, rule or feedback").fill("Careful savers")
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


def test_from_the_link_that_serve_prints_to_an_approval_by_clicking(blobs, tmp_path):
    chromium, port = program("chromium"), free_port()
    home = f"http://127.0.0.1:{port}"
    variables = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    variables |= {"PREFECT_HOME": str(tmp_path / "home"), "PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    words = [*SEGMENTRY, "serve", saved(blobs), "--port", port]
    with (
        running(words, False, env=variables, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as up,
        sync_playwright() as playwright,
        api_at(f"{home}/api") as api,
    ):
        link = next(line for line in up.stdout if line.startswith("Segment: ")).split()[1]
        assert link.startswith(f"{home}/v2/")
        page = laptop(playwright, chromium)
        page.goto(link)
        page.get_by_role("button", name="Run", exact=True).click()
        page.get_by_role("menuitem", name="Custom run").click()
        page.locator("textarea").nth(1).fill("members")  # the entity follows the data
        with page.expect_response(re.compile("create_flow_run")) as created:
            page.get_by_role("button", name="Submit").click()
        assert created.value.ok, (created.value.status, created.value.text())
        run, forms = created.value.json(), set()

        def next_form():
            time.sleep(0.5)  # the run needs the processor more than this does
            state = api.get(f"/flow_runs/{run['id']}").json()["state"]
            assert state["type"] not in ("FAILED", "CRASHED", "COMPLETED"), state
            keys = state["state_details"].get("run_input_keyset")
            if keys and state["id"] not in forms:
                stored = api.get(f"/flow_runs/{run['id']}/input/{keys['description']}")
                forms.update([state["id"]] * stored.is_success)
                return stored.is_success

        page.goto("about:blank")  # or the UI's polling slows the run
        until(next_form)
        page.goto(link)
        page.get_by_role("link", name=run["name"]).first.click()
        page.wait_for_url(f"**/flow-run/{run['id']}*")
        page.reload()  # the address changes while the last page, and its menu, are still shown
        dialog = resume(page)
        expect(dialog.get_by_text(re.compile("70 members .* stability"))).to_be_in_viewport()
        choose(dialog, "Action", "merge")
        choose(dialog, "Segment", re.compile("^1: "))
        dialog.get_by_role("textbox").fill("Joined")
        dialog.get_by_role("button", name="Resume").click()

        until(next_form)  # the second segment was left out
        page.reload()
        dialog = resume(page)
        expect(dialog.get_by_text("Your last answer was not carried out")).to_be_in_viewport()
        expect(dialog.get_by_role("textbox")).to_have_value("Joined")
        expect(dialog.get_by_role("button", name="Select Action")).to_have_text("merge")
        choose(dialog, "Merge with", re.compile("^2: "))
        dialog.get_by_role("button", name="Resume").click()

        until(next_form)
        page.reload()
        resume(page).get_by_role("link", name="Open the full report").click()
        expect(page.locator("article", has_text="Joined")).to_contain_text("Merged from 2")
        page.get_by_role("link", name="List the 80 members").click()
        expect(page.locator("b[role=status]")).to_have_text("80 members")
        expect(page.locator("#saving")).to_contain_text("waits in Prefect")

        # In the V1 UI the description has room, and a list opens from the keyboard.
        page.goto(f"{home}/runs/flow-run/{run['id']}")
        page.add_locator_handler(page.get_by_role("button", name="Skip"), lambda skip: skip.click())
        page.get_by_role("button", name="Resume").first.click()
        expect(page.locator(".p-modal").get_by_text("really there")).to_be_in_viewport(ratio=1)
        page.locator(".p-modal .p-select-button").first.click()
        page.keyboard.press("ArrowDown")
        page.locator(".p-select-option", has_text="approve").click()
        page.get_by_role("button", name="Submit").click()
        until((tmp_path / "outputs/latest/result.json").exists)
    assert load(tmp_path / "outputs/latest", "personas.json")["1"]["name"] == "Joined"
    until(lambda: not is_up(f"{home}/api"))  # it does not outlive the command, even a killed one
