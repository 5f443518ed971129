"""Matching and potentials, against structures and lattice constants that are known."""

import ase.io
import numpy as np
import pytest
from ase.build import bulk

from benchmarks import micrographs
from segmentry import InputError
from segmentry.skills.microscopy.crystals import drawing, potentials
from segmentry.skills.microscopy.crystals.library import (
    Crystal,
    candidates,
    elements_of,
    formulas_in,
    read_cif,
)
from segmentry.skills.microscopy.crystals.matching import MIN_CORRELATION, rank
from segmentry.skills.microscopy.images.lattice import find_spots


def matches(pixels, crystals, pixel_nm):
    ranked = rank(find_spots(pixels), crystals, pixel_nm, None)
    return [match for match in ranked if match.correlation >= MIN_CORRELATION]


@pytest.mark.parametrize(
    "seed, name, zone",
    [
        (1, "SrTiO3 (perovskite)", (1, 0, 0)),
        (2, "Si (diamond)", (1, 1, 0)),
        (1, "AlN (wurtzite)", (1, 0, 0)),
        (4, "TiO2 (anatase)", (1, 0, 0)),
    ],
)
def test_the_right_crystal_and_axis_lead_the_whole_library(library, seed, name, zone):
    pixels = micrographs.crystal_image(seed, library[name].atoms, zone, 0.018, 8)
    best = matches(pixels, list(library.values()), 0.018)[0]
    assert (best.crystal.name, best.zone) == (name, f"[{' '.join(map(str, zone))}]")
    assert abs(best.size_error) < 0.005
    assert np.corrcoef(best.picture(100).ravel(), pixels[110:210, 110:210].ravel())[0, 1] > 0.4


def test_a_users_cif_matches_where_no_prototype_does(tmp_path):
    atoms = bulk("CsCl", "cesiumchloride", a=4.12)
    pixels = micrographs.crystal_image(0, atoms, (1, 1, 0), 0.02, 20)
    assert not matches(pixels, candidates(["Ti", "O"], None)[0], 0.02)
    ase.io.write(tmp_path / "mine.cif", atoms)
    (tmp_path / "broken.cif").write_text("data_x\n_cell_length_a oops")
    crystals, notes = candidates(["Cs", "Cl"], tmp_path)
    assert [m.crystal.file.name for m in matches(pixels, crystals, 0.02)] == ["mine.cif"]
    assert "broken.cif" in notes[0] and not matches(pixels, crystals, 0.03)


@pytest.mark.parametrize(
    "name, group, density",
    [
        ("SrTiO3 (perovskite)", 221, 5.12),
        ("TiO2 (anatase)", 141, 3.89),
        ("TiO2 (rutile)", 136, 4.25),
        ("MoS2 (2H)", 194, 5.0),
        ("GaN (wurtzite)", 186, 6.09),
    ],
)
def test_a_prototype_has_its_known_symmetry_and_density(library, tmp_path, name, group, density):
    ase.io.write(tmp_path / "a.cif", library[name].atoms)
    summary = drawing.summary(read_cif(tmp_path / "a.cif"), tmp_path / "a.png")
    assert f"({group})" in summary.sentence
    assert summary.numbers["density_g_per_cm3"] == pytest.approx(density, rel=0.01)


def test_elements_are_read_from_symbols_names_and_formulas():
    assert elements_of(["sr, Ti", "oxygen"]) == elements_of(["SrTiO3"]) == ["Sr", "Ti", "O"]
    assert formulas_in("In Si.tif, I see GaAs or gold. Is it a CIF?") == ["GaAs", "Au"]
    with pytest.raises(InputError, match="'Xx'"):
        elements_of(["Xx"])


def test_only_comparable_figures_of_converged_models_are_blended():
    models = {
        "a": {"energy_ev_per_atom": -5.0, "a_angstrom": 5.4},
        "b": {"energy_ev_per_atom": -5.4, "a_angstrom": 5.5},
        "c": {"energy_ev_per_atom": -1.0, "a_angstrom": 9.0, "converged": False},
    }
    assert potentials.consensus(models) == {
        "a_angstrom": pytest.approx({"mean": 5.45, "spread": 0.1})
    }


def test_a_structure_or_a_potential_that_cannot_be_used_is_refused():
    with pytest.raises(InputError, match="apart"):
        potentials.require_computable(Crystal("Cu", "Cu", bulk("Cu", a=0.5)))
    with pytest.raises(InputError, match="ASE calculator"):
        potentials.calculator_for("pathlib:Path")
