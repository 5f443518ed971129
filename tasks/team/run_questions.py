"""Answer a question about a finished run, from its own numbers."""

import re
from typing import Literal

from segmentry.skills.display.markdown import bullets, escape, paragraphs
from segmentry.skills.errors import NotUnderstood, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import names
from segmentry.skills.segmentation.runs import explain
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.team.analysis.display import preview, tabulated
from segmentry.skills.team.requests.lexicon import FILLER, KEYWORDS
from segmentry.skills.team.requests.routes import MOVING, SEGMENTS
from segmentry.skills.words import singular, vocabulary, words
from segmentry.tasks.supervision.work import (
    AgentContext,
    Slots,
    Step,
    Work,
    finished,
    operation_for,
)
from segmentry.tasks.team.rows import passed_over, sandbox_of

_LISTING = r"\b(?:list|export|belongs?|which|show|give|get|who)\b"
_OF_THE_RUN = vocabulary(
    "segment persona cluster big large small called name stable stability found exist fall differ "
    "apart set difference summarise summarize explain finished segmentation good reliable sizes"
)


class RunQuestion(Frozen):
    about: Literal["overview", "segment", "difference", "entity", "feature", "members", "movers"]
    segments: list[int] = []  # noqa: RUF012
    entity: str | None = None
    feature: str | None = None
    other_levels: list[str] = []  # noqa: RUF012 (features of the same column)
    moved_from: int | None = None
    moved_to: int | None = None


def answer_about(context: AgentContext, step: Step, slots: Slots, run: StoredRun) -> Work:
    request = context.settings.request or ""

    def explained(question: RunQuestion) -> explain.Explanation:
        match question.about, question.segments:
            case "overview", _:
                return explain.overview(run)
            case "segment", [one]:
                return explain.describe(run, one)
            case "members", [_, *_]:
                return explain.members(run, question.segments)
            case "movers", _:
                return explain.movers(run, question.moved_from, question.moved_to)
            case "difference", [one, other] if one != other:
                return explain.compare(run, one, other)
            case "entity", _ if question.entity and question.entity in request:
                return explain.why(run, question.entity)
            case "feature", _ if {question.feature, *question.other_levels} <= {*run.plan.by_name}:
                if others := question.other_levels:
                    return explain.levels_by_segment(run, [str(question.feature), *others])
                return explain.by_segment(run, str(question.feature))
        raise NotUnderstood(
            "Ask about one segment, its members, who moved, how two differ, an entity or a feature."
        )

    evidence = {
        "segments": {n: p.name for n, p in run.personas.items()},
        "features": list(run.plan.by_name)[:150],
    }
    ask = "What does the task ask about these segments?"
    notes: list[str] = []

    def by_rule() -> RunQuestion:
        question, passed = _question(step.task, run)
        notes.extend(passed_over(passed, bool(context.settings.model)))
        return question

    question = operation_for(context, step, RunQuestion, by_rule, ask, evidence, explained)
    seen, box = explained(question), sandbox_of(context)
    told, sheet = " ".join(seen.sentences), box.save(seen.table, "segments")
    lists = question.about in ("members", "movers")
    shown = preview(box, sheet) if lists else tabulated(seen.table)
    # An entity's id and figures are for the user alone.
    done = "Explained one entity's segment." if question.about == "entity" else told
    shared = "" if lists or question.about == "entity" else shown
    slots = slots.answered(sheet) if lists else slots
    work = finished(
        slots, question, done, notes=notes, statistics=shared, files={"table": sheet.path}
    )
    return work.but(finding=paragraphs(escape(told), shown, bullets(notes)))


def _question(task: str, run: StoredRun) -> tuple[RunQuestion, list[str]]:
    """The question, and any words that it does not use."""
    for number, persona in sorted(run.personas.items(), key=lambda item: -len(item[1].name)):
        task = re.sub(rf"\b{re.escape(persona.name)}\b", f"segment {number}", task, flags=re.I)
    own = names.PEOPLE | {singular(run.result["entities"]), "everyone", "id", "entity"}
    if re.search(MOVING, task, re.I):
        return _movers(task, own), []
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
        return RunQuestion(about="entity", entity=entities[0], segments=segments), []
    named = {singular(word) for word in words(rest)} & own
    if segments and (
        re.search(r"\bwho(?: is| are|'s) in\b", rest, re.I)
        or (named and re.search(_LISTING, rest, re.I))
    ):
        _require_read(re.sub(r"\bbelongs?\b|'s\b", "", rest), own)
        return RunQuestion(about="members", segments=list(dict.fromkeys(segments))), []
    topic = [
        word for word in words(rest) if not {word, singular(word)} & (KEYWORDS | _OF_THE_RUN | own)
    ]
    if len(set(segments)) > 1:
        return RunQuestion(about="difference", segments=list(dict.fromkeys(segments))), topic
    if meant := explain.features_meant(run, topic):
        return RunQuestion(about="feature", feature=meant[0], other_levels=meant[1:]), []
    if segments:
        return RunQuestion(about="segment", segments=segments[:1]), topic
    if topic or re.search(r"\bwhy\b", task, re.I):
        raise NotUnderstood(
            f"The run has no figure for {listing(topic) or 'that'}. Name an entity, a segment's "
            f"number, or a feature: {listing(run.plan.by_name, 12)}."
        )
    return RunQuestion(about="overview"), []


def _movers(task: str, own: frozenset[str]) -> RunQuestion:
    ends = {}
    for end, cue in (("moved_from", "from|out of|left"), ("moved_to", "to|into|joined")):
        if found := re.search(rf"\b(?:{cue}) (?:(?:{SEGMENTS}) )?#?(\d+)\b", task, re.I):
            ends[end], task = int(found[1]), task.replace(found[0], " ")
    said = (
        rf"{MOVING}|\b(?:{SEGMENTS}|many|between|since (?:the )?(?:last|previous) (?:run|time))\b"
    )
    _require_read(re.sub(said, " ", task, flags=re.I), own)
    return RunQuestion.model_validate({"about": "movers"} | ends)


def _require_read(rest: str, own: frozenset[str]) -> None:
    known = FILLER | own | {"the", "a", "all", "every", "can", "could", "export"}
    if unread := [word for word in words(rest) if not {word, singular(word)} & known]:
        raise NotUnderstood(
            f"The rules cannot read {listing(unread)} in a question about members. Ask for the "
            "list, then narrow that."
        )
