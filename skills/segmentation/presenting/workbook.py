"""The workbook: the segments, their cross-tabs, the timeline, and the members."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter import Workbook

from segmentry.skills.segmentation.features.plan import ENTITY
from segmentry.skills.segmentation.features.variables import variables_of
from segmentry.skills.segmentation.features.wording import value_noun
from segmentry.skills.segmentation.outcomes.crosstab import Cell, Line
from segmentry.skills.segmentation.presenting.story import value_shares
from segmentry.skills.segmentation.report.charts import colour
from segmentry.skills.segmentation.report.summary import headline, standing_of
from segmentry.skills.segmentation.runs.members import key_features
from segmentry.skills.segmentation.runs.population import Population, leading_variables
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.segmentation.runs.timeline import timeline_notes
from segmentry.skills.words import sentence_case

SHEET_ROWS = 1_048_575  # Excel's limit, less the heading
MEMBERS_COLUMNS = 10
SHADES = {1: "#cfdff1", -1: "#f8e1cb"}
MARKS = {1: "▲", 0: "", -1: "▼"}
Styled = tuple[Any, dict[str, Any]]  # a value, and XlsxWriter's format properties
SHARE, FIGURE, WHOLE = ({"num_format": form} for form in ("0.0%", "#,##0.00", "#,##0"))
HEADING = {"bold": True, "font_color": "white", "bg_color": "#22272e", "text_wrap": True}
WRAPPED = {"text_wrap": True, "valign": "top"}


def write_workbook(run: StoredRun, path: Path) -> None:
    # Users' text stays text, whatever it starts with.
    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    population = Population(run)
    with Workbook(path, options | {"use_zip64": True}) as book:
        style = cache(lambda properties: book.add_format(dict(properties)))

        def sheet(
            name: str, widths: list[int], rows: Iterable[Sequence[Any]], fixed: int = 1
        ) -> None:
            own = book.add_worksheet(name)
            own.freeze_panes(1, fixed)
            for n, width in enumerate(widths):
                own.set_column(n, n, width)
            for r, row in enumerate(rows):
                for c, cell in enumerate(row):
                    value, properties = cell if isinstance(cell, tuple) else (cell, None)
                    look = properties and style(tuple(properties.items()))
                    if isinstance(value, str) and value:
                        own.write_string(r, c, value, look)
                    else:
                        own.write(r, c, None if pd.isna(value) else value, look)

        count = len(run.personas)
        worth = 11 if value_shares(run) else 0  # a column of no width is hidden
        sheet("Segments", [9, 30, 11, 9, worth, 9, 45, 70, 45], _segments(run), 2)
        lines = list(_lines(run, population))
        sheet("Cross-tabs", [34, 26, 11, *[14, 3, 7] * count], _crosstabs(run, lines), 2)
        sheet("Intervals", [34, 26, *[14, 11, 9] * count], _intervals(run, lines), 2)
        if run.summary.timeline:
            sheet("Over time", [13, *[18] * count], _timeline(run))
        members = _members(run, population)
        for n, start in enumerate(range(0, len(members), SHEET_ROWS)):
            heading = [(str(name), HEADING) for name in members.columns]
            rows = members[start : start + SHEET_ROWS].itertuples(index=False, name=None)
            name = "Members" + f" {n + 1}" * bool(n)
            sheet(name, [16, 9, 32, *[14] * (len(heading) - 3)], _headed(heading, rows))
        sheet("About", [130], ([(text, WRAPPED)] for text in _about(run)), 0)


def _headed(heading: list[Styled], rows: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    yield heading
    yield from rows


def _segments(run: StoredRun) -> Iterator[Sequence[Any]]:
    shares, noun = value_shares(run), sentence_case(run.summary.entities)
    worth = f"Share of {value_noun(run.plan.roles) or 'value'}"
    titles = "Segment", "Name", noun, "Share", worth, "Stability", "In brief", "Traits", "Rule"
    yield [(title, HEADING) for title in titles]
    for n, persona in run.personas.items():
        top = {"valign": "top"}
        yield [
            (n, top | {"bg_color": colour(n), "font_color": "white", "align": "center"}),
            (persona.name, WRAPPED | {"bold": True}),
            (persona.n_entities, top | WHOLE),
            (persona.pct_total, top | SHARE),
            (shares.get(n), top | SHARE),
            (run.summary.segments[n].stability, top | FIGURE),
            *((text, WRAPPED) for text in (persona.tagline, "\n".join(persona.traits))),
            (persona.rule.text, WRAPPED),
        ]


def _lines(run: StoredRun, population: Population) -> Iterator[tuple[str, Line]]:
    """What only describes comes first, then the entities' attributes, and then their behaviour."""
    crosser, described = population.crosser(run.assigner), run.plan.describe_only
    variables = [v for v in variables_of(run.plan).values() if not v.first.window]
    variables.sort(key=lambda v: (v.first.column not in described, not v.is_attribute))
    for table in map(crosser.cross, variables):
        yield from ((table.label, line) for line in table.all_lines)


def _heading(run: StoredRun, first: Sequence[str], beside: Sequence[str]) -> list[Styled]:
    cells = [(title, HEADING) for title in first]
    for n, persona in run.personas.items():
        look = HEADING | {"bg_color": colour(n), "align": "center"}
        cells += [(title, look) for title in (f"{n}: {persona.name}", *beside)]
    return cells


def _by_line(run: StoredRun, lines: list[tuple[str, Line]]) -> Iterator[tuple[Any, ...]]:
    """With the look of its figures. A rule marks where each variable begins."""
    for (label, line), before in zip(lines, ["", *(label for label, _ in lines)], strict=False):
        edge = {"top": 1, "top_color": "#b8bec6"} if label != before else {}
        titles = (label, edge | {"bold": bool(edge)}), (line.label, edge)
        cells: list[Cell | None] = [line.by_segment.get(n) for n in run.personas]
        yield titles, line, cells, edge, edge | (SHARE if line.is_share else FIGURE)


def _crosstabs(run: StoredRun, lines: list[tuple[str, Line]]) -> Iterator[Sequence[Any]]:
    yield _heading(run, ("Variable", "Level", "All"), ("", "Index"))
    for titles, line, cells, edge, look in _by_line(run, lines):
        row = [*titles, (line.overall.rate, look)]
        for cell in cells:
            shade = {"bg_color": SHADES[cell.mark]} if cell and cell.mark else {}
            figures = (cell.rate, MARKS[cell.mark], cell.index) if cell else (None,) * 3
            row += zip(figures, (look | shade, edge | shade, edge | shade), strict=True)
        yield row


def _intervals(run: StoredRun, lines: list[tuple[str, Line]]) -> Iterator[Sequence[Any]]:
    heading = _heading(run, ("Variable", "Level"), ("to", "Base"))
    yield [
        (f"{title}: from" if n % 3 == 2 else title, look) for n, (title, look) in enumerate(heading)
    ]
    for titles, _, cells, edge, look in _by_line(run, lines):
        row = [*titles]
        for cell in cells:
            figures = (cell.low, cell.high, cell.n) if cell else (None,) * 3
            row += zip(figures, (look, look, edge | WHOLE), strict=True)
        yield row


def _timeline(run: StoredRun) -> Iterator[Sequence[Any]]:
    yield _heading(run, ("As of",), ())
    for month in run.summary.timeline:
        sizes = [(month.sizes.get(n, 0), WHOLE) for n in run.personas]
        yield [(month.as_of, {"num_format": "yyyy-mm-dd"}), *sizes]


def _members(run: StoredRun, population: Population) -> pd.DataFrame:
    assigned = population.assigned(run.assigner)
    names = {n: persona.name for n, persona in run.personas.items()}
    members = pd.DataFrame({ENTITY: population.ids.to_pandas(), "segment": assigned.segment})
    members = members.assign(persona=assigned.segment.map(names), confidence=assigned.confidence)
    plan, everyone = run.plan, np.arange(len(members))
    keys = [feature.name for feature in (*key_features(plan).values(), plan.weight) if feature]
    for variable in leading_variables(plan, run.personas, keys)[:MEMBERS_COLUMNS]:
        members.insert(
            members.shape[1], variable.label, population.values(variable, everyone), True
        )
    order = members[ENTITY] if run.plan.roles.entity else members[ENTITY].astype(int)
    return members.iloc[order.argsort(kind="stable")]


def _about(run: StoredRun) -> list[str]:
    result = run.summary
    months = timeline_notes(result.timeline, run.plan, run.assigner) if result.timeline else []
    return [
        f"{result.n_segments} segments of {result.n_entities:,} {result.entities}, from the run "
        f"{run.folder.name}. {standing_of(result)}",
        f"{headline(result)} {result.verdict}",
        " ".join(result.how_read),
        "Cross-tabs: a share is of the members who have a value. An index of 100 is everyone's "
        "figure. ▲ and ▼ differ from all the other segments together, with 5% false discoveries "
        "in each variable. Segments differ by design in what formed them."
        + " The figures are weighted."
        * bool(run.plan.weight),
        "Intervals: 95%, by Wilson for a share of the members and by Student for a mean. The base "
        "counts those who have a value.",
        *months,
        *result.warnings,
    ]
