"""segmenter: order a segmentation of the table, or answer from a finished run's own numbers."""

import re
from pathlib import Path
from typing import Literal

from pydantic import Field

from segmentry.skills.display.markdown import escape
from segmentry.skills.errors import InputError, NotUnderstood, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import names
from segmentry.skills.segmentation.choices import MAX_K
from segmentry.skills.segmentation.runs import explain
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.team.analysis.display import tabulated
from segmentry.skills.team.analysis.labelling import our_columns, with_segments
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.requests.lexicon import KEYWORDS
from segmentry.skills.team.requests.phrase import COLUMN, NOUN, Phrase
from segmentry.skills.team.requests.routes import SEGMENTING, SEGMENTS, asks_to_segment
from segmentry.skills.words import singular, vocabulary, words
from segmentry.tasks.agent import agent
from segmentry.tasks.options import LanguageModel, Places
from segmentry.tasks.settings import Settings
from segmentry.tasks.supervision.sources import open_segments
from segmentry.tasks.supervision.work import Desk, Slots, Step, Work, finished, operation_for
from segmentry.tasks.team.rows import Narrowed, sandbox_of, scope_of, take_filter, unused

_OF_THE_RUN = vocabulary(
    "segment persona cluster big large small called name stable stability found exist fall differ "
    "difference summarise summarize explain finished segmentation good reliable sizes"
)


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


class RunQuestion(Frozen):
    about: Literal["overview", "segment", "difference", "entity", "feature"]
    segments: list[int] = []  # noqa: RUF012
    entity: str | None = None
    feature: str | None = None


class Ordered(Work):
    """With `settings`, the flow must run the segmentation; without, this is the answer."""

    settings: Settings | None = None
    sheet: Sheet | None = None


@agent("segmenter", "Reading the request")
def take_order(desk: Desk, step: Step, slots: Slots) -> Ordered:
    asks = "about" in step.operation if step.operation else not asks_to_segment(step.task)
    if slots.run and asks:
        return Ordered(**dict(_answer(desk, step, slots, open_segments(slots.run))))
    if re.search(r"\bwhy\b|\bdiffer\b", step.task, re.I):
        raise InputError(
            "There are no segments to ask about yet. Give --run RUN, or segment first."
        )
    ask = "Which segmentation does the task ask for?"
    scope = scope_of(desk, step, slots, Segmentation, _read, ask, _check)
    if scope.nothing:
        return Ordered(**dict(scope.nothing))
    order, sheet = scope.order, scope.sheet
    usable = sheet.of_type("number", "category", "time")
    others = [c.name for c in usable if order.only and c.name not in order.only]
    ours = our_columns(sheet) + order.exclude
    shared = desk.settings.model_dump(
        include={*LanguageModel.model_fields, *Places.model_fields, "seed"}
    )
    settings = Settings.parse(
        shared
        | order.model_dump(include={"k", "purpose", "entity", "entity_column"})
        | {"data": sheet.path, "out": desk.folder / "segments", "exclude": ours}
        | {"describe_only": [name for name in (*order.describe_only, *others) if name not in ours]}
        # A subflow cannot show a form, and this run is no refit of the user's deployment.
        | {"checkpoint": "auto", "previous": "none"}
    )
    done = f"Handing {sheet.rows:,} rows to the segmentation."
    work = finished(slots, order, done, notes=scope.notes)
    return Ordered(**dict(work), settings=settings, sheet=sheet)


@agent("segmenter", "Describing the segments")
def report_segments(desk: Desk, order: Ordered, folder: Path) -> Work:
    run, box = open_segments(folder), sandbox_of(desk)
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
    where = take_filter(phrase)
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


def _answer(desk: Desk, step: Step, slots: Slots, run: StoredRun) -> Work:
    request = desk.settings.request or ""

    def explained(question: RunQuestion) -> explain.Explanation:
        match question.about, question.segments:
            case "overview", _:
                return explain.overview(run)
            case "segment", [one]:
                return explain.describe(run, one)
            case "difference", [one, other] if one != other:
                return explain.compare(run, one, other)
            case "entity", _ if question.entity and question.entity in request:
                return explain.why(run, question.entity)
            case "feature", _ if question.feature in run.plan.by_name:
                return explain.by_segment(run, str(question.feature))
        raise NotUnderstood(
            "Ask about one segment, the difference of two, one entity or one feature."
        )

    evidence = {
        "segments": {n: p.name for n, p in run.personas.items()},
        "features": list(run.plan.by_name)[:150],
    }
    ask = "What does the task ask about these segments?"
    question = operation_for(
        desk, step, RunQuestion, lambda: _question(step.task, run), ask, evidence, explained
    )
    seen = explained(question)
    told, shown = " ".join(seen.sentences), tabulated(seen.table)
    # An entity's id and figures are for the user alone.
    private = question.about == "entity"
    done, shared = ("Explained one entity's segment.", "") if private else (told, shown)
    files = {"table": sandbox_of(desk).save(seen.table, "segments").path}
    work = finished(slots, question, done, statistics=shared, files=files)
    return work.but(finding=f"{escape(told)}\n\n{shown}")


def _question(task: str, run: StoredRun) -> RunQuestion:
    for number, persona in sorted(run.personas.items(), key=lambda item: -len(item[1].name)):
        task = re.sub(rf"\b{re.escape(persona.name)}\b", f"segment {number}", task, flags=re.I)
    numbered = (
        rf"\b(?:{SEGMENTS}) #?\d+(?:(?:,| and| or| vs\.?| versus| from| with| to| than) #?\d+\b)*"
    )
    segments = [
        int(n) for found in re.findall(numbered, task, re.I) for n in re.findall(r"\d+", found)
    ]
    rest = re.sub(numbered, " ", task, flags=re.I)
    quoted = re.findall(r"(?<!\w)['\"]([^'\"]+)['\"]", rest)
    bare = [word.strip("#?.,!:;()").removesuffix("'s") for word in rest.split()]
    ids = set(run.segments.index.str.casefold())
    known = [word for word in bare if word.casefold() in ids and word.lower() not in KEYWORDS]
    if entities := quoted or known or [word for word in bare if re.search(r"\d", word)]:
        return RunQuestion(about="entity", entity=entities[0], segments=segments)
    if len(set(segments)) > 1:
        return RunQuestion(about="difference", segments=list(dict.fromkeys(segments)))
    generic = KEYWORDS | _OF_THE_RUN | names.PEOPLE | {singular(run.result["entities"])}
    topic = [word for word in words(rest) if not {word, singular(word)} & generic]
    if feature := explain.feature_meant(run, topic):
        return RunQuestion(about="feature", feature=feature)
    if segments:
        return RunQuestion(about="segment", segments=segments[:1])
    if topic or re.search(r"\bwhy\b", task, re.I):
        raise NotUnderstood(
            f"The run has no figure for {listing(topic) or 'that'}. Name an entity, a segment's "
            f"number, or a feature: {listing(run.plan.by_name, 12)}."
        )
    return RunQuestion(about="overview")
