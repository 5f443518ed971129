"""Real pauses on a real server, answered as the UI answers them."""

import os
import pty
import select
import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from prefect.client.schemas.filters import FlowRunFilter

import segmentry
from segmentry import InputError
from segmentry.flows.review import review
from segmentry.skills.segmentation.decision import Decision
from tests.support import (
    ROOT,
    SEGMENTRY,
    agreement,
    command,
    load,
    run_page,
    running,
    saved,
    segments_in,
    until,
)


@pytest.fixture
def form(client, segment):
    """Start a run that pauses; `answer` waits for its next form, fills it, and returns its text."""
    seen = set()

    def paused():
        for run in client.read_flow_runs(
            flow_run_filter=FlowRunFilter(state={"type": {"any_": ["PAUSED"]}})
        ):
            key = run.state.state_details.run_input_keyset["description"]
            stored = client.filter_flow_run_input(run.id, key, 1, set())
            if stored and key not in seen:
                seen.add(key)
                return run.id, stored[0].decoded_value

    def answer(**fields):
        run_id, text = until(paused)
        assert client.resume_flow_run(run_id, run_input={}).status.value != "ACCEPT"
        assert client.resume_flow_run(run_id, run_input=fields).status.value == "ACCEPT"
        return text

    with ThreadPoolExecutor(1) as pool:
        yield lambda data, **options: (
            pool.submit(segment, data, checkpoint="form", review_timeout=60, **options),
            answer,
        )


def test_edits_come_back_for_approval_and_what_was_shown_is_published(form, blobs, tmp_path):
    folder = tmp_path / "run"
    outcome, answer = form(blobs, out=folder)

    def option(segment):
        return f"{segment}: {load(folder, 'personas.json')[str(segment)]['name']}"

    first = answer(action="rename")
    assert "really there" in first and "data:image/png" in first and "Classifier" in first
    assert load(folder, "result.json")["status"] == "pending"
    assert "choose a segment" in answer(action="rename", segment=option(2), name="Savers")
    assert "2: Savers" in answer(action="change_k", k=4)
    until(lambda: len(load(folder, "personas.json")) == 4)
    small = [
        n
        for n, p in load(folder, "personas.json").items()
        if p["n_entities"] < 50 and p["name"] != "Savers"
    ]
    assert "Savers" in answer(
        action="merge", segment=option(small[0]), merge_with=option(small[1]), name="Joined"
    )
    shown = answer(action="approve", feedback="Good.")
    result = outcome.result()

    assert (result.status, result.reviewed_by) == ("approved", "form")
    sizes = {persona.name: persona.n_entities for persona in result.personas.values()}
    assert (
        sizes["Savers"] == 30
        and sorted(sizes.values()) == [30, 50, 70]
        and all(name in shown for name in sizes)
    )
    assert len(result.classifier.per_class_f1) == 3
    assert load(folder, "pipeline_log.json")[-1]["metrics"]["decision"]["feedback"] == "Good."
    scored = segmentry.score(folder, blobs).assignments.set_index("entity")
    assert scored.segment.equals(segments_in(folder))

    # Next month the reviewer's work stands, and nothing is worth a pause.
    again = segmentry.segment(
        blobs[5:],
        previous=folder,
        out=tmp_path / "next",
        checkpoint="form",
        pause="on-change",
        review_timeout=1,
    )
    assert (again.status, again.reviewed_by) == ("approved", "auto")
    assert {n: p.name for n, p in again.personas.items()} == {
        n: p.name for n, p in result.personas.items()
    }


def test_feedback_steers_reclustering_and_reselection_and_a_run_can_be_rejected(form, cloud):
    outcome, answer = form(cloud)
    answer(action="recluster", feedback="3 segments please")
    answer(action="reselect_features", feedback="ignore a and b")
    answer(action="reject")
    result = outcome.result()
    assert (result.status, result.n_segments) == ("rejected", 3)
    assert set(result.classifier.feature_importances) == {"c", "d"}
    with pytest.raises(InputError, match="is rejected"):
        segmentry.score(result.folder, cloud)


def test_an_unclear_entity_is_asked_for_with_a_form(form, shop):
    outcome, answer = form(shop[0].assign(user_id=shop[0].order_id % 97).head(2500))
    assert "user" in answer(entity_column="customer_id")
    answer(action="approve")
    assert outcome.result().n_entities == shop[0].head(2500).customer_id.nunique()


def test_an_unanswered_form_ends_cleanly_and_review_finishes_it(segment, blobs, client):
    pending = segment(blobs, checkpoint="form", review_timeout=1)
    runs = client.read_flow_runs(
        flow_run_filter=FlowRunFilter(parent_task_run_id={"is_null_": True}), sort="START_TIME_DESC"
    )
    assert (
        pending.status == "pending" and max(runs, key=lambda run: run.created).state.is_completed()
    )
    assert not (pending.folder.parent / "latest").exists()
    with pytest.raises(InputError, match="no other persona has"):
        review(
            str(pending.folder),
            [
                Decision(
                    action="rename", by="command", segment=0, name=pending.personas[1].name.upper()
                )
            ],
        )
    assert (
        review(str(pending.folder), [Decision(action="change_k", by="command", k=2)]).status
        == "pending"
    )

    newer = segment(blobs)
    done = command("review", pending.folder, "--rename", "1=Few and far", "--approve")
    assert (
        done.returncode == 0 and load(pending.folder, "personas.json")["1"]["name"] == "Few and far"
    )
    assert load(pending.folder, "result.json")["status"] == "approved"
    assert (pending.folder.parent / "latest").resolve() == newer.folder  # it never moves backwards
    assert not (pending.folder / "review.json").exists()


@pytest.mark.system
def test_the_six_questions_and_a_rejection_on_a_terminal(prefect_url, blobs, tmp_path):
    dialogue = [
        ("1/6", "members"),
        ("2/6", "ads"),
        ("say more", "choose whom to mail"),
        ("3/6", saved(blobs)),
        ("4/6", ""),
        ("5/6", "many"),
        ("whole number", "2"),
        ("6/6", "high savings"),
        ("What now", "reject"),
        ("Feedback", "Not today"),
    ]
    ours, theirs = pty.openpty()
    screen = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 4096))
        return text.encode() in screen

    with running(
        [*SEGMENTRY, "run", "--out", tmp_path / "run"], stdin=theirs, stdout=theirs, stderr=theirs
    ) as process:
        for question, answer in dialogue:
            until(lambda question=question: shows(question))
            os.write(ours, f"{answer}\n".encode())
        until(lambda: shows("Rejected"))
        assert process.wait(60) == 3
    settings = load(tmp_path / "run", "result.json")["settings"]
    assert (settings["purpose"], settings["k"], settings["must_have"]) == (
        "ads: choose whom to mail",
        2,
        ["high savings"],
    )


def test_a_run_left_pending_in_format_1_keeps_its_reviewers_wishes(prefect_url, tmp_path):
    """Its reviewer had asked to ignore age, and then for four segments."""
    stored = shutil.copytree(ROOT / "tests/formats/1-pending", tmp_path / "stored")
    shown = segments_in(stored / "run")
    done = review(str(stored / "run"), [Decision(action="approve", by="command")])
    assert done.status == "approved" and segments_in(done.folder).equals(shown)
    again = segmentry.segment(stored / "members.csv", previous=done.folder, out=tmp_path / "next")
    assert list(again.personas) == list(done.personas) and again.n_segments == 4
    assert "age" not in again.classifier.feature_importances


def test_the_tutorial_leads_from_a_file_to_an_approved_run_and_its_list(
    prefect_url, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert run_page("tutorial.md") == 5
    assert (tmp_path / "outputs/latest").resolve().name == "second"
    assert "Whales" in {*pd.read_csv(tmp_path / "outputs/second/members.csv").persona}
    for folder in ("first", "next"):
        listed = pd.read_csv(tmp_path / "outputs" / folder / "members.csv")
        kinds = listed.entity.str[1:].astype(int) % 3
        assert "Regulars" in {*listed.persona} and agreement(kinds, listed.segment) == 1
