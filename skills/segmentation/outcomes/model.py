"""The unsegmented model: it shows what the features can tell, and teaches the segments."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import KFold

from segmentry.skills.errors import InputError
from segmentry.skills.leaks import JUDGED_ROWS, LeakTest
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.preprocessing import fit_scalers, scale
from segmentry.skills.segmentation.features.select import Finding
from segmentry.skills.segmentation.outcomes.labelled import LabelledSplit

BY_CHANCE = 0.01
TELLING = 40  # features
TREES, ROWS_PER_TREE = 100, 8_000


@dataclass
class Model:
    """The mean of a forest and a linear model, which err in different ways."""

    plan: Plan
    labelled: LabelledSplit
    names: list[str]
    seed: int

    def __post_init__(self) -> None:
        from sklearn.ensemble import RandomForestRegressor
        from sklearn.linear_model import LogisticRegression, RidgeCV

        labelled = self.labelled
        self.table, self.y = labelled.features[labelled.learnt], labelled.scaled[labelled.learnt]
        self.scalers = fit_scalers([self.plan.by_name[name] for name in self.names], self.table)
        self.gappy = self.table[self.names].isna().any().to_numpy()
        self.forest = RandomForestRegressor(
            TREES,
            min_samples_leaf=max(3, round(min(len(self.y), ROWS_PER_TREE) ** 0.5 / 5)),
            max_features=max(len(self.names) // 3, 1),
            max_samples=min(len(self.y), ROWS_PER_TREE),
            oob_score=True,
            random_state=self.seed,
        )
        self.linear: Any = (
            LogisticRegression(C=0.3, max_iter=1000)
            if labelled.yes_no
            else RidgeCV(np.logspace(-1, 4, 11))
        )
        for model in (self.forest, self.linear):
            model.fit(self._matrix(self.table), self.y)

    def _matrix(self, table: pd.DataFrame) -> np.ndarray:
        """That a cell is blank may tell something too."""
        points = scale(self.scalers, table)
        return np.hstack([np.nan_to_num(points), np.isnan(points[:, self.gappy])])

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        x = self._matrix(table)
        linear = (
            self.linear.predict_proba(x)[:, 1] if self.labelled.yes_no else self.linear.predict(x)
        )
        forest = pd.Series(self.forest.predict(x), table.index)
        if not self.labelled.forecast:  # no entity's own outcome may count towards its prediction
            forest.update(pd.Series(self.forest.oob_prediction_, self.table.index))
        return (forest.to_numpy() + linear) / 2

    @property
    def related(self) -> bool:
        test = stats.pearsonr(self.forest.oob_prediction_, self.y, alternative="greater")
        return bool(test.pvalue < BY_CHANCE)

    @cached_property
    def telling(self) -> list[str]:
        worth = self.forest.feature_importances_[: len(self.names)].copy()
        worth[self.gappy] += self.forest.feature_importances_[len(self.names) :]
        return [self.names[n] for n in np.argsort(-worth.round(9), kind="stable")[:TELLING]]


def examine(
    plan: Plan,
    labelled: LabelledSplit,
    offered: list[str],
    withheld: list[str],
    trusted: Collection[str],
    seed: int,
) -> Finding:
    leaks, warnings = leaks_of(plan, labelled, offered, trusted, seed)
    names = [name for name in offered if name not in leaks]
    if not names:
        raise InputError(" ".join([f"Nothing is left to foretell {labelled.label}.", *warnings]))
    model = Model(plan, labelled, names, seed)
    return Finding(
        related=model.related, telling=model.telling, withheld=withheld + leaks, warnings=warnings
    )


def leaks_of(
    plan: Plan, labelled: LabelledSplit, offered: list[str], trusted: Collection[str], seed: int
) -> tuple[list[str], list[str]]:
    by_column: dict[str, list[str]] = {}
    for name in offered:
        by_column.setdefault(plan.by_name[name].column or name, []).append(name)
    table, y = labelled.features[labelled.learnt][:JUDGED_ROWS], labelled.scaled[labelled.learnt]

    def matrix(columns: Sequence[str]) -> np.ndarray:
        own = table[[name for column in columns for name in by_column[column]]]
        return own.rank().fillna(0).to_numpy()

    folds = list(KFold(2).split(table))
    test = LeakTest(labelled.label, y[:JUDGED_ROWS], labelled.yes_no, matrix, folds, seed)
    # An event's time and amount are facts of the past. Its other columns may have been updated.
    own = [f.column or f.name for f in plan.features if f.column in (None, plan.roles.value_name)]
    past = own if labelled.forecast else []
    leaks, warnings = test.run(list(by_column), trusted, '--constraints "keep {}"', past)
    return [name for column in leaks for name in by_column[column]], warnings
