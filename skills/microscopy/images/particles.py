"""Find the particles of an image, and measure them."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from scipy import ndimage
from skimage import measure, segmentation
from torch import nn

from segmentry.skills.microscopy.images.choices import Polarity
from segmentry.skills.microscopy.images.network import chances
from segmentry.skills.microscopy.images.outlining import outline
from segmentry.skills.microscopy.images.reading import Micrograph
from segmentry.skills.microscopy.images.resnet import ParticleNet
from segmentry.skills.microscopy.images.thresholding import blurred, keeping, threshold_particles
from segmentry.skills.words import counted

MEASURES = ("diameter", "area", "length", "width")
SURE, CROWDED, TINY = 0.9, 0.6, 6  # a chance, a share of the image, and a diameter in pixels


@dataclass(frozen=True)
class Particles:
    labels: np.ndarray  # 0 is the background
    polarity: Polarity | None
    lettering: np.ndarray | None = None  # what was left out as text or a scale bar
    notes: list[str] = field(default_factory=list)


def find_particles(
    pixels: np.ndarray, polarity: Polarity | None, network: nn.Module | None
) -> Particles:
    """With no network, Otsu's mask is used."""
    seeing = partial(chances, network) if network else None
    if not (seeing and isinstance(network, ParticleNet)):
        labels, flat = threshold_particles(pixels, polarity, seeing)
        doubt = "This method needs a free background, and counts lettering. Look at the overlay."
        return Particles(labels, flat.polarity if flat else polarity, None, [doubt] * bool(flat))
    seen = outline(pixels, seeing)
    if not seen.labels.any():
        return Particles(seen.labels, polarity, seen.lettering)
    is_bright = _contrasts(pixels, seen.labels) > 0
    kept = is_bright == (polarity == "bright") if polarity else np.ones_like(is_bright)
    labels = keeping(seen.labels, kept)
    notes = _doubts(labels, seen.sureness[kept]) if kept.any() else []
    if not kept.all():
        notes.append(
            f"Left out {counted(int((~kept).sum()), 'particle')} that were not {polarity}."
        )
    usual: Polarity = "bright" if is_bright.mean() > 0.5 else "dark"
    return Particles(labels, polarity or usual, seen.lettering, notes)


def _contrasts(pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each particle against what borders it: the background, or the seams of a crowd."""
    numbers = np.arange(1, labels.max() + 1)
    rim = segmentation.expand_labels(labels, 3) * (
        segmentation.find_boundaries(labels) | (labels == 0)
    )
    return np.nan_to_num(ndimage.mean(pixels, labels, numbers) - ndimage.mean(pixels, rim, numbers))


def _doubts(labels: np.ndarray, sureness: np.ndarray) -> list[str]:
    areas = np.bincount(labels.ravel())[1:]
    found = {
        "The network is unsure of these outlines, so the count and the sizes are doubtful. Look at "
        "the overlay. On a clean support, try --method otsu.": sureness.mean() < SURE,
        "The field is crowded. A particle that is partly hidden is measured by what shows of it, "
        "and an agglomerate may count as one.": areas.sum() > CROWDED * labels.size,
        f"Half of the particles are under {TINY} pixels wide, so their sizes are doubtful and "
        "smaller ones are missed. Magnify more.": np.median(areas) < np.pi * TINY**2 / 4,
    }
    return [doubt for doubt, holds in found.items() if holds]


def measure_particles(
    image: Micrograph, labels: np.ndarray, polarity: Polarity | None
) -> pd.DataFrame:
    """A row for each particle. Its diameter is that of the circle with its area."""
    unit, scale, (height, width) = image.unit, image.scale, labels.shape
    free = (ndimage.distance_transform_edt(labels == 0) > 2).astype(float)
    reach = max(8, np.sqrt((labels > 0).sum() / max(labels.max(), 1)))
    around = blurred(image.pixels * free, reach) / blurred(free, reach).clip(1e-9)
    above = (image.pixels - around) * (-1 if polarity == "dark" else 1)
    rows = [
        (
            region.centroid[1] + image.origin[0],
            region.centroid[0] + image.origin[1],
            region.equivalent_diameter_area * scale,
            region.area * scale**2,
            region.axis_major_length * scale,
            region.axis_minor_length * scale,
            region.axis_major_length / max(region.axis_minor_length, 1),
            min(1, 4 * np.pi * region.area / region.perimeter_crofton**2),
            region.solidity,
            region.intensity_mean,
            0 in region.bbox[:2] or region.bbox[2] == height or region.bbox[3] == width,
        )
        for region in measure.regionprops(labels, above)
    ]
    sizes = [f"{name}_{unit}{'2' * (name == 'area')}" for name in MEASURES]
    names = ["x_px", "y_px", *sizes, "aspect_ratio", "circularity", "solidity", "contrast"]
    types = dict.fromkeys(names, float) | {"on_edge": bool}
    return pd.DataFrame(rows, columns=list(types)).astype(types).round(5)
