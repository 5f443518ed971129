"""Compare labellings of the same entities: would another sample give the same segments?"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

STABLE, DOUBTFUL = 0.75, 0.6  # Hennig's thresholds for a segment's mean Jaccard index


def crossed(a: np.ndarray, b: np.ndarray, rows: int = 0) -> np.ndarray:
    """How many entities have each label of `a` with each label of `b`."""
    rows, columns = max(a.max(initial=0) + 1, rows), b.max(initial=0) + 1
    return np.bincount(a * columns + b, minlength=rows * columns).reshape(rows, columns)


def jaccard(a: np.ndarray, b: np.ndarray, rows: int = 0) -> np.ndarray:
    """The Jaccard index of each label in `a` with each label in `b`."""
    shared = crossed(a, b, rows)
    return shared / (shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared).clip(1)


def adjusted_rand(a: np.ndarray, b: np.ndarray) -> float:
    """As scikit-learn's, without its checks of the input: it is called thousands of times."""
    table = crossed(a, b)
    both, in_a, in_b = (
        float((n * (n - 1)).sum()) for n in (table, table.sum(axis=1), table.sum(axis=0))
    )
    chance, most = in_a * in_b / (len(a) * (len(a) - 1)), (in_a + in_b) / 2
    return 1.0 if most == chance else (both - chance) / (most - chance)


def mutual_information(a: np.ndarray, b: np.ndarray) -> float:
    joint = crossed(a, b) / len(a)
    return float(entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum() - entr(joint).sum())


@dataclass(frozen=True)
class Halves:
    """A random split of a sample. What is fitted to one half is judged on the other."""

    in_first: np.ndarray

    @classmethod
    def drawn(cls, entities: int, seed: int, turn: int = 0) -> "Halves":
        return cls(np.random.default_rng([seed, turn]).permutation(entities) % 2 == 0)

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(np.flatnonzero, (self.in_first, ~self.in_first))

    def pairs(
        self, whole: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """The three comparisons of a whole's labels and its halves'.

        A half is nearer to the whole than another sample would be, and farther from the other
        half. On average, the three differ as two whole samples of the population do.
        """
        unseen, seen = ~self.in_first, self.in_first
        return [(whole[unseen], first[unseen]), (whole[seen], second[seen]), (first, second)]

    def stability(self, whole: np.ndarray, halves: Sequence[np.ndarray | None]) -> np.ndarray:
        """For each of the whole's labels, the Jaccard index of its best match, on average."""
        k = whole.max() + 1
        pairs = self.pairs(whole, *(0 * whole if half is None else half for half in halves))
        first, second = (
            jaccard(*pair, k) * (half is not None)
            for pair, half in zip(pairs, halves, strict=False)
        )
        between = jaccard(*pairs[2]).max(axis=1)[first.argmax(axis=1)]
        first, second = first.max(axis=1), second.max(axis=1)
        # That both halves lack a segment alike is no agreement on it.
        return np.asarray((first + second + np.minimum(between, np.maximum(first, second))) / 3)


def refitted_stability(
    labels: np.ndarray, fit: Callable[[np.ndarray], np.ndarray | None], seed: int
) -> np.ndarray:
    """`fit` takes some rows to fit to, and labels everyone. It gets the halves of two splits."""
    splits = (Halves.drawn(len(labels), seed, turn) for turn in (1, 2))
    return np.mean([each.stability(labels, [*map(fit, each)]) for each in splits], axis=0)
