"""Simulated data whose true segments are known, and data that has none."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn import datasets

from segmentry.skills.segmentation.simulate import SHOPPERS, Kind, simulate_log

Labelled = tuple[pd.DataFrame, pd.Series]
EVENTS_EACH = 70


def _log(*kinds: Kind, levels: int = 10) -> Callable[[int, int], Labelled]:
    departments = [f"aisle {n}" for n in range(levels)]
    return lambda n, seed: simulate_log(kinds, n, EVENTS_EACH * n, seed, departments)


LOGS = {
    "everything": _log(*SHOPPERS),
    "mix": _log(*(Kind(1, favourites=(n,)) for n in range(4))),
    "timing": _log(Kind(1, hour=9), Kind(1, hour=19), Kind(1, weekend=0.8)),
    "value": _log(Kind(2), Kind(1, ticket=110), Kind(1, pace=5)),
    "life cycle": _log(Kind(2), Kind(1, life=(0, 0.5)), Kind(1, life=(0.6, 1)), Kind(1, growth=3)),
    "another measure": _log(Kind(3, minutes=5), Kind(2, minutes=25)),
    "many levels": _log(
        *(Kind(1, favourites=tuple(range(n, 48, 12))) for n in range(5)), levels=48
    ),
    "one small": _log(Kind(64), Kind(32, favourites=(1,)), Kind(4, ticket=200, hour=21)),
    "twelve": _log(*(Kind(1, favourites=(n % 6,), hour=9 + 10 * (n // 6)) for n in range(12))),
}


def _noise(
    draw: Callable[[np.random.Generator, int], object],
) -> Callable[[int, int], pd.DataFrame]:
    return lambda n, seed: pd.DataFrame(draw(np.random.default_rng(seed), n)).add_prefix("m")


def _ring(rng: np.random.Generator, n: int) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi, n)
    return np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.08, (n, 2))


NOISE = {
    "uniform": _noise(lambda rng, n: rng.random((n, 2))),
    "wide": _noise(lambda rng, n: rng.normal(size=(n, 60))),
    "skewed": _noise(lambda rng, n: np.exp(rng.normal(size=(n, 1)) + rng.normal(size=(n, 5)))),
    "ratings": _noise(
        lambda rng, n: (
            (3 + rng.normal(size=(n, 1)) / 2 + rng.normal(size=(n, 6))).round().clip(1, 5)
        )
    ),
    "many zeros": _noise(lambda rng, n: rng.lognormal(4, 1, (n, 4)) * (rng.random((n, 4)) < 0.6)),
    "yes or no": _noise(
        lambda rng, n: np.column_stack([rng.normal(size=(n, 3)), rng.integers(0, 2, (n, 2))])
    ),
    "ring": _noise(_ring),
    "busy log": lambda n, seed: simulate_log([Kind(1)], n, EVENTS_EACH * n, seed)[0],
    "sparse log": lambda n, seed: simulate_log([Kind(1)], n, 3 * n, seed)[0],
}


def _table(points: np.ndarray, labels: np.ndarray) -> Labelled:
    return pd.DataFrame(points).add_prefix("m"), pd.Series(labels)


# The real ones are the UCI tables that scikit-learn ships, with their publishers' labels.
TABLES: dict[str, Callable[[int, int], Labelled]] = {
    "moons": lambda n, seed: _table(*datasets.make_moons(n, noise=0.06, random_state=seed)),
    "rings": lambda n, seed: _table(
        *datasets.make_circles(n, noise=0.04, factor=0.5, random_state=seed)
    ),
    "iris": lambda *_: _table(*datasets.load_iris(return_X_y=True)),
    "wine": lambda *_: _table(*datasets.load_wine(return_X_y=True)),
    "breast cancer": lambda *_: _table(*datasets.load_breast_cancer(return_X_y=True)),
    "digits": lambda *_: _table(*datasets.load_digits(return_X_y=True)),
}
