"""Everyone in a stored run. A column is read when it is first needed."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.features.plan import ENTITY, Plan
from segmentry.skills.segmentation.features.population import chunks_of
from segmentry.skills.segmentation.features.variables import Variable, variables_of
from segmentry.skills.segmentation.outcomes.crosstab import Crosser
from segmentry.skills.segmentation.personas.persona import Persona
from segmentry.skills.segmentation.runs.lists import ASSIGNMENTS
from segmentry.skills.segmentation.runs.stored import StoredRun

KEPT_COLUMNS, KEPT_ASSIGNMENTS = 60, 6


def leading_variables(
    plan: Plan, personas: Mapping[int, Persona], first: Sequence[str] = ()
) -> list[Variable]:
    """Those that a reader looks at first: what only describes, the value, and the main traits."""
    of_feature = {f.name: v for v in variables_of(plan).values() for f in v.features}
    traits = sorted((n, t.feature) for p in personas.values() for n, t in enumerate(p.evidence))
    names = [f.name for f in plan.features if f.column in plan.describe_only and not f.window]
    names = [*first, *names, *([plan.total.name] if plan.total else []), *(n for _, n in traits)]
    found = [of_feature[name] for name in names if name in of_feature]
    return list({variable.name: variable for variable in found}.values())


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

    def read_ahead(self, variable: Variable) -> None:
        """A category has a column for each level, and they are read faster side by side."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.column, [f.name for f in variable.features[:KEPT_COLUMNS]]))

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
        return variable.values(lambda name: self.column(name)[rows])
