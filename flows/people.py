"""Ask a person: on the terminal, or through the resume form of a paused flow run."""

import secrets
from collections.abc import Mapping
from typing import Any, Literal, TypeVar, get_args

from prefect import get_client, pause_flow_run, runtime
from prefect.exceptions import FlowPauseTimeout
from prefect.input import RunInput
from prefect.states import Running
from pydantic import Field, ValidationError, create_model

from segmentry.skills.display.markdown import escape
from segmentry.skills.errors import InputError, UnclearInput
from segmentry.tasks.agent import in_deployment
from segmentry.tasks.progress import progress
from segmentry.tasks.segmentation.interview import ask, on_terminal
from segmentry.tasks.segmentation.review import Action, Decision, Refused, Reviewer
from segmentry.tasks.settings import Settings

Form = TypeVar("Form", bound=RunInput)
POLL_SECONDS = 2
NOT_CHOSEN = "-"


def reviewer_of(settings: Settings) -> Reviewer:
    mode = settings.checkpoint or (
        "form" if in_deployment() else "ask" if on_terminal() else "auto"
    )
    if mode == "ask" and not on_terminal():
        raise InputError(
            "--checkpoint ask needs a terminal. Use auto, or form with a Prefect server."
        )
    reviewers: dict[str, Reviewer] = {"form": "form", "ask": "terminal", "auto": "auto"}
    return reviewers[mode]


def _pause(form: type[Form], description: str, seconds: int) -> Form | None:
    """Return None if nobody answers in time. Pause in the parent flow only: Resume shows there."""
    try:
        return pause_flow_run(
            wait_for_input=form.with_initial_data(description=description),
            timeout=seconds,
            poll_interval=POLL_SECONDS,
            key=f"form-{secrets.token_hex(6)}",  # a key used again returns its first answer
        )
    except FlowPauseTimeout:
        with get_client(sync_client=True) as client:  # or the run ends Failed, whatever it returns
            client.set_flow_run_state(runtime.flow_run.id, Running(), force=True)
        return None


def _choice(options: list[str]) -> Any:
    return Literal[tuple(options)]  # the form shows a drop-down


def ask_for_setting(settings: Settings, unclear: UnclearInput) -> str | None:
    """Return a person's value for the unclear setting, or None if nobody answers."""
    reviewer = reviewer_of(settings)
    if reviewer == "terminal":
        progress.info("", extra={"asking": True})
        default = "none" if unclear.setting in ("time_column", "value_column") else None
        try:
            return ask(f"{unclear}\n{unclear.setting}", default, unclear.candidates or None) or None
        except EOFError:
            return None
    if reviewer == "auto":
        return None
    kind = _choice(unclear.candidates) if unclear.candidates else str
    fields: dict[str, Any] = {unclear.setting: (kind, Field(title=unclear.setting))}
    form = create_model("Clarification", __base__=RunInput, **fields)
    answer = _pause(
        form, f"### Segmentry needs an answer\n\n{escape(unclear)}", settings.review_timeout
    )
    return str(getattr(answer, unclear.setting)) if answer else None


def decision_by_form(description: str, names: Mapping[int, str], seconds: int) -> Decision | None:
    numbers = {f"{segment}: {name}": segment for segment, name in names.items()}
    persona = _choice([NOT_CHOSEN, *numbers])
    fields: dict[str, Any] = {
        # With a default here, resuming with no answer would approve.
        "action": (Action, Field(title="Action", description="Edits come back for approval.")),
        "segment": (persona, Field(NOT_CHOSEN, title="Segment", description="To rename or merge.")),
        "name": (
            str,
            Field("", title="New name", description="To rename, or for the merged segment."),
        ),
        "merge_with": (persona, Field(NOT_CHOSEN, title="Merge with", description="To merge.")),
        "k": (int, Field(0, title="Number of segments", description="For change_k.")),
        "feedback": (
            str,
            Field(
                "",
                title="Feedback",
                description="Such as 'fewer segments', 'focus on timing' or 'ignore age'.",
            ),
        ),
    }
    for position, (_, field) in enumerate(fields.values()):
        field.json_schema_extra = {"position": position}
    try:
        answer = _pause(create_model("Review", __base__=RunInput, **fields), description, seconds)
    except ValidationError as error:
        raise Refused(f"The answer could not be read: {error.errors()[0]['msg']}.") from error
    if answer is None:
        return None
    given = answer.model_dump()
    chosen = {field: numbers.get(given[field]) for field in ("segment", "merge_with")}
    return Decision.model_validate(given | chosen | {"k": given["k"] or None, "by": "form"})


def decision_on_terminal(names: Mapping[int, str]) -> Decision | None:
    """Return None if the person leaves the decision for later."""
    numbers = list(map(str, names))
    given: dict[str, Any] = {}
    try:
        action = ask("What now?", choices=[*get_args(Action), "later"])
        if action in ("rename", "merge"):
            given["segment"] = ask("Which segment?", choices=numbers)
        if action == "merge":
            given["merge_with"] = ask("With which?", choices=numbers)
        if action == "rename":
            given["name"] = ask("New name")
        if action == "change_k":
            k = ask("How many segments?")
            given["k"] = int(k) if k.isdecimal() else None
        if action in ("recluster", "reselect_features", "reject"):
            given["feedback"] = ask(
                "Feedback, such as 'fewer segments' or 'focus on timing' (optional)"
            )
    except (EOFError, KeyboardInterrupt):
        return None
    return (
        None
        if action == "later"
        else Decision.model_validate({"action": action, "by": "terminal", **given})
    )
