"""segmenter: order a segmentation of the table, or answer from a finished run's own numbers."""

import re
from pathlib import Path

from pydantic import Field

from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.choices import MAX_K
from segmentry.skills.segmentation.runs import explain
from segmentry.skills.team.analysis.display import tabulated
from segmentry.skills.team.analysis.labelling import our_columns, with_segments
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.routes import SEGMENTING, SEGMENTS, asks_to_segment
from segmentry.skills.team.requests.symbols import COLUMN, NOUN
from segmentry.tasks.agent import agent
from segmentry.tasks.options import LanguageModel, Places
from segmentry.tasks.settings import Settings
from segmentry.tasks.supervision.sources import open_segments
from segmentry.tasks.supervision.work import AgentContext, Slots, Step, Work, finished
from segmentry.tasks.team.rows import Narrowed, sandbox_of, scope_of, take_filter, unused
from segmentry.tasks.team.run_questions import answer_about


class Segmentation(Narrowed):
    k: int | None = Field(
        default=None, ge=2, le=MAX_K, description="Only if the task gives a number."
    )
    purpose: str | None = None
    entity: str | None = None
    entity_column: str | None = None
    only: list[str] = Field(
        default=[], description="The columns that form segments. Empty for all."
    )
    describe_only: list[str] = []  # noqa: RUF012
    exclude: list[str] = []  # noqa: RUF012


class Ordered(Work):
    """With `settings`, the flow must run the segmentation; without, this is the answer."""

    settings: Settings | None = None
    sheet: Sheet | None = None


@agent("segmenter", "Reading the request")
def take_order(context: AgentContext, step: Step, slots: Slots) -> Ordered:
    asks = "about" in step.operation if step.operation else not asks_to_segment(step.task)
    if slots.run and asks:
        return Ordered(**dict(answer_about(context, step, slots, open_segments(slots.run))))
    if re.search(r"\bwhy\b|\bdiffer\b", step.task, re.I):
        raise InputError(
            "There are no segments to ask about yet. Give --run RUN, or segment first."
        )
    ask = "Which segmentation does the task ask for?"
    scope = scope_of(context, step, slots, Segmentation, _read, ask, _check)
    if scope.nothing:
        return Ordered(**dict(scope.nothing))
    order, sheet = scope.order, scope.sheet
    usable = sheet.of_type("number", "category", "time")
    others = [c.name for c in usable if order.only and c.name not in order.only]
    ours = our_columns(sheet) + order.exclude
    shared = context.settings.model_dump(
        include={*LanguageModel.model_fields, *Places.model_fields, "seed"}
    )
    settings = Settings.parse(
        shared
        | order.model_dump(include={"k", "purpose", "entity", "entity_column"})
        | {"data": sheet.path, "out": context.folder / "segments", "exclude": ours}
        | {"describe_only": [name for name in (*order.describe_only, *others) if name not in ours]}
        # A subflow cannot show a form, and this run is no refit of the user's deployment.
        | {"checkpoint": "auto", "previous": "none"}
    )
    done = f"Handing {sheet.rows:,} rows to the segmentation."
    work = finished(slots, order, done, notes=scope.notes)
    return Ordered(**dict(work), settings=settings, sheet=sheet)


@agent("segmenter", "Describing the segments")
def report_segments(context: AgentContext, order: Ordered, folder: Path) -> Work:
    run, box = open_segments(folder), sandbox_of(context)
    seen = explain.overview(run)
    assert order.sheet is not None
    entity, slots = run.plan.roles.entity, order.slots.having(run=folder)
    # With no id to match by, only the rows that were segmented can be labelled.
    rows = slots.table if slots.table and entity in slots.table.names else order.sheet
    labelled = with_segments(box, rows, run.folder, entity)
    if slots.table is None or labelled.rows == slots.table.rows:
        slots = slots.working_on(labelled)
    else:
        slots = slots.answered(labelled)
    result = run.result
    unreviewed = "Nobody has reviewed these segments. 'segmentry run' asks for approval."
    work = finished(
        slots,
        None,
        " ".join(seen.sentences),
        tabulated(seen.table),
        notes=[note for note in (order.message.doubts, *result["warnings"], unreviewed) if note],
        metrics={name: result[name] for name in ("n_segments", "silhouette", "stability")},
        statistics=tabulated(seen.table),
        files={"table": labelled.path, "run": folder},
    )
    return work.but(operation=order.operation)


def _check(order: Segmentation, sheet: Sheet) -> None:
    for name in (*order.only, *order.describe_only):
        sheet.column(name)


def _read(phrase: Phrase, sheet: Sheet) -> Segmentation:
    def columns(pattern: str) -> list[str]:
        return phrase.take_names(after=rf"(?:{pattern})(?: their| only)?")

    count = phrase.take(rf"(?:k =|k) (\d+)|(\d+)(?= (?:\w+ )?(?:{SEGMENTS}|groups|{COLUMN}))")
    if count and not 2 <= int(count[1] or count[2]) <= MAX_K:
        raise InputError(f"Ask for 2 to {MAX_K} segments.")
    described = columns(r"ignor(?:e|ing)|without|exclud(?:e|ing)|except|(?:do )?not (?:use|using)")
    only = columns(r"by|on|using|based on")
    where = take_filter(phrase, sheet)
    nouns = [c.name for found in re.findall(NOUN, phrase.text) if (c := phrase[found].column)]
    phrase.discard(rf"{SEGMENTING}|{SEGMENTS}|natural|behaviou?r(?:al)?|based|base")
    aim = phrase.take(
        r"(?:so that|so|in order to|for (?=\S+ (?:\S+ )?(?:campaign|strategy|offers?)$|marketing"
        r"|retention)|to(?= win| target| plan| reduce)) ?(.+)"
    )
    unused(phrase)
    return Segmentation(
        k=int(count[1] or count[2]) if count else None,
        purpose=phrase.spoken(aim[1]) if aim else None,
        entity_column=nouns[0] if nouns else None,
        only=only,
        describe_only=described,
        where=where,
    )
