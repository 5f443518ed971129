"""Grow a small tree of conditions at round numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from segmentry.skills.segmentation.features.plan import Feature
from segmentry.skills.segmentation.models.rules import RuleTree, shortest
from segmentry.skills.segmentation.personas.rules import MAX_CONDITIONS, Condition, round_edges

EDGES = np.linspace(0.02, 0.98, 97)  # the quantiles at which a feature may be cut
SECOND_THOUGHTS = 5  # conditions tried in place of each earlier one, as the tree grows
Splits = list[tuple[int, int]]  # a leaf and an option; the nth moves those who meet it to leaf n+1


def trees(
    table: pd.DataFrame, features: Sequence[Feature], target: np.ndarray, least: float
) -> Iterator[RuleTree]:
    """Trees of two leaves, three and so on, whose means come nearest to `target`'s columns.

    No leaf holds less than the share `least` of the entities.
    """
    options = [option for feature in features for option in _options(feature, table)]
    if not options:
        return
    met = np.array([option.holds(table) for option in options])
    grower = _Grower(met, target - target.mean(axis=0), max(1, least * len(table)))
    splits: Splits = []
    while True:
        rules = _rules(splits, options)
        split = grower.best_split(splits, [len(rule) < MAX_CONDITIONS for rule in rules])
        if split is None:
            return
        splits = grower.reconsidered([*splits, split])
        rules = _rules(splits, options)
        features_used = list(dict.fromkeys(c.feature for rule in rules for c in rule))
        yield RuleTree(features=features_used, rules=rules, owners=list(range(len(rules))))


def _options(feature: Feature, table: pd.DataFrame) -> Iterator[Condition]:
    """Blanks may go either way. Where there are none yet, they will go with the majority."""
    values = table[feature.name].to_numpy()
    known = values[~np.isnan(values)]
    if not len(known):
        return
    places = np.quantile(known, EDGES, method="higher")
    places = np.r_[places, known[known > known.min()].min(initial=known.max())]
    for edge in round_edges(feature, places, known):
        above = (known >= edge).mean()
        for blanks in (False, True) if len(known) < len(values) else (bool(above > 0.5),):
            yield Condition(feature=feature.name, operator=">=", threshold=edge, or_blank=blanks)


def _rules(splits: Splits, options: list[Condition]) -> list[list[Condition]]:
    rules: list[list[Condition]] = [[]]
    for leaf, option in splits:
        met = options[option]
        rules.append([*rules[leaf], met])
        rules[leaf] = [*rules[leaf], met.but(operator="<", or_blank=not met.or_blank)]
    return [shortest(rule) for rule in rules]


@dataclass
class _Grower:
    met: np.ndarray  # options by entities
    target: np.ndarray  # centred
    least: float  # entities

    def __post_init__(self) -> None:
        self.weights = self.met.astype(float)

    def leaves(self, splits: Splits, forced: tuple[int, bool] = (-1, False)) -> np.ndarray:
        """Each entity's leaf, or what it would be if one split sent everyone the same way."""
        leaves = np.zeros(len(self.target), dtype=int)
        for n, (leaf, option) in enumerate(splits):
            leaves[(leaves == leaf) & (forced[1] if n == forced[0] else self.met[option])] = n + 1
        return leaves

    def gain(self, splits: Splits) -> float:
        leaves = self.leaves(splits)
        sizes = np.bincount(leaves, minlength=len(splits) + 1)
        if sizes.min() < self.least:
            return -np.inf
        return round(float((self.sums(leaves) ** 2 / sizes[:, None]).sum()), 9)

    def sums(self, leaves: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(leaves, column) for column in self.target.T])

    def best_split(self, splits: Splits, may_split: list[bool]) -> tuple[int, int] | None:
        inside = np.eye(len(splits) + 1)[self.leaves(splits)]
        sizes, n = inside.sum(axis=0), self.weights @ inside
        gains = np.zeros_like(n)
        for column in self.target.T:
            sums, own = column @ inside, self.weights @ (inside * column[:, None])
            gains += own**2 / n.clip(1) + (sums - own) ** 2 / (sizes - n).clip(1) - sums**2 / sizes
        gains *= (np.minimum(n, sizes - n) >= self.least) & np.array(may_split)
        option, leaf = np.unravel_index(gains.round(9).argmax(), gains.shape)
        return (int(leaf), int(option)) if gains.max() > 1e-9 else None

    def reconsidered(self, splits: Splits) -> Splits:
        """A split that was best alone may not be, once others hang from it."""
        for n, (leaf, _) in enumerate(splits):
            leaves = self.leaves(splits)
            means = self.sums(leaves) / np.bincount(leaves)[:, None]
            no, yes = (
                ((self.target - means[self.leaves(splits, (n, way))]) ** 2).sum(axis=1)
                for way in (False, True)
            )
            likely = np.argsort((self.weights @ (yes - no)).round(9), kind="stable")[
                :SECOND_THOUGHTS
            ]
            others = ([*splits[:n], (leaf, int(option)), *splits[n + 1 :]] for option in likely)
            splits = max([splits, *others], key=self.gain)
        return splits
