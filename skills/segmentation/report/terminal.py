"""A run and a scoring, on the terminal."""

from rich.console import Console

from segmentry.skills.display.terminal import grid, plain, say
from segmentry.skills.segmentation.report.outcomes import outcome_phrases, outcome_sentences
from segmentry.skills.segmentation.report.summary import (
    OTHER_WAYS,
    WHAT_THEY_DID,
    WORDS_READ,
    change_sentences,
    family_sentences,
    finer_sentences,
    main_points,
    reading_sentences,
    solution_sentences,
    standing_of,
    value_shares,
)
from segmentry.skills.segmentation.runs.result import RunResult
from segmentry.skills.segmentation.scoring.score import Scored
from segmentry.skills.stores import shown
from segmentry.skills.words import percent, sentence_case


def show_result(result: RunResult, problem: str = "") -> None:
    say(f"\n{result.structure.capitalize()}. {result.verdict}", "bold")
    table = grid("#", "Persona", "Size", "Stability", "What sets it apart")
    shares = value_shares(result)
    for segment, persona in result.personas.items():
        evidence = result.segments[segment]
        size = f"{persona.n_entities:,} ({percent(persona.pct_total)})"
        did = [sentence_case(phrase) for phrase in outcome_phrases(result.outcomes, segment)]
        table.add_row(
            str(segment),
            plain(persona.name, "bold")
            + plain("".join(f"\n{phrase}" for phrase in did), "not bold"),
            plain(f"{size}\n{shares[segment]}" if segment in shares else size),
            plain(f"{evidence.stability:.2f}", "" if evidence.trusted else "red"),
            plain("\n".join(f"- {trait}" for trait in main_points(persona))),
        )
    Console().print(table)
    for sentence in change_sentences(result):
        say(sentence)
    for title, sentences in (
        (WHAT_THEY_DID, outcome_sentences(result.outcomes, result.entities)),
        ("Families", family_sentences(result)),
        (f"{OTHER_WAYS} (review and revise take --solution N)", solution_sentences(result)),
        ("A finer level (split in a review, or give a larger --k)", finer_sentences(result)),
        (WORDS_READ, reading_sentences(result)),
    ):
        if sentences:
            say(f"{title}:", "bold")
        for sentence in sentences:
            say(f"  {sentence}")
    for warning in result.warnings:
        say(f"Warning: {warning}", "yellow", error=True)
    say(standing_of(result))
    say(f"Report: {result.location}/report.html", "bold")
    if problem:
        say(problem, "red")


def show_scored(scored: Scored) -> None:
    table = grid("#", "Persona", "Size")
    for segment, name, size in scored.sizes:
        share = percent(size / scored.drift.n_scored)
        table.add_row(str(segment), plain(name, "bold"), f"{size:,} ({share})")
    Console().print(table)
    for warning in scored.warnings:
        say(f"Warning: {warning}", "yellow", error=True)
    say(scored.drift.summary, "yellow" if scored.drift.drifted else "")
    say(f"Assignments: {scored.folder and shown(scored.folder)}", "bold")
