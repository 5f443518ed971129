"""Measure the scale bar that is drawn on an image."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from segmentry.skills.errors import InputError

SHORTEST, SLENDER = 16, 4  # pixels; and times its thickness
LEVELS = (0.35, 0.5, 0.65, 0.8, 0.92)  # of the range of grey, at which ink may part from its ground
INK = 0.2  # of that range: the least by which it stands out


@dataclass(frozen=True)
class Bar:
    length: float  # in pixels
    x: float  # of its middle
    y: float
    contrast: float


def find_bar(pixels: np.ndarray, name: str) -> Bar:
    """The one level, straight and even stroke. It is an error if there is none, or several."""
    shades = (pixels - pixels.min()) / (np.ptp(pixels) or 1)
    bars: list[Bar] = []
    strokes = [bar for ink in (shades, 1 - shades) for at in LEVELS for bar in _strokes(ink, at)]
    for bar in sorted(strokes, key=lambda bar: -bar.contrast):  # a halo is fainter than its bar
        apart = (max(abs(bar.x - b.x) * 2, abs(bar.y - b.y) * 8) > b.length for b in bars)
        bars += [bar] * all(apart)
    if len(bars) != 1:
        found = f"{len(bars)} lines that may be its scale bar" if bars else "no scale bar"
        raise InputError(
            f"{name} shows {found}. Divide the bar's length by its pixels, and give --pixel-size."
        )
    return bars[0]


def _strokes(ink: np.ndarray, level: float) -> Iterator[Bar]:
    labels, (height, width) = ndimage.label(ink > level)[0], ink.shape
    for number, (rows, columns) in enumerate(ndimage.find_objects(labels), start=1):
        length = columns.stop - columns.start
        if length < SHORTEST or 0 in (rows.start, columns.start) or rows.stop == height:
            continue
        # Its ends may have ticks.
        middle = (labels[rows, columns] == number)[:, length // 8 : -(length // 8)]
        full = np.flatnonzero(middle.all(axis=1))
        is_slender = 0 < len(full) <= length / SLENDER and len(full) == np.ptp(full) + 1
        if (
            not is_slender
            or middle.sum() > 1.1 * len(full) * middle.shape[1]
            or columns.stop == width
        ):
            continue
        top, bottom = rows.start + full[0], rows.start + full[-1] + 1
        along = ink[top:bottom, max(0, columns.start - 3) : columns.stop + 3].mean(axis=0)
        tone = np.median(along)
        ground = max(
            np.median(ink[row, columns]) for row in (max(0, top - 2), min(height - 1, bottom + 1))
        )
        if tone - ground > INK and along[5:-5].std() < 0.1 * (tone - ground):
            # At half of its height, so that a blur does not lengthen it.
            pixels = (along > (tone + max(ground, min(along[0], along[-1]))) / 2).sum()
            yield Bar(
                float(pixels), (columns.start + columns.stop) / 2, (top + bottom) / 2, tone - ground
            )
