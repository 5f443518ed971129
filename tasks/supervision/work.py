"""What a supervisor hands a worker, and what it gets back."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ValidationError

from segmentry.skills.display.markdown import bullets, escape, paragraphs
from segmentry.skills.errors import InputError, NotUnderstood
from segmentry.skills.frozen import Frozen
from segmentry.skills.microscopy.images.choices import Method, Polarity
from segmentry.skills.team.analysis.finding import paths_in
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.tasks import agent
from segmentry.tasks.decide import propose
from segmentry.tasks.message import Message, Result
from segmentry.tasks.supervision.settings import AskSettings

Run = agent.Run[AskSettings]
AgentContext = agent.AgentContext[AskSettings]
Operation = TypeVar("Operation", bound=BaseModel)


class Step(Frozen):
    task: str  # the part of the request that it serves
    worker: str | None = None  # None until it is routed
    why: str = ""
    decided_by: str = "rule"
    implied: bool = False  # not asked for, but needed by a step that was
    operation: dict[str, Any] | None = None  # what the worker did, or must do again

    @classmethod
    def needed(cls, task: str, worker: str, why: str, order: dict[str, Any] | None = None) -> Self:
        return cls(task=task, worker=worker, why=why, implied=True, operation=order)


class Masks(Frozen):
    """What SegMentor made of the working images."""

    view: str  # of which images, box and options
    path: Path
    polarities: list[Polarity | None]
    method: Method


class Slots(Frozen):
    """What the workers share, and a thread keeps."""

    table: Sheet | None = None  # the rows that steps work on
    result: Sheet | None = None  # the last answer, if it is newer than the table
    result_is_rows: bool = False  # as opposed to groups
    result_is_fresh: bool = False  # it was made for this request
    others: dict[str, Sheet] = {}  # noqa: RUF012 (each loaded table, by its name in SQL)
    related: dict[str, Sheet] = {}  # noqa: RUF012 (those of --related, with what they look up)
    model: Path | None = None
    held_out: Sheet | None = None  # what that model said of its held-out rows
    mlflow_run: str | None = None  # where that model is logged
    run: Path | None = None  # a segmentation
    images: list[Path] = []  # noqa: RUF012
    masks: dict[str, Masks] = {}  # noqa: RUF012 (by target)
    cif: Path | None = None
    question: str | None = None  # the last one put to the papers

    @property
    def untouched(self) -> bool:
        """Whether the table, if there is one, is still as it was loaded."""
        return self.table is None or self.table == self.others.get(self.table.name)

    @property
    def beside(self) -> list[Sheet]:
        """The tables that a step may choose among. Work on one table ends the choice."""
        if self.table is None or not (self.related and self.untouched):
            return []
        return [self.table, *self.related.values()]

    def having(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def working_on(self, table: Sheet) -> Self:
        return self.having(table=table, result=None)

    def answered(self, result: Sheet, is_rows: bool = True) -> Self:
        return self.having(result=result, result_is_rows=is_rows, result_is_fresh=True)


class Work(Result):
    """A language model may read the message's first sentence and `statistics`, and nothing else."""

    finding: str  # Markdown, for the user
    slots: Slots
    statistics: str = ""
    files: dict[str, Path] = {}  # noqa: RUF012 (by artifact name)
    still: Path | None = None  # an SVG of an interactive chart among the files
    sources: list[str] = []  # noqa: RUF012
    operation: dict[str, Any] | None = None
    empty: bool = False
    reroute: str | None = None  # another worker, which should get the same task

    @property
    def pictures(self) -> list[Path]:
        return [path for path in self.files.values() if path.suffix == ".png"]


def files_named(task: str, settings: AskSettings) -> list[str]:
    """Only the user's own words may name a file: a model may have worded the task."""
    allowed = paths_in(settings.request or "", settings.data)
    return [path for path in paths_in(task, settings.data) if path in allowed]


def finished(
    slots: Slots,
    operation: BaseModel | None,
    done: str,
    *body: str,
    notes: Sequence[str] = (),
    metrics: Mapping[str, float] | None = None,
    **fields: Any,
) -> Work:
    """`done` and `notes` are plain text, and `body` is Markdown."""
    return Work(
        finding=paragraphs(escape(done), *body, bullets(notes)),
        slots=slots,
        operation=operation.model_dump(mode="json") if operation else None,
        message=Message(
            status="warning" if fields.get("empty") else "success",
            what_was_done=done,
            doubts=" ".join(notes),
            metrics=dict(metrics or {}),
        ),
        **fields,
    )


def operation_for(
    context: AgentContext,
    step: Step,
    shape: type[Operation],
    by_rule: Callable[[], Operation],
    ask: str,
    evidence: dict[str, Any],
    check: Callable[[Operation], object] = lambda _: None,
) -> Operation:
    """A replayed operation; else the rules' reading; else, if they have none, a model's."""
    if step.operation is not None:
        context.decided_by.append(step.decided_by)
        try:
            return shape.model_validate(step.operation)
        except ValidationError:
            raise InputError(f"The saved step {step.task!r} is damaged. Ask for it anew.") from None
    try:
        return by_rule()
    except NotUnderstood as unread:
        evidence = {"task": step.task, "whole_request": context.settings.request, **evidence}
        if (reply := propose(context, shape, ask, evidence, check)) is None:
            raise NotUnderstood(" ".join([str(unread), *context.issues])) from None
        return reply
