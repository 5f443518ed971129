"""Simulated micrographs with known contents. They share no code with the network's training.

That one draws Gaussians and polygons in flattened units. This one exposes a specimen: lumpy
outlines, a probe with Lorentzian tails, a vignette, jitter between scan lines, and counting noise.
"""

from dataclasses import dataclass

import numpy as np
from ase import Atoms
from scipy import ndimage, signal


@dataclass(frozen=True)
class Specimen:
    pixels: np.ndarray
    centres: np.ndarray  # x and y
    sizes: np.ndarray  # diameters in pixels; for columns, their weights
    kinds: np.ndarray


def _exposed(rng: np.random.Generator, counts: np.ndarray) -> np.ndarray:
    y, x = np.mgrid[: len(counts), : len(counts)] / len(counts)
    cx, cy = rng.random(2)
    light = (1.2 - 0.5 * ((x - cx) ** 2 + (y - cy) ** 2)) * (1 + 0.04 * np.sin(7 * x + 5 * y))
    return rng.poisson(counts * light).astype(np.uint16)


def _probe(width: float) -> np.ndarray:
    reach = np.arange(-round(6 * width), round(6 * width) + 1)
    probe = (1 + np.add.outer(reach**2, reach**2) / width**2) ** -2.5
    return probe / probe.sum()


def particles(
    seed: int,
    kinds: tuple[tuple[int, float, float], ...] = ((50, 11, 1.15),),
    dose: float = 20,
    dark: bool = False,
    side: int = 384,
) -> Specimen:
    """Each kind is a count, a radius in pixels and an elongation. Some particles touch."""
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:side, :side]
    thickness, taken, placed = np.zeros((side, side)), np.zeros((side, side), bool), []
    for kind, (count, usual, elongation) in enumerate(kinds):
        for _ in range(count):
            radius = rng.gamma(60, usual / 60)
            margin, lumps, turn = (
                round(1.25 * radius * np.sqrt(elongation)) + 3,
                rng.normal(0, 0.02, 3),
                rng.uniform(0, 7),
            )
            for cx, cy in rng.uniform(margin, side - margin, (200, 2)):
                window = np.s_[
                    int(cy) - margin + 1 : int(cy) + margin, int(cx) - margin + 1 : int(cx) + margin
                ]
                z = ((x[window] - cx) + 1j * (y[window] - cy)) * np.exp(1j * turn)
                z = z.real / np.sqrt(elongation) + 1j * z.imag * np.sqrt(elongation)
                outline = radius * (
                    1 + sum(a * np.cos(n * np.angle(z) + n) for n, a in enumerate(lumps, 3))
                )
                inside = np.abs(z) < outline
                if (taken[window] & inside).sum() <= 0.01 * inside.sum():
                    taken[window] |= inside
                    thickness[window] += (
                        inside * rng.uniform(0.75, 1.25) * (1 - 0.3 * (np.abs(z) / outline) ** 4)
                    )
                    placed.append((cx, cy, 2 * np.sqrt(inside.sum() / np.pi), kind))
                    break
    seen = signal.fftconvolve(thickness, _probe(rng.uniform(1, 2)), "same").clip(0)
    truth = np.array(placed).reshape(-1, 4)
    counts = dose * (np.exp(-0.7 * seen) * 2 if dark else 1 + 1.3 * seen)
    return Specimen(_exposed(rng, counts), truth[:, :2], truth[:, 2], truth[:, 3])


def columns(
    seed: int,
    sites: np.ndarray,
    weights: np.ndarray,
    probe: float,
    dose: float,
    dark: bool = False,
    side: int = 256,
) -> Specimen:
    """`sites` are x and y in pixels, and `dose` the counts at the top of the heaviest column."""
    rng, margin = np.random.default_rng(seed), round(6 * probe) + 2
    field, at = np.zeros((side + 2 * margin,) * 2), sites + margin
    near = ((at >= 0) & (at < len(field) - 1)).all(axis=1)
    whole, part = np.divmod(at[near], 1)
    for dx, dy in ((0, 0), (0, 1), (1, 0), (1, 1)):
        share = np.abs(1 - dx - part[:, 0]) * np.abs(1 - dy - part[:, 1])
        np.add.at(
            field,
            (whole[:, 1].astype(int) + dy, whole[:, 0].astype(int) + dx),
            share * weights[near],
        )
    image = signal.fftconvolve(field, _probe(probe), "same")[margin:-margin, margin:-margin]
    image = np.array(
        [
            ndimage.shift(row, rng.normal(0, 0.3), order=1, mode="nearest")
            for row in image / image.max()
        ]
    )
    inside = ((sites >= 0) & (sites <= side - 1)).all(axis=1)
    counts = dose * (1.6 - image if dark else 0.3 + image.clip(0))
    return Specimen(_exposed(rng, counts), sites[inside], weights[inside], np.zeros(inside.sum()))


def lattice(
    seed: int,
    spacing: float,
    kind: str = "hexagonal",
    vacant: float = 0.03,
    dose: float = 12,
    dark: bool = False,
) -> Specimen:
    """Hexagonal, square, or centred: square with a weaker column in each cell."""
    rng = np.random.default_rng(seed)
    step = spacing * np.exp(1j * rng.uniform(0, np.pi)) * (np.sqrt(2) if kind == "centred" else 1)
    other = step * np.exp(1j * np.pi / (3 if kind == "hexagonal" else 2))
    points = np.mgrid[-40:40, -40:40].reshape(2, -1).T @ [step, other] + complex(
        *rng.uniform(118, 138, 2)
    )
    weights = np.ones(len(points))
    if kind == "centred":
        points, weights = np.r_[points, points + (step + other) / 2], np.r_[weights, 0.5 * weights]
    kept = rng.random(len(points)) >= vacant
    return columns(
        seed, np.c_[points.real, points.imag][kept], weights[kept], 0.36 * spacing, dose, dark
    )


def crystal_image(
    seed: int, atoms: Atoms, zone: tuple[int, int, int], pixel_nm: float, dose: float
) -> np.ndarray:
    """A slab of atoms, seen along `zone`, and rotated at random about it."""
    rng, side = np.random.default_rng(seed), 320
    beam = np.array(zone) @ atoms.cell.array
    depth = np.linalg.norm(beam)
    across = np.cross(beam, rng.normal(size=3))
    axes = np.array([across, np.cross(beam, across), beam])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    reach = np.ceil((9 * side * pixel_nm + depth) * np.linalg.norm(atoms.cell.reciprocal(), axis=1))
    cells = np.stack(np.meshgrid(*(np.arange(-n, n + 1) for n in reach)), -1).reshape(-1, 1, 3)
    points = ((cells @ atoms.cell.array + atoms.positions + rng.random(3)) @ axes.T).reshape(-1, 3)
    in_slab = (points[:, 2] >= 0) & (points[:, 2] < depth)
    weights = np.tile(atoms.numbers ** rng.uniform(1.5, 1.9), len(cells))[in_slab]
    sites = points[in_slab, :2] / (10 * pixel_nm) + side / 2
    return columns(seed, sites, weights, rng.uniform(0.06, 0.1) / pixel_nm, dose, side=side).pixels
