"""The review form's fields, checked as Prefect's server checks them."""

import pytest
from prefect.utilities.schema_tools import validate

from segmentry.flows import people
from segmentry.flows.form import review_form
from segmentry.skills.segmentation.decision import Decision, Refused

NAMES = {0: "Savers", 1: "Spenders: big", 4: "Lapsed"}
FIRST, SECOND = "0: Savers", "1: Spenders: big"


def submitted(refused=None, **fields):
    form = review_form(NAMES, refused)
    assert not validate(fields, form.model_json_schema())
    return form(**fields)


@pytest.mark.parametrize(
    "fields, meant",
    [
        ({"action": "rename", "segment": FIRST, "text": "50"}, {"segment": 0, "name": "50"}),
        (
            {"action": "merge", "segment": FIRST, "merge_with": SECOND, "text": "Both"},
            {"segment": 0, "merge_with": 1, "name": "Both"},
        ),
        ({"action": "split", "segment": SECOND}, {"segment": 1}),
        ({"action": "split", "segment": SECOND, "text": " 3 "}, {"segment": 1, "k": 3}),
        ({"action": "change_k", "text": "5"}, {"k": 5}),
        ({"action": "switch", "text": "timing"}, {"view": "timing"}),
        ({"action": "recluster", "text": "5"}, {"k": 5}),
        ({"action": "recluster", "text": "ignore age"}, {"feedback": "ignore age"}),
        ({"action": "approve", "text": "Good."}, {"feedback": "Good."}),
        # Every field, as a program written for the form of six sends them.
        (
            {"action": "change_k", "segment": "-", "name": "", "merge_with": "-", "k": 4}
            | {"feedback": "Why not"},
            {"k": 4, "feedback": "Why not"},
        ),
        ({"action": "rename", "segment": FIRST, "name": "New"}, {"segment": 0, "name": "New"}),
    ],
)
def test_what_an_answer_means(fields, meant):
    assert submitted(**fields).decision() == Decision(action=fields["action"], by="form", **meant)


@pytest.mark.parametrize(
    "fields", [{}, {"action": "change_k", "k": "many"}, {"action": "approve", "nmae": "x"}]
)
def test_the_server_turns_away_what_is_no_answer(fields):
    refused = submitted(action="rename", text="x")
    assert validate(fields, review_form(NAMES, refused).model_json_schema())


def test_an_edit_is_not_lost_to_an_approval_or_to_words_for_a_number():
    renaming = submitted(action="approve", segment=FIRST, text="New").decision()
    assert renaming.problem(NAMES, 99, None, [])
    with pytest.raises(Refused, match="'three' is not a number"):
        submitted(action="split", segment=FIRST, text="three").decision()


def test_a_refused_answer_is_shown_again_but_adds_nothing_to_the_next():
    def shown(refused):
        fields = review_form(NAMES, refused).model_json_schema()["properties"]
        return {name: field.get("default") for name, field in fields.items()}

    typed = {"action": "merge", "segment": FIRST, "merge_with": FIRST, "text": "Both"}
    refused = submitted(**typed)
    assert shown(refused) == typed
    assert submitted(refused, action="approve").decision() == Decision(action="approve", by="form")
    assert shown(submitted(action="change_k", k=99))["text"] == "99"
    assert shown(submitted(action="approve", merge_with=FIRST))["action"] is None


def test_the_terminal_offers_a_split(monkeypatch):
    replies = iter(["split", "4", "3"])
    monkeypatch.setattr(people, "ask", lambda *question, **choices: next(replies))
    assert people.decision_on_terminal(NAMES) == Decision(
        action="split", by="terminal", segment=4, k=3
    )
