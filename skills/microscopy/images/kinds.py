"""What kind of image it is: an atomic lattice, a field of particles, or neither."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import nn

from segmentry.skills.microscopy.images import pictures
from segmentry.skills.microscopy.images.choices import Target
from segmentry.skills.microscopy.images.lattice import find_spots, unit_cell
from segmentry.skills.microscopy.images.particles import Particles, find_particles
from segmentry.skills.microscopy.images.reading import Micrograph
from segmentry.skills.microscopy.images.thresholding import keeping
from segmentry.skills.microscopy.images.tools import Measured, describe_cell
from segmentry.skills.words import counted

ATOMIC_NM = 1.2  # fringes that are further apart are rows of particles or pores
PERIODS = 2  # a particle of a crystal is wider than so many of its fringes
PACKED = 0.5  # of the image: particles that touch cover more, and atomic columns less
UNCALIBRATED = (
    "With no calibration, a lattice of atomic columns looks like one of particles. Say which they "
    "are, or give --pixel-size."
)


def _diameters(labels: np.ndarray) -> np.ndarray:
    return 2 * np.sqrt(np.bincount(labels.ravel())[1:] / np.pi)


def _atomic_period(image: Micrograph, found: Particles) -> float | None:
    """In pixels, if the image has fringes that may be those of atoms."""
    is_packed = image.pixel_nm is None and (found.labels > 0).mean() > PACKED
    spots = None if is_packed else find_spots(image.pixels)
    if spots is None or spots.period * (image.pixel_nm or 0) > ATOMIC_NM:
        return None
    return spots.period


def without_columns(image: Micrograph, found: Particles) -> Particles:
    """A spot that is no wider than the lattice's fringes is an atomic column."""
    period = _atomic_period(image, found) if found.labels.any() else None
    if period is None or (kept := _diameters(found.labels) > PERIODS * period).all():
        return found
    if image.pixel_nm is None:
        return replace(found, notes=[*found.notes, UNCALIBRATED])
    note = (
        f"The image shows an atomic lattice. Left out {counted(int((~kept).sum()), 'spot')} of the "
        "size of its columns: ask for the atomic columns to measure those."
    )
    notes = [*found.notes * bool(kept.any()), note]
    return replace(found, labels=keeping(found.labels, kept), notes=notes)


def kind_of(image: Micrograph, found: Particles) -> tuple[Target | None, str]:
    """What there is to segment, and a sentence that says so."""
    period, diameters = _atomic_period(image, found), _diameters(found.labels)
    diameters = diameters[diameters > PERIODS * (period or 0)]
    fringes = f"lattice fringes {(period or 0) * image.scale:.3g} {image.unit} apart"
    if len(diameters):
        width = f"{np.median(diameters) * image.scale:.3g} {image.unit}"
        said = f"{counted(len(diameters), 'particle')}, with a median diameter of {width}"
        return "particles", f"{image.name} shows {said}{f', and {fringes}' * bool(period)}."
    if period:
        doubt = f" {UNCALIBRATED}" * (image.pixel_nm is None)
        return "atoms", f"{image.name} shows a crystal, with {fringes}.{doubt}"
    return None, f"{image.name} shows no lattice, and nothing that looks like a particle."


def describe(
    image: Micrograph, network: nn.Module | None, taken: Mapping[str, str], picture: Path
) -> Measured:
    found = find_particles(image.pixels, None, network)
    (target, sentence), (height, width) = kind_of(image, found), image.pixels.shape
    numbers = {
        f"width_{image.unit}": width * image.scale,
        f"height_{image.unit}": height * image.scale,
    }
    spots = find_spots(image.pixels) if target == "atoms" else None
    if spots and (cell := unit_cell(spots)) is not None:
        repeats, figures = describe_cell(cell, image)
        sentence, numbers = f"{sentence} {repeats}", numbers | figures
    if taken:
        sentence += f" Its file says: {', '.join(f'{k} {v}' for k, v in taken.items())}."
    with pictures.panels(picture, 1, size=6) as (axes,):
        pictures.show(axes, image.pixels, image.name, image)
    asks = {"atoms": "count the atomic columns", "particles": "measure the particles"}
    notes = [f"To go on, ask: {asks[target]}."] if target else []
    return Measured(sentence, numbers, notes=[*found.notes * (target == "particles"), *notes])
