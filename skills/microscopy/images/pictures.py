"""Overlays and plots of micrographs, as PNG files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from skimage import segmentation

from segmentry.skills.microscopy.images.reading import Micrograph

MARK, SECOND_MARK, BAR = "#ff8c1a", "#19d3e6", "#2f6fb5"


@contextmanager
def panels(path: Path, columns: int = 1, rows: int = 1, size: float = 4.4) -> Iterator[list[Any]]:
    figure = Figure(figsize=(size * columns, size * rows), layout="constrained")
    yield list(np.ravel(figure.subplots(rows, columns)))
    figure.savefig(path, dpi=110)


def show(axes: Any, pixels: np.ndarray, title: str, scale_of: Micrograph | None = None) -> None:
    low, high = np.quantile(pixels, [0.002, 0.998])
    axes.imshow(pixels, cmap="gray", vmin=low, vmax=high if high > low else None)
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.set(xlim=(-0.5, pixels.shape[1] - 0.5), ylim=(pixels.shape[0] - 0.5, -0.5))
    axes.set_axis_off()
    if scale_of:
        quarter = pixels.shape[1] * scale_of.scale / 4
        power = 10.0 ** np.floor(np.log10(quarter))
        length = max(step * power for step in (1, 2, 5) if step * power <= quarter)
        share = length / (4 * quarter)
        axes.plot([0.04, 0.04 + share], [0.04, 0.04], color="white", lw=3, transform=axes.transAxes)
        backing = {"facecolor": "black", "alpha": 0.6, "pad": 2, "linewidth": 0}
        label = f"{length:g} {scale_of.unit}"
        axes.text(0.04, 0.065, label, color="white", bbox=backing, transform=axes.transAxes)


def histogram(axes: Any, values: Sequence[float] | np.ndarray, label: str, counted: str) -> None:
    axes.hist(values, bins=int(np.clip(np.sqrt(len(values)) * 1.5, 5, 60)), color=BAR)
    axes.set(xlabel=label, ylabel=counted)
    axes.spines[["top", "right"]].set_visible(False)


def mark(axes: Any, points: np.ndarray, colour: str = MARK, ring: bool = False) -> None:
    if ring:
        axes.scatter(*points.T, s=90, facecolors="none", edgecolors=colour)
    else:
        size = float(np.clip(9_000 / max(len(points), 1), 1.5, 12))
        axes.scatter(*points.T, s=size, color=colour, lw=0)


def overlay(
    path: Path,
    image: Micrograph,
    title: str,
    labels: np.ndarray,
    points: np.ndarray | None,
    lettering: np.ndarray | None = None,
) -> None:
    """Outlines of the labels; or, with `points`, a dot on each. Lettering is tinted."""
    with panels(path, size=8) as (axes,):
        show(axes, image.pixels, title, image)
        if lettering is not None:
            axes.imshow(lettering[..., None] * np.array([0.1, 0.83, 0.9, 0.45]))
        if points is not None:
            mark(axes, points)
        else:
            mode = "inner" if max(labels.shape) < 900 else "thick"
            edges = segmentation.find_boundaries(labels, mode=mode)
            axes.imshow(edges[..., None] * np.array([1, 0.55, 0.1, 1]))


def save_mask(path: Path, labels: np.ndarray) -> None:
    """Each pixel holds its object's number, and the background 0."""
    Image.fromarray(labels.astype(np.int32)).save(path, compression="tiff_adobe_deflate")
