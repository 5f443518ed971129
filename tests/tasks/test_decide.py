"""The one way to a model, against a scripted one that is reached through LiteLLM."""

from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from segmentry import InputError, Settings
from segmentry.tasks.agent import AgentContext, Run
from segmentry.tasks.decide import Question, decide, usage
from segmentry.tasks.workspace import Workspace


class Pick(BaseModel):
    column: str


def check(reply):
    if reply.column not in ("age", "income"):
        raise ValueError(f"there is no column {reply.column}")


@pytest.fixture
def context(model, tmp_path):
    def make(**options):
        settings = Settings(**model.options | options)
        return AgentContext(
            Run(settings=settings, workspace=Workspace(folder=tmp_path), fingerprint=""),
            "Tester",
            tmp_path / "stage",
        )

    return make


def ask(context, text="Which?", precedent=None):
    return decide(context, Question(text, {}, Pick(column="age"), check), precedent).column


def test_without_a_model_the_rule_decides(context, model):
    assert ask(context(model=None)) == "age" and not model.requests


def test_a_valid_reply_decides_even_in_a_fence(context, model):
    model.replies["Pick"] = 'Sure!\n```json\n{"column": "income"}\n```'
    at = context()
    assert ask(at) == "income" and at.decided_by == ["model"]
    assert usage(at.run)[0].model_dump(include={"calls", "prompt_tokens"}) == {
        "calls": 1,
        "prompt_tokens": 1000,
    }


def test_an_unknown_column_is_repaired_once(context, model):
    model.replies["Pick"] = [{"column": "wealth"}, {"column": "income"}]
    assert ask(context()) == "income"
    assert "there is no column wealth" in model.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    "reply, requests", [({"column": "wealth"}, 2), ("Hello!", 2), (500, 3), (429, 3), (0.6, 3)]
)
def test_a_failure_falls_back_to_the_rule_and_says_so(context, model, reply, requests):
    model.replies["Pick"] = reply
    at = context(model_timeout=0.2 if reply == 0.6 else 30)
    assert ask(at) == "age" and len(model.requests) == requests
    assert "the rule decided" in at.issues[0]


def test_after_three_failures_the_model_is_left_alone(context, model):
    model.replies["Pick"] = "Hello!"
    at = context()
    for n in range(6):
        ask(at, f"Question {n}")
    assert len(model.requests) == 6 and "failed 3 decisions in a row" in usage(at.run)[1][0]


@pytest.mark.parametrize(
    "options", [{"max_calls": 2}, {"model": "openai/gpt-4o", "max_cost": 0.005}]
)
def test_caps_on_calls_and_cost(context, model, options):
    model.replies["Pick"] = {"column": "income"}
    at = context(**options)
    assert [ask(at, f"Question {n}") for n in range(4)] == ["income", "income", "age", "age"]
    assert "cap of" in usage(at.run)[1][0]


def test_a_wrong_key_stops_at_the_first_call(context, model):
    model.replies["Pick"] = 401
    with pytest.raises(InputError, match="OPENAI_API_KEY"):
        ask(context())
    assert len(model.requests) == 1


def test_a_model_with_no_provider_is_an_input_error(context):
    with pytest.raises(InputError, match="names no provider"):
        ask(context(model="mystery"))


def test_a_reply_is_paid_for_once_and_a_precedent_not_at_all(context, model):
    model.replies["Pick"] = {"column": "income"}
    assert [ask(context()), ask(context()), ask(context(), "Other?", Pick(column="age"))] == [
        "income",
        "income",
        "age",
    ]
    assert len(model.requests) == 1
    assert ask(context(), "Other?", Pick(column="gone")) == "income"


class Words(BaseModel):
    name: str = Field(default="", max_length=5)
    reasoning: str = Field(default="", max_length=20)
    captions: list[Annotated[str, Field(max_length=20)]] = []


@pytest.mark.parametrize(
    "reply, kept",
    [
        ({"reasoning": "one two three four five six"}, {"reasoning": "one two three four…"}),
        ({"captions": ["It is 1.5. It was 2.25 before."]}, {"captions": ["It is 1.5."]}),
        ({"captions": ["They spend more than 1,000 less"]}, {}),
        ({"name": "Big. Spenders"}, {}),
    ],
)
def test_long_words_are_shortened_only_where_that_keeps_their_sense(context, model, reply, kept):
    model.replies["Words"] = reply
    assert decide(context(), Question("Say", {}, Words())) == Words(**kept)
