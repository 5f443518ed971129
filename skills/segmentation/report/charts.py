"""The report's pictures. They hold only numbers; users' words go in the captions, in any script."""

from dataclasses import dataclass
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from segmentry.skills.display.pages import COLOURS
from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.models.discriminant import fit_discriminant, renumbered
from segmentry.skills.segmentation.outcomes.evaluation import SegmentMeasure
from segmentry.skills.segmentation.report.outcomes import measure_groups
from segmentry.skills.segmentation.runs.result import RunResult
from segmentry.skills.words import sentence_case

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, FAINT = "#22272e", "#b8bec6"
MAPPED_ENTITIES = 3_000


@dataclass(frozen=True)
class ReportChart:
    png: bytes
    caption: str


def colour(segment: int) -> str:
    return FAINT if segment < 0 else COLOURS[segment % len(COLOURS)]


def draw_charts(
    result: RunResult, plan: Plan, assigner: Assigner, features: pd.DataFrame, segments: np.ndarray
) -> dict[str, ReportChart]:
    sample, shown = features[:MAPPED_ENTITIES], segments[:MAPPED_ENTITIES]
    charts = {"map": _map(result, plan, assigner, sample, shown)}
    if result.k_scores:
        charts["curve"] = _curve(result)
    for block in measure_groups(result.outcomes)[:1]:
        charts["outcomes"] = _conduct(result, block.measures[0])
    return charts


def _conduct(result: RunResult, measure: SegmentMeasure) -> ReportChart:
    """Each segment is a bar as wide as its share, so that its area is its part of the whole."""
    from matplotlib.ticker import PercentFormatter, StrMethodFormatter

    axes, left = _axes(6.4, 3.8), 0.0
    for segment, own in sorted(measure.by_segment.items(), key=lambda each: -each[1].rate):
        width = result.personas[segment].pct_total
        middle, left = left + width / 2, left + width
        axes.bar(middle, own.rate, width, color=colour(segment), edgecolor="white")
        axes.plot([middle] * 2, [own.low, own.high], color=INK, linewidth=1.2)
        axes.annotate(
            str(segment), (middle, own.high), (0, 10), textcoords="offset points", **_badge(segment)
        )
    axes.axhline(measure.overall.rate, color=INK, linewidth=0.8, linestyle="--")
    axes.set(xlim=(0, 1), xlabel="Share of all")
    axes.margins(y=0.12)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(
        PercentFormatter(1) if measure.is_share else StrMethodFormatter("{x:,.10g}")
    )
    if measure.is_share:
        axes.set_yticks([tick for tick in axes.get_yticks() if tick <= min(1, axes.get_ylim()[1])])
    caption = (
        f"{sentence_case(measure.label)}, by segment. A bar is as wide as its segment is large. "
        f"Lines are 95% intervals; the dashes are all {result.entities}."
    )
    return ReportChart(_png(axes), caption)


def _badge(segment: int) -> dict[str, Any]:
    disc = {
        "boxstyle": "circle",
        "facecolor": colour(segment),
        "edgecolor": "white",
        "linewidth": 1.5,
    }
    return {"color": "white", "weight": "bold", "ha": "center", "va": "center", "bbox": disc}


def _map(
    result: RunResult, plan: Plan, assigner: Assigner, sample: pd.DataFrame, segments: np.ndarray
) -> ReportChart:
    names, space = assigner.forming(), assigner.preprocessor
    points = space.points(sample, names)
    if assigner.required:  # those who wrote nothing have no place
        points, segments = points[segments >= 0], segments[segments >= 0]
    flat = _flatten(points, renumbered(segments), result.structure == "natural")
    centred, directions = points - points.mean(axis=0), []
    for way, place in zip(("Rightwards", "Upwards"), flat.T, strict=True):
        pull = centred.T @ (place - place.mean()) / (np.linalg.norm(centred, axis=0) + 1e-9)
        strongest = int(np.abs(pull).argmax())
        sizeable = abs(pull[strongest]) > 0.4 * np.linalg.norm(place - place.mean())
        if sizeable and not plan.by_name[names[strongest]].is_text:
            place *= np.sign(pull[strongest])
            directions.append(f"{way}, {plan.by_name[names[strongest]].label} rises.")

    axes = _axes(6.4, 4.4)
    size = float(np.clip(24_000 / len(flat), 7, 30))
    axes.scatter(
        flat[:, 0],
        flat[:, 1],
        c=[colour(segment) for segment in segments],
        s=size,
        alpha=0.55,
        linewidths=0,
    )
    for segment in np.unique(segments[segments >= 0]):
        own = flat[segments == segment]
        x, y = own[((own - np.median(own, axis=0)) ** 2).sum(axis=1).argmin()]
        axes.text(x, y, str(segment), **_badge(segment))
    axes.set(xticks=[], yticks=[])

    some = f"{len(flat):,} of the" if len(flat) < result.n_entities else "the"
    return ReportChart(
        _png(axes),
        " ".join(
            [f"A dot for each of {some} {result.entities}; alike ones lie close.", *directions]
        ),
    )


def _flatten(points: np.ndarray, labels: np.ndarray, natural: bool) -> np.ndarray:
    """Natural groups are shown from the side that parts them. A continuum gets no such flattery."""
    if points.shape[1] == 1:
        return np.column_stack([points, np.random.default_rng(0).random(len(points))])
    if points.shape[1] == 2:
        return points.copy()
    centred = points - points.mean(axis=0)
    flat = np.empty((len(points), 0))
    if natural and labels.max() > 0:
        fitted = fit_discriminant(centred, labels)
        # Of many angles, the one that hides least: the widest would show one far group and a heap.
        angles = np.linalg.qr(
            np.random.default_rng(0).normal(size=(300, fitted.centres.shape[1], 2))
        )[0]
        angle = min(angles, key=lambda axes: (1 / (1 + pdist(fitted.centres @ axes) ** 2)).sum())
        flat = centred @ fitted.projection @ angle
        centred = centred - flat @ np.linalg.lstsq(flat, centred, rcond=None)[0]
    main = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :2]
    return np.column_stack([flat, main])[:, :2]


def _curve(result: RunResult) -> ReportChart:
    axes = _axes(4.8, 3.3)
    ks = sorted(result.k_scores)
    axes.plot(
        ks, [result.k_scores[k] for k in ks], marker="o", color=COLOURS[0], label="Simple cuts"
    )
    axes.plot(
        result.n_segments,
        result.silhouette,
        "*",
        color=COLOURS[1],
        markersize=15,
        label="These segments",
    )
    axes.set(
        xlabel="Number of segments", ylabel="Silhouette", xticks=sorted({*ks, result.n_segments})
    )
    axes.set_ylim(
        min(0, result.silhouette), 1.25 * max(0.1, result.silhouette, *result.k_scores.values())
    )
    # Above the axes, where no curve can reach it.
    axes.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    caption = "How compact the segments would be at each number. Its peak starts the search."
    return ReportChart(_png(axes), caption)


def _axes(width: float, height: float) -> "Axes":
    from matplotlib.figure import Figure

    axes = Figure((width, height), dpi=130, layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(FAINT)
    axes.tick_params(colors=INK, color=FAINT)
    return axes


def _png(axes: "Axes") -> bytes:
    picture = BytesIO()
    axes.figure.figure.savefig(picture, format="png", metadata={"Software": None})
    return picture.getvalue()
