"""Crystal structures: common prototypes built with ase, and the user's CIF files."""

import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import ase.io
from ase import Atoms
from ase.build import bulk
from ase.data import atomic_names, atomic_numbers, chemical_symbols, reference_states
from ase.spacegroup import crystal

from segmentry.skills.errors import InputError

# ase has the structures and lattice constants of these.
ELEMENTS = "Ag Al Au C Co Cr Cu Fe Ge Ir Mg Mo Nb Ni Pb Pd Pt Rh Ru Si Ta Ti V W Zn Zr".split()
# Room-temperature lattice constants, in ångström.
CUBIC = {
    "rocksalt": {
        "MgO": 4.212,
        "NaCl": 5.640,
        "NiO": 4.177,
        "TiN": 4.242,
        "TiC": 4.328,
        "PbS": 5.936,
        "PbTe": 6.462,
        "SrO": 5.160,
    },
    "zincblende": {
        "GaAs": 5.653,
        "InP": 5.869,
        "InAs": 6.058,
        "GaP": 5.451,
        "ZnS": 5.409,
        "CdTe": 6.482,
        "SiC": 4.360,
    },
    "fluorite": {"CeO2": 5.411, "CaF2": 5.463},
    "cesiumchloride": {"NiAl": 2.887},
}
WURTZITE = {
    "GaN": (3.189, 5.185),
    "ZnO": (3.250, 5.207),
    "AlN": (3.112, 4.982),
    "CdSe": (4.299, 7.010),
}
PEROVSKITE = {"SrTiO3": 3.905, "BaTiO3": 4.006, "LaAlO3": 3.790, "KTaO3": 3.989}  # as cubic
_HEXAGONAL = (90, 90, 120)
# Formula and prototype: the space group, its sites, and the cell.
OTHERS = {
    ("TiO2", "rutile"): (136, [(0, 0, 0), (0.305, 0.305, 0)], (4.594, 4.594, 2.959, 90, 90, 90)),
    ("SnO2", "rutile"): (136, [(0, 0, 0), (0.307, 0.307, 0)], (4.737, 4.737, 3.186, 90, 90, 90)),
    ("TiO2", "anatase"): (141, [(0, 0, 0), (0, 0, 0.208)], (3.785, 3.785, 9.514, 90, 90, 90)),
    ("MoS2", "2H"): (
        194,
        [(1 / 3, 2 / 3, 0.25), (1 / 3, 2 / 3, 0.621)],
        (3.160, 3.160, 12.294, *_HEXAGONAL),
    ),
}
_SYMBOL = r"[A-Z][a-z]?"
_NAMES = {
    name.lower(): symbol
    for name, symbol in zip(atomic_names, chemical_symbols, strict=True)
    if name
}
_NAMES |= {"aluminum": "Al", "sulphur": "S"}
_WORDS = set("I In As At Be He No Am Is So CIF CIFs SI PC US CO ON IN OK".split())  # also formulas


@dataclass(frozen=True, eq=False)
class Crystal:
    name: str
    formula: str
    atoms: Atoms
    file: Path | None = None  # None for a prototype

    @property
    def elements(self) -> set[str]:
        return set(self.atoms.get_chemical_symbols())

    @property
    def disordered(self) -> bool:
        sites = self.atoms.info.get("occupancy", {}).values()
        return any(max(site.values()) < 0.999 for site in sites)


def cell_of(atoms: Atoms) -> dict[str, float]:
    names = ["a_angstrom", "b_angstrom", "c_angstrom", "alpha_deg", "beta_deg", "gamma_deg"]
    figures = dict(zip(names, atoms.cell.cellpar().tolist(), strict=True))
    return figures | {"volume_angstrom3": float(atoms.get_volume())}


@cache
def prototypes() -> tuple[Crystal, ...]:
    return tuple(
        Crystal(f"{formula} ({kind})", formula, atoms) for formula, kind, atoms in _built()
    )


def _built() -> Iterator[tuple[str, str, Atoms]]:
    for symbol in ELEMENTS:
        kind = str(reference_states[atomic_numbers[symbol]]["symmetry"])
        yield symbol, kind, bulk(symbol, cubic=kind != "hcp")
    for kind, constants in CUBIC.items():
        yield from ((f, kind, bulk(f, kind, a=a, cubic=True)) for f, a in constants.items())
    for formula, (a, c) in WURTZITE.items():
        yield formula, "wurtzite", bulk(formula, "wurtzite", a=a, c=c)
    for formula, a in PEROVSKITE.items():
        sites = [(0, 0, 0), (0.5, 0.5, 0.5), (0.5, 0.5, 0)]
        atoms = crystal(re.findall(_SYMBOL, formula), sites, spacegroup=221, cellpar=a)
        yield formula, "perovskite", atoms
    for (formula, kind), (group, places, cell) in OTHERS.items():
        atoms = crystal(re.findall(_SYMBOL, formula), places, spacegroup=group, cellpar=cell)
        yield formula, kind, atoms


def read_cif(path: Path) -> Crystal:
    if not path.is_file():
        raise InputError(f"{path} was not found. Give a CIF file.")
    try:
        with warnings.catch_warnings(action="ignore"):
            atoms = ase.io.read(path, index=0, format="cif", do_not_split_by_at_sign=True)
    except Exception as error:  # ase's parser fails in many ways, down to assertions
        raise InputError(
            f"{path.name} cannot be read as a CIF ({type(error).__name__}). Export it again."
        ) from error
    has_cell = isinstance(atoms, Atoms) and len(atoms) and atoms.cell.rank == 3
    if not (has_cell and atoms.numbers.all()):
        raise InputError(
            f"{path.name} has no cell with known elements in it. Give a crystal's CIF."
        )
    formula = atoms.get_chemical_formula("metal", empirical=True)
    return Crystal(f"{formula} ({path.name})", formula, atoms, path)


def candidates(elements: Collection[str], folder: Path | None) -> tuple[list[Crystal], list[str]]:
    """The crystals that hold no other elements than these, and notes on files that were skipped."""
    if folder and not folder.is_dir():
        raise InputError(f"--cifs {folder} is not a folder. Give a folder of CIF files.")
    crystals, notes = list(prototypes()), []
    for path in sorted(folder.rglob("*.[cC][iI][fF]")) if folder else ():
        try:
            crystals.append(read_cif(path))
        except InputError as error:
            notes.append(f"Skipped: {error}")
    return [c for c in crystals if not elements or c.elements <= set(elements)], notes


def elements_of(given: Collection[str]) -> list[str]:
    """From symbols, names or formulas, as in 'Sr,Ti,O', 'gold' or 'SrTiO3'."""
    found = []
    for word in re.findall(r"[^\s,;/+-]+", " ".join(given)):
        if not (symbols := _symbols(word) or _symbols(word.capitalize())):
            raise InputError(f"{word!r} is no element or formula. Write them as Sr,Ti,O or SrTiO3.")
        found += symbols
    return list(dict.fromkeys(found))


def formulas_in(text: str) -> list[str]:
    """The formulas and elements that a sentence names."""
    plain = re.sub(r"\S+\.\w{2,4}\b", " ", text)  # a file's name proves nothing of its content
    named = (word for word in re.findall(r"\b[A-Za-z][A-Za-z\d]*\b", plain) if word not in _WORDS)
    return [_NAMES.get(word.lower(), word) for word in named if _symbols(word) and word != "lead"]


def _symbols(word: str) -> list[str]:
    if word.lower() in _NAMES:
        return [_NAMES[word.lower()]]
    symbols = re.findall(_SYMBOL, word)
    are_elements = set(symbols) <= set(chemical_symbols[1:])
    return symbols if are_elements and re.fullmatch(rf"({_SYMBOL}[\d.]*)+", word) else []
