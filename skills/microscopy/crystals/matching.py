"""Compare a lattice image with low-index projections of crystals, at any rotation.

A projection is its reflections, with Z-contrast weights. Two of them are laid on the image's two
strongest spots, which fixes rotation, mirror and size. Origin and blur are then fitted, and the
correlation of all the amplitudes and phases is the correlation of the two patterns.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from segmentry.skills.microscopy.crystals.library import Crystal
from segmentry.skills.microscopy.images.choices import Polarity
from segmentry.skills.microscopy.images.lattice import Spots

Z_POWER = 1.7  # a dark-field column's brightness
FINEST = 0.07  # nm: no finer fringes are looked for
MAX_SIZE_ERROR = 0.07  # microscopes are often calibrated 5% off
MAX_SHEAR = 0.05  # from drift in a scan
MIN_CORRELATION = 0.9
BLURS = np.geomspace(0.02, 0.14, 8)  # nm
ORIGINS = 48  # along each side of the cell
_DIRECTIONS = [
    d
    for d in product(range(-2, 3), repeat=3)
    if d > (0, 0, 0) and sorted(map(abs, d)) in ([0, 0, 1], [0, 1, 1], [1, 1, 1], [1, 1, 2])
]
DIRECTIONS = sorted(_DIRECTIONS, key=lambda d: (sum(map(abs, d)), -min(d), [-n for n in d]))


@dataclass(frozen=True)
class Projection:
    zone: tuple[int, ...]
    frequencies: np.ndarray  # in the plane, per nm; both of each opposite pair
    factors: np.ndarray
    cell: np.ndarray  # two vectors that repeat the projection, as rows, in nm


@dataclass(frozen=True)
class Match:
    crystal: Crystal
    zone: str
    correlation: float
    size_error: float | None  # of the image against the crystal; None with no calibration
    shear: float
    rotation: float  # degrees
    cost: float  # lower is better
    frequencies: np.ndarray  # of the fitted pattern, in cycles per pixel
    amplitudes: np.ndarray

    def picture(self, side: int) -> np.ndarray:
        """The fitted pattern around the image's centre."""
        places = np.arange(side) - (side - 1) / 2
        across, down = (np.exp(2j * np.pi * np.outer(f, places)) for f in self.frequencies.T)
        return ((down.T * self.amplitudes) @ across).real


def rank(
    spots: Spots, crystals: Sequence[Crystal], pixel_nm: float | None, polarity: Polarity | None
) -> list[Match]:
    """Each crystal's best fit, best first. Crystals that fit at no rotation are left out."""
    best = []
    for crystal in crystals:
        zones = projections(crystal)
        fits = [match for p in zones for match in _fits(spots, crystal, p, pixel_nm, polarity)]
        if fits:
            best.append(min(fits, key=lambda match: match.cost))
    return sorted(best, key=lambda match: (match.correlation < MIN_CORRELATION, match.cost))


def anchors(spots: Spots) -> np.ndarray | None:
    """The strongest spot, and the strongest one across it. None for fringes in one direction."""
    first, *rest = spots.frequencies
    for other in rest:
        pair = np.array([first, other])
        if abs(np.linalg.det(pair)) > 0.3 * np.linalg.norm(first) * np.linalg.norm(other):
            return pair
    return None


@lru_cache(maxsize=256)
def projections(crystal: Crystal) -> list[Projection]:
    """One for each set of directions that the crystal's symmetry makes alike."""
    atoms = crystal.atoms
    cell = atoms.cell.array / 10
    reach = np.ceil(np.linalg.norm(cell, axis=1) / FINEST).astype(int)
    indices = np.stack(np.meshgrid(*(np.arange(-n, n + 1) for n in reach)), -1).reshape(-1, 3)
    vectors = indices @ np.linalg.inv(cell).T
    lengths = np.linalg.norm(vectors, axis=1)
    weights, seen, found = atoms.numbers**Z_POWER, set(), []
    for zone in DIRECTIONS:
        chosen = np.flatnonzero((indices @ zone == 0) & (lengths > 0) & (lengths < 1 / FINEST))
        chosen = chosen[np.argsort(lengths[chosen], kind="stable")]
        factors = np.exp(-2j * np.pi * indices[chosen] @ atoms.get_scaled_positions().T) @ weights
        strengths = np.abs(factors) / weights.sum()
        allowed = strengths > 0.004
        signature = tuple(
            sorted(zip(lengths[chosen][allowed].round(2), strengths[allowed].round(2), strict=True))
        )
        if allowed.sum() < 4 or signature in seen:
            continue
        seen.add(signature)
        axis, first = np.array(zone) @ cell, vectors[chosen[0]]
        plane = np.array([first, np.cross(axis, first)])
        flat = vectors[chosen] @ (plane / np.linalg.norm(plane, axis=1, keepdims=True)).T
        if np.linalg.matrix_rank(flat[allowed], 1e-4) == 2:
            shortest = flat[[0, np.argmax(np.abs(flat[:, 1]) > 1e-4)]]  # extinct ones count here
            repeats = np.linalg.inv(shortest).T
            found.append(Projection(zone, flat[allowed], factors[allowed] / weights.sum(), repeats))
    return found


def _fits(
    spots: Spots,
    crystal: Crystal,
    projection: Projection,
    pixel_nm: float | None,
    polarity: Polarity | None,
) -> Iterator[Match]:
    seen = anchors(spots)
    assert seen is not None
    observed = np.concatenate([spots.frequencies, -spots.frequencies])
    amplitudes = np.concatenate([spots.amplitudes, spots.amplitudes.conj()])
    amplitudes = amplitudes / np.linalg.norm(amplitudes)
    own, done = projection.frequencies, set()
    lengths = np.linalg.norm(own, axis=1)
    # A probe's blur is between a Gaussian and a Lorentzian.
    falls = [np.exp(-2 * (np.pi * blur * lengths) ** 2) for blur in BLURS]
    falls += [np.exp(-2 * np.pi * blur * lengths) for blur in BLURS]
    # Half a turn changes a polar crystal's pattern, and not the strength of any reflection.
    patterns = np.concatenate([falls * projection.factors, falls * projection.factors.conj()])
    patterns /= np.linalg.norm(patterns, axis=1, keepdims=True).clip(1e-300)
    steps = np.arange(ORIGINS) / ORIGINS
    origins = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2) @ projection.cell
    for mapping in _mappings(projection, seen, pixel_nm):
        gaps = np.linalg.norm((own @ mapping)[:, None] - observed, axis=2)
        met = np.flatnonzero(gaps.min(axis=1) < 0.06 * np.linalg.norm(seen[0]))
        partners = gaps.argmin(axis=1)[met]
        weights = np.abs(amplitudes[partners])
        strengths = np.abs(projection.factors[met]).round(3)
        signature = tuple(sorted(zip(partners, lengths[met].round(3), strengths, strict=True)))
        if (weights**2).sum() < 0.5 or signature in done:
            continue
        done.add(signature)  # the others are this one's images under the projection's symmetry
        mapping = np.linalg.lstsq(
            own[met] * weights[:, None], observed[partners] * weights[:, None]
        )[0]
        shifts = np.exp(2j * np.pi * own[met] @ origins.T)
        scores = ((patterns[:, met].conj() * amplitudes[partners]) @ shifts).real
        stretches = np.linalg.svd(mapping, compute_uv=False)
        shear = float(stretches[0] / stretches[1] - 1) / 2
        error = float(pixel_nm / np.sqrt(stretches.prod()) - 1) if pixel_nm else None
        for sign in {"bright": [1], "dark": [-1], None: [1, -1]}[polarity]:
            blur, origin = np.unravel_index((sign * scores).argmax(), scores.shape)
            correlation = float(sign * scores[blur, origin])
            yield Match(
                crystal=crystal,
                zone=f"[{' '.join(map(str, projection.zone))}]",
                correlation=correlation,
                size_error=error,
                shear=shear,
                rotation=float(np.degrees(np.arctan2(mapping[0, 1], mapping[0, 0])) % 180),
                cost=_cost(correlation, error or 0, shear) + (sign < 0 and polarity is None),
                frequencies=own @ mapping,
                amplitudes=sign * patterns[blur] * np.exp(-2j * np.pi * own @ origins[origin]),
            )


def _cost(correlation: float, size_error: float, shear: float) -> float:
    """An exact size decides among like patterns, but cannot outweigh a plainly better pattern."""
    misfit = 1.5 * np.log1p((1 - correlation**2) / 0.02)
    misfit += 0.3 * np.log1p((size_error / 0.004) ** 2)
    return float(misfit + 0.3 * np.log1p((shear / 0.006) ** 2))


def _mappings(
    projection: Projection, seen: np.ndarray, pixel_nm: float | None
) -> Iterator[np.ndarray]:
    """Each nearly rigid map that lays two strong reflections on the two spots `seen`."""
    own = projection.frequencies
    fall = np.exp(-2 * (np.pi * 0.03 * np.linalg.norm(own, axis=1)) ** 2)
    strength = np.abs(projection.factors) * fall
    strong = own[np.argsort(-strength.round(6), kind="stable")[:24]]
    pairs = np.stack(np.broadcast_arrays(strong[:, None], strong[None]), axis=2).reshape(-1, 2, 2)
    mappings = np.linalg.solve(pairs[np.abs(np.linalg.det(pairs)) > 1e-6], seen)
    stretches = np.linalg.svd(mappings, compute_uv=False)
    fits = stretches[:, 0] / stretches[:, 1] < 1 + 2 * MAX_SHEAR
    if pixel_nm:
        fits &= np.abs(pixel_nm / np.sqrt(stretches.prod(axis=1)) - 1) < MAX_SIZE_ERROR
    yield from mappings[fits]
