"""An assigner in SQL, over the table of features."""

from dataclasses import dataclass

import numpy as np

from segmentry.skills.reading import sql
from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.export.chain import Chain
from segmentry.skills.segmentation.export.features import FEATURES
from segmentry.skills.segmentation.features.compile import absent_value
from segmentry.skills.segmentation.features.plan import ENTITY, Plan
from segmentry.skills.segmentation.features.preprocessing import SWEEPS, Preprocessor, Scaler
from segmentry.skills.segmentation.models.base import NOISE, ROOT
from segmentry.skills.segmentation.models.sql import number, total, weighted


@dataclass
class _Tables:
    """The `Warehouse` that each model writes to."""

    chain: Chain
    preprocessor: Preprocessor
    plan: Plan
    features: str = FEATURES
    has_points: bool = False

    def scaled(self, features: list[str]) -> tuple[str, list[str]]:
        if not self.has_points:
            _add_points(self.chain, self.preprocessor, self.plan)
            self.has_points = True
        return "points", [f"z{self.preprocessor.features.index(name)}" for name in features]

    def add(self, name: str, query: str) -> str:
        return self.chain.add(f"{name}_{len(self.chain.links)}", query, kept=True)


def add_assigner(chain: Chain, assigner: Assigner, plan: Plan) -> str:
    """Return a table of each entity's `segment`."""
    tables, parts = _Tables(chain, assigner.preprocessor, plan), None
    for step in assigner.steps:
        joined, before = f"{tables.add('chosen', step.to_sql(tables))} AS s", str(ROOT)
        if parts:
            joined, before = f"{joined} JOIN {parts} AS p ON p.{ENTITY} = s.{ENTITY}", "p.part"
        moves = f"{before} IN ({', '.join(map(str, step.divides))}) AND s.chosen IS NOT NULL"
        part = f"CASE WHEN {moves} THEN s.chosen ELSE {before} END"
        parts = tables.add("parts", f"SELECT s.{ENTITY}, {part} AS part FROM {joined}")
    cases = " ".join(f"WHEN {part} THEN {segment}" for part, segment in assigner.segments.items())
    segments = f"SELECT {ENTITY}, CASE part {cases} ELSE {NOISE} END AS segment FROM {parts}"
    return chain.add("assigned", segments)


def _scaled(scaler: Scaler) -> str:
    cell, shift = sql.name(scaler.feature), number(scaler.shift)
    bent = {
        "none": cell,
        "sqrt": f"sqrt(greatest({cell}, 0))",
        "log": f"ln(greatest({cell}, 0) + {shift})",
        "asinh": f"asinh({cell} / {shift})",
    }[scaler.curve]
    clipped = f"least(greatest({bent}, {number(scaler.low)}), {number(scaler.high)})"
    scaled = f"({clipped} - {number(scaler.centre)}) / {number(scaler.scale)}"
    return f"CASE WHEN {cell} IS NOT NULL THEN {scaled} END"


def _add_points(chain: Chain, preprocessor: Preprocessor, plan: Plan) -> None:
    """The table `points`, with the columns z0, z1 and so on, as `Preprocessor.points` gives them.

    Each turn of the recursion is one step of Gauss-Seidel, on an entity's next gap.
    """
    z = [f"z{n}" for n in range(len(preprocessor.scalers))]
    scaled = ", ".join(
        f"{_scaled(t)} AS {cell}" for t, cell in zip(preprocessor.scalers, z, strict=True)
    )
    query = f"SELECT {ENTITY}, {scaled} FROM {FEATURES}"
    gaps = [
        n
        for n, f in enumerate(preprocessor.features)
        if absent_value(plan, plan.by_name[f]) is None
    ]
    if not gaps:
        chain.add("points", query, kept=True)
        return
    chain.add("scaled", query, kept=True)
    chain.recursive = True
    precision = np.linalg.inv(np.array(preprocessor.covariance))
    weights = np.eye(len(z)) - precision / precision.diagonal()[:, None]
    count = total(f"CASE WHEN z{n} IS NULL THEN 1 ELSE 0 END" for n in gaps)
    first = f"CASE {' '.join(f'WHEN z{n} IS NULL THEN {n}' for n in gaps)} END"
    onward = " ".join(f"WHEN gap{n} AND turn < {n} THEN {n}" for n in gaps)
    start = [f"CAST({SWEEPS} * ({count}) AS BIGINT) AS turns", f"{first} AS turn"]
    start += [f"{first} AS first_gap", *(f"z{n} IS NULL AS gap{n}" for n in gaps)]
    start += [f"CAST(coalesce({cell}, 0) AS DOUBLE) AS {cell}" for cell in z]
    step = ["turns - 1", f"CASE {onward} ELSE first_gap END", "first_gap"]
    step += [f"gap{n}" for n in gaps] + [
        f"CASE WHEN turn = {n} THEN {weighted(weights[n], z)} ELSE z{n} END" if n in gaps else z[n]
        for n in range(len(z))
    ]
    chain.add(
        "filling",
        f"SELECT {ENTITY}, {', '.join(start)} FROM scaled UNION ALL "
        f"SELECT {ENTITY}, {', '.join(step)} FROM filling WHERE turns > 0",
    )
    chain.add("points", f"SELECT {ENTITY}, {', '.join(z)} FROM filling WHERE turns = 0", kept=True)
