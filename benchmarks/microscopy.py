"""Accuracy of the microscopy tools, on simulations that the network was not trained on.

python -m benchmarks.microscopy [particles] [atoms] [crystals] [--seed N]
"""

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from benchmarks import micrographs
from segmentry.skills.microscopy.crystals.library import prototypes
from segmentry.skills.microscopy.crystals.matching import MIN_CORRELATION, anchors, rank
from segmentry.skills.microscopy.images.atoms import find_columns, neighbour_distances
from segmentry.skills.microscopy.images.choices import Target
from segmentry.skills.microscopy.images.lattice import find_spots
from segmentry.skills.microscopy.images.network import chances, load_network, shipped_weights
from segmentry.skills.microscopy.images.particles import Network, find_particles, measure_particles
from segmentry.skills.microscopy.images.reading import Micrograph

Row = dict[str, object]
KINDS = {
    "small": ((120, 5.0, 1.1),),
    "usual": ((50, 11.0, 1.15),),
    "crowded": ((150, 11.0, 1.1),),
    "mixed": ((8, 24.0, 1.1), (25, 9.0, 2.8), (30, 6.0, 1.0)),
    "sparse": ((3, 9.0, 1.1),),
}


def methods(target: Target) -> dict[str, Network | None]:
    return {"unet": partial(chances, load_network(shipped_weights(target))), "otsu": None}


def pair_up(
    truth: np.ndarray, found: np.ndarray, room: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The true and the found objects that are each other's nearest, and within `room`."""
    if not len(found):
        return np.array([], int), np.array([], int)
    distances, nearest = KDTree(found).query(truth)
    mutual = (distances < room) & (KDTree(truth).query(found)[1][nearest] == np.arange(len(truth)))
    return np.flatnonzero(mutual), nearest[mutual]


def particles(seed: int) -> Iterator[Row]:
    networks = methods("particles")
    for n, (name, dose, dark) in enumerate(product(KINDS, (4, 40), (False, True))):
        specimen = micrographs.particles(1000 * seed + n, KINDS[name], dose, dark)
        for method, network in networks.items():
            labels, _ = find_particles(specimen.pixels, None, network)
            found = measure_particles(Micrograph("", specimen.pixels[None], None), labels, None)
            true, ours = pair_up(
                specimen.centres, found[["x_px", "y_px"]].to_numpy(), specimen.sizes / 4
            )
            errors = found.diameter_px.to_numpy()[ours] / specimen.sizes[true] - 1
            f1 = 2 * len(true) / (len(found) + len(specimen.sizes))
            yield {
                "case": f"dose {dose}",
                "kind": name,
                "method": method,
                "F1": f1,
                "diameter error": np.abs(errors).mean() if len(true) else np.nan,
            }


def atoms(seed: int) -> Iterator[Row]:
    networks, rng = methods("atoms"), np.random.default_rng(seed)
    cases = product(("hexagonal", "square", "centred"), (2, 20), (False, True), range(2))
    for n, (kind, dose, dark, _) in enumerate(cases):
        spacing = rng.uniform(9, 24)
        specimen = micrographs.lattice(
            1000 * seed + n, spacing, kind, dose=dose * (1 + 2 * dark), dark=dark
        )
        for method, network in networks.items():
            found = find_columns(specimen.pixels, None, network).positions
            true, ours = pair_up(specimen.centres, found, spacing / 4)
            inner = [
                (np.abs(points - 128) < 128 - spacing).all(axis=1)
                for points in (specimen.centres, found)
            ]
            yield {
                "case": f"dose {dose}",
                "kind": kind,
                "method": method,
                "F1": (inner[0][true].sum() + inner[1][ours].sum())
                / (inner[0].sum() + inner[1].sum()),
                "position error, px": np.median(
                    np.linalg.norm(specimen.centres[true] - found[ours], axis=1)
                )
                if len(true)
                else np.nan,
                "spacing error": abs(np.median(neighbour_distances(found)) / spacing - 1)
                if len(found)
                else np.nan,
            }


def crystals(seed: int) -> Iterator[Row]:
    """Every prototype once, along a random low-index axis, at a random rotation and dose."""
    rng, library = np.random.default_rng(seed), prototypes()
    for n, crystal in enumerate(library):
        zone = [(1, 0, 0), (0, 0, 1), (1, 1, 0), (1, 1, 1)][rng.integers(4)]
        pixel_nm, dose = rng.uniform(0.012, 0.025), 10 ** rng.uniform(0.3, 2)
        spots = find_spots(
            micrographs.crystal_image(1000 * seed + n, crystal.atoms, zone, pixel_nm, dose)
        )
        own = [other for other in library if other.elements <= crystal.elements]
        for case, among, error in (
            ("whole library", library, 1),
            ("calibration 2% off", library, 1.02),
            ("2% off, elements given", own, 1.02),
        ):
            matches = (
                rank(spots, among, pixel_nm * error, None)
                if spots and anchors(spots) is not None
                else []
            )
            names = [
                match.crystal.name for match in matches if match.correlation >= MIN_CORRELATION
            ]
            yield {
                "case": case,
                "kind": f"{crystal.name} {zone}",
                "method": "match",
                "first": crystal.name in names[:1],
                "in the first three": crystal.name in names[:3],
            }


if __name__ == "__main__":
    parts = {"particles": particles, "atoms": atoms, "crystals": crystals}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    for part in given.parts:
        rows = pd.DataFrame(parts[part](given.seed))
        means = rows.groupby(["case", "method"]).mean(numeric_only=True).round(3)
        print(f"\n{part}\n{means.to_string()}", flush=True)
