"""One file and one row are enough for a new strategy."""

import textwrap

import numpy as np
import pandas as pd

import segmentry
from benchmarks.export import answer, query_of
from segmentry.skills.segmentation.runs.stored import open_run
from segmentry.skills.segmentation.strategies.table import STRATEGIES, Strategy
from tests.skills.segmentation import toy
from tests.support import ROOT, find_segments, load, segments_in


def members(seed):
    """Only their ages have a gap, which is too narrow for a valley."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "c"])
    ages = rng.uniform(20, 39, 300) + 21 * (rng.random(300) < 0.5)
    return table.assign(age=ages.round(1), member_id=[f"m{n}" for n in range(300)])


def test_a_new_strategy_is_chosen_scores_refits_exports_and_is_reported(segment, monkeypatch):
    row = Strategy(toy.propose, toy.Border, separated=lambda *_: np.array([True, True]))
    monkeypatch.setitem(STRATEGIES, "ages", row)
    first, later = segment(members(0)), members(1)
    assert (first.solutions[0].strategy, first.algorithm) == ("ages", "widest gap")
    assert first.status == "approved" and first.stability == 1
    assert load(first.folder, "model/assigner.json")["steps"][0]["kind"] == "border"
    assert "widest gap" in (first.folder / "report.html").read_text("utf-8")

    scored = segmentry.score(first.folder, later).assignments.set_index("entity").segment
    older = (later.set_index("member_id").age > 40)[scored.index]
    assert pd.crosstab(older, scored).gt(0).to_numpy().sum() == 2
    exported = answer(query_of(open_run(first.folder), "duckdb").sql, {"data": later}, None)
    assert exported.segment.to_dict() == scored.to_dict()

    refit = segment(later, previous=first.folder)
    assert segments_in(refit.folder).to_dict() == scored.to_dict()
    assert refit.solutions[0].strategy == "ages" and "previous run" in refit.solutions[0].why
    assert [p.name for p in refit.personas.values()] == [p.name for p in first.personas.values()]


def test_a_strategy_that_declines_says_why(blobs, monkeypatch):
    monkeypatch.setitem(STRATEGIES, "ages", Strategy(toy.propose, toy.Border))
    fared = find_segments(blobs[["income", "savings"]]).fit.strategies
    assert fared["ages"] == "There is no age." and "best candidate ranks" in fared["cuts"]


def test_the_docs_show_this_very_file():
    code = (ROOT / "tests/skills/segmentation/toy.py").read_text().partition("\n\n")[2]
    assert textwrap.indent(code, "   ") in (ROOT / "docs/architecture.md").read_text()
