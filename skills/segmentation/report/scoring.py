"""A scoring in brief, for the Prefect UI."""

from collections.abc import Sequence

from segmentry.skills.display.markdown import bullets, escape, paragraphs, table
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.segmentation.scoring.score import Scored
from segmentry.skills.stores import shown
from segmentry.skills.words import figure, percent

SHOWN_SHIFTS = 10


def account_of(scored: Scored, fitted: StoredRun, database_table: str | None) -> list[str]:
    """Which run was used, what was found, and where it was written."""
    largest = sorted(scored.sizes, key=lambda segment: -segment[-1])
    found = "; ".join(f"{name}, {size:,}" for _, name, size in largest)
    also = f"to the table {database_table} and " if database_table else ""
    return [
        scored.drift.summary,
        f"Scored {scored.drift.n_scored:,} {fitted.result['entities']} with the run "
        f"{shown(fitted.folder)}.",
        f"Found: {found}.",
        f"Wrote the assignments {also}to {scored.folder and shown(scored.folder.absolute())}",
    ]


def scored_markdown(scored: Scored, account: Sequence[str]) -> str:
    drift = scored.drift
    parts = [f"**{escape(account[0])}**", bullets(account[1:])]
    if scored.warnings:
        parts += ["#### Warnings", bullets(scored.warnings)]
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
        parts.append(f"{drift.n_scored:,} scored, against {drift.n_fitted:,} fitted.")
        parts.append(table(["Segment", "Fitted", "Now", "Drifted"], shares))
        parts.append(table(["Feature's median", "Fitted", "Now", "Distance", "Drifted"], medians))
    return paragraphs(*parts)
