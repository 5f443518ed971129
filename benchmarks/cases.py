"""Simulated data whose true segments are known, and data that has none."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn import datasets

from segmentry.skills.segmentation.simulate import SHOPPERS, Kind, simulate_log

Labelled = tuple[pd.DataFrame, pd.Series]
EVENTS_EACH = 70


def _log(*kinds: Kind, levels: int = 10, each: int = EVENTS_EACH) -> Callable[[int, int], Labelled]:
    departments = [f"aisle {n}" for n in range(levels)]
    return lambda n, seed: simulate_log(kinds, n, each * n, seed, departments)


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

_TASTES = [Kind(1, favourites=(n,)) for n in range(4)]
SHORT = {
    "tastes, 5 events": _log(*_TASTES, each=5),
    "tastes, 10 events": _log(*_TASTES, each=10),
    "tastes, 20 events": _log(*_TASTES, each=20),
    "timing, 6 events": _log(Kind(1, hour=9), Kind(1, hour=19), each=6),
    "8 of 40 levels, 30 events": _log(
        *(Kind(1, favourites=tuple(range(n, 40, 5))) for n in range(5)), levels=40, each=30
    ),
}
AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def _answers(chances: np.ndarray, words: Sequence[str], rng: np.random.Generator) -> pd.DataFrame:
    """`chances` has an entry for each person, question and answer."""
    picks = (chances.cumsum(axis=2)[..., :-1] < rng.random((*chances.shape[:2], 1))).sum(axis=2)
    return pd.DataFrame(np.take(words, picks)).add_prefix("q")


def _survey(
    kinds: int, questions: int, words: Sequence[str], skipped: float = 0
) -> Callable[[int, int], Labelled]:
    def make(n: int, seed: int) -> Labelled:
        rng = np.random.default_rng(seed)
        truth = rng.choice(kinds, n, p=rng.dirichlet([8] * kinds))
        answers = _answers(rng.dirichlet([1] * len(words), (kinds, questions))[truth], words, rng)
        return answers.mask(rng.random(answers.shape) < skipped), pd.Series(truth)

    return make


SURVEYS = {
    "three kinds, 10 questions": _survey(3, 10, ["red", "green", "blue", "grey"]),
    "four kinds, yes or no": _survey(4, 20, ["yes", "no"]),
    "five kinds, a fifth skipped": _survey(5, 18, ["bus", "car", "bike", "train"], 0.2),
    "three kinds, worded scales": _survey(3, 12, AGREEMENT),
}


def _one_attitude(n: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    leanings = rng.normal(size=(n, 1, 1)) * rng.normal(size=(12, 3))
    return _answers(softmax(leanings, axis=2), ["bus", "car", "bike"], rng)


def _scale_of_tastes(n: int, seed: int) -> pd.DataFrame:
    rng, log = np.random.default_rng(seed), simulate_log([Kind(1)], n, 12 * n, seed)[0]
    tastes = softmax(rng.normal(size=(n, 1, 1)) * rng.normal(0, 0.8, 8), axis=2)
    chosen = _answers(tastes[pd.factorize(log.customer_id)[0]], list("abcdefgh"), rng)
    return log.assign(department="aisle " + chosen.q0.to_numpy())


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
    "scale of tastes": _scale_of_tastes,
    "one attitude": _one_attitude,
}


def _table(points: np.ndarray, labels: np.ndarray) -> Labelled:
    return pd.DataFrame(points).add_prefix("m"), pd.Series(labels)


def _tilted(n: int, seed: int) -> Labelled:
    """Three long groups, side by side."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 3, n)
    points = rng.normal(size=(n, 4)) * [8, 1, 1, 1] + np.outer(truth, [0, 4, 0, 0])
    return _table(points @ np.linalg.qr(rng.normal(size=(4, 4)))[0], truth)


# The real ones are the UCI tables that scikit-learn ships, with their publishers' labels.
TABLES: dict[str, Callable[[int, int], Labelled]] = {
    "moons": lambda n, seed: _table(*datasets.make_moons(n, noise=0.06, random_state=seed)),
    "rings": lambda n, seed: _table(
        *datasets.make_circles(n, noise=0.04, factor=0.5, random_state=seed)
    ),
    "tilted": _tilted,
    "iris": lambda *_: _table(*datasets.load_iris(return_X_y=True)),
    "wine": lambda *_: _table(*datasets.load_wine(return_X_y=True)),
    "breast cancer": lambda *_: _table(*datasets.load_breast_cancer(return_X_y=True)),
    "digits": lambda *_: _table(*datasets.load_digits(return_X_y=True)),
}


THEMES = {
    "billing": "invoice refund charged payment receipt price overcharged subscription bill fee",
    "delivery": "parcel courier late tracking shipment arrived missing warehouse driver doorstep",
    "login": "password login locked reset account username verification code authenticator token",
    "damage": "broken scratched cracked dented leaking torn faulty replacement screen smashed",
    "crypto": "bitcoin wallet ethereum coins mining ledger blockchain staking exchange satoshi",
}
_CHATTER = "please help today again really very customer service thanks problem still would week"


def tickets(n: int, seed: int, themes: Sequence[str] = tuple(THEMES)[:4]) -> Labelled:
    """Short texts of uneven length: a theme's words among words that every theme has."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(themes, n)

    def text(theme: str) -> str:
        own = rng.choice(THEMES[theme].split(), rng.integers(3, 9))
        words = [*own, *rng.choice(_CHATTER.split(), rng.integers(1, 8))]
        return " ".join(rng.permutation(words)).capitalize() + "."

    return pd.DataFrame({"message": [text(theme) for theme in truth]}), pd.Series(truth)
