"""The explorer in a real browser, from the link that it prints; and what its server refuses."""

import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import segmentry
from segmentry.deployments.reports import serving_reports
from tests.deployments.test_deployments import laptop
from tests.support import SEGMENTRY, load, program, running, segments_in, until

NASTY = "<img src=x onerror=alert(1)>"


@contextmanager
def exploring(folder):
    with (
        running([*SEGMENTRY, "explore", folder], stdout=subprocess.PIPE, text=True) as served,
        sync_playwright() as playwright,
    ):
        page, faults = laptop(playwright, program("chromium")), []
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda own: "127.0.0.1" in own.url or faults.append(own.url))
        page.goto(served.stdout.readline().split()[1])
        yield page
        assert not faults


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def preview(page, **fields):
    for label, text in fields.items():
        page.get_by_role("dialog").get_by_label(label).fill(text)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()


@pytest.mark.system
def test_from_the_printed_link_to_a_saved_revision(shop, shop_run, tmp_path):
    folder = shutil.copytree(shop_run.folder, tmp_path / "first")
    spend, was = shop[0].groupby("customer_id").amount.sum(), segments_in(folder)
    with exploring(folder) as page:
        segments, found = page.locator("#segments label"), page.locator("b[role=status]")
        expect(segments).to_have_count(3)
        segments.first.get_by_role("checkbox").press("Space")  # by keyboard alone
        for key in ("Tab", "Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        preview(page, Name=NASTY)

        page.get_by_role("link", name="Compare").click()
        expect(page.get_by_role("region", name=re.compile("^Solution"))).to_have_count(
            len(shop_run.solutions)
        )
        button(page, "Take solution 1").click()
        expect(page.locator("#edits li")).to_have_text(["Take solution 1"])
        button(page, "Undo").click()
        expect(segments.first).to_contain_text(NASTY)

        page.get_by_role("link", name="Cross").click()
        expect(page.get_by_role("row", name="Mean")).to_contain_text(
            f"{spend[was == 2].mean():,.0f}"
        )
        expect(page.locator(".ytick", has_text=NASTY)).to_be_visible()
        page.get_by_role("link", name="Over time").click()
        expect(page.get_by_role("row", name=re.compile("New"))).to_be_visible()

        page.get_by_role("link", name="Map and members").click()
        expect(found).to_have_text("240 customers")
        box = page.locator(".map .nsewdrag").bounding_box()
        corners = np.array([[0.01, 0.01], [0.5, 0.01], [0.5, 0.99], [0.01, 0.99], [0.01, 0.05]])
        for n, (x, y) in enumerate(corners * [box["width"], box["height"]] + [box["x"], box["y"]]):
            page.mouse.move(x, y, steps=3)
            n or page.mouse.down()
        page.mouse.up()
        expect(found).not_to_have_text(re.compile("^(240|0) "))
        button(page, "Make a rule").click()
        expect(page.get_by_role("dialog")).to_contain_text("of your selection")
        page.keyboard.press("Escape")
        button(page, "Clear the lasso").click()

        page.get_by_label("Filter").fill("sum_amont > 12000")
        page.keyboard.press("Enter")
        expect(page.locator("#problem")).to_contain_text("Did you mean 'sum_amount'")
        page.get_by_label("Filter").fill("sum_amount > 12000")
        page.keyboard.press("Enter")
        whales = set(spend.index[spend > 12000])
        expect(found).to_have_text(f"{len(whales)} customers")
        with page.expect_download() as download:
            button(page, "Download").click()
        assert set(pd.read_csv(download.value.path(), dtype=str).entity) == whales
        button(page, min(whales)).click()
        expect(page.get_by_role("dialog")).to_contain_text("Where it was before")
        page.keyboard.press("Escape")
        button(page, "Make a rule").click()
        preview(page, Name="Whales")
        shown = page.locator("#segments b").all_inner_texts()
        assert page.evaluate("document.documentElement.scrollWidth") <= 1280

        button(page, "Save as a revision").click()
        expect(page.locator("#status")).to_contain_text("Saved as run-", timeout=180_000)
    (saved,) = tmp_path.glob("run-*")
    assert [persona["name"] for persona in load(saved, "personas.json").values()] == shown
    assert set(segments_in(saved).loc[lambda own: own == 3].index) == whales
    assert not (tmp_path / "latest").exists()


@pytest.mark.system
def test_a_paused_run_is_edited_and_approved_through_its_resume_call(client, blobs, tmp_path):
    folder, options = tmp_path / "run", {"checkpoint": "form", "review_timeout": 240}
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(segmentry.segment, blobs, out=folder, **options)
        until((folder / "result.json").exists)
        flow_run = load(folder, "result.json")["flow_run"]
        until(lambda: client.read_flow_run(flow_run).state.is_paused())
        with exploring(folder) as page:
            expect(page.locator("#saving")).to_contain_text("waits in Prefect")
            for n in (1, 2):
                page.locator("#segments input").nth(n).check()
            button(page, "Merge").click()
            preview(page, Name="Joined")
            expect(button(page, "Approve")).to_be_disabled()
            button(page, "Send the edits").click()
            expect(page.locator("#status")).to_contain_text("awaits approval", timeout=180_000)
            button(page, "Approve").click()
            expect(page.locator("#status")).to_have_text("Approved.", timeout=180_000)
        result = outcome.result()
    assert (result.status, result.reviewed_by) == ("approved", "explorer")
    assert (result.personas[1].name, result.personas[1].n_entities) == ("Joined", 80)
    assert client.read_flow_run(flow_run).state.is_completed()
    summaries = [
        a for a in client.read_artifacts() if (str(a.flow_run_id), a.key) == (flow_run, "personas")
    ]
    assert [summary.description for summary in summaries] == [
        "**The result.** Approved by a reviewer."
    ]


def test_members_need_the_token_and_the_pages_own_origin(shop_run):
    with (
        serving_reports(shop_run.folder.parent, 0, "secret") as url,
        httpx.Client(base_url=f"{url}/first", trust_env=False) as web,
    ):

        def status(**headers):
            return web.post("/api/members", json={}, headers=headers).status_code

        token = {"X-Token": "secret"}
        assert (status(**token), status(**token, Origin=url)) == (200, 200)
        assert (status(), status(**{"X-Token": "other"})) == (403, 403)
        assert status(**token, Origin="http://127.0.0.1:1") == status(**token, Origin="null") == 403
        assert status(**token, Host="elsewhere.test") == 404
        assert web.get("/explore").status_code == 403
        assert "secret" not in web.get("/report.html").text
        assert 'href="explore?token=secret#members=2"' in web.get("/report.html?token=secret").text
