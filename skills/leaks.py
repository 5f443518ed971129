"""Find the columns that give an outcome away, as an exit fee gives away who left."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

# Skill is 0 for a guess and 1 for no error: R², or balanced accuracy rescaled for chance.
CERTAIN = 0.98  # no honest column tells an outcome this well
SUSPECT = 0.85  # this is a leak only if the other columns together stay below OTHERS
OTHERS = 0.6
JUDGED_ROWS = 5_000


@dataclass(frozen=True)
class LeakTest:
    outcome: str
    y: np.ndarray
    classifying: bool
    matrix: Callable[[Sequence[str]], np.ndarray]  # some columns as numbers, a row for each of y
    folds: Sequence[tuple[np.ndarray, np.ndarray]]
    seed: int

    def run(
        self,
        columns: Sequence[str],
        trusted: Collection[str],
        keep: str,
        past: Collection[str] = (),
    ) -> tuple[dict[str, float], list[str]]:
        """Return the leaks with the skill of each alone, and what to tell the user.

        `keep` says how to trust a column, whose name replaces its {}. Those in `past` are certain
        to be known beforehand, and are not tested.
        """
        skills = {name: self._skill([name]) for name in columns if name not in past}
        suspects = {name: skill for name, skill in skills.items() if skill >= SUSPECT}
        rest = [name for name in columns if name not in suspects]
        alone = bool(suspects and rest) and self._skill(rest) < OTHERS
        leaks = {
            name: round(skill, 3)
            for name, skill in suspects.items()
            if name not in trusted and (skill >= CERTAIN or alone)
        }
        return leaks, [
            f"{name} gives {self.outcome} away (skill {skill:.2f} alone, of a possible 1), and was "
            f"left out. If it is known beforehand, add: {keep.format(name)}."
            if name in leaks
            else f"{name} alone nearly tells {self.outcome}. Check that it is known beforehand."
            for name, skill in suspects.items()
        ]

    def _skill(self, columns: Sequence[str]) -> float:
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
        from sklearn.metrics import balanced_accuracy_score, r2_score
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        alone = len(columns) == 1
        options = {"random_state": self.seed, "min_samples_leaf": 2, "max_leaf_nodes": 64}
        if self.classifying:
            kind = DecisionTreeClassifier if alone else ExtraTreesClassifier
            model = kind(class_weight="balanced", **options)
        else:
            model = (DecisionTreeRegressor if alone else ExtraTreesRegressor)(**options)
        x, y = self.matrix(columns), self.y
        truth = np.concatenate([y[test] for _, test in self.folds])
        told = np.concatenate([model.fit(x[fit], y[fit]).predict(x[t]) for fit, t in self.folds])
        if self.classifying:
            return float(balanced_accuracy_score(truth, told, adjusted=True))
        return float(r2_score(truth, told))
