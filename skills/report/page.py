"""report.html: one file that opens offline."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from segmentry.skills.features.plan import Plan
from segmentry.skills.features.planner import value_noun
from segmentry.skills.personas.profiles import Profile
from segmentry.skills.personas.traits import shown
from segmentry.skills.report.charts import Chart, colour, data_uri
from segmentry.skills.report.summary import change_sentences, standing_of
from segmentry.skills.runs.result import RunResult
from segmentry.skills.words import percent, sentence_case

COMPARED_FEATURES = 12


def _pages() -> Environment:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"percent": percent, "count": "{:,}".format, "colour": colour, "uri": data_uri}
    return pages


def render_answer(
    title: str,
    route: Sequence[str],
    sections: Sequence[tuple[str, Sequence[Path]]],
    artifacts: Mapping[str, str],
) -> str:
    """A team's answer. Each section is Markdown, with its pictures."""
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
    rendered = [
        (
            Markup(markdown.render(text)),
            [(p.stem, data_uri(Chart(p.read_bytes(), ""))) for p in pictures],
        )
        for text, pictures in sections
    ]
    template = _pages().get_template("answer.html.jinja")
    return template.render(title=title, route=route, sections=rendered, artifacts=artifacts)


def render_report(
    result: RunResult,
    plan: Plan,
    profiles: Mapping[int, Profile],
    charts: Mapping[str, Chart],
    log: Sequence[Mapping[str, Any]],
) -> str:
    return (
        _pages()
        .get_template("report.html.jinja")
        .render(
            result=result,
            standing=standing_of(result),
            charts=charts,
            profiles=profiles,
            value=value_noun(plan.roles),
            comparison=_side_by_side(result, plan, profiles),
            changes=change_sentences(result),
            log=log,
            labels={feature.name: feature.label for feature in plan.features},
        )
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
