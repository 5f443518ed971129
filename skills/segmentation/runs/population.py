"""Everyone in a stored run. A column is read when it is first needed."""

from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.features.plan import ENTITY
from segmentry.skills.segmentation.features.population import chunks_of
from segmentry.skills.segmentation.features.variables import Variable
from segmentry.skills.segmentation.outcomes.crosstab import Crosser
from segmentry.skills.segmentation.runs.lists import ASSIGNMENTS
from segmentry.skills.segmentation.runs.stored import StoredRun

KEPT_COLUMNS, KEPT_ASSIGNMENTS = 60, 6


class Population:
    """In the order of features.parquet, which is random."""

    def __init__(self, run: StoredRun) -> None:
        self.run, self.path = run, run.folder / "features.parquet"
        self.column: Callable[[str], np.ndarray] = lru_cache(KEPT_COLUMNS)(self._column)
        self._assigned = lru_cache(KEPT_ASSIGNMENTS)(self._assign)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def ids(self) -> pa.ChunkedArray:
        return pq.read_table(self.path, columns=[ENTITY])[ENTITY]

    def _column(self, name: str) -> np.ndarray:
        with pq.ParquetFile(self.path) as file:
            return np.asarray(file.read([name])[name].to_numpy(), dtype=float)

    def table(self, names: list[str]) -> pd.DataFrame:
        return pd.DataFrame({name: self.column(name) for name in names}, copy=False)

    def assigned(self, assigner: Assigner) -> pd.DataFrame:
        """Each one's `segment` and `confidence`."""
        return self._assigned(assigner.model_dump_json())

    def _assign(self, stored: str) -> pd.DataFrame:
        columns = ["segment", "confidence"]
        if stored == self.run.assigner.model_dump_json():
            lists = pq.read_table(self.run.folder / ASSIGNMENTS, columns=[ENTITY, *columns])
            places = pc.index_in(self.ids, lists[ENTITY].cast(self.ids.type))
            return lists.select(columns).take(places).to_pandas()
        assigner = Assigner.model_validate_json(stored)
        chunks = chunks_of(self.path, assigner.preprocessor.features)
        return pd.concat((assigner.assign(chunk)[columns] for chunk in chunks), ignore_index=True)

    @cached_property
    def weights(self) -> np.ndarray | None:
        plan = self.run.plan
        return plan.weights(self.table([plan.weight.name])) if plan.weight else None

    def crosser(self, assigner: Assigner) -> Crosser:
        return Crosser(self.assigned(assigner).segment.to_numpy(), self.column, self.weights)

    def values(self, variable: Variable, rows: np.ndarray) -> pd.Series:
        """Numbers, or words. A mix is told by its largest part."""
        cells = np.column_stack([self.column(feature.name)[rows] for feature in variable.features])
        if variable.kind == "number":
            return pd.Series(cells[:, 0])
        levels, filled = np.array(variable.levels, dtype=object), np.nan_to_num(cells)
        if variable.kind == "choices":
            words = np.array([", ".join(levels[own > 0]) for own in filled], dtype=object)
        else:
            words = np.where(filled.any(axis=1), levels[filled.argmax(axis=1)], variable.rest)
        return pd.Series(words, dtype="string").mask(np.isnan(cells[:, 0]))
