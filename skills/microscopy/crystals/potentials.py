"""Energy, forces, stress and relaxation, by machine-learned interatomic potentials."""

import contextlib
import io
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms, units
from ase.calculators.calculator import BaseCalculator
from ase.filters import FrechetCellFilter
from ase.neighborlist import neighbor_list
from ase.optimize import BFGS

from segmentry.skills.errors import InputError, require_extra
from segmentry.skills.microscopy.crystals.library import Crystal, cell_of

MAX_ATOMS, MAX_STEPS = 500, 200
RELAXED = 0.01  # eV/Å
CLOSEST = 0.6  # Å: atoms that are nearer are a fault in the file
# Each potential's energies have a zero of its own. Only these figures can be compared.
COMPARABLE = (
    "a_angstrom",
    "b_angstrom",
    "c_angstrom",
    "volume_angstrom3",
    "relaxation_ev_per_atom",
    "pressure_gpa",
    "max_force_ev_per_angstrom",
)


def _chgnet(weights: str | None) -> Any:
    require_extra("microscopy", "CHGNet", "chgnet")
    from chgnet.model import CHGNet, CHGNetCalculator

    model = CHGNet.from_file(weights) if weights else CHGNet.load(use_device="cpu", verbose=False)
    return CHGNetCalculator(model, use_device="cpu", on_isolated_atoms="error")


def _sevennet(weights: str | None) -> Any:
    require_extra("microscopy", "SevenNet", "sevenn")
    from sevenn.calculator import SevenNetCalculator

    return SevenNetCalculator(weights or "7net-0", device="cpu")


SHIPPED: dict[str, Callable[[str | None], Any]] = {"chgnet": _chgnet, "sevennet": _sevennet}


@dataclass(frozen=True)
class Outcome:
    figures: dict[str, Any]
    atoms: Atoms  # relaxed, if that was asked for


def calculator_for(potential: str) -> Any:
    """`potential` is NAME or MODULE:CLASS of an ASE calculator, with =WEIGHTS if there are any."""
    name, _, weights = potential.partition("=")
    if weights and not Path(weights).exists():
        raise InputError(f"The weights {weights} of {name} were not found. Check --potential.")
    with _quiet():
        if name.lower() in SHIPPED:
            return SHIPPED[name.lower()](weights or None)
        try:
            module, attribute = name.split(":")
            kind = getattr(import_module(module), attribute)
        except (ValueError, ImportError, AttributeError):
            kind = None
        if not (isinstance(kind, type) and issubclass(kind, BaseCalculator)):
            raise InputError(
                f"--potential {name!r} is neither chgnet, sevennet nor an installed ASE "
                "calculator, written as in ase.calculators.emt:EMT."
            )
        return kind(*filter(None, [weights]))


def require_computable(crystal: Crystal) -> None:
    if crystal.disordered:
        raise InputError(f"{crystal.name} has shared or partly filled sites. Give an ordered cell.")
    if len(crystal.atoms) > MAX_ATOMS:
        raise InputError(f"{crystal.name} has over {MAX_ATOMS} atoms. Give a smaller cell.")
    if len(neighbor_list("d", crystal.atoms, CLOSEST)):
        raise InputError(f"{crystal.name} has atoms under {CLOSEST} Å apart. Mend the CIF.")


def evaluate(crystal: Crystal, calculator: Any, relax: bool) -> Outcome:
    """Energy, forces and stress are those of the structure as given. Raises what the model does."""
    atoms = crystal.atoms.copy()
    atoms.calc = calculator
    with _quiet():
        energy, forces = float(atoms.get_potential_energy()), atoms.get_forces()
        stress = atoms.get_stress() / units.GPa
        if not np.isfinite([energy, *forces.ravel(), *stress]).all():
            raise ValueError("its figures are not finite")
        figures: dict[str, Any] = {
            "energy_ev_per_atom": energy / len(atoms),
            "max_force_ev_per_angstrom": float(np.linalg.norm(forces, axis=1).max()),
            "pressure_gpa": -float(stress[:3].mean()),
            "stress_gpa": stress.round(4).tolist(),
            "forces_ev_per_angstrom": forces.round(4).tolist(),
        }
        if relax:
            optimiser = BFGS(FrechetCellFilter(atoms), logfile=None)
            figures["converged"] = bool(optimiser.run(RELAXED, MAX_STEPS))
            change = float(atoms.get_potential_energy()) - energy
            figures |= {"relaxation_ev_per_atom": change / len(atoms), **cell_of(atoms)}
    atoms.calc = None
    return Outcome(figures, atoms)


def consensus(models: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, float]]:
    """The mean and the range of each comparable figure that two or more models give."""
    trusted = [figures for figures in models.values() if figures.get("converged", True)]
    values = {name: [one[name] for one in trusted if name in one] for name in COMPARABLE}
    return {
        name: {"mean": float(np.mean(v)), "spread": float(np.ptp(v))}
        for name, v in values.items()
        if len(v) > 1
    }


@contextlib.contextmanager
def _quiet() -> Any:
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield
