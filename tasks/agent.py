"""Make a function an agent: a Prefect task that returns a result and publishes its message."""

import logging
import re
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, get_type_hints

from prefect import get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from pydantic import BaseModel
from typing_extensions import TypeVar

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.storage.files import write_json
from segmentry.skills.stores import shown
from segmentry.skills.threads import one_thread
from segmentry.tasks.logs import in_users_terms
from segmentry.tasks.message import Message, Result
from segmentry.tasks.options import LanguageModel
from segmentry.tasks.progress import progress
from segmentry.tasks.settings import Settings
from segmentry.tasks.workspace import Workspace, digest

Inputs = ParamSpec("Inputs")
Given = TypeVar("Given", bound=LanguageModel, default=Settings)
Output = TypeVar("Output", bound=Result)
# These say where things are and who approves; they change no stage's result.
_INCIDENTAL = set(
    "data out outputs write_table write_db password_block memory_limit work_dir checkpoint pause "
    "review_timeout previous dask dask_storage history_table storage_block experiment force "
    "quote_texts keep_runs".split()
)


class Run(Frozen, Generic[Given]):
    """All that flows pass to each other. Everything larger is a file in the workspace."""

    settings: Given
    workspace: Workspace
    fingerprint: str  # of the data's content
    previous: Path | None = None

    @property
    def messages(self) -> list[Message]:
        return self.workspace.records(Message)


@dataclass
class AgentContext(Generic[Given]):
    """What an agent works with: the run, and a folder of its own."""

    run: Run[Given]
    agent: str
    folder: Path
    decided_by: list[str] = field(default_factory=list)
    issues: list[str] = field(default_factory=list)  # added to the agent's message

    @property
    def settings(self) -> Given:
        return self.run.settings

    def record(self, entry: BaseModel) -> None:
        """Record in the run's journal, and with this stage, for a later run that reuses it."""
        self.run.workspace.record(entry)
        Workspace(folder=self.folder).record(entry)


def shaping(settings: LanguageModel) -> dict[str, Any]:
    return settings.model_dump(exclude=_INCIDENTAL)


def agent(
    name: str, doing: str, reusable: Callable[[Run[Any]], bool] = lambda run: True
) -> Callable[
    [Callable[Concatenate[AgentContext[Given], Inputs], Output]],
    Callable[Concatenate[Run[Given], Inputs], Output],
]:
    """The agent is written to take a `AgentContext`, and called with a `Run`.

    Called again with the same inputs, in this run or after a crash, it returns its saved result.
    """

    def decorate(
        work: Callable[Concatenate[AgentContext[Given], Inputs], Output],
    ) -> Callable[Concatenate[Run[Given], Inputs], Output]:
        output: type[Output] = get_type_hints(work)["return"]

        @wraps(work)
        def call(run: Run[Given], /, *args: Inputs.args, **kwargs: Inputs.kwargs) -> Output:
            inputs = [_content(value) for value in (*args, *kwargs.values())]
            key = digest(
                work.__name__,
                shaping(run.settings),
                run.fingerprint,
                run.previous and shown(run.previous),
                inputs,
            )
            context = AgentContext(run, name, run.workspace.folder / "stages" / key)
            saved, seen = context.folder / "result.json", run.workspace.folder / "journal" / key
            if seen.exists():
                return output.model_validate_json(saved.read_bytes())

            # The inputs stay in this closure: Prefect would spend seconds walking through them.
            @task(name=name, description=doing, cache_policy=NO_CACHE, persist_result=False)
            def perform() -> Output:
                progress.info(doing, extra={"agent": name})
                reused = saved.exists() and reusable(run)
                if reused:
                    run.workspace.replay(context.folder)
                else:
                    write_json(
                        saved, _work(context, lambda: work(context, *args, **kwargs)), indent=None
                    )
                # Always as read back, so that later stages hash it alike in this run and the next.
                result = output.model_validate_json(saved.read_bytes())
                stamps = {"reused": True, "seconds": 0} if reused else {}
                publish(run, result.message.model_copy(update=stamps))
                seen.touch()
                return result

            return perform()

        return call

    return decorate


def _content(value: Any) -> Any:
    """An input, less the words and timings that came with it."""
    return value.model_dump(exclude={"message"}) if isinstance(value, Result) else value


def _work(context: AgentContext[Any], work: Callable[[], Output]) -> Output:
    shutil.rmtree(context.folder, ignore_errors=True)  # what an interrupted try left
    context.folder.mkdir(parents=True)
    started = time.monotonic()
    try:
        with one_thread():
            result = work()
    except InputError as error:
        refusal = Message(
            agent=context.agent,
            status="blocked",
            what_was_done="Stopped: the input cannot be used.",
            issues=[str(error)],
            recommendation="escalate",
        )
        publish(context.run, refusal)
        raise
    message = result.message
    issues = message.issues + context.issues
    stamps = {
        "agent": context.agent,
        "issues": issues,
        "status": "warning" if issues and message.status == "success" else message.status,
        "decided_by": ", ".join(dict.fromkeys(context.decided_by)) or message.decided_by,
        "seconds": round(time.monotonic() - started, 2),
    }
    return result.model_copy(update={"message": message.model_copy(update=stamps)})


def publish(run: Run[Any], message: Message) -> None:
    """Send a message to the run's log, the Prefect UI and the terminal."""
    run.workspace.record(message)
    level = logging.INFO if message.status == "success" else logging.WARNING
    said = " ".join([message.what_was_done, *message.issues])
    get_run_logger().log(level, "%s: %s", message.agent, in_users_terms(said))
    key = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", message.agent).lower()
    create_markdown_artifact(
        in_users_terms(message.markdown()),
        key=key,
        description=f"{message.agent}: {message.status}",
    )
    progress.info(message.what_was_done, extra={"agent": message.agent, "status": message.status})
