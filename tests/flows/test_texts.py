"""Texts through the whole flow: who sees them, what is paid for, review and refits."""

import json
import re

import pandas as pd
import pytest

import segmentry
from benchmarks.cases import THEMES, tickets
from segmentry import InputError
from segmentry.flows.review import review
from segmentry.skills.segmentation.decision import Decision
from tests.scripted import claim, draft, readings
from tests.support import agreement, load, saved, scratch, segments_in


def numbered(truth):
    return truth.set_axis([str(n + 1) for n in range(len(truth))])


def test_texts_reach_the_report_alone_unless_they_are_shared(segment, model, client):
    table, truth = tickets(300, 0)
    table["message"] = "<b>" + table.message.str[:-1] + " jo@example.org +44 20 7946 0958"
    bare = table.message.str.extract("<b>(.*) jo@")[0]
    model.replies["Drafts"] = lambda evidence: {
        "personas": [draft(n, f"Parcel people {'abcd'[int(n)]}") for n in evidence["segments"]]
    }
    about_parcels = [claim(THEMES["delivery"].split()[:8], "writes")]
    model.replies["Readings"] = readings({f"Parcel people {c}": about_parcels for c in "abcd"})
    result = segment(table, quote_texts=True, **model.options)
    assert agreement(numbered(truth), segments_in(result.folder)) > 0.95
    (delivery,) = [p for p in result.personas.values() if p.named_by == "model"]
    assert delivery.words[0].word in THEMES["delivery"]

    page = (result.folder / "report.html").read_text("utf-8")
    assert page.count("<blockquote") == 12 and "&lt;b&gt;" in page and "[e-mail] [number]" in page
    stored = [p for p in result.folder.rglob("*") if p.is_file() and p.name != "report.html"]
    elsewhere = json.dumps(model.requests) + str([a.data for a in client.read_artifacts()])
    elsewhere += "".join(path.read_bytes().decode("latin-1") for path in stored)
    assert not any(text in elsewhere for text in bare) and "example.org" not in page + elsewhere

    segment(table, share_texts=True, **model.options)
    asked = json.dumps(model.asked("Drafts")[-1])
    assert sum(text in asked for text in bare) >= 12 and "7946" not in asked


def test_a_hosted_embedding_is_paid_for_once_and_another_is_refused(segment, model, tmp_path):
    table, truth = tickets(300, 0)
    hosted = {"embedding": "openai/bag", "api_base": model.options["api_base"]}
    where = {"work_dir": tmp_path / "work"}
    first = segment(pd.concat([table, table[:50]], ignore_index=True), **hosted, **where)
    assert agreement(numbered(truth), segments_in(first.folder)) > 0.9
    sent = [text for request in model.asked("embedding") for text in request["input"]]
    assert len(sent) == len(set(sent)) and set(table.message) <= set(sent)

    model.requests.clear()
    scored = segmentry.score(first.folder, table, **where)
    assert scored.assignments.segment.tolist() == first.assignments.segment[:300].tolist()
    assert [len(request["input"]) for request in model.requests] == [1], "only the probe"
    model.edition = 1
    with pytest.raises(InputError, match="is now another model"):
        segmentry.score(first.folder, table, **where)
    model.replies["embedding"] = 401
    with pytest.raises(InputError, match="OPENAI_API_KEY"):
        segmentry.score(first.folder, table, **where)


def test_a_hosted_embedding_is_retried_and_long_texts_go_in_small_batches(model):
    from segmentry.tasks import provider

    texts = [f"word{n} " * 570 for n in range(40)]  # about 4,000 characters each
    model.replies["embedding"] = [429, 503]
    vectors = provider.embed(model.options["api_base"], "openai/bag", texts)
    refused, again, *sent = (request["input"] for request in model.asked("embedding"))
    assert refused == again == sent[0] and [text for batch in sent for text in batch] == texts
    assert len(vectors) == 40 and max(len("".join(batch)) for batch in sent) <= 32_000


def test_a_review_and_refits_keep_topics_and_find_a_new_one(segment):
    from segmentry.flows.segment import segment as flow

    def month(seed, themes=tuple(THEMES)[:4]):
        table, truth = tickets(400, seed, themes)
        return table, numbered(truth)

    table, truth = month(0)
    folder = scratch() / "first"
    flow(segmentry.Settings(data=saved(table), out=folder, checkpoint="form", review_timeout=1))
    edits = [{"action": "merge", "segment": 2, "merge_with": 3}, {"action": "approve"}]
    first = review(str(folder), [Decision(by="command", **edit) for edit in edits])
    assert first.personas[2].words and not (folder / "texts.parquet").exists()
    numbers = segments_in(folder).groupby(truth).median().to_dict()

    table, truth = month(1)
    second = segment(table, previous=folder)
    assert segments_in(second.folder).groupby(truth).median().to_dict() == numbers
    table, truth = month(2, tuple(THEMES))
    third = segment(table, previous=second.folder)
    assert segments_in(third.folder).groupby(truth).median().to_dict() == numbers | {"crypto": 4}
    assert [third.personas[n].name for n in range(3)] == [p.name for p in first.personas.values()]


@pytest.mark.system
def test_a_sentence_transformer_by_name_and_from_a_folder(segment, ask, tmp_path):
    from sentence_transformers import SentenceTransformer

    name, (table, truth) = "sentence-transformers/all-MiniLM-L6-v2", tickets(240, 0)
    table.loc[0, "message"] = " ".join([table.message[0]] * 40)
    result = segment(table, embedding=name)
    assert any("reads only their start" in warning for warning in result.warnings)
    assert agreement(numbered(truth), segments_in(result.folder)) > 0.85
    assert load(result.folder, "model/plan.json")["texts"][0]["revision"].startswith("sha256:")
    SentenceTransformer(name, device="cpu").save(str(tmp_path / "copy"))
    scored = segmentry.score(result.folder, table, embedding=tmp_path / "copy")
    assert scored.assignments.segment.equals(result.assignments.segment)
    for request in ("compare segment 0 and segment 1", "why is record 7 in this segment?"):
        answer = ask(request, run=result.folder)
        assert (
            result.personas[segments_in(result.folder)["7"] if "7" in request else 0].words[0].word
            in answer.answer
        )


@pytest.mark.parametrize("quote_texts", [False, True])
def test_no_name_or_address_reaches_a_persona_or_the_report(segment, quote_texts):
    table, truth = tickets(400, 0)
    # Each theme has a family of its own, so their names would tell the segments apart best.
    surnames = dict(zip(THEMES, ["Okafor", "Lindqvist", "Baptiste", "Moreau"], strict=False))
    own = truth.map(surnames)
    signed = " Regards, Ada " + own + ", 12 " + own.str[:4] + "wood Road"
    table["message"] = (table.message + signed).where(
        table.index % 2 == 0, own + ": " + table.message
    )
    table.loc[table.index[truth == "login"][:4], "message"] += " Zyxwell"  # too few to be shown
    table = table.assign(customer_name=("Ada " + own).where(table.index % 2 == 1))
    result = segment(table, text_column="message", quote_texts=quote_texts)
    page = (result.folder / "report.html").read_text("utf-8")
    assert ("<blockquote" in page) == quote_texts
    said = (re.sub('src="[^"]*"', "", page) + result.model_dump_json()).lower()
    assert not [name for name in [*surnames.values(), "wood road"] if name.lower() in said]
    assert "zyxwell" not in result.model_dump_json()
