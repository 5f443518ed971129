"""A run in brief, for the resume form and the Prefect UI."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from segmentry.skills.display.markdown import bullets, escape, paragraphs
from segmentry.skills.display.pages import data_uri
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.wording import value_noun
from segmentry.skills.segmentation.personas.persona import Persona
from segmentry.skills.segmentation.report.charts import ReportChart
from segmentry.skills.segmentation.report.outcomes import outcome_phrases, outcome_sentences
from segmentry.skills.segmentation.runs.result import RunResult
from segmentry.skills.storage.files import read_json
from segmentry.skills.words import joined, percent, sentence_case

MAIN_TRAITS = 3
HOW_READ = "How the data was read"
WORDS_READ = "How your words were read"
WHAT_THEY_DID = "What they did"
OTHER_WAYS = "Ways to divide them"
HEADLINES = {
    "natural": "Real, distinct groups",
    "reproducible": "A dependable way to divide them",
    "constructive": "One of several ways to divide them",
}


def standing_of(result: RunResult) -> str:
    approved = "Approved " + ("automatically" if result.reviewed_by == "auto" else "by a reviewer")
    held = ", but held back: it has not replaced all that is live" if result.held_back else ""
    held += ", as an experiment: it has replaced nothing" * bool(result.settings.get("experiment"))
    return {
        "approved": f"{approved}{held}.",
        "best_effort": "Best effort: these segments failed a check, and nobody approved them.",
        "pending": "Pending: these segments await a reviewer's decision.",
        "rejected": "Rejected by a reviewer.",
    }[result.status]


def change_sentences(result: RunResult) -> list[str]:
    changes = result.changes
    if changes is None:
        return []
    as_before = "Nothing material changed: the same segments, of much the same size."
    sentences = changes.material or [as_before] * (result.revises is None)
    if changes.moves:
        movement = (
            f"{percent(changes.moved_share)} of the {result.entities} in both runs changed segment."
        )
        if changes.moved and changes.moved_by_borders is not None:
            movement += (
                f" Of those, {changes.moved - changes.moved_by_borders:,} moved because they "
                f"changed, and {changes.moved_by_borders:,} because the borders did."
            )
        return [*sentences, f"{movement} {changes.joined:,} joined and {changes.left:,} left."]
    return sentences


def reading_sentences(result: RunResult) -> list[str]:
    return [
        f"{sentence_case(reading.source.replace('_', ' '))} “{reading.said}”: "
        f"{(reading.read_as or 'not understood').removesuffix('.')}.{_how_far(reading.explained)}"
        for reading in result.readings
    ]


def _how_far(explained: Mapping[str, float]) -> str:
    shares = [f"{percent(share)} of the variation in {name}" for name, share in explained.items()]
    return f" The segments explain {joined(shares)}." if shares else ""


def headline(result: RunResult) -> str:
    """The verdict in a few everyday words, and then the field's own."""
    return f"{HEADLINES[result.structure]} ({result.structure})."


def solution_sentences(result: RunResult) -> list[str]:
    """None, unless there is a choice."""
    return [
        f"Solution {place}, by “{each.view}”: {each.n_segments} segments, "
        f"{'natural groups' if each.structure == 'natural' else 'no natural groups'}, stability "
        f"{each.stability:.2f}. {'' if place else 'These are the ones shown. '}{each.why}"
        for place, each in enumerate(result.solutions)
        if len(result.solutions) > 1
    ]


def family_sentences(result: RunResult) -> list[str]:
    return [
        f"{family.name} ({percent(family.share)}): segment{'s' * (len(family.segments) > 1)} "
        f"{joined(list(map(str, family.segments)))}."
        for family in result.families
    ]


def finer_sentences(result: RunResult) -> list[str]:
    pieces: dict[int, list[str]] = {}
    for piece in result.finer:
        pieces.setdefault(piece.parent, []).append(f"“{piece.name}” ({percent(piece.share)})")
    return [f"Segment {parent} splits into {joined(own)}." for parent, own in pieces.items()]


def merged_parts(result: RunResult) -> dict[int, int]:
    """For each merged segment, how many groups went into it."""
    return {segment: n for segment, n in Counter(result.segment_of_part.values()).items() if n > 1}


def timeline_sentences(result: RunResult) -> list[str]:
    """The last step of the timeline, and its largest move."""
    if not result.timeline:
        return []
    before, now = result.timeline[-2:]
    moves = {(was, n): count for was, row in now.moves.items() for n, count in row.items()}
    moved = {pair: count for pair, count in moves.items() if pair[0] != pair[1]}
    sentences = [
        f"Since {before.as_of}, {percent(sum(moved.values()) / max(sum(moves.values()), 1))} of "
        f"the {result.entities} have changed segment"
        + (f", and {new:,} more have come." if (new := sum(now.joined.values())) else ".")
    ]
    for pair in sorted(moved, key=moved.__getitem__, reverse=True)[:1]:
        was, is_now = (f"“{result.personas[n].name}”" if n >= 0 else "no segment" for n in pair)
        sentences.append(f"The largest move, of {moved[pair]:,}, is from {was} to {is_now}.")
    return sentences


def value_shares(result: RunResult) -> dict[int, str]:
    """Such as "31% of all spending", from the run's folder. A table's segments have none."""
    noun = value_noun(Plan.model_validate(read_json(result.folder / "model/plan.json")).roles)
    return {
        int(segment): f"{percent(profile['value_share'])} of all {noun}"
        for segment, profile in read_json(result.folder / "cluster_profiles.json").items()
        if profile["value_share"] is not None
    }


def main_points(persona: Persona) -> list[str]:
    advice = [f"A model's suggestion, untested: {persona.suggestion}"] * bool(persona.suggestion)
    return persona.traits[:MAIN_TRAITS] + advice


def _figures(result: RunResult) -> dict[int, str]:
    shares, merged, figures = value_shares(result), merged_parts(result), {}
    for segment, persona in result.personas.items():
        evidence = result.segments[segment]
        parts = [
            f"{persona.n_entities:,} {result.entities} ({percent(persona.pct_total)})",
            shares.get(segment),
            *outcome_phrases(result.outcomes, segment),
            f"stability {evidence.stability:.2f}" + " (unstable)" * (not evidence.trusted),
            "merged" if segment in merged else None,
        ]
        figures[segment] = " · ".join(filter(None, parts))
    return figures


def summary_markdown(
    result: RunResult,
    charts: Mapping[str, ReportChart],
    log: Sequence[Mapping[str, Any]],
    report_url: str | None,
    explorer_url: str | None = None,
    problem: str = "",
) -> str:
    """The form's dialog is narrow and scrolls: no table, and first what must not be missed."""
    personas = [
        paragraphs(
            f"**{segment}: {escape(result.personas[segment].name)}**  \n{escape(figures)}",
            bullets(main_points(result.personas[segment])),
        )
        for segment, figures in _figures(result).items()
    ]
    did = charts.get("outcomes")
    link = f" [Open the full report]({report_url})" if report_url else ""
    link += f" · [Explore and edit]({explorer_url})" if explorer_url else ""
    return paragraphs(
        f"> **Your last answer was not carried out.** {escape(problem)}" if problem else "",
        f"**{headline(result)}** {escape(result.verdict)}{link}",
        _section(HOW_READ, [*result.how_read, *(q.sentence for q in result.questions)]),
        _section("Warnings", result.other_warnings),
        _section(WORDS_READ, reading_sentences(result)),
        _section("Since the last approved run", change_sentences(result)),
        _section("Families", family_sentences(result)),
        "#### Segments",
        *personas,
        _section(WHAT_THEY_DID, outcome_sentences(result.outcomes, result.entities)),
        f"![{WHAT_THEY_DID}]({data_uri(did.png)})  \n{escape(did.caption)}" if did else "",
        _section(
            f"{OTHER_WAYS} (choose solution, and type its number)",
            solution_sentences(result),
        ),
        _section("A finer level (choose split, and the segment)", finer_sentences(result)),
        f"![A map of the segments]({data_uri(charts['map'].png)})",
        _section("Notes", result.notes),
        _section("The run", _log_in_brief(log)),
        f"The full report: {escape(result.location + '/report.html')}",
    )


def summary_text(result: RunResult) -> str:
    """The essentials, for the flow run's log, which every version of the UI shows."""
    lines = [f"{result.structure.capitalize()}. {result.verdict}"]
    for segment, figures in _figures(result).items():
        persona = result.personas[segment]
        lines.append(f"{segment}: {persona.name} · {figures}")
        lines += [f"    {trait}" for trait in main_points(persona)]
    lines += outcome_sentences(result.outcomes, result.entities)
    lines += [*family_sentences(result), *solution_sentences(result), *finer_sentences(result)]
    lines += [*change_sentences(result), *reading_sentences(result)]
    return "\n".join([*lines, *(f"Warning: {warning}" for warning in result.warnings)])


def _section(title: str, lines: Sequence[str]) -> str:
    return paragraphs(f"#### {title}", bullets(lines)) if lines else ""


def _log_in_brief(log: Sequence[Mapping[str, Any]]) -> list[str]:
    """Each agent's last status, and what the orchestrator last did."""
    statuses = {message["agent"]: message["status"] for message in log}
    routed = [message["what_was_done"] for message in log if message["agent"] == "Orchestrator"]
    return [", ".join(f"{agent}: {status}" for agent, status in statuses.items()), *routed[-4:]]
