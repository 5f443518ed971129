"""What the user said holds through retries, reviews and refits, or a warning says otherwise."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import segmentry
from segmentry import InputError, Settings
from segmentry.flows.review import review
from segmentry.skills.segmentation.decision import Decision, Refused
from tests.support import load, saved, scratch, segments_in, steps

WAITING = {"checkpoint": "form", "review_timeout": 1}


def decide(result, action, **fields):
    return review(str(result.folder), [Decision(action=action, by="command", **fields)])


def forming(result):
    return set(result.classifier.feature_importances)


@pytest.fixture(scope="module")
def members(blobs):
    return blobs.assign(age=np.random.default_rng(0).integers(18, 80, 150))


def test_a_constraint_that_cannot_be_applied_is_quoted_and_bars_approval(segment, blobs):
    result = segment(blobs, constraints="only UK customers, 4 to 5 segments", purpose="for fun")
    assert (result.status, result.n_segments) == ("best_effort", 4)
    assert [(r.said, r.read_as) for r in result.readings] == [
        ("for fun", None),
        ("only UK customers", None),
        ("4 to 5 segments", "4 or 5 segments"),
    ]
    assert all(said in " ".join(result.warnings) for said in ("'for fun'", "'only UK customers'"))


def test_a_model_rewords_what_the_rules_cannot_read_and_is_asked_once(segment, members, model):
    clause = "how old they are is none of our business"
    model.replies["Rewording"] = [
        {"clauses": [{"clause": clause, "plainly": words}]}
        for words in ("ignore years", "ignore age")
    ]
    result = segment(members, constraints=clause, **model.options)
    assert result.status == "approved" and "age" not in result.selection.kept
    assert result.readings[0].read_as == "leave out age (a model's reading)"
    again = segment(members, previous="latest", **model.options)
    assert len(model.asked("Rewording")) == 2 and again.readings == result.readings


def test_an_unknown_must_have_is_not_called_absent_and_is_not_retried(segment, blobs):
    result = segment(blobs, must_have="bargain hunters")
    assert (result.status, result.must_haves_not_understood) == ("best_effort", ["bargain hunters"])
    assert "'hunter'" in result.warnings[0] and "bears out" not in " ".join(result.warnings)
    assert steps(result).count("Clusterer") == 1


def test_retries_stay_within_the_users_range(segment, cloud):
    result = segment(cloud, k_range=[6, 7], min_silhouette=0.9)
    assert {attempt["n_segments"] for attempt in result.run_history} <= {6, 7}


def test_feedback_and_fields_are_all_used_or_refused(segment, members):
    result = segment(members, **WAITING)
    for fields, rule in [
        ({"action": "rename", "segment": 0, "name": "A", "merge_with": 1}, "takes no merge with"),
        ({"action": "rename", "segment": 0, "name": "A" * 81}, "at most 80"),
        ({"action": "approve", "feedback": "ignore age"}, "leave out age"),
        ({"action": "recluster", "feedback": "4 segments", "k": 5}, "disagree"),
        ({"action": "recluster", "feedback": "split segment 0, ignore age"}, "one at a time"),
    ]:
        with pytest.raises(Refused, match=rule):
            decide(result, **fields)
    assert "changed nothing" in " ".join(decide(result, "recluster").warnings)

    before = segments_in(result.folder)
    result = decide(result, "recluster", feedback="Segment 1 is too big, split it into 2 groups")
    after = segments_in(result.folder)
    assert set(after[before == 1]) == {1, 3} and after[before != 1].equals(before[before != 1])
    result = decide(result, "recluster", feedback="ignore savings, and be bold", k=2)
    assert result.n_segments == 2 and "savings" not in forming(result)
    assert "'be bold'" in " ".join(result.warnings)
    with pytest.raises(Refused, match="2 to 50 segments, and there are 2"):
        decide(result, "recluster", feedback="fewer")


def test_a_refit_repeats_a_reviewers_edits_and_a_new_k_overrules_them(segment, blobs):
    result = decide(segment(blobs, **WAITING), "merge", segment=0, merge_with=2)
    merged = segments_in(decide(result, "approve").folder)
    assert segment(blobs, previous=result.folder, k=3).n_segments == 3
    assert segments_in(segment(blobs, previous=result.folder, k=2).folder).equals(merged)

    result = decide(decide(segment(blobs, **WAITING), "split", segment=0, k=3), "approve")
    again = segment(blobs, previous=result.folder)
    assert again.n_segments == 5 and not again.changes.material


def test_a_form_that_posts_every_default_forgets_nothing(segment, members):
    first = segment(members, exclude="age", tone="creative")
    posted = Settings().model_dump(exclude={"outputs", "data"}) | {"previous": first.folder}
    again = segment(members, **posted)
    assert (again.settings["exclude"], again.settings["tone"]) == (["age"], "creative")
    assert "age" not in again.features and not again.changes.material
    assert (
        "exclude went from ['age']"
        in segment(members, previous=first.folder, exclude=[]).changes.material[0]
    )


def test_a_truncated_export_is_a_material_change(segment, blobs):
    changes = segment(blobs[::3], previous=segment(blobs).folder).changes
    assert "from 150 to 50" in " ".join(changes.material)


def test_the_table_is_written_before_approval_and_never_by_an_older_run(segment, blobs, tmp_path):
    database, away = tmp_path / "shop.db", tmp_path / "away.db"
    database.touch()
    options = {"write_table": "segments", "write_db": f"sqlite:///{database}"}

    def written():
        with sqlite3.connect(database) as db:
            return len(pd.read_sql("SELECT * FROM segments", db))

    old, new = (segment(rows, **options, **WAITING) for rows in (blobs[:120], blobs))
    database.rename(away)
    with pytest.raises(InputError, match="segmentry review"):
        decide(new, "approve")
    assert load(new.folder, "result.json")["status"] == "pending"
    away.rename(database)
    assert decide(new, "approve").status == "approved" and written() == 150
    assert "a newer run" in " ".join(decide(old, "approve").warnings) and written() == 150


MOVES = {
    "merge": lambda ids: {"action": "merge", "segment": ids[0], "merge_with": ids[1]},
    "split": lambda ids: {"action": "split", "segment": ids[0]},
    "five": lambda ids: {"action": "change_k", "k": 5},
    "ignore": lambda ids: {"action": "recluster", "feedback": "ignore b"},
    "focus": lambda ids: {"action": "reselect_features", "feedback": "focus on attributes"},
    "recluster": lambda ids: {"action": "recluster"},
}


@pytest.mark.system
@settings(max_examples=1)
@example(["ignore", "focus", "refit", "merge", "refit", "split"])
@given(st.lists(st.sampled_from([*MOVES, "refit"]), min_size=3, max_size=4))
def test_no_sequence_of_reviews_and_refits_loses_a_wish_in_silence(prefect_url, cloud, moves):
    data, outputs = saved(cloud), scratch()
    limits = {"k": 4, "max_share": 0.35, "constraints": "ignore a"}
    result = segmentry.segment(data, outputs=outputs, **limits, **WAITING)
    out, k = {"a"}, 4
    for move in moves:
        try:
            if move == "refit":
                previous = decide(result, "approve").folder
                data = saved(cloud * np.random.default_rng(k).uniform(0.9, 1.2, 4))
                result = segmentry.segment(data, outputs=outputs, previous=previous, **WAITING)
            else:
                result = decide(result, **MOVES[move](list(result.personas)))
        except Refused:
            continue
        out, k = out | ({"b"} if move == "ignore" else set()), 5 if move == "five" else k
        warned, shares = (
            " ".join(result.warnings),
            segments_in(result.folder).value_counts(normalize=True),
        )
        assert not out & forming(result) and len(shares) > 1
        assert len(shares) == k or f"{k} segments (" in warned
        assert shares.max() <= 0.35 or "no segment over 35%" in warned
