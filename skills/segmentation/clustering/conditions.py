"""The saved form of a segment that was asked for, as a step of the assigner."""

import numpy as np
import pandas as pd

from segmentry.skills.frozen import Frozen


class Condition(Frozen):
    feature: str
    above: bool
    edge: float

    def met(self, table: pd.DataFrame) -> np.ndarray:
        """A blank meets nothing."""
        values = table[self.feature].to_numpy(dtype=float)
        return values > self.edge if self.above else values < self.edge


class CarveStep(Frozen):
    """Moves whoever meets every condition out of some parts, and into a new one."""

    wanted: str  # the user's words
    conditions: list[Condition]
    sources: list[int]  # these parts keep their other members
    part: int

    @property
    def parts(self) -> list[int]:
        return [self.part]

    @property
    def features(self) -> list[str]:
        return [condition.feature for condition in self.conditions]

    def met(self, table: pd.DataFrame) -> np.ndarray:
        return np.all([condition.met(table) for condition in self.conditions], axis=0)

    def moved(
        self, table: pd.DataFrame, part: np.ndarray, chance: dict[int, np.ndarray]
    ) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """Each entity's part, and its chance of each part, after this step."""
        met = self.met(table)
        after = {source: chance[source] * ~met for source in self.sources}
        after[self.part] = met * sum(chance[source] for source in self.sources)
        return np.where(met & np.isin(part, self.sources), self.part, part), chance | after
