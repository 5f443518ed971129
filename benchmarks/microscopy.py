"""Accuracy of the microscopy tools, on images that the networks were not trained on.

python -m benchmarks.microscopy [particles] [atoms] [crystals] [--seed N]
python -m benchmarks.microscopy --real FOLDER

The first uses simulations. FOLDER holds real micrographs, which are not shipped: NAME.png,
and NAME.mask.png with each particle's number, as in EMPS (Yildirim and Cole, 2021).
"""

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.spatial import KDTree
from torch import nn

from benchmarks import micrographs
from segmentry.skills.microscopy.crystals.library import prototypes
from segmentry.skills.microscopy.crystals.matching import MIN_CORRELATION, anchors, rank
from segmentry.skills.microscopy.images.atoms import find_columns, neighbour_distances
from segmentry.skills.microscopy.images.choices import Target
from segmentry.skills.microscopy.images.lattice import find_spots
from segmentry.skills.microscopy.images.network import chances, load_network, shipped_weights
from segmentry.skills.microscopy.images.particles import find_particles, measure_particles
from segmentry.skills.microscopy.images.reading import Micrograph, read_micrograph

Row = dict[str, object]
KINDS = {
    "small": ((120, 5.0, 1.1),),
    "usual": ((50, 11.0, 1.15),),
    "crowded": ((150, 11.0, 1.1),),
    "mixed": ((8, 24.0, 1.1), (25, 9.0, 2.8), (30, 6.0, 1.0)),
    "sparse": ((3, 9.0, 1.1),),
}


def methods(target: Target) -> dict[str, nn.Module | None]:
    return {"unet": load_network(shipped_weights(target)), "otsu": None}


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
            labels = find_particles(specimen.pixels, None, network).labels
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


def real(folder: Path) -> Iterator[Row]:
    networks = methods("particles")
    for path in sorted(folder.glob("*.mask.png")):
        truth = np.unique(np.asarray(Image.open(path)), return_inverse=True)[1]
        pixels = read_micrograph(path.with_name(path.name.replace(".mask", ""))).pixels
        for method, network in networks.items():
            found = find_particles(pixels, None, network)
            shared = pd.crosstab(truth.ravel(), found.labels.ravel()).to_numpy()
            true, ours = shared.sum(axis=1), shared.sum(axis=0)
            overlap = (shared / (true[:, None] + ours - shared))[1:, 1:]
            size = np.sqrt(np.median(ours[1:]) / np.median(true[1:])) if overlap.size else 0
            yield {
                "method": method,
                "count error": abs(overlap.shape[1] / overlap.shape[0] - 1),
                "diameter error": abs(size - 1),
                "F1": 2 * (overlap > 0.5).sum() / sum(overlap.shape),
                "doubted": any("doubtful" in note for note in found.notes),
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
            seeing = partial(chances, network) if network else None
            found = find_columns(specimen.pixels, None, seeing).positions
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
    parser.add_argument("--real", type=Path)
    given = parser.parse_args()
    if given.real:
        rows = pd.DataFrame(real(given.real))
        print(rows.drop(columns="doubted").groupby("method").median().round(3).to_string())
        rows = rows[rows.method == "unet"]
        print(
            pd.crosstab((rows["count error"] > 0.25).rename("count off by over 25%"), rows.doubted)
        )
    for part in [] if given.real else given.parts:
        rows = pd.DataFrame(parts[part](given.seed))
        means = rows.groupby(["case", "method"]).mean(numeric_only=True).round(3)
        print(f"\n{part}\n{means.to_string()}", flush=True)
