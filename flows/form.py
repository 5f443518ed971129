"""The fields of the review form, and the decision that an answer to them means."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from prefect.input import RunInput
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.json_schema import SkipJsonSchema

from segmentry.skills.segmentation.decision import Action, Decision, Refused

NOT_CHOSEN = "-"
HINT = (
    "Below, rename and merge take a name; split, solution and change_k a number; rule takes "
    "NAME=CONDITION; switch a view; and the others feedback. If a list does not open, press the "
    "down arrow."
)


class Review(RunInput):
    """Segmentry's checkpoint."""

    # With more than four fields, Prefect's V1 UI leaves no room for the description. So people
    # get one `text` for several fields that programs can still send, which no UI shows.
    model_config = ConfigDict(
        json_schema_extra={
            "patternProperties": {
                "^(name|feedback|edits)$": {"type": "string"},
                "^k$": {"type": "integer"},
            }
        }
    )

    action: Action
    segment: str = NOT_CHOSEN
    merge_with: str = NOT_CHOSEN
    text: str = ""
    name: SkipJsonSchema[str] = ""
    k: SkipJsonSchema[int] = 0
    feedback: SkipJsonSchema[str] = ""
    edits: SkipJsonSchema[str] = ""  # the explorer's decisions as JSON, in place of the rest

    def decisions(self) -> list[Decision]:
        if not self.edits:
            return [self.decision()]
        try:
            return TypeAdapter(list[Decision]).validate_json(self.edits)
        except ValidationError as error:
            raise Refused(f"The edits could not be read: {error.errors()[0]['msg']}.") from error

    def decision(self) -> Decision:
        given = {
            "action": self.action,
            "by": "form",
            "segment": _number(self.segment),
            "merge_with": _number(self.merge_with),
            "name": self.name,
            "k": self.k or None,
            "feedback": self.feedback,
        }
        return Decision.model_validate(given | self._meaning_of_text())

    def _meaning_of_text(self) -> dict[str, Any]:
        text = self.text.strip()
        if not text:
            return {}
        if self.action == "switch":
            return {"view": text}
        if self.action == "rule":
            return {"rules": [line for line in text.splitlines() if line.strip()]}
        if self.action == "solution":
            return {"solution": count_in(text, "a solution's number")}
        # Beside a chosen segment, words are a name: to approve would lose it, and is refused.
        if self.action in ("rename", "merge") or (
            self.action == "approve" and self.segment != NOT_CHOSEN
        ):
            return {"name": text}
        if self.action in ("split", "change_k") or (text.isdecimal() and self.action != "reject"):
            return {"k": count_in(text)}
        return {"feedback": text}


def count_in(text: str, what: str = "a number of segments") -> int:
    if not re.fullmatch(r"\d{1,6}", text):
        raise Refused(f"{text[:40]!r} is not {what}. Give digits only, such as 3.")
    return int(text)


def choice(options: list[str]) -> Any:
    return Literal[tuple(options)]  # the form shows a drop-down


def review_form(names: Mapping[int, str], refused: Review | None) -> type[Review]:
    """The form for these segments, filled in with an answer that was `refused`."""
    persona = choice([NOT_CHOSEN, *(f"{segment}: {name}" for segment, name in names.items())])
    shown: dict[str, tuple[Any, Any, str]] = {
        "action": (Action, ..., "Action"),  # with a default, resuming with no answer would approve
        "segment": (persona, NOT_CHOSEN, "Segment to rename, merge or split"),
        "merge_with": (persona, NOT_CHOSEN, "Merge with"),
        "text": (str, "", "Name, number, rule or feedback"),
    }
    typed = _typed(refused) if refused and not refused.edits else {}
    fields: dict[str, Any] = {}
    for position, (name, (kind, blank, title)) in enumerate(shown.items()):
        extra: dict[str, Any] = {"position": position}
        if name in typed:  # only the UI reads this default: what an answer leaves out stays blank
            extra["default"] = typed[name]
        hint = HINT if name == "action" else None
        fields[name] = (kind, Field(blank, title=title, description=hint, json_schema_extra=extra))
    return create_model("Review", __base__=Review, **fields)


def _typed(answer: Review) -> dict[str, Any]:
    text = answer.text or answer.name or str(answer.k or answer.feedback)
    typed = answer.model_dump() | {"text": text}
    if answer.action == "approve":  # it is chosen anew every time
        del typed["action"]
    return typed


def _number(option: str) -> int | None:
    return None if option == NOT_CHOSEN else int(option.partition(":")[0])
