"""What a language model adds to a run, and what it is and is not told."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml

import segmentry
from segmentry.cli.inspection import inspect_source
from tests.scripted import claim, draft, readings
from tests.support import load, saved, scratch


def evidence_of(request):
    return json.loads(request["messages"][1]["content"].split("\n\n", 1)[1])


def meaning(*columns, tables=(), questions=()):
    own = [{"table": "data"} | column for column in columns]
    return {"tables": list(tables), "columns": own, "questions": list(questions), "groups": []}


def translated(**words):
    return [{"code": code, "words": said} for code, said in words.items()]


@pytest.fixture(scope="module")
def bank():
    rng = np.random.default_rng(0)
    who = rng.integers(0, 150, 4000)
    log = pd.DataFrame(
        {
            "account_id": [f"A{n}" for n in who],
            "datum": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 4000), "D"),
            "amount": rng.lognormal(4 + 2 * (who < 50), 0.3).round(2),
            "typ": np.where(rng.random(4000) < np.where(who < 50, 0.9, 0.1), "VYBER", "PREVOD"),
            "stav": rng.choice(["HOTOVO", "STORNO"], 4000, p=[0.9, 0.1]),
            "q7": rng.integers(1, 4, 4000),
            "religion": rng.choice(["a", "b"], 4000),
        }
    )
    log.loc[who < 2, "typ"] = "EXEKUCE"  # in many rows, but of two accounts
    log.loc[0, "amount"] = 98765.43
    return log


DRAFT = meaning(
    {
        "column": "typ",
        "label": "kind",
        "levels": translated(VYBER="cash", PREVOD="transfer", X="gift"),
    },
    {"column": "q7", "label": "mood", "levels": [{"code": "1", "words": "glad"}]},
    {"column": "amount", "unit": "CZK", "role": "time", "only_if": "nothing > 1"},
    {"column": "wealth", "label": "wealth"},
    tables=[{"table": "data", "row": "payment", "keep": "stav <> 'STORNO'"}],
    questions=[{"table": "data", "column": "q7", "question": "What was asked?"}],
)


def test_a_models_dictionary_is_checked_shown_stored_and_overruled(segment, bank, model):
    model.replies["Meaning"] = DRAFT
    result = segment(bank, exclude="religion", show_prompts=True, **model.options)
    assert result.input.rows_used == (bank.stav != "STORNO").sum()
    used = yaml.safe_load((result.folder / "model/dictionary.yaml").read_text())["columns"]
    levels = {"VYBER": "cash", "PREVOD": "transfer"}
    assert used["typ"] == {"label": "kind", "levels": levels, "by": "model"}
    assert "label" not in used.get("q7", {}) and "unit" not in used["amount"]
    examiner = load(result.folder, "pipeline_log.json")[1]
    assert len(examiner["metrics"]["corrections"]) == 7
    assert "What was asked?" in " ".join(result.how_read)
    (question,) = [q for q in result.questions if "language model" in q.finding]

    sent, shown = json.dumps(model.requests), (result.folder / "prompts.txt").read_text()
    assert not [
        text for text in ("EXEKUCE", "religion", "98765", "A149") if text.lower() in sent.lower()
    ]
    assert all(m["content"] in shown for request in model.requests for m in request["messages"])
    planner = evidence_of(model.asked("Additions")[0])
    assert planner["roles"]["value"] == ["amount"] and planner["planned_features"]
    assert planner["columns"]["typ"]["levels"] == levels
    for own in evidence_of(model.asked("Drafts")[0])["segments"].values():
        assert {"amount", "typ", "q7", "next"} <= {
            w for k in own["evidence"] for w in k.replace("_", " ").split()
        }

    model.requests.clear()
    again = segment(bank, previous=result.folder, **model.options)
    assert not model.requests and again.input.rows_used == result.input.rows_used
    assert len(segmentry.score(result.folder, bank, out=scratch() / "s").assignments) == 150
    overruled = segment(bank, previous=result.folder, dictionary=question.answers["they count"])
    assert overruled.input.rows_used == len(bank)


def test_inspect_writes_the_same_draft(bank, model):
    model.replies["Meaning"] = meaning(
        DRAFT["columns"][0], tables=[{"table": "data", "keep": "stav = 'STORNO'"}]
    )
    settings, path = segmentry.Settings(data=saved(bank), **model.options), scratch() / "draft.yaml"
    reading, _ = inspect_source(settings, path)
    assert yaml.safe_load(path.read_text())["columns"]["typ"]["levels"]["VYBER"] == "cash"
    assert reading["rows"] == len(bank), "a condition that leaves out most rows is only asked about"
    assert "OPEN QUESTION: The language model says" in path.read_text()


def test_a_refused_text_has_one_repair_and_the_reader_sees_no_figure(segment, blobs, model):
    names = "Rich folk", "Savers", "Big savers"
    model.replies["Drafts"] = {"personas": [draft(n, name) for n, name in enumerate(names)]}
    repaired = {0: "Low earners", 1: "Hoarders"}
    model.replies["Repairs"] = {
        "texts": [{"number": n, "text": text, "evidence": []} for n, text in repaired.items()]
    }
    claims = dict.fromkeys(["Savers", "Big savers", "Hoarders"], (claim("savings", "highest"),))
    claims |= {"Rich folk": [claim("income", "high")], "Low earners": [claim("income", "lowest")]}
    model.replies["Readings"] = readings(claims)
    result = segment(blobs, **model.options)
    named = [(p.name, p.cites) for p in result.personas.values() if p.named_by == "model"]
    assert named == [
        ("Low earners", {"Low earners": ["income"]}),
        ("Big savers", {"Big savers": ["savings"]}),
    ]
    assert len(model.asked("Repairs")) == 1 and not model.asked("Preference")
    for request in model.asked("Readings"):
        assert evidence_of(request).keys() == {"entities", "they_wrote_texts", "features", "texts"}

    swapped = blobs.assign(income=np.where(blobs.index < 70, blobs.income + 35, blobs.income))
    model.requests.clear()
    refit = segment(swapped, previous=result.folder, **model.options)
    if refit.personas[0].name == "Low earners":
        assert "keeps the name 'Low earners'" in " ".join(refit.warnings)


def test_a_reader_that_passes_everything_is_not_believed(segment, blobs, model):
    lenient = [claim("size of the segment", "at_least", 0)]
    model.replies["Readings"] = lambda evidence: {
        "texts": [{"number": n, "claims": lenient} for n in evidence["texts"]]
    }
    result = segment(blobs, **model.options)
    assert {persona.named_by for persona in result.personas.values()} == {"rule"}
    assert "misread" in " ".join(result.warnings)


PURPOSE = "Decide whom to invite to the opening night"


def test_a_model_chooses_another_solution_and_a_weaker_one_is_said_to_be(segment, shop, model):
    def weakest(evidence):
        shown = evidence["solutions"]
        assert all(own["names"] and own["differ_in"] for own in shown.values())
        place = min(
            shown, key=lambda n: (shown[n]["structure"] == "natural", -shown[n]["stability"])
        )
        chosen.update(shown[place])
        return {"solution": place, "try_again": None, "reasoning": ""}

    chosen, model.replies["SolutionChoice"] = {}, weakest
    result = segment(shop[0], purpose=PURPOSE, **model.options)
    assert result.solutions[0].view == chosen["view"] and "a model says" in result.solutions[0].why
    assert result.run_history[0]["structure"] == "natural" != result.structure
    assert "has better evidence" in " ".join(result.warnings)
    model.requests.clear()
    again = segment(shop[0], previous=result.folder, **model.options)
    assert not model.requests and again.personas.keys() == result.personas.keys()


def test_a_models_k_range_binds_even_natural_groups(segment, blobs, model):
    fewer = {"vif_threshold": 10, "k_range": [2], "algorithm": None, "min_silhouette": 0.05}
    fewer |= {"feature_focus": "", "reasoning": ""}
    model.replies["SolutionChoice"] = [
        {"solution": 0, "try_again": fewer, "reasoning": ""},
        lambda seen: {
            "solution": max(n for n, own in seen["solutions"].items() if len(own["shares"]) == 2),
            "try_again": None,
            "reasoning": "",
        },
    ]
    result = segment(blobs, purpose=PURPOSE, **model.options)
    assert [attempt["n_segments"] for attempt in result.run_history] == [3, 2]


def test_every_reading_of_a_clause_is_applied(segment, cloud, model):
    model.replies["Rewording"] = lambda evidence: {
        "clauses": [
            {"clause": evidence["clauses"][0], "plainly": f"by {c}"} for c in ("cups", "hats")
        ]
    }
    table = cloud.set_axis(["cups", "hats", "pens", "maps"], axis=1)
    result = segment(table, purpose=PURPOSE, k=2, **model.options)
    assert {name for reading in result.readings for name in reading.explained} == {"cups", "hats"}
