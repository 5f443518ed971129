"""Find particles by flattening the light and taking a threshold. This needs a free background.

It is the fallback, and it prepares the image for a U-Net++ checkpoint of the user's.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage import filters, morphology, segmentation

from segmentry.skills.microscopy.images.choices import Polarity
from segmentry.skills.microscopy.images.network import Network

SEEN_RADIUS = 9  # pixels: the size of particle that the network was trained around
TWO_TONED = 0.72  # of the variance lies between Otsu's classes; noise alone gives 0.64
SIGNIFICANT = 5.5  # standard deviations of the background, at a particle's own scale
MIN_AREA = 12


@dataclass(frozen=True)
class Flat:
    """An image in which the background is 0 and a usual particle about 1."""

    image: np.ndarray
    rough: np.ndarray  # a first mask, by Otsu's threshold
    polarity: Polarity


def threshold_particles(
    pixels: np.ndarray, polarity: Polarity | None, network: Network | None
) -> tuple[np.ndarray, Flat | None]:
    """Return a label for each pixel, 0 for the background. With no network, Otsu's mask is used."""
    flat = flatten(pixels, polarity)
    if flat is None:
        return np.zeros(pixels.shape, int), None
    labels = _split(ndimage.label(flat.rough)[0])
    labels = _significant(labels, flat)
    if network and labels.any():
        areas = np.sort(np.bincount(labels.ravel())[1:])
        usual, small = np.sqrt(np.quantile(areas, [0.6, 0.1]) / np.pi)
        inside, core = network(flat.image, min(2, max(SEEN_RADIUS / usual, min(1, 3.5 / small))))
        mask = ndimage.binary_fill_holes(inside > 0.5) & ((inside > 0.5) | flat.rough)
        seeds = ndimage.label(_without_specks((core > 0.5) & mask, max(2, small**2 / 12)))[0]
        labels = _significant(_split(segmentation.watershed(-core, seeds, mask=mask), 0.3), flat)
    return labels, flat


def flatten(pixels: np.ndarray, polarity: Polarity | None) -> Flat | None:
    """None if nothing stands out from the noise."""
    pixels = without_hot_pixels(pixels.astype(float))
    if np.ptp(pixels) == 0:
        return None
    everywhere = np.ones(pixels.shape, bool)
    residue = pixels - _surface(pixels, everywhere, 2)
    sigma = _smoothing(residue)
    if sigma is None:
        return None
    smooth = ndimage.gaussian_filter(pixels, sigma)
    polarity = polarity or _polarity(ndimage.gaussian_filter(residue, sigma))
    sign = 1 if polarity == "bright" else -1
    pixels, smooth, free = sign * pixels, sign * smooth, everywhere
    for degree in (1, 2, 3, 4):  # each fit to the background shows better what the background is
        background = _surface(smooth, free, degree)
        above = smooth - background
        rough = above > _threshold(above)
        spread = _spread(above[~rough])
        raised = rough | (above > np.median(above[~rough]) + 3 * spread)
        free = ndimage.distance_transform_edt(~raised) > 2 * sigma
        free = free if free.mean() > 0.03 else ~rough
    if not rough.any():
        return None
    reach = max(16, 2 * np.quantile(ndimage.distance_transform_edt(rough)[rough], 0.95))
    weight = blurred(free.astype(float), reach)
    background += blurred(above * free, reach) / (weight + 0.01)  # what no polynomial follows
    above = smooth - background
    rough = _without_specks(above > _threshold(above), MIN_AREA)
    rough = ~_without_specks(~rough, 4 * sigma**2 + MIN_AREA)
    if not rough.any() or rough.all():
        return None
    return Flat((pixels - background) / np.quantile(above[rough], 0.6), rough, polarity)


def without_hot_pixels(pixels: np.ndarray) -> np.ndarray:
    """An X-ray strike lies far above all its neighbours, and would pass for a particle."""
    low, high = np.quantile(pixels, [0.002, 0.998])
    wild = (pixels > 2 * high - low) | (pixels < 2 * low - high)
    return np.where(wild, ndimage.median_filter(pixels, 3), pixels) if wild.any() else pixels


def _surface(pixels: np.ndarray, where: np.ndarray, degree: int) -> np.ndarray:
    """The polynomial that best fits the pixels `where`."""
    step = max(1, int(np.sqrt(pixels.size / 30_000)))
    down, across = (
        np.polynomial.legendre.legvander(np.linspace(-1, 1, n), degree) for n in pixels.shape
    )
    rows, columns = (step * each for each in np.nonzero(where[::step, ::step]))
    i, j = np.nonzero(np.add.outer(range(degree + 1), range(degree + 1)) <= degree)
    weights = np.zeros((degree + 1, degree + 1))
    terms = down[rows][:, i] * across[columns][:, j]
    weights[i, j] = np.linalg.lstsq(terms, pixels[rows, columns])[0]
    return down @ weights @ across.T


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    """Nearly a Gaussian blur, at a cost that does not grow with its width."""
    for _ in range(3):
        image = ndimage.uniform_filter(image, 2 * round(sigma) + 1)
    return image


def _spread(values: np.ndarray) -> float:
    return float(1.4826 * np.median(np.abs(values - np.median(values))))


def _two_toned(image: np.ndarray) -> float:
    high = image > filters.threshold_otsu(image)
    return float(np.corrcoef(image.ravel(), high.ravel())[0, 1] ** 2)


def _smoothing(residue: np.ndarray) -> float | None:
    """The least blur at which something stands out, widened while noise would fray its edge."""
    for sigma in (1.0, 1.5, 2.2, 3.3, 5.0, 8.0):
        smooth = ndimage.gaussian_filter(residue, sigma)
        inner = smooth[(slice(edge := min(round(2 * sigma), 12), -edge),) * 2]
        far = np.abs(inner - np.median(inner)) > (SIGNIFICANT + 1) * _spread(inner)
        grain = _spread(np.diff(residue).ravel()) / np.sqrt(2) / (2 * np.sqrt(np.pi) * sigma)
        if far.sum() >= MIN_AREA or (_two_toned(inner) > TWO_TONED and inner.std() > 2 * grain):
            contrast = np.ptp(np.quantile(inner, [0.0005, 0.9995])) - 6 * grain
            if contrast > 8 * grain or sigma >= 3.3:
                return sigma
    return None


def _threshold(above: np.ndarray) -> float:
    """Otsu's, unless particles are so few that it would part the background's own noise."""
    otsu, floor = filters.threshold_otsu(above), np.median(above) + 3 * _spread(above)
    if otsu > floor or _two_toned(above) > TWO_TONED or not (above > floor).any():
        return float(otsu)
    return float(max(floor, np.quantile(above[above > floor], 0.9) / 2))


def _polarity(smooth: np.ndarray) -> Polarity:
    """Particles are the rarer tone; if neither is rare, the one that is less connected."""
    centred = smooth - smooth.mean()
    skew = (centred**3).mean() / centred.std() ** 3
    if abs(skew) < 0.6 and _two_toned(smooth) > TWO_TONED:
        high = smooth > filters.threshold_otsu(smooth)
        joined = [
            np.bincount(ndimage.label(m)[0].ravel())[1:].max() / m.sum() for m in (high, ~high)
        ]
        skew = joined[1] - joined[0] if abs(joined[1] - joined[0]) > 0.1 else skew
    return "bright" if skew > 0 else "dark"


def _without_specks(mask: np.ndarray, area: float) -> np.ndarray:
    labels = ndimage.label(mask)[0]
    return mask & (np.bincount(labels.ravel()) >= area)[labels]


def _split(labels: np.ndarray, waist: float = 0.15) -> np.ndarray:
    """Cut each object where it narrows by this share of its parts' half-widths."""
    result, count = np.zeros_like(labels), 0
    for number, window in enumerate(ndimage.find_objects(labels), start=1):
        if window is None:
            continue
        own = np.pad(labels[window] == number, 1)
        depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(own), 0.7)
        height = np.log(depth + 2)  # so that a waist is judged in proportion
        peaks = morphology.local_maxima(morphology.reconstruction(height - waist, height))
        seeds, found = ndimage.label(peaks & own, np.ones((3, 3)))
        parts = segmentation.watershed(-depth, seeds, mask=own) if found > 1 else own.astype(int)
        inner = parts[1:-1, 1:-1]
        result[window][inner > 0] = inner[inner > 0] + count
        count += max(found, 1)
    return result


def _significant(labels: np.ndarray, flat: Flat) -> np.ndarray:
    """Keep what the background's own noise and texture could not have made."""
    numbers = np.arange(1, labels.max() + 1)
    areas = np.bincount(labels.ravel(), minlength=len(numbers) + 1)[1:]
    heights = np.nan_to_num(ndimage.sum_labels(flat.image, labels, numbers) / areas.clip(1))
    free = ndimage.distance_transform_edt((labels == 0) & ~flat.rough) > 3
    sides, spreads = [], []
    for side in (1, 3, 7, 15, 31):
        clear = ndimage.uniform_filter(free.astype(float), side) > 0.999
        if clear.sum() > 30 * side**2:
            sides.append(side)
            spreads.append(_spread(ndimage.uniform_filter(flat.image, side)[clear]))
    noise = np.interp(np.sqrt(areas), sides, spreads) if sides else 0
    kept = (areas >= MIN_AREA) & (heights > np.maximum(SIGNIFICANT * noise, 0.12))
    return keeping(labels, kept)


def keeping(labels: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Those of the labels from 1 on that are `kept`, numbered anew."""
    return np.r_[0, np.cumsum(kept) * kept][labels]
