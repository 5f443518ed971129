"""Ask a person: on the terminal, or through the resume form of a paused flow run."""

import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar, get_args

import httpx
from prefect import get_client, get_run_logger, pause_flow_run, runtime
from prefect.exceptions import FlowPauseTimeout
from prefect.input import RunInput, keyset_from_paused_state
from prefect.states import Paused, Running
from prefect.utilities.urls import url_for
from pydantic import Field, ValidationError, create_model

from segmentry.flows.form import Review, choice, count_in, review_form
from segmentry.skills.display.markdown import escape
from segmentry.skills.errors import InputError, UnclearInput
from segmentry.skills.segmentation.decision import Action, Decision, Refused, Reviewer
from segmentry.tasks.logs import in_deployment, in_users_terms
from segmentry.tasks.progress import progress
from segmentry.tasks.segmentation.interview import ask, on_terminal
from segmentry.tasks.settings import Settings

Form = TypeVar("Form", bound=RunInput)
POLL_SECONDS = 2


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
    page = url_for("flow-run", obj_id=runtime.flow_run.id)
    get_run_logger().info("To answer, choose Resume in the menu of this run: %s", page)
    asked = form.with_initial_data(description=in_users_terms(description))
    deadline = time.monotonic() + seconds
    key = f"form-{secrets.token_hex(6)}"  # a key used again returns its first answer
    try:
        return pause_flow_run(
            wait_for_input=asked, timeout=seconds, poll_interval=POLL_SECONDS, key=key
        )
    except httpx.HTTPError:
        get_run_logger().warning(
            "Prefect's server does not answer. Waiting for it, and for the form."
        )
        if answer := _wait_on(asked, key, deadline):
            return answer
    except FlowPauseTimeout:
        pass
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        # Or the run ends Failed, whatever it returns.
        client.set_flow_run_state(runtime.flow_run.id, Running(), force=True)
    return None


def _wait_on(form: type[Form], key: str, deadline: float) -> Form | None:
    """Prefect gives up on a pause when its server restarts, though the run is still paused."""
    keyset = keyset_from_paused_state(Paused(pause_key=key))
    while time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
            state = client.read_flow_run(runtime.flow_run.id).state
            if not (state and state.is_paused()):
                answered = client.filter_flow_run_input(
                    runtime.flow_run.id, keyset["response"], 1, set()
                )
                return form.load(keyset) if answered else None  # type: ignore[return-value]
    return None


def ask_for_setting(settings: Settings, unclear: UnclearInput) -> str | None:
    """Return a person's value for the unclear setting, or None if nobody answers."""
    reviewer = reviewer_of(settings)
    if reviewer == "terminal":
        progress.info("", extra={"asking": True})
        default = "none" if unclear.setting in ("time_column", "value_column") else None
        try:
            if unclear.setting == "dictionary":  # its answers are too long to type
                numbered = {str(n): words for n, words in enumerate(unclear.candidates, 1)}
                listed = "".join(f"  {n}. {words}\n" for n, words in numbered.items())
                return numbered[ask(f"{unclear}\n{listed}Your answer", "1", [*numbered])]
            return ask(f"{unclear}\n{unclear.setting}", default, unclear.candidates or None) or None
        except EOFError:
            return None
    if reviewer == "auto":
        return None
    get_run_logger().warning("%s", in_users_terms(str(unclear)))
    kind = choice(unclear.candidates) if unclear.candidates else str
    fields: dict[str, Any] = {unclear.setting: (kind, Field(title=unclear.setting))}
    form = create_model("Clarification", __base__=RunInput, **fields)
    answer = _pause(
        form, f"### Segmentry needs an answer\n\n{escape(unclear)}", settings.review_timeout
    )
    return str(getattr(answer, unclear.setting)) if answer else None


def answer_by_form(
    description: str, names: Mapping[int, str], seconds: int, refused: Review | None
) -> Review | None:
    # The dialog opens on the description, and the fields may be a long way down.
    description = f"*Decide in the fields below this summary.*\n\n{description}"
    try:
        return _pause(review_form(names, refused), description, seconds)
    except ValidationError as error:
        raise Refused(f"The answer could not be read: {error.errors()[0]['msg']}.") from error


def decision_on_terminal(names: Mapping[int, str]) -> Decision | None:
    """Return None if the person leaves the decision for later."""
    numbers = list(map(str, names))
    given: dict[str, Any] = {}
    try:
        action = ask("What now?", choices=[*get_args(Action), "later"])
        if action in ("rename", "merge", "split"):
            given["segment"] = ask("Which segment?", choices=numbers)
        if action == "merge":
            given["merge_with"] = ask("With which?", choices=numbers)
        if action == "rename":
            given["name"] = ask("New name")
        if action == "split":
            given["k"] = count_in(ask("Into how many?", 2))
        if action == "rule":
            given["rules"] = [ask("The rule, such as Whales=sum_amount > 5000")]
        if action == "solution":
            given["solution"] = count_in(ask("Which solution?", 1), "a solution's number")
        if action == "change_k":
            given["k"] = count_in(ask("How many segments?"))
        if action == "switch":
            given["view"] = ask("To which view or column?")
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
