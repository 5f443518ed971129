"""The schemas from which Prefect draws the Custom run forms."""

from itertools import groupby

import pytest
from prefect.utilities.schema_tools import validate

from segmentry import InputError
from segmentry.flows.ask import ask
from segmentry.flows.score import score
from segmentry.flows.segment import segment as refit
from segmentry.skills.display.forms import with_fields
from segmentry.tasks.settings import Settings


@pytest.mark.parametrize(
    "flow, model, first",
    [
        (refit, "Settings", ["data", "entity", "purpose", "constraints"]),
        (score, "ScoreSettings", ["data", "as_of", "run"]),
        (ask, "AskSettings", ["request", "data", "db"]),
    ],
)
def test_what_people_fill_in_comes_first_and_the_rest_is_grouped(flow, model, first):
    fields = flow.parameters.definitions[model]["properties"]
    names = sorted(fields, key=lambda name: fields[name]["position"])
    assert names[: len(first)] == first
    titles = [fields[name]["title"] for name in names if name not in ("request", "data")]
    groups = [group for group, _ in groupby(title.split(" · ")[0] for title in titles)]
    assert len(groups) == len(set(groups)) < len(titles) / 2
    assert not [name for name in names if "--" in fields[name]["description"]]


def test_a_message_names_the_forms_fields_but_a_command_keeps_its_flags():
    said = "Give --time-column, or run: segmentry review out/a.b --approve. Or set --k."
    assert with_fields(said) == (
        "Give “Time column”, or run: segmentry review out/a.b --approve. Or set “K”."
    )


def test_a_mistyped_path_fails_at_once_where_a_form_would_ask(segment, tmp_path):
    with pytest.raises(InputError, match="was not found"):
        segment(tmp_path / "odrers.csv", checkpoint="form", review_timeout=10**6)


def test_a_request_is_not_marked_optional_and_parameters_are_taken_as_ever():
    usual = ask.parameters.definitions["AskSettings"]["anyOf"][0]
    assert usual["required"] == ["request"]
    for flow, settings in [
        (ask, {"request": None, "replay": "outputs/ask-1"}),
        (ask, {"data": "orders.csv"}),
        (refit, Settings().model_dump(mode="json")),
    ]:
        assert not validate({"settings": settings}, flow.parameters.model_dump_for_openapi())
    assert validate({"settings": {"requets": "x"}}, ask.parameters.model_dump_for_openapi())
