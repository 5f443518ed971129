"""What a reviewer is shown of a run: on the form, on the terminal and in the report."""

import re

import pytest
from playwright.sync_api import sync_playwright

from segmentry.skills.segmentation.goal import ClauseReading
from segmentry.skills.segmentation.personas.profiles import Profile
from segmentry.skills.segmentation.report import charts
from segmentry.skills.segmentation.report.page import render_report
from segmentry.skills.segmentation.report.summary import summary_markdown
from segmentry.skills.segmentation.report.terminal import show_result
from segmentry.skills.segmentation.runs.result import Family, Subsegment
from segmentry.skills.segmentation.runs.stored import open_run
from segmentry.skills.words import percent
from tests.support import QUIET, load, program

BLANK = dict.fromkeys(["map", "curve", "outcomes", "timeline"], charts.ReportChart(b"", ""))


def report_of(result):
    stored = load(result.folder, "cluster_profiles.json")
    profiles = {n: Profile.model_validate(stored[str(n % len(stored))]) for n in result.personas}
    log = load(result.folder, "pipeline_log.json")
    return render_report(result, open_run(result.folder).plan, profiles, BLANK, log)


def test_the_reviewer_sees_value_stability_and_traits_after_the_warnings(shop_run, capsys):
    result = shop_run.but(warnings=["Reclustering changed nothing."])
    form = summary_markdown(result, BLANK, [], None)
    show_result(result)
    screen = capsys.readouterr().out
    for segment, profile in load(result.folder, "cluster_profiles.json").items():
        value = f"{percent(profile['value_share'])} of all"
        stability = result.segments[int(segment)].stability
        assert re.search(f"{value} spend · .*stability {stability:.2f}", form)
        assert all(f"- {trait}" in form for trait in result.personas[int(segment)].traits[:3])
        assert value in screen
    assert form.index("changed nothing") < form.index(result.personas[0].name)


def test_how_words_were_read_is_shown_everywhere_as_text(shop_run, capsys):
    readings = [
        ClauseReading(source="constraints", said="5 to 7 segments", read_as="from 5 to 7 segments"),
        ClauseReading(source="feedback", said="<i>only</i> [UK](x)", read_as=None),
    ]
    result = shop_run.but(readings=readings)
    show_result(result)
    form, report = summary_markdown(result, BLANK, [], None), report_of(result)
    for text in (capsys.readouterr().out, form, report):
        assert "Constraints “5 to 7 segments”: from 5 to 7 segments." in text
        assert re.search("Feedback “.*only.*UK.*”: not understood", text)
    assert "<i>" not in form + report and "[UK](x)" not in form


def test_alternatives_families_and_pieces_are_shown_everywhere_as_text(shop_run, capsys):
    result = shop_run.but(
        solutions=[each.but(view="<i>aisle mix") for each in shop_run.solutions],
        families=[Family(name="<i>Regulars", segments=[0, 2], share=0.65)],
        finer=[Subsegment(parent=1, name="<i>Owls", share=0.17, stability=0.9)],
    )
    show_result(result)
    form, report = summary_markdown(result, BLANK, [], None), report_of(result)
    for text in (capsys.readouterr().out, form, report):
        for shown in ("aisle mix”: 3 segments", "Regulars.*65%", "Owls.*17%", "split"):
            assert re.search(shown, text)
    assert "<i>" not in form + report


def test_unknown_words_are_not_blamed_on_the_data(shop_run):
    report = report_of(
        shop_run.but(must_haves_not_found=["VIP", "zorbs"], must_haves_not_understood=["zorbs"])
    )
    assert "“VIP” was not found" in report and "“zorbs” was not understood" in report
    assert "“zorbs” was not found" not in report


def test_a_merge_is_stated_on_its_card(shop_run):
    merged = shop_run.but(segment_of_part={1: 0, 2: 1, 3: 2, 4: 1})
    cards = report_of(merged).split("<article")[1:]
    assert ["Merged from 2 groups" in card for card in cards] == [False, True, False]


def test_the_legend_lies_outside_the_curves(shop_run, monkeypatch):
    monkeypatch.setattr(charts, "_png", lambda axes: axes)
    axes = charts._curve(shop_run).png
    axes.figure.draw_without_rendering()
    legend = axes.get_legend().get_window_extent()
    assert axes.bbox.y1 <= legend.y0 and legend.y1 <= axes.figure.bbox.y1


@pytest.mark.system
def test_wide_tables_can_be_read_on_a_phone(shop_run):
    nine = shop_run.but(
        n_segments=9,
        personas={n: shop_run.personas[n % 3] for n in range(9)},
        segments={n: shop_run.segments[n % 3] for n in range(9)},
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 390, "height": 800})
        for result, fits in ((shop_run, True), (nine, False)):
            page.set_content(report_of(result))
            page.locator("summary").click()
            assert page.evaluate("document.documentElement.scrollWidth") == 390
            moved = page.locator(".scroll").last.evaluate(
                "e => (e.scrollLeft = 9999, e.scrollLeft)"
            )
            assert (moved == 0) == fits
            row = page.locator(".figures").last.locator("tbody tr").first
            for cell in (row.locator("th"), row.locator("td").last):
                box = cell.bounding_box()
                assert 0 <= box["x"] <= 390 - box["width"]
