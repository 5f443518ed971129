"""An assigner in SQL, over the table of features."""

from dataclasses import dataclass

from segmentry.skills.reading import sql
from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.export.chain import Chain
from segmentry.skills.segmentation.export.features import FEATURES
from segmentry.skills.segmentation.export.filling import add_filled
from segmentry.skills.segmentation.features.compile import absent_value
from segmentry.skills.segmentation.features.plan import ENTITY, Plan
from segmentry.skills.segmentation.features.preprocessing import Preprocessor, Scaler
from segmentry.skills.segmentation.models.base import NOISE, ROOT
from segmentry.skills.segmentation.models.sql import number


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
    """The table `points`, with the columns z0, z1 and so on, as `Preprocessor` gives them."""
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
    if gaps:
        query = add_filled(chain, preprocessor, chain.add("scaled", query, kept=True), gaps)
    chain.add("points", query, kept=True)
