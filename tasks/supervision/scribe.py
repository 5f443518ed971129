"""Scribe: write the closing report. Every number in it comes from a worker's result."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from segmentry.skills.answers.prose import masked, untraceable
from segmentry.skills.display.markdown import bullets, escape, paragraphs
from segmentry.skills.frozen import Frozen
from segmentry.skills.words import counted, sentence_case
from segmentry.tasks.agent import agent
from segmentry.tasks.decide import propose
from segmentry.tasks.message import Message, Result
from segmentry.tasks.supervision.sources import PATHS
from segmentry.tasks.supervision.thread import Entry
from segmentry.tasks.supervision.work import AgentContext

ASK = (
    "Answer the request in a few neutral sentences, from these results alone. Use only numbers "
    "that stand in them, in digits. Say what they do not tell. Propose no further work."
)
CAPTION = (
    "Caption each picture in one neutral sentence. Use only numbers that stand in the results."
)
CAPTIONED = 4


class Captions(Frozen):
    captions: list[Annotated[str, Field(max_length=400)]]


class Lead(Frozen):
    text: str = Field(min_length=1, max_length=1_200)


class Section(Frozen):
    text: str  # Markdown
    pictures: list[Path] = []  # noqa: RUF012


class Report(Result):
    sections: list[Section]

    @property
    def text(self) -> str:
        return paragraphs(*(section.text for section in self.sections))


@agent("Scribe", "Writing the answer")
def write_report(context: AgentContext, entries: list[Entry], warnings: list[str]) -> Report:
    asked = [entry for entry in entries if not entry.step.implied]
    lead = _lead(context, entries)
    sections = (
        [Section(text=f"{escape(lead.text)} *(Worded by the language model.)*")] if lead else []
    )
    for entry in asked:
        heading = f"### {escape(sentence_case(entry.step.task[:120]))}" * (len(asked) > 1)
        sections.append(Section(text=paragraphs(heading, entry.finding), pictures=entry.pictures))
    closing = [entry.finding for entry in entries if entry.step.implied]
    implied = [picture for entry in entries if entry.step.implied for picture in entry.pictures]
    if context.settings.send_images and (captions := _captions(context, entries)):
        closing.append(paragraphs("**The language model's captions**", bullets(captions)))
    if warnings := [*warnings, *context.issues]:
        closing.append(paragraphs("**Warnings**", bullets(warnings)))
    if sources := list(dict.fromkeys(source for entry in entries for source in entry.sources)):
        closing.append(f"Sources: {escape('; '.join(sources))}.")
    sections += [Section(text=paragraphs(*closing), pictures=implied)] * bool(closing)
    given = [value for value in context.settings.model_dump(include=set(PATHS)).values() if value]
    paths = [path for value in given for path in (value if isinstance(value, list) else [value])]
    return Report(
        sections=[s.but(text=masked(s.text, paths)) for s in sections],
        message=Message(what_was_done=f"Wrote the answer from {counted(len(asked), 'result')}."),
    )


def _lead(context: AgentContext, entries: list[Entry]) -> Lead | None:
    if sum(not entry.step.implied for entry in entries) < 2 and not any(
        e.statistics for e in entries
    ):
        return None  # it would have nothing to sum up
    evidence = {"request": context.settings.request, "results": [e.for_model() for e in entries]}
    return propose(
        context, Lead, ASK, evidence, lambda reply: _require_traceable(context, reply.text, entries)
    )


def _captions(context: AgentContext, entries: list[Entry]) -> list[str]:
    shown = [picture for entry in entries for picture in entry.pictures][:CAPTIONED]

    def check(reply: Captions) -> None:
        if len(reply.captions) != len(shown):
            raise ValueError(f"give {len(shown)} captions")
        _require_traceable(context, " ".join(reply.captions), entries)

    evidence = {"results": [entry.for_model() for entry in entries]}
    reply = propose(context, Captions, CAPTION, evidence, check, shown) if shown else None
    if reply is None:
        return []
    return [f"{p.stem}: {text}" for p, text in zip(shown, reply.captions, strict=True)]


def _require_traceable(context: AgentContext, prose: str, entries: list[Entry]) -> None:
    facts = " ".join(f"{entry.said} {entry.statistics}" for entry in entries)
    if stray := untraceable(prose, f"{facts} {context.settings.request}"):
        raise ValueError(f"no result holds {', '.join(stray[:5])}")
