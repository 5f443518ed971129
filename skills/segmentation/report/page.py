"""report.html: one file that opens offline."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup

from segmentry.skills.display.pages import data_uri, templates
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.wording import value_noun
from segmentry.skills.segmentation.outcomes.crosstab import CrossTab
from segmentry.skills.segmentation.personas.profiles import Profile
from segmentry.skills.segmentation.personas.traits import shown
from segmentry.skills.segmentation.report import outcomes
from segmentry.skills.segmentation.report.charts import ReportChart, colour
from segmentry.skills.segmentation.report.summary import (
    change_sentences,
    headline,
    merged_parts,
    reading_sentences,
    solution_sentences,
    standing_of,
    timeline_sentences,
)
from segmentry.skills.segmentation.runs.result import RunResult
from segmentry.skills.words import figure, percent, sentence_case

COMPARED_FEATURES = 12
_EXPLORER = '<a hidden href="explore'  # users' text is escaped, so it cannot hold this


def with_explorer(report: str, token: str) -> str:
    """A report that is served shows its links to the explorer. A mailed one has none."""
    return report.replace(_EXPLORER, f'<a href="explore?token={token}')


def render_report(
    result: RunResult,
    plan: Plan,
    profiles: Mapping[int, Profile],
    charts: Mapping[str, ReportChart],
    log: Sequence[Mapping[str, Any]],
    quotes: Mapping[int, list[str]] | None = None,
    composition: Mapping[str, list[CrossTab]] | None = None,
    timeline_notes: Sequence[str] = (),
) -> str:
    pages = templates(Path(__file__).parent)
    pages.filters |= {"percent": percent, "count": "{:,}".format, "colour": colour, "uri": data_uri}
    pages.filters |= {"sentence": sentence_case, "figure": figure}
    return pages.get_template("report.html.jinja").render(
        result=result,
        standing=standing_of(result),
        charts=charts,
        profiles=profiles,
        value=value_noun(plan.roles),
        comparison=_side_by_side(result, plan, profiles),
        did=outcomes,
        blocks=outcomes.measure_groups(result.outcomes, result.entities),
        changes=change_sentences(result),
        headline=headline(result),
        solutions=solution_sentences(result),
        readings=reading_sentences(result),
        merged=merged_parts(result),
        log=log,
        quotes=quotes or {},
        composition=composition or {},
        timeline_notes=timeline_notes,
        over_time=timeline_sentences(result),
        explorer=Markup(_EXPLORER),
        join_graph=plan.join_graph,
        own=[feature for feature in plan.features if feature.sql],
        decisive=[*{plan.by_name[n].label: n for n in result.classifier.feature_importances}][:4],
    )


def _side_by_side(
    result: RunResult, plan: Plan, profiles: Mapping[int, Profile]
) -> list[dict[str, Any]]:
    """A row for each feature that some persona's traits rest on, their leading ones first."""
    traits = [
        (n, trait.feature) for p in result.personas.values() for n, trait in enumerate(p.evidence)
    ]
    names = list(dict.fromkeys(name for _, name in sorted(traits, key=lambda pair: pair[0])))
    rows = []
    for feature in (f for f in plan.features if f.name in names[:COMPARED_FEATURES]):
        contrasts = [profiles[segment].contrasts.get(feature.name) for segment in result.personas]
        averaged = feature.kind in ("share", "flag")
        cells = [
            {
                "text": shown(feature, contrast.value if averaged else contrast.median),
                "direction": contrast.direction,
                "strength": abs(contrast.effect),
            }
            if contrast
            else {"text": "–", "direction": None}
            for contrast in contrasts
        ]
        rows.append({"label": sentence_case(feature.label), "cells": cells})
    return rows
