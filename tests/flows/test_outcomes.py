"""From an outcome to the list that a campaign is sent to, and on to next month."""

import pandas as pd
import pytest

import segmentry
from segmentry.flows.review import review
from segmentry.skills.segmentation.decision import Decision
from tests.scripted import draft
from tests.support import churners, fading_log, run_page, segments_in


def members(folder):
    return pd.read_csv(folder / "members.csv", index_col="entity")


def test_the_docs_example_leads_from_a_churn_table_to_a_list(prefect_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_page("outcomes.md") == 2
    listed, today = members(tmp_path / "campaign"), pd.read_csv("today.csv", index_col=0)
    assert listed.index.equals(today.index) and listed.value.equals(today.monthly_fee)
    risky = ((today.contract == "Monthly") & (today.tenure < 20)) | (today.support_tickets >= 2)
    assert ((listed.expected > 0.2) == risky).mean() > 0.95


def test_a_refit_keeps_the_outcome_and_says_why_members_moved(segment):
    table = churners(1200)
    first = segment(table, outcome="churn")
    again = segment(table.assign(tenure=table.tenure + 3), previous=first.folder)
    assert again.outcome.related
    assert [p.name for p in again.personas.values()] == [p.name for p in first.personas.values()]

    listed = members(again.folder)
    assert listed.previous_segment.equals(segments_in(first.folder).astype("int64"))
    by_old = segmentry.score(first.folder, table.assign(tenure=table.tenure + 3)).assignments
    moved = listed.segment != listed.previous_segment
    stayed = by_old.set_index("entity").segment == listed.previous_segment
    assert moved.any() and again.changes.moved_by_borders == (moved & stayed).sum()
    assert "because" in (again.folder / "report.html").read_text()


def test_a_pending_forecast_is_edited_later_and_lists_each_members_figures(segment):
    log = fading_log()
    pending = segment(log, forecast="spend", horizon=60, k=4, checkpoint="form", review_timeout=1)
    decisions = [
        Decision(action="merge", by="command", segment=2, merge_with=3),
        Decision(action="split", by="command", segment=0),
        Decision(action="approve", by="command"),
    ]
    for decision in decisions:
        done = review(str(pending.folder), [decision])
    assert done.status == "approved" and set(done.outcome.by_segment) == set(done.personas)
    assert (done.folder / "past.parquet").exists()  # a revision needs it

    people, listed = log.groupby("customer_id"), members(done.folder)
    assert listed.spend.to_dict() == pytest.approx(people.amount.sum().to_dict())
    assert listed.orders.to_dict() == people.size().to_dict()
    assert listed.last_seen.to_dict() == people.timestamp.max().dt.strftime("%F").to_dict()
    assert listed.expected.equals(listed.segment.map(done.outcome.expected))
    scored = members(segmentry.score(done.folder, log, out=done.folder.with_name("scored")).folder)
    assert scored.previous_segment.equals(listed.segment)
    assert scored.drop(columns="previous_segment").equals(listed.drop(columns="previous_segment"))


def test_a_models_action_is_marked_as_a_suggestion_and_may_state_no_figure(segment, blobs, model):
    actions = ["Send a <b>welcome</b> letter.", "Expect 90% to reply.", ""]
    model.replies["Drafts"] = {
        "personas": [draft(n, f"Tribe {'ABC'[n]}x", action=a) for n, a in enumerate(actions)]
    }
    result = segment(blobs, **model.options)
    assert [p.suggestion for p in result.personas.values()] == [actions[0], "", ""]
    page = (result.folder / "report.html").read_text()
    assert "&lt;b&gt;welcome" in page and "suggest" in page.lower()
