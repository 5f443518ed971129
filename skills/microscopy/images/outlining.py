"""Particles of any size, from the particle network's views of an image at several zooms."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage import segmentation

from segmentry.skills.microscopy.images.network import Network
from segmentry.skills.microscopy.images.resnet import normalised
from segmentry.skills.microscopy.images.thresholding import MIN_AREA, keeping, without_hot_pixels

SMALLEST_VIEW = 40  # pixels on a side
NARROWEST, WIDEST = 6, 24  # half-widths, in pixels, that the network sees best
SURE = 0.75  # the lowest at which simulated empty fields stay empty
MARGIN = 0.1  # by which a coarser view must be surer, since its outlines are rougher
MANY = 10  # sure particles of one size, which vouch for a faint one
FAINT_EDGE = 0.25  # of the step to the particles around it: a region with less has no edge
INK = 1.5  # a range of grey, out of the 4 that the image spans


@dataclass(frozen=True)
class Outlines:
    labels: np.ndarray
    sureness: np.ndarray  # of each label, from 1 on
    lettering: np.ndarray


@dataclass(frozen=True)
class _Sighting:
    pixels: tuple[np.ndarray, np.ndarray]  # rows and columns
    sureness: float
    half_width: float  # as the network saw it


def outline(pixels: np.ndarray, network: Network) -> Outlines:
    """From the finest view to the coarsest, a particle replaces those that it explains better."""
    image = normalised(without_hot_pixels(pixels.astype(float)))
    labels, worth = np.zeros(image.shape, int), np.zeros(image.shape)
    lettering, zoom, taken = np.zeros(image.shape, bool), 1.0, list[_Sighting]()
    while zoom == 1 or zoom * min(image.shape) >= SMALLEST_VIEW:
        inside, core, letters = network(image, zoom)
        lettering |= (letters > 0.5) & (zoom >= 0.5)
        for seen in _credible(list(_sightings(inside, core, zoom))):
            if (zoom < 1 and seen.half_width < NARROWEST) or lettering[seen.pixels].mean() > 0.5:
                continue
            own = seen.sureness * min(1, WIDEST / seen.half_width) ** 0.5
            if own > worth[seen.pixels].mean() + MARGIN and not (
                zoom < 1 and _is_gap(seen, image, labels, round(2 / zoom))
            ):
                for gone in _displaced(seen, labels, taken):
                    labels[gone], worth[gone] = 0, 0
                taken.append(seen)
                labels[seen.pixels], worth[seen.pixels] = len(taken), own
        zoom /= 2
    kept = np.bincount(labels.ravel(), minlength=len(taken) + 1)[1:] >= MIN_AREA
    labels = keeping(labels, kept)
    # A bare background looks like the paper of a data bar, but has no ink.
    inked = ndimage.morphological_gradient(image, 15) > INK
    apart = ~ndimage.maximum_filter(labels > 0, 17)
    return Outlines(labels, np.array([s.sureness for s in taken])[kept], lettering & inked & apart)


def _is_gap(seen: _Sighting, image: np.ndarray, labels: np.ndarray, reach: int) -> bool:
    """From afar, the ground between particles looks like one. Its only edges are theirs."""
    window = tuple(slice(max(0, a.min() - reach), a.max() + reach + 1) for a in seen.pixels)
    inside, grey = np.zeros(image[window].shape, bool), image[window]
    inside[tuple(a - part.start for a, part in zip(seen.pixels, window, strict=True))] = True
    if inside.all():
        return False
    distance, nearest = ndimage.distance_transform_edt(~inside, return_indices=True)
    rim, taken = (distance > reach / 2) & (distance <= reach), labels[window] > 0
    # Each pixel around the outline, against the one as far within it.
    at = np.nonzero(rim)
    across = tuple(
        (2 * nearest[axis][at] - at[axis]).clip(0, inside.shape[axis] - 1) for axis in (0, 1)
    )
    steps, theirs = grey[at] - grey[across], taken[at]
    free = ~theirs & ~taken[across]
    if min(theirs.sum(), free.sum()) <= 0.1 * len(steps):
        return False
    return bool(abs(steps[free].mean()) < FAINT_EDGE * abs(steps[theirs].mean()))


def _displaced(
    seen: _Sighting, labels: np.ndarray, taken: list[_Sighting]
) -> Iterator[tuple[np.ndarray, ...]]:
    """What is left of each earlier particle of which `seen` covers over a third."""
    numbers, counts = np.unique(labels[seen.pixels], return_counts=True)
    for number, count in zip(numbers, counts, strict=True):
        if number and 3 * count > len((own := taken[number - 1].pixels)[0]):
            yield tuple(axis[labels[own] == number] for axis in own)


def _credible(sightings: list[_Sighting]) -> Iterator[_Sighting]:
    """Where many particles of a size are sure, a faint one of that size is likely too."""
    sure = np.log([seen.half_width for seen in sightings if seen.sureness >= SURE])
    for seen in sightings:
        if seen.sureness >= SURE or (
            seen.sureness > 0.5 and (np.abs(sure - np.log(seen.half_width)) < 0.2).sum() >= MANY
        ):
            yield seen


def _sightings(inside: np.ndarray, core: np.ndarray, zoom: float) -> Iterator[_Sighting]:
    """How sure the network is shows in the middle of an outline, where it should see a core."""
    mask = inside > 0.5
    labels = segmentation.watershed(-core, ndimage.label((core > 0.5) & mask)[0], mask=mask)
    # The image's edge is no outline: a particle that it cuts has its middle there.
    depths = ndimage.distance_transform_edt(mask & ~segmentation.find_boundaries(labels)) + 0.5
    for pixels in ndimage.value_indices(labels, ignore_value=0).values():
        depth = depths[pixels]
        middle = depth > 0.5 * depth.max()
        yield _Sighting(pixels, float(core[pixels][middle].mean()), zoom * depth.max())
