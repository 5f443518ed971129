"""Tools that work on an image itself. Each returns numbers with units, and draws a picture."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import fft, ndimage, signal
from skimage import feature, filters, morphology, registration

from segmentry.skills.errors import InputError
from segmentry.skills.microscopy.images import pictures
from segmentry.skills.microscopy.images.lattice import find_spots, unit_cell, windowed
from segmentry.skills.microscopy.images.reading import Micrograph

PATCH, PATCHES_FITTED = 8, 40_000
LISTED_SPOTS = 12


@dataclass(frozen=True)
class Measured:
    sentence: str
    numbers: dict[str, float]  # a name ends in its unit
    table: pd.DataFrame | None = None
    pixels: np.ndarray | None = None  # a new image, for later steps to work on
    notes: list[str] = field(default_factory=list)


def noise_of(pixels: np.ndarray) -> float:
    """The standard deviation of white noise, from differences that cancel any smooth signal."""
    checker = np.diff(np.diff(pixels.astype(float), axis=0), axis=1) / 2
    return float(np.sqrt(np.pi / 2) * np.abs(checker).mean())


def denoise(images: list[Micrograph], picture: Path) -> Measured:
    """Project every small patch on the principal components that stand above the noise."""
    (image,), edge = images, PATCH - 1
    pixels = image.pixels.astype(float)
    padded = np.pad(pixels - pixels.mean(), edge, "reflect")
    patches = np.lib.stride_tricks.sliding_window_view(pixels, (PATCH, PATCH))
    step = max(1, int(np.sqrt(pixels.size / PATCHES_FITTED)))
    variances, axes = np.linalg.eigh(np.cov(patches[::step, ::step].reshape(-1, PATCH**2).T))
    floor = max(np.median(variances), 1e-12)  # most components are noise alone
    kept = np.flatnonzero(variances > min(1.3 * floor, variances[-1] - 1e-12))
    # Projecting each patch and averaging the overlaps is one convolution.
    kernel = sum(
        (1 if n == kept[-1] else 1 - floor / variances[n])
        * signal.correlate2d(*[axes[:, n].reshape(PATCH, PATCH)] * 2)
        for n in kept
    )
    clean = signal.fftconvolve(padded, kernel / PATCH**2, "valid") + pixels.mean()
    with pictures.panels(picture, 3) as (before, after, removed):
        pictures.show(before, pixels, image.name, image)
        pictures.show(after, clean, "Denoised")
        pictures.show(removed, pixels - clean, "Removed")
    taken = float((pixels - clean).std())
    return Measured(
        f"Kept {len(kept)} of {PATCH**2} principal components of the patches, and removed noise "
        f"of {taken:.3g} grey levels.",
        {"components": len(kept), "removed_grey": taken},
        pixels=clean,
    )


def fourier(images: list[Micrograph], picture: Path) -> Measured:
    (image,) = images
    spots, unit = find_spots(image.pixels), image.unit
    power = fft.fftshift(np.abs(fft.fft2(windowed(image.pixels))))
    with pictures.panels(picture, 2) as (direct, transformed):
        pictures.show(direct, image.pixels, image.name, image)
        logarithm = np.log(power + np.median(power) + 1e-30)
        pictures.show(transformed, logarithm, "Fourier transform, log amplitude")
        if spots:
            size, shown = np.array(power.shape[::-1]), spots.frequencies[:LISTED_SPOTS]
            pictures.mark(transformed, size // 2 + np.r_[shown, -shown] * size, ring=True)
            (x, y), (dx, dy) = size // 2, size * min(0.5, 1.4 * np.abs(shown).max())
            transformed.set(xlim=(x - dx, x + dx), ylim=(y + dy, y - dy))
    if spots is None:
        return Measured("No spot stands above the noise: the image shows no lattice fringes.", {})
    table = pd.DataFrame(
        {
            f"d_{unit}": image.scale / np.linalg.norm(spots.frequencies, axis=1),
            "angle_deg": np.degrees(np.arctan2(*spots.frequencies.T[::-1])) % 180,
            "relative_amplitude": np.abs(spots.amplitudes) / np.abs(spots.amplitudes).max(),
        }
    )[:LISTED_SPOTS]
    numbers = {f"d_{unit}": spots.period * image.scale}
    sentence = f"The strongest fringes are {numbers[f'd_{unit}']:.4g} {unit} apart."
    if (cell := unit_cell(spots)) is not None:
        repeats, figures = describe_cell(cell, image)
        sentence, numbers = f"{sentence} {repeats}", numbers | figures
    return Measured(sentence, numbers, table)


def describe_cell(cell: np.ndarray, image: Micrograph) -> tuple[str, dict[str, float]]:
    """A lattice's cell in a sentence, and in figures."""
    lengths, unit = np.linalg.norm(cell, axis=1), image.unit
    angle = np.degrees(np.arccos(abs(cell[0] @ cell[1]) / lengths.prod()))
    a, b = lengths * image.scale
    sentence = f"The lattice repeats every {a:.4g} and {b:.4g} {unit}, at {angle:.1f} degrees."
    return sentence, {f"cell_a_{unit}": a, f"cell_b_{unit}": b, "cell_angle_deg": angle}


def edges(images: list[Micrograph], picture: Path) -> Measured:
    """Canny's edges, above the slope that the noise alone would give."""
    (image,), sigma = images, 2.0
    pixels = image.pixels.astype(float)
    smooth = ndimage.gaussian_filter(pixels, sigma)
    slope = np.hypot(ndimage.sobel(smooth, 0), ndimage.sobel(smooth, 1))
    by_chance = 8 * noise_of(pixels) / (np.sqrt(8 * np.pi) * sigma**2)  # Sobel's gain is 8
    high = max(filters.threshold_otsu(slope), 5.5 * by_chance, 1e-9)
    found = morphology.thin(feature.canny(pixels, sigma, 0.6 * high, high, mode="nearest"))
    # A pixel of an edge is 1 long if the edge runs along the grid, and √2 if across it.
    along = np.maximum(*(np.abs(ndimage.sobel(smooth, axis))[found] for axis in (0, 1)))
    length = float((slope[found] / along).sum()) * image.scale
    with pictures.panels(picture, 2) as (direct, outlined):
        pictures.show(direct, pixels, image.name, image)
        pictures.show(outlined, ndimage.binary_dilation(found) * 1.0, "Edges")
    return Measured(
        f"The edges are about {length:.4g} {image.unit} long in all.",
        {f"edge_length_{image.unit}": length},
    )


def merge(images: list[Micrograph], picture: Path) -> Measured:
    """Align every frame to the first, and average them where all of them overlap."""
    frames, first = [frame.astype(float) for image in images for frame in image.frames], images[0]
    alike = len({f.shape for f in frames}) == len({f"{image.scale:.3g}" for image in images}) == 1
    if len(frames) < 2 or not alike:
        raise InputError(
            "Merging takes two or more frames of one size and scale. Repeat --image, or give a "
            "stack."
        )
    detail = [f - ndimage.gaussian_filter(f, min(f.shape) / 16) for f in frames]
    detail = [ndimage.gaussian_filter(f, 1) for f in detail]
    align = partial(registration.phase_cross_correlation, upsample_factor=20, normalization=None)
    shifts = np.array([align(detail[0], f)[0] for f in detail])
    aligned = [ndimage.shift(f, shift, order=1) for f, shift in zip(frames, shifts, strict=True)]
    merged = np.mean(aligned, axis=0)
    top, left = np.ceil(shifts.max(axis=0)).astype(int)
    bottom, right = np.floor(merged.shape + shifts.min(axis=0)).astype(int)
    drift = np.linalg.norm(shifts, axis=1) * first.scale
    if min(bottom - top, right - left) < min(merged.shape) / 2:
        raise InputError(
            "The frames hardly overlap, so they do not show one field. Merge frames of one."
        )
    with pictures.panels(picture, 2) as (one, every):
        pictures.show(one, frames[0], "The first frame", first)
        pictures.show(every, merged[top:bottom, left:right], f"{len(frames)} frames, merged")
    moves = {"x_shift_px": -shifts[:, 1], "y_shift_px": -shifts[:, 0]}
    return Measured(
        f"Aligned and averaged {len(frames)} frames. The largest drift was {drift.max():.3g} "
        f"{first.unit}.",
        {"frames": len(frames), f"largest_drift_{first.unit}": drift.max()},
        pd.DataFrame({"frame": range(1, len(frames) + 1), **moves}),
        merged[top:bottom, left:right],
    )


def histogram(images: list[Micrograph], picture: Path) -> Measured:
    (image,) = images
    pixels = image.pixels.astype(float)
    with pictures.panels(picture, 2) as (direct, counts):
        pictures.show(direct, pixels, image.name, image)
        pictures.histogram(counts, pixels.ravel(), "grey level", "pixels")
    low, high, mean, noise = pixels.min(), pixels.max(), pixels.mean(), noise_of(pixels)
    clipped = float((pixels == high).mean())
    levels = {"min": low, "max": high, "mean": mean, "std": pixels.std(), "noise": noise}
    return Measured(
        f"Grey levels run from {low:.5g} to {high:.5g}, with a mean of {mean:.5g} and noise of "
        f"about {noise:.3g}.",
        {f"{name}_grey": level for name, level in levels.items()},
        notes=[f"{clipped:.1%} of the pixels are at the top level: the detector may be saturated."]
        * (clipped > 0.01),
    )
