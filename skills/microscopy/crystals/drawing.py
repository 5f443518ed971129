"""Pictures of crystals: a gallery of matches, and a structure with its figures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from segmentry.skills.microscopy.crystals.library import Crystal, cell_of
from segmentry.skills.microscopy.crystals.matching import Match
from segmentry.skills.microscopy.images import pictures
from segmentry.skills.microscopy.images.reading import Micrograph
from segmentry.skills.microscopy.images.tools import Measured

SHOWN_PERIODS, TILES = 7, 5
GRAMS_PER_CM3 = 1.66054  # in one atomic mass unit per cubic ångström


def gallery(path: Path, image: Micrograph, period: float, matches: Sequence[Match]) -> None:
    """The middle of the image, beside each projection as it was fitted to that place."""
    height, width = image.pixels.shape
    side = min(height, width, round(SHOWN_PERIODS * period))
    top, left = (height - side) // 2, (width - side) // 2
    smooth = ndimage.gaussian_filter(image.pixels, period / 20)
    middle = smooth[top : top + side, left : left + side]
    with pictures.panels(path, 3, 1 + (len(matches) > 2), size=3.2) as (first, *others):
        pictures.show(first, middle, "The image's centre, smoothed", image)
        for axes in others:
            axes.set_axis_off()
        for place, (axes, match) in enumerate(zip(others, matches[:TILES], strict=False), start=1):
            size = "" if match.size_error is None else f", size {match.size_error:+.1%}"
            name = f"{place}. {match.crystal.name} {match.zone}"
            title = f"{name}\ncorrelation {match.correlation:.3f}{size}"
            pictures.show(axes, match.picture(side), title)


def summary(crystal: Crystal, picture: Path) -> Measured:
    import spglib
    from ase.neighborlist import neighbor_list
    from ase.visualize.plot import plot_atoms

    atoms = crystal.atoms
    with pictures.panels(picture, size=5) as (axes,):
        plot_atoms(atoms, axes, radii=0.45, rotation="12x,18y")
        axes.set_title(crystal.name, fontsize=10, parse_math=False)
        axes.set_axis_off()
    a, b, c = atoms.cell.lengths()
    group = spglib.get_spacegroup(
        (atoms.cell.tolist(), atoms.get_scaled_positions().tolist(), atoms.numbers.tolist()), 1e-2
    )
    density = GRAMS_PER_CM3 * atoms.get_masses().sum() / atoms.get_volume()
    numbers = {
        "atoms_in_cell": len(atoms),
        **cell_of(atoms),
        "density_g_per_cm3": density,
        "shortest_bond_angstrom": np.min(neighbor_list("d", atoms, 8.0), initial=8.0),
    }
    return Measured(
        f"{crystal.name} has the space group {group or 'unknown'}, a cell of {a:.4g} by {b:.4g} "
        f"by {c:.4g} Å with {len(atoms)} atoms, and a density of {density:.3g} g/cm³.",
        numbers,
        notes=["Sites that are shared or partly filled count as their commonest element."]
        * crystal.disordered,
    )
