"""An image's periodicity: the spots of its Fourier transform, and the lattice that they span."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import fft, ndimage

MIN_PERIOD, MIN_REPEATS = 2.5, 5  # pixels, and periods across the image
# Noise gives each frequency an exponential power, so this many times the median is a one in 2**n.
SIGNIFICANT = 30
FAINTEST = 0.03  # of the strongest spot's amplitude
MAX_SPOTS, MAX_SIDE = 60, 2_048


@dataclass(frozen=True)
class Spots:
    """One of each opposite pair, strongest first."""

    frequencies: np.ndarray  # x and y, in cycles per pixel
    amplitudes: np.ndarray  # complex, with the phase at the image's centre

    @property
    def period(self) -> float:
        """Of the strongest fringes, in pixels."""
        return float(1 / np.linalg.norm(self.frequencies[0]))


def windowed(pixels: np.ndarray) -> np.ndarray:
    height, width = pixels.shape
    top, left = (max(0, (side - MAX_SIDE) // 2) for side in (height, width))
    pixels = pixels[top : height - top, left : width - left].astype(float)
    window = np.outer(*(np.hanning(side) for side in pixels.shape))
    return (pixels - np.average(pixels, weights=window)) * window / window.sum()


def find_spots(pixels: np.ndarray) -> Spots | None:
    """None if the image shows no lattice fringes."""
    image = windowed(pixels)
    power = np.abs(fft.fft2(image)) ** 2
    fy, fx = np.meshgrid(*(fft.fftfreq(side) for side in image.shape), indexing="ij")
    radius, side = np.hypot(fx, fy), min(image.shape)
    tops = power == ndimage.maximum_filter(power, 3, mode="wrap")
    tops &= (fy > 0) | (fy == 0) & (fx > 0)
    rings = (radius * side / 3).astype(int)
    usual = np.asarray(ndimage.median(power, rings, np.arange(rings.max() + 1)))
    tops &= (power > SIGNIFICANT * usual[rings]) & (power > 1e-14 * np.abs(pixels).max() ** 2)
    tops &= (radius > MIN_REPEATS / side) & (radius < 1 / MIN_PERIOD)
    found: list[np.ndarray] = []
    candidates = sorted(zip(*np.nonzero(tops), strict=True), key=lambda at: -power[at])
    candidates = [at for at in candidates[: 20 * MAX_SPOTS] if _is_isolated(power, at)]
    for at in candidates:
        if power[at] < FAINTEST**2 * power[candidates[0]] or len(found) == MAX_SPOTS:
            break
        frequency = np.array([fx[at], fy[at]]) + _offset(power, at)[::-1] / image.shape[::-1]
        # Drift during a scan smears a spot into satellites.
        near = 0.18 * np.linalg.norm(found[0]) if found else 0
        if all(np.linalg.norm(frequency - sign * f) > near for f in found for sign in (1, -1)):
            found.append(frequency)
    if not found:
        return None
    frequencies = np.array(found)
    across, down = (
        np.exp(-2j * np.pi * np.outer(f, np.arange(n) - (n - 1) / 2))
        for f, n in zip(frequencies.T, image.shape[::-1], strict=True)
    )
    return Spots(frequencies, ((down @ image) * across).sum(axis=1))


def _is_isolated(power: np.ndarray, at: tuple[int, int]) -> bool:
    """A scan's lines, or a straight edge, put a streak through the transform. That is no spot."""
    steps = np.r_[-12:-2, 3:13]
    row = np.take(power[at[0]], at[1] + steps, mode="wrap")
    column = np.take(power[:, at[1]], at[0] + steps, mode="wrap")
    return bool(power[at] > SIGNIFICANT / 2 * max(np.median(row), np.median(column)))


def _offset(power: np.ndarray, at: tuple[int, int]) -> np.ndarray:
    """Where between the bins a peak lies: under this window it is nearly a Gaussian."""
    offsets = []
    for line, n in ((power[:, at[1]], at[0]), (power[at[0]], at[1])):
        before, top, after = np.log(np.take(line, [n - 1, n, n + 1], mode="wrap") + 1e-300)
        offsets.append(0.5 * (before - after) / min(before - 2 * top + after, -1e-9))
    return np.array(offsets)


def unit_cell(spots: Spots) -> np.ndarray | None:
    """The two shortest lattice vectors, as rows of x and y in pixels. None for mere fringes."""
    frequencies, weights = spots.frequencies, np.abs(spots.amplitudes)
    best, best_score = None, 0.0
    for pair in combinations(frequencies[:10], 2):
        basis = np.array(pair)
        area = abs(np.linalg.det(basis))
        if area < 0.25 * np.prod(np.linalg.norm(basis, axis=1)):
            continue
        indices = frequencies @ np.linalg.inv(basis)
        fits = (np.abs(indices - indices.round()) < 0.08).all(axis=1)
        score = weights[fits].sum() / weights.sum() + 0.01 * np.log(area) + 1  # ties: a small cell
        if score > best_score:
            scaled = weights[fits, None]
            best = np.linalg.lstsq(indices.round()[fits] * scaled, frequencies[fits] * scaled)[0]
            best_score = score
    if best is None:
        return None
    a, b = np.linalg.inv(best).T
    while True:  # Gauss's reduction
        a, b = sorted((a, b), key=np.linalg.norm)
        if not (steps := round(0.999 * (a @ b) / (a @ a))):
            return np.array([a, b])
        b = b - steps * a
