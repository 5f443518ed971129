"""The report's pictures. They hold only numbers; users' words go in the captions, in any script."""

from collections.abc import Callable, Mapping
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
from segmentry.skills.segmentation.outcomes.effects import Effect
from segmentry.skills.segmentation.personas.measures import SegmentMeasure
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
    if result.timeline:
        charts["timeline"] = _timeline(result)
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


def effects_chart(by_segment: Mapping[int, Effect], overall: Effect, is_share: bool) -> bytes:
    """A forest plot: each segment's effect and interval, and then everyone's."""
    rows = [*((str(n), own, colour(n)) for n, own in by_segment.items()), ("All", overall, INK)]
    axes, unit = _axes(6.4, 1.2 + 0.4 * len(rows)), 100 if is_share else 1
    for place, (_, own, ink) in enumerate(rows):
        axes.plot([unit * own.low, unit * own.high], [place] * 2, color=ink, linewidth=2.5)
        axes.plot(unit * own.effect, place, "o", color=ink, markersize=9)
    axes.axvline(0, color=INK, linewidth=0.8, linestyle="--")
    axes.set_yticks(range(len(rows)), [name for name, *_ in rows])
    axes.set(xlabel="Effect" + ", in percentage points" * is_share, ylim=(len(rows) - 0.5, -0.5))
    return _png(axes)


def _timeline(result: RunResult) -> ReportChart:
    from matplotlib.ticker import StrMethodFormatter

    axes, months = _axes(6.4, 3.8), result.timeline
    places, below = np.array([month.as_of.toordinal() for month in months]), np.zeros(len(months))
    for segment in sorted({n for month in months for n in month.sizes}):
        sizes = np.array([month.sizes.get(segment, 0) for month in months])
        axes.fill_between(places, below, below + sizes, color=colour(segment), linewidth=0)
        if sizes[-1] > 0.06 * result.n_entities:
            axes.text(places[-1], below[-1] + sizes[-1] / 2, str(segment), **_badge(segment))
        below += sizes
    ticks = months[-2 :: -(len(months) // 6 + 1)]
    axes.set_xticks(
        [own.as_of.toordinal() for own in ticks],
        [f"{own.as_of:%d %b}\n{own.as_of.year}" for own in ticks],
    )
    axes.set_ylim(0)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return ReportChart(_png(axes), f"The {result.entities} in each segment, at each month's end.")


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
    natural = result.structure == "natural"
    layout, directions = lay_out(plan, assigner.unruled(), sample, segments, natural)
    flat = layout(sample)
    flat, segments = flat[~np.isnan(flat[:, 0])], segments[~np.isnan(flat[:, 0])]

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


def lay_out(
    plan: Plan, assigner: Assigner, sample: pd.DataFrame, segments: np.ndarray, natural: bool
) -> tuple[Callable[[pd.DataFrame], np.ndarray], list[str]]:
    """A linear map from any entities' features to their places, and what rises in each direction.

    Those who wrote nothing, where the segments follow a text, have a blank place.
    """
    names, space, required = assigner.forming(), assigner.preprocessor, assigner.required
    placed = sample[required].notna().to_numpy() if required else np.full(len(sample), True)
    points = space.points(sample[placed], names)
    centre = points.mean(axis=0)
    centred, directions = points - centre, []
    flat = _flatten(centred, renumbered(segments[placed]), natural)
    for way, place in zip(("Rightwards", "Upwards"), flat.T, strict=False):
        pull = centred.T @ place / (np.linalg.norm(centred, axis=0) + 1e-9)
        strongest = int(np.abs(pull).argmax())
        sizeable = abs(pull[strongest]) > 0.4 * np.linalg.norm(place)
        if sizeable and not plan.by_name[names[strongest]].is_text:
            place *= np.sign(pull[strongest])
            directions.append(f"{way}, {plan.by_name[names[strongest]].label} rises.")
    projection = np.linalg.lstsq(centred, flat, rcond=None)[0]

    def layout(table: pd.DataFrame) -> np.ndarray:
        places = (space.points(table, names) - centre) @ projection
        if len(names) == 1:  # spread out upwards, or they would hide each other
            spread = pd.util.hash_array(table.index.to_numpy(dtype=object)) % 1000 / 1000
            places = np.column_stack([places, spread])
        return np.where(table[[required]].isna(), np.nan, places) if required else places

    return layout, directions


def _flatten(centred: np.ndarray, labels: np.ndarray, natural: bool) -> np.ndarray:
    """Natural groups are shown from the side that parts them. A continuum gets no such flattery."""
    if centred.shape[1] <= 2:
        return centred.copy()
    flat = np.empty((len(centred), 0))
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

    axes = Figure((width, height), dpi=130).subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(FAINT)
    axes.tick_params(colors=INK, color=FAINT)
    return axes


def _png(axes: "Axes") -> bytes:
    picture, figure = BytesIO(), axes.figure.figure
    figure.tight_layout(pad=0.4)
    figure.set_layout_engine(None)  # with one, it would all be drawn twice
    figure.savefig(picture, format="png", metadata={"Software": None})
    return picture.getvalue()
