"""Draw a typed description of a chart with Plotly, as a page that opens offline."""

import html
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import Field

from segmentry.skills.display.pages import COLOURS
from segmentry.skills.errors import InputError, require_extra
from segmentry.skills.frozen import Frozen
from segmentry.skills.team.analysis.derived import cell_of
from segmentry.skills.team.analysis.exploring import correlation_matrix
from segmentry.skills.team.analysis.measures import Key, Measure
from segmentry.skills.team.analysis.sandbox import DATA, Sandbox
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.words import sentence_case

Kind = Literal["bar", "line", "pie", "scatter", "histogram", "box", "heatmap"]
MAX_POINTS = 10_000  # of a scatter or a line
MAX_VALUES = 200_000  # of a histogram or a box plot
MAX_BARS, MAX_COLOURS = 40, 20


class Chart(Frozen):
    """Bar, line and pie: `x` and `measure`. Scatter: `x` and `y`. Histogram: `x`. Box: `y`, and
    optionally `x`. Heatmap: nothing, for correlations; or `x`, `colour` and `measure`."""

    kind: Kind
    x: Key | None = None
    y: str | None = Field(default=None, description="A column that is drawn as it is.")
    measure: Measure | None = None
    colour: str | None = None
    bins: int | None = Field(
        default=None, ge=2, le=1_000, description="About as many, in a histogram."
    )
    top: int | None = Field(default=None, ge=1, description="Only so many bars, the highest.")
    lowest: bool = Field(default=False, description="The lowest, and not the highest.")

    @property
    def title(self) -> str:
        x = self.x.label if self.x else ""
        if self.measure:
            end = "lowest" if self.lowest else "highest"
            title = f"{self.measure.label} by {x}" + f": the {self.top} {end}" * bool(self.top)
        elif self.kind in ("histogram", "box"):
            title = f"distribution of {self.y or x}" + f" by {x}" * bool(self.y and x)
        else:
            title = f"{self.y} against {x}" if self.y else "correlations"
        return sentence_case(title) + f", for each {self.colour}" * bool(self.colour)

    def check(self, sheet: Sheet) -> None:
        needs = {"scatter": ("x", "y"), "histogram": ("x",), "box": ("y",), "heatmap": ()}
        needed = needs.get(self.kind, ("x", "measure"))
        if self.kind == "heatmap" and (self.x or self.measure):
            needed = ("x", "colour", "measure")
        if lacking := [part for part in needed if getattr(self, part) is None]:
            raise InputError(f"A {self.kind} chart also needs: {', '.join(lacking)}.")
        if (self.measure and "measure" not in needed) or (self.y and "y" not in needed):
            raise InputError(f"A {self.kind} chart takes only {', '.join(needed)} and colour.")
        for part in (self.x, self.measure):
            if part:
                part.sql(sheet)
        if self.y and sheet.figure(self.y).type != "number":
            raise InputError(f"{self.y!r} holds no numbers, which a {self.kind} chart needs.")
        adds_up = self.measure and self.measure.aggregate in ("total", "count")
        if self.top and (self.kind != "bar" or (self.colour and not adds_up)):
            raise InputError(
                "Only a bar chart shows the top few, and in colours only those of a total or a "
                "count."
            )
        if self.colour and self.kind == "pie":
            raise InputError("A pie chart shows one category. Ask for a bar chart.")
        by = sheet.figure(self.colour) if self.colour else None
        if by and by.distinct > MAX_COLOURS and (self.kind, by.type) != ("scatter", "number"):
            raise InputError(
                f"{by.name!r} has {by.distinct:,} values, and a chart can tell {MAX_COLOURS} "
                "colours apart. Filter the rows first, or choose another column."
            )


@dataclass(frozen=True)
class Drawn:
    points: pd.DataFrame
    notes: list[str]


def draw(box: Sandbox, sheet: Sheet, chart: Chart, page: Path) -> Drawn:
    require_extra("team", "A chart", "plotly")
    chart.check(sheet)
    drawn = _points(box, sheet, chart)
    if drawn.points.empty:
        raise InputError(f"No row has a value for every part of the chart ({chart.title}).")
    figure = _figure(chart, drawn.points, sheet)
    figure.update_layout(title=_text(chart.title), template="plotly_white", font_size=13)
    figure.write_html(page, include_plotlyjs=True, config={"displaylogo": False})
    return drawn


def _points(box: Sandbox, sheet: Sheet, chart: Chart) -> Drawn:
    """The chart's data, under the names x, y and colour."""
    if chart.kind == "heatmap" and not chart.measure:
        return Drawn(correlation_matrix(box, sheet, sheet.columns), [])
    cells = {"x": chart.x.sql(sheet)} if chart.x else {}
    cells |= {
        part: cell_of(sheet.figure(c)) for part in ("colour", "y") if (c := getattr(chart, part))
    }
    drawable = " AND ".join(f"{cell} IS NOT NULL" for cell in cells.values())
    (present,) = box.row([f"count(*) FILTER ({drawable})"], sheet)
    notes = [f"{sheet.rows - present:,} row(s) with a gap are left out."] * (present < sheet.rows)
    listed = ", ".join(f"{cell} AS {part}" for part, cell in cells.items())
    if chart.measure is None:
        rows = box.derive(f"SELECT {listed} FROM {DATA} WHERE {drawable}", sheet)
        most = MAX_POINTS if chart.kind == "scatter" else MAX_VALUES
        notes += [f"It shows a sample of {most:,} of {present:,} rows."] * (present > most)
        return Drawn(box.sample(rows, most), notes)

    query = f"SELECT {listed}, {chart.measure.sql(sheet)} AS y FROM {DATA} WHERE {drawable}"
    groups = box.derive(f"{query} GROUP BY ALL", sheet)
    if chart.measure.aggregate == "as is" and groups.rows < present:
        raise InputError(f"Say how to sum up {chart.measure.label}, as in: chart the total of it.")
    count = groups.column("x").distinct
    if chart.kind == "line" or _is_ordered(chart, sheet):
        if groups.rows > MAX_POINTS:
            raise InputError(
                f"The chart would have {groups.rows:,} points. Group it more coarsely."
            )
        return Drawn(box.frame(f"FROM {DATA} ORDER BY x", groups), notes)
    order, most = f"size {'ASC' if chart.lowest else 'DESC'} NULLS LAST, x", chart.top or MAX_BARS
    ranks = f"SELECT x, sum(y) AS size FROM {DATA} GROUP BY x ORDER BY {order} LIMIT {most}"
    ranked = f"SELECT {DATA}.* FROM {DATA} JOIN ({ranks}) USING (x) ORDER BY {order}"
    end = "smallest" if chart.lowest else "largest"
    notes += [f"It shows the {end} {most} of {count:,} groups."] * (count > most)
    return Drawn(box.frame(ranked, groups), notes)


def _is_ordered(chart: Chart, sheet: Sheet) -> bool:
    if chart.x is None or chart.top:
        return False
    return sheet.figure(chart.x.column).type in ("number", "time")


def _figure(chart: Chart, points: pd.DataFrame, sheet: Sheet) -> Any:
    import plotly.express as px

    if chart.kind == "heatmap" and not chart.measure:
        matrix = points.rename(index=_text, columns=_text)
        shades = {"zmin": -1, "zmax": 1, "color_continuous_scale": "RdBu"}
        return px.imshow(matrix, text_auto=".2f" if len(matrix) <= 20 else False, **shades)
    titles = {"x": chart.x and chart.x.label, "colour": chart.colour}
    titles["y"] = chart.measure.label if chart.measure else chart.y
    labels = {part: _text(title) for part, title in titles.items() if title}
    named = ["x"] * ("x" in points and not _is_ordered(chart, sheet))
    named += ["colour"] * ("colour" in points and points.colour.nunique() <= MAX_COLOURS)
    points = points.assign(**{part: points[part].map(_text) for part in named})
    if chart.kind == "heatmap":
        grid = points.pivot(index="colour", columns="x", values="y")
        axes = {"x": labels["x"], "y": labels["colour"], "color": labels["y"]}
        return px.imshow(grid, labels=axes, text_auto=".3~r", color_continuous_scale="Blues")
    style: dict[str, Any] = {"labels": labels, "color_discrete_sequence": COLOURS}
    if chart.kind == "pie":
        return px.pie(points, names="x", values="y", **style)
    if "colour" in named:
        style["category_orders"] = {"colour": sorted(set(points.colour))}
    by_kind: dict[str, dict[str, Any]] = {
        "bar": {"barmode": "group"},
        "line": {"markers": len(points) <= 100},
        "scatter": {"opacity": 0.55, "render_mode": "svg"},  # WebGL is not in every browser
        "histogram": {"barmode": "overlay", "nbins": chart.bins},
    }
    style |= by_kind.get(chart.kind, {})
    parts = {"x": "x", "y": "y", "color": "colour"}
    figure = getattr(px, chart.kind)(
        points, **{role: part for role, part in parts.items() if part in points}, **style
    )
    if "x" in named:
        figure.update_xaxes(type="category")
    if chart.measure and chart.measure.label.endswith(" rate") and points.y.between(0, 1).all():
        figure.update_yaxes(tickformat=".0%")
    return figure


def _text(value: object) -> str:
    """Plotly reads links and other tags in a label."""
    return html.escape(str(value), quote=False)
