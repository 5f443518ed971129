"""A chart as a still picture, for the Prefect UI, which runs no scripts."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from segmentry.skills.display.pages import COLOURS
from segmentry.skills.team.analysis.charting import MAX_BARS, MAX_COLOURS, Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LABEL_LENGTH = 30
# Text stays text, so that the browser's fonts draw any script, and a $ is no formula.
_STYLE: Any = {"svg.fonttype": "none", "text.parse_math": False}


def sketch(chart: Chart, points: pd.DataFrame, path: Path) -> None:
    """Write an SVG file of the `points` that `draw` returned."""
    from matplotlib import cycler, rc_context  # type: ignore[attr-defined]
    from matplotlib.figure import Figure

    style = _STYLE | {"axes.prop_cycle": cycler(color=COLOURS)}
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((8, 4.5), layout="constrained")
        axes = figure.subplots()
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_title(_text(chart.title, 90))
        if chart.kind != "pie":
            upright = chart.measure.label if chart.measure else chart.y or "rows" * bool(chart.x)
            axes.set_xlabel(_text(chart.x.label if chart.x else "", 90))
            axes.set_ylabel(_text(chart.colour or "" if chart.kind == "heatmap" else upright, 60))
        _PAINTERS[chart.kind](axes, chart, points)
        if keyed := axes.get_legend_handles_labels()[0]:
            figure.legend(handles=keyed, loc="outside right upper", frameon=False)
        figure.savefig(path, format="svg", dpi=110, metadata={"Date": None})


def _text(value: object, most: int = LABEL_LENGTH) -> str:
    text = "".join(c if c.isprintable() else " " for c in str(value).removesuffix(" 00:00:00"))
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _series(points: pd.DataFrame) -> list[tuple[str | None, pd.DataFrame]]:
    if "colour" not in points:
        return [(None, points)]
    # The space keeps in the legend a label that begins with an underscore.
    return [(f" {_text(level)}", rows) for level, rows in points.groupby("colour", observed=True)]


def _name_ticks(axes: "Axes", levels: Any) -> None:
    places = range(0, len(levels), -(-len(levels) // MAX_BARS))
    labels = [_text(levels[place]) for place in places]
    crowded = len(labels) * max(map(len, labels)) > 70
    axes.set_xticks(places, labels, rotation=45 * crowded, ha="right" if crowded else "center")


def _placed(axes: "Axes", points: pd.DataFrame) -> pd.DataFrame:
    """The points with an x that an axis can hold: categories are numbered, and ticks name them."""
    if points.x.dtype.kind == "M":
        axes.tick_params(axis="x", labelrotation=30)
    if points.x.dtype.kind in "iufM":
        return points
    codes, levels = pd.factorize(points.x)
    _name_ticks(axes, levels)
    return points.assign(x=codes)


def _bar(axes: "Axes", chart: Chart, points: pd.DataFrame) -> None:
    codes, levels = pd.factorize(points.x)
    series = _series(points.assign(x=codes))
    width = 0.8 / len(series)
    for n, (label, rows) in enumerate(series):
        places, heights = rows.x - 0.4 + width * (n + 0.5), rows.y.astype(float)
        axes.bar(places, heights, width, label=label, rasterized=len(points) > 500)
    _name_ticks(axes, levels)


def _line(axes: "Axes", chart: Chart, points: pd.DataFrame) -> None:
    for label, rows in _series(_placed(axes, points)):
        axes.plot(rows.x, rows.y.astype(float), marker="o" * (len(points) <= 100), label=label)


def _scatter(axes: "Axes", chart: Chart, points: pd.DataFrame) -> None:
    points = _placed(axes, points)
    dots: Any = {"s": 14, "alpha": 0.55, "linewidths": 0, "rasterized": True}
    if "colour" in points and points.colour.nunique() > MAX_COLOURS:
        shaded = axes.scatter(points.x, points.y, c=points.colour.astype(float), **dots)
        axes.figure.colorbar(shaded, label=_text(chart.colour))
        return
    for label, rows in _series(points):
        axes.scatter(rows.x, rows.y, label=label, **dots)


def _histogram(axes: "Axes", chart: Chart, points: pd.DataFrame) -> None:
    placed = _placed(axes, points)
    bins: Any = chart.bins or 30
    if placed is not points:  # a bin for each category
        bins = np.arange(placed.x.max() + 2) - 0.5
    elif points.x.dtype.kind == "M":
        axes.xaxis.update_units(points.x.to_numpy())
        placed = points.assign(x=axes.convert_xunits(points.x.to_numpy()))
    placed = placed[np.isfinite(placed.x.astype(float))]
    edges = np.histogram_bin_edges(placed.x.astype(float), bins)
    for label, rows in _series(placed):
        counts = np.histogram(rows.x.astype(float), edges)[0]
        axes.stairs(counts, edges, fill=True, label=label, alpha=0.55 if label else 1)


def _box(axes: "Axes", chart: Chart, points: pd.DataFrame) -> None:
    by = [part for part in ("x", "colour") if part in points]
    groups = list(points.groupby(by, observed=True)) if by else [((), points)]
    values = [rows.y.astype(float) for _, rows in groups]
    fliers = {"markersize": 3, "rasterized": True}
    axes.boxplot(values, positions=range(len(groups)), flierprops=fliers, manage_ticks=False)
    _name_ticks(axes, [", ".join(map(_text, key)) for key, _ in groups])


def _pie(axes: "Axes", chart: Chart, points: pd.DataFrame) -> None:
    slices = points[points.y.astype(float) > 0]
    if len(slices):
        labels = [f" {_text(x)} ({y / slices.y.sum():.0%})" for x, y in slices[["x", "y"]].values]
        axes.pie(slices.y.astype(float), labels=labels, labeldistance=None)


def _heatmap(axes: "Axes", chart: Chart, points: pd.DataFrame) -> None:
    grid = points.pivot(index="colour", columns="x", values="y") if chart.measure else points
    shades: Any = {"cmap": "Blues"} if chart.measure else {"cmap": "RdBu", "vmin": -1, "vmax": 1}
    axes.figure.colorbar(axes.imshow(grid.astype(float), aspect="auto", **shades))
    _name_ticks(axes, grid.columns)
    axes.set_yticks(range(len(grid)), list(map(_text, grid.index)))


_PAINTERS: dict[str, Callable[["Axes", Chart, pd.DataFrame], None]] = {
    "bar": _bar,
    "line": _line,
    "scatter": _scatter,
    "histogram": _histogram,
    "box": _box,
    "pie": _pie,
    "heatmap": _heatmap,
}
