"""A run in brief, for the resume form and the Prefect UI."""

from collections.abc import Mapping, Sequence
from typing import Any

from segmentry.skills.display.markdown import bullets, escape, table
from segmentry.skills.display.pages import data_uri
from segmentry.skills.segmentation.report.charts import Chart
from segmentry.skills.segmentation.runs.result import RunResult
from segmentry.skills.segmentation.scoring.drift import Drift
from segmentry.skills.words import figure, percent

SHOWN_SHIFTS = 10


def standing_of(result: RunResult) -> str:
    return {
        "approved": "Approved automatically."
        if result.reviewed_by == "auto"
        else "Approved by a reviewer.",
        "best_effort": "Best effort: these segments failed a check, and nobody approved them.",
        "pending": "Pending: these segments await a reviewer's decision.",
        "rejected": "Rejected by a reviewer.",
    }[result.status]


def change_sentences(result: RunResult) -> list[str]:
    changes = result.changes
    if changes is None:
        return []
    sentences = changes.material or [
        "Nothing material changed: the same segments, of much the same size."
    ]
    if changes.moves:
        movement = (
            f"{percent(changes.moved_share)} of the {result.entities} in both runs changed segment."
        )
        return [*sentences, f"{movement} {changes.joined:,} joined and {changes.left:,} left."]
    return sentences


def summary_markdown(
    result: RunResult, picture: Chart, log: Sequence[Mapping[str, Any]], problem: str = ""
) -> str:
    """The form's dialog is narrow, so each persona gets a short paragraph and no table."""
    parts = [f"> **Your last answer was not carried out.** {escape(problem)}"] if problem else []
    parts.append(f"**{result.structure.capitalize()}.** {escape(result.verdict)}")
    for segment, persona in result.personas.items():
        doubt = "" if result.segments[segment].trusted else " · unstable"
        size = f"{persona.n_entities:,} ({percent(persona.pct_total)}){doubt}"
        leading = escape(persona.traits[0] if persona.traits else "")
        parts.append(f"**{segment}: {escape(persona.name)}** · {size}  \n{leading}")
    parts.append(f"![A map of the segments]({data_uri(picture.png)})")
    sections = {
        "Since the last approved run": change_sentences(result),
        "Doubts": result.warnings + result.notes,
        "The run": _log_in_brief(log),
    }
    for title, lines in sections.items():
        parts += [f"#### {title}", bullets(lines)] if lines else []
    return "\n\n".join([*parts, f"The full report: {escape(result.folder / 'report.html')}"])


def _log_in_brief(log: Sequence[Mapping[str, Any]]) -> list[str]:
    """Each agent's last status, and what the orchestrator last did."""
    statuses = {message["agent"]: message["status"] for message in log}
    routed = [message["what_was_done"] for message in log if message["agent"] == "Orchestrator"]
    return [", ".join(f"{agent}: {status}" for agent, status in statuses.items()), *routed[-4:]]


def drift_markdown(drift: Drift, warnings: Sequence[str]) -> str:
    parts = [
        f"**{escape(drift.summary)}**",
        f"{drift.n_scored:,} scored, against {drift.n_fitted:,} fitted.",
    ]
    if drift.segments:
        shares = [
            (s.label, percent(s.fitted or 0), percent(s.scored or 0), "yes" * s.drifted)
            for s in drift.segments
        ]
        medians = [
            (
                s.label,
                *("–" if v is None else figure(v) for v in (s.fitted, s.scored)),
                f"{s.distance:.2f}",
                "yes" * s.drifted,
            )
            for s in drift.features[:SHOWN_SHIFTS]
        ]
        parts.append(table(["Segment", "Fitted", "Now", "Drifted"], shares))
        parts.append(table(["Feature's median", "Fitted", "Now", "Distance", "Drifted"], medians))
    return "\n\n".join([*parts, bullets(warnings)])
