"""A finished run is continued with edits, and presented."""

import shutil
import zipfile

import openpyxl
import pandas as pd
import pptx
import pytest
from typer.testing import CliRunner

import segmentry
from benchmarks.cases import tickets
from benchmarks.export import answer, query_of
from segmentry import InputError
from segmentry.cli.commands import app
from segmentry.skills.segmentation.runs.stored import open_run
from tests.support import ROOT, find_segments, load, segments_in

NASTY = "=1+1 <b>&\x07"


def names(result):
    return {persona.name: n for n, persona in result.personas.items()}


@pytest.fixture(scope="module")
def revised(shop_run, tmp_path_factory):
    before = {path: path.read_bytes() for path in shop_run.folder.rglob("*") if path.is_file()}
    out = tmp_path_factory.mktemp("revised") / "run"
    words = ["revise", shop_run.folder, "--merge", 0, 1, "--rename", f"1={NASTY}", "--out", out]
    words += ["--rule", "Whales=sum_amount > 20000", "--split", 2]
    done = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
    assert done.exit_code == 0 and all(p.read_bytes() == was for p, was in before.items())
    return open_run(out)


def test_several_edits_hold_in_the_run_in_scoring_in_sql_and_in_a_refit(shop, shop_run, revised):
    log, was, now = shop[0], segments_in(shop_run.folder), revised.segments
    spend, numbers = log.groupby("customer_id").amount.sum(), names(revised)
    whales = spend.index[spend > 20000]
    assert set(now.index[now == numbers["Whales"]]) == set(whales) and len(whales) > 3
    assert set(now.drop(whales)[was < 2]) == {numbers[NASTY]} == {0}  # the merged one's number
    assert now.drop(whales)[was == 2].nunique() == 2
    assert revised.result["revises"] == str(shop_run.folder)
    assert (revised.folder.parent / "latest").resolve() == revised.folder

    assert segmentry.score(revised.folder, log).assignments.segment.tolist() == now.tolist()
    found = answer(query_of(revised, "duckdb", None).sql, {"data": log}, None)
    assert found.segment.sort_index().to_dict() == now.to_dict()
    richer = log.assign(amount=log.amount * 1.25)
    refit = find_segments(richer, previous=revised.folder)
    assert names(refit) == numbers
    segments = refit.assigned.segment
    assert set(segments.index[segments == numbers["Whales"]]) == set(spend.index[spend > 16000])


def test_a_rule_that_nobody_meets_this_month_waits_and_one_with_no_feature_stops(shop, revised):
    refit = find_segments(shop[0].assign(amount=shop[0].amount / 50), previous=revised.folder)
    assert "Whales" not in names(refit) and any("nobody meets" in w for w in refit.warnings)
    stored = ROOT / "tests/formats/3-revised"
    table = pd.read_parquet(stored / "data.parquet").rename(columns={"plan": "tier"})
    with pytest.raises(InputError, match="'Paying rich' reads 'plan="):
        find_segments(table, previous=stored / "run", describe_only="tier", dictionary="none")


def test_the_timeline_is_what_scoring_gave_on_that_day(shop, revised):
    month = revised.summary.timeline[-4]
    then = segmentry.score(revised.folder, shop[0], as_of=month.as_of).assignments.segment
    assert {n: size for n, size in month.sizes.items() if size} == then.value_counts().to_dict()
    assert "Over time" in (revised.folder / "report.html").read_text("utf-8")


def test_another_solution_is_what_was_listed_and_a_refit_keeps_it(shop, shop_run, tmp_path):
    listed = shop_run.solutions[-1]
    options = {"solution": len(shop_run.solutions) - 1, "experiment": True}
    result = segmentry.revise(shop_run.folder, out=tmp_path / "run", **options)
    assert (result.n_segments, result.stability) == (listed.n_segments, listed.stability)
    assert not (tmp_path / "latest").exists()
    refit = find_segments(shop[0], previous=result.folder)
    assert names(refit) == names(result)
    assert (refit.assigned.segment == segments_in(result.folder)[refit.assigned.index]).mean() > 0.9


def test_a_refused_edit_leaves_nothing(prefect_url, tmp_path):
    run = shutil.copytree(ROOT / "tests/formats/3-revised/run", tmp_path / "run")
    with pytest.raises(InputError, match="Did you mean 'income'"):
        segmentry.revise(run, merge=[0, 1], rule={"Odd": "incme > 5"})
    with pytest.raises(InputError, match="No edit"):
        segmentry.revise(run)
    assert list(tmp_path.iterdir()) == [run]


@pytest.mark.parametrize("name, edit", [("1", {"k": 3}), ("2-forecast", {"rename": "0=Fading"})])
def test_a_run_of_an_earlier_release_is_revised(prefect_url, name, edit, tmp_path):
    stored = ROOT / "tests/formats" / name / "run"
    result = segmentry.revise(stored, out=tmp_path / "run", **edit)
    assert result.n_segments == edit.get("k", load(stored, "result.json")["n_segments"])
    assert ("Fading" in names(result)) == ("rename" in edit)
    assert (result.outcome is None) == (name == "1")


def test_topics_are_revised_from_their_texts_which_the_run_does_not_keep(segment, tmp_path):
    table = tickets(300, 0)[0]
    first = segment(table)
    with pytest.raises(InputError, match="keeps no text"):
        segmentry.revise(first.folder, table[::-1], merge=[0, 1])
    result = segmentry.revise(first.folder, table, merge=[0, 1])
    theirs = {word.word for n in (0, 1) for word in first.personas[n].words}
    assert result.personas[0].words[0].word in theirs
    assert not (result.folder / "texts.parquet").exists()


def test_the_deck_and_the_workbook_hold_the_runs_figures_and_text_stays_text(
    shop, revised, tmp_path
):
    deck, book = tmp_path / "a.pptx", tmp_path / "a.xlsx"
    segmentry.export(revised.folder, slides=deck, workbook=book)
    slides = list(pptx.Presentation(deck).slides)
    titles = [slide.shapes.title.text.strip() for slide in slides]
    assert {"Whales", "=1+1 <b>&", "How far to trust this"} <= set(titles)
    spend = shop[0].groupby("customer_id").amount.sum()
    (chart,) = (shape.chart for shape in slides[1].shapes if shape.has_chart)
    shares = spend.groupby(revised.segments).sum() / spend.sum()
    assert list(chart.plots[0].series[1].values) == pytest.approx(shares.tolist(), abs=1e-4)
    with zipfile.ZipFile(deck) as parts:
        inner = [parts.open(name) for name in parts.namelist() if name.endswith(".xlsx")]
        books = [openpyxl.load_workbook(own) for own in (book, *inner)]
    cells = [cell for own in books for sheet in own for row in sheet for cell in row]
    assert len(books) > 5 and not any(cell.data_type == "f" for cell in cells)

    sheets = pd.read_excel(book, None)
    assert sheets["Members"].set_index("entity").segment.to_dict() == revised.segments.to_dict()
    (row,) = sheets["Cross-tabs"].query("Variable == 'Total spend' and Level == 'Mean'").to_numpy()
    means = spend.groupby(revised.segments).mean()
    assert row[3::3].tolist() == pytest.approx(means.tolist(), rel=1e-5)
    assert row[4:6].tolist() == ["▼", round(100 * means[0] / spend.mean())]
    with pytest.raises(InputError, match=r"ending in \.pptx"):
        segmentry.export(revised.folder, slides=book)
