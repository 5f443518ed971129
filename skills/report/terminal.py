"""Results on the terminal. Users' text is never read as markup or as control codes."""

import re
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from segmentry.skills.words import percent

if TYPE_CHECKING:
    from segmentry.skills.runs.answer import Answer
    from segmentry.skills.runs.result import RunResult
    from segmentry.skills.runs.scoring import Scored


def plain(text: object, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", str(text)), style)


def say(text: object, style: str = "", error: bool = False) -> None:
    """Print one line, unbroken, so that paths can be copied and messages searched."""
    Console(stderr=error).print(plain(text, style), soft_wrap=True)


def grid(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def show_result(result: "RunResult", problem: str = "") -> None:
    from segmentry.skills.report.summary import change_sentences, standing_of

    say(f"\n{result.structure.capitalize()}. {result.verdict}", "bold")
    table = grid("#", "Persona", "Size", "Stability", "What sets it apart")
    for segment, persona in result.personas.items():
        evidence = result.segments[segment]
        table.add_row(
            str(segment),
            plain(persona.name, "bold"),
            f"{persona.n_entities:,} ({percent(persona.pct_total)})",
            plain(f"{evidence.stability:.2f}", "" if evidence.trusted else "red"),
            plain(persona.traits[0] if persona.traits else ""),
        )
    Console().print(table)
    for sentence in change_sentences(result):
        say(sentence)
    for warning in result.warnings:
        say(f"Warning: {warning}", "yellow", error=True)
    say(standing_of(result))
    say(f"Report: {result.folder / 'report.html'}", "bold")
    if problem:
        say(problem, "red")


def show_scored(scored: "Scored") -> None:
    table = grid("#", "Persona", "Size")
    sizes = scored.assignments.groupby(["segment", "persona"], dropna=False).size()
    for (segment, name), size in sizes.items():
        name = name if segment >= 0 else "In no segment"
        table.add_row(
            str(segment), plain(name, "bold"), f"{size:,} ({percent(size / sizes.sum())})"
        )
    Console().print(table)
    for warning in scored.warnings:
        say(f"Warning: {warning}", "yellow", error=True)
    say(scored.drift.summary, "yellow" if scored.drift.drifted else "")
    say(f"Assignments: {scored.folder}", "bold")


def show_answer(answer: "Answer") -> None:
    from rich.markdown import Markdown

    console, text = Console(), plain(answer.answer).plain
    if console.is_terminal:
        console.print(Markdown(text, hyperlinks=False))
    else:  # a program, or a log, is better served by the Markdown itself
        say(text)
    say(f"\nReport: {answer.folder / answer.artifacts['report']}", "bold")
