"""Choosing the view to divide by: as a setting, in a review, and in a refit."""

import numpy as np
import pandas as pd
import pytest

from segmentry import InputError
from segmentry.flows import checkpoint
from segmentry.flows.form import Review
from segmentry.flows.review import review
from segmentry.flows.segment import segment as flow
from segmentry.skills.segmentation.decision import Decision
from segmentry.skills.segmentation.goal import Goal, Subjects
from segmentry.skills.segmentation.runs.result import RunResult
from segmentry.skills.segmentation.settings import FitSettings
from segmentry.skills.segmentation.wishes.read import read_settings
from segmentry.tasks.settings import Settings
from tests.support import agreement, features_of, find_segments, load, saved, segments_in


@pytest.fixture(scope="module")
def two_ways():
    """A log whose customers have a taste and, unrelated to it, a rhythm; and those two."""
    rng = np.random.default_rng(0)
    ids = [f"c{n}" for n in range(180)]
    truth = pd.DataFrame({"taste": np.arange(180) % 3, "rhythm": np.arange(180) // 90}, ids)
    own = truth.loc[np.repeat(ids, 40)]
    rows = len(own)
    hours = 24 * rng.integers(0, 360, rows) + rng.normal(9 + 11 * own.rhythm, 1)
    bought = np.where(rng.random(rows) < 0.8, own.taste, rng.integers(0, 3, rows))
    log = {
        "customer_id": own.index,
        "timestamp": pd.Timestamp("2025-01-01") + pd.to_timedelta(hours, "h").round("s"),
        "department": np.array(["wine", "toys", "books"])[bought],
        "amount": rng.lognormal(3, 0.4, rows).round(2),
    }
    return pd.DataFrame(log), truth


@pytest.mark.parametrize(
    "view, cut", [("timing", "rhythm"), ("Department_Mix", "taste"), ("department", "taste")]
)
def test_the_segments_follow_the_view(two_ways, view, cut):
    log, truth = two_ways
    assert agreement(truth[cut], find_segments(log, view=view).assigned.segment) > 0.9


def test_the_view_overrules_words_and_an_unknown_one_lists_the_views(two_ways):
    plan = features_of(two_ways[0])[0]

    def cut_on(**given):
        return Goal(wishes=read_settings(FitSettings(**given), plan)).cut_on

    assert cut_on(view="timing", constraints="by department") == Subjects(views={"timing"})
    assert cut_on(view="all features") == Subjects(views=set(plan.views))
    with pytest.raises(InputError, match=r"no view or column 'mood'.*'timing'"):
        cut_on(view="mood")


def test_a_reviewer_switches_and_refits_follow(
    prefect_url, segment, two_ways, tmp_path, monkeypatch
):
    log, truth = two_ways
    answers = [Review(action="switch", text=text) for text in ("", "mood", "timing")]
    forms = []

    def reviewer(description, *_):
        forms.append(description)
        return answers.pop(0) if answers else None

    monkeypatch.setattr(checkpoint, "answer_by_form", reviewer)
    pending = flow(Settings(data=saved(log), outputs=tmp_path, checkpoint="form"))
    folder = pending.folder
    assert "by “timing”: 2 segments, natural groups" in forms[0]
    assert "To switch, give the name" in forms[1] and "The views are" in forms[2]
    assert agreement(truth.rhythm, segments_in(folder)) > 0.9
    stored = load(folder, "result.json")
    chosen = {each["view"]: each["chosen"] for each in stored["alternatives"]}
    assert [view for view in chosen if chosen[view]] == ["timing"] and "department mix" in chosen
    assert "by “department mix”" in (folder / "report.html").read_text()
    older = {k: v for k, v in stored.items() if k not in ("alternatives", "families", "finer")}
    assert RunResult(folder=folder, **older).alternatives == []

    review(str(folder), [Decision(action="approve", by="command")])
    assert agreement(truth.rhythm, find_segments(log, folder).assigned.segment) > 0.9
    by_taste = segment(log, previous=folder, view="department mix")
    again = segment(log, previous=by_taste.folder)
    assert agreement(truth.taste, segments_in(again.folder)) > 0.9
    assert again.settings["view"] == "department mix" and not again.changes.material
