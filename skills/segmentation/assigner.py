"""The saved rule that gives any entity its segment: a preprocessor, and a tree of models.

A fitted run labels its own entities with it too, so scoring the same data repeats the labels.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, SerializeAsAny

from segmentry.skills.frozen import Frozen, stored_as
from segmentry.skills.segmentation.conditions import SegmentRule
from segmentry.skills.segmentation.features.matrix import Entities
from segmentry.skills.segmentation.features.preprocessing import Preprocessor
from segmentry.skills.segmentation.models.base import NOISE, ROOT, UNMOVED, SegmentModel
from segmentry.skills.segmentation.models.by_rule import ByRule
from segmentry.skills.segmentation.models.carve import Carve
from segmentry.skills.segmentation.models.rules import shortest
from segmentry.skills.segmentation.personas.rules import Condition
from segmentry.skills.segmentation.strategies.table import model_kinds

CHUNK = 20_000
# Up to format 2 a model did not store its kind, which shows in a key that only it has filled.
_OLDER_KINDS = {
    "wanted": "carve",
    "rules": "rules",
    "blocks": "latent classes",
    "cores": "dense regions",
    "shapes": "gaussians",
    "prototypes": "prototypes",
}


def _loaded(model: Any) -> Any:
    if not isinstance(model, dict):
        return model
    if "kind" not in model:
        conditions = [c for rule in model.get("rules", [model.get("conditions", [])]) for c in rule]
        model = {
            "kind": next((kind for key, kind in _OLDER_KINDS.items() if model.get(key)), None),
            "features": list(dict.fromkeys(condition["feature"] for condition in conditions)),
            "owners": [model.get("part")],
        } | model
    if model["kind"] not in model_kinds():
        raise ValueError(f"there is no kind of model {model['kind']!r}")
    return model_kinds()[model["kind"]].model_validate(model)


class UsualOccasions(Frozen):
    """The features of an entity seen on fewer occasions than usual are that much noisier."""

    feature: str
    usual: float


class Assigner(Frozen):
    preprocessor: Annotated[Preprocessor, stored_as("space")]
    steps: list[Annotated[SerializeAsAny[SegmentModel], BeforeValidator(_loaded)]]
    segments: dict[int, int]  # from final part to segment; a merge gives two parts one segment
    strategy: str = ""  # that made the first step
    occasions: UsualOccasions | None = None
    required: str | None = None  # a feature without which an entity has no segment
    # The parts that rules have replaced or emptied, with the segments that they were.
    dissolved: dict[int, int] = {}  # noqa: RUF012

    def assign(self, features: pd.DataFrame) -> pd.DataFrame:
        """Return each entity's part, segment, confidence, and whether it is an outlier."""
        return pd.concat(map(self._assign, self._chunks(features)))

    def predict_proba(self, features: pd.DataFrame) -> pd.DataFrame:
        """Each entity's chance of each segment. Those in none have their 1 under -1."""
        chunks = self._chunks(features)
        return pd.concat(self._chances(chunk, self._parts(chunk)) for chunk in chunks)

    def _chunks(self, features: pd.DataFrame) -> Iterator[Entities]:
        for start in range(0, len(features), CHUNK):
            table, seen = features[start : start + CHUNK], self.occasions
            yield Entities(
                table=table,
                preprocessor=self.preprocessor,
                scaled=self.preprocessor.points(table),
                noise=(seen.usual / table[seen.feature].to_numpy().clip(1)).clip(1) if seen else 1,
            )

    def _placed(self, table: pd.DataFrame) -> np.ndarray:
        return (
            table[self.required].notna().to_numpy() if self.required else np.full(len(table), True)
        )

    def _parts(self, entities: Entities) -> np.ndarray:
        part = np.where(self._placed(entities.table), ROOT, NOISE)
        for step in self.steps:
            chosen = step.predict(entities)
            part = np.where(np.isin(part, step.divides) & (chosen != UNMOVED), chosen, part)
        return part

    def _chances(self, entities: Entities, part: np.ndarray) -> pd.DataFrame:
        placed = np.isin(part, [*self.segments])
        chance = defaultdict(lambda: np.zeros(len(part)), {ROOT: placed.astype(float)})
        for step in self.steps:
            chances, reached = step.predict_proba(entities), sum(chance[n] for n in step.divides)
            for n in step.divides:
                chance[n] *= (1 - chances.sum(axis=1)).clip(0)
            for n, child in enumerate(step.parts):
                chance[child] += reached * chances[:, n]
        by_segment = {NOISE: (~placed).astype(float)}
        for own, segment in self.segments.items():
            by_segment[segment] = by_segment.get(segment, 0) + chance[own]
        return pd.DataFrame(dict(sorted(by_segment.items())), entities.table.index)

    def _assign(self, entities: Entities) -> pd.DataFrame:
        part, table = self._parts(entities), entities.table
        segment = pd.Series(part).map(self.segments).fillna(NOISE).to_numpy(dtype=int)
        chances = self._chances(entities, part)
        own = chances.to_numpy()[np.arange(len(part)), chances.columns.get_indexer(segment)]
        columns = {
            "part": part,
            "segment": segment,
            "confidence": np.where(segment == NOISE, 0, own.round(4)),
            "outlier": self.preprocessor.extreme(table) | (part == NOISE) & self._placed(table),
        }
        return pd.DataFrame(columns, table.index)

    def forming(self) -> list[str]:
        return list(dict.fromkeys(name for step in self.steps for name in step.features))

    @property
    def _unmerged(self) -> dict[int, int]:
        """The segment of each part that is a segment by itself."""
        numbers = list(self.segments.values())
        return {part: n for part, n in self.segments.items() if numbers.count(n) == 1}

    @property
    def carves(self) -> dict[str, Carve]:
        return {step.wanted: step for step in self.steps if isinstance(step, Carve)}

    @property
    def asked_for(self) -> dict[str, int]:
        """The segment of each must-have that was carved, and neither merged nor split since."""
        own = self._unmerged
        return {wanted: own[c.part] for wanted, c in self.carves.items() if c.part in own}

    @property
    def rules(self) -> dict[int, list[Condition]]:
        """The exact rule of each segment that is one part, and was made by rules alone."""
        paths: dict[int, list[Condition]] = {ROOT: []}
        for step in self.steps:
            above = [paths.pop(part, None) for part in step.divides if part != NOISE]
            if above and above[0] is not None:
                paths |= {n: shortest(above[0] + rule) for n, rule in step.exact_rules().items()}
        return {n: paths[part] for part, n in self._unmerged.items() if part in paths}

    @property
    def by_rule(self) -> dict[int, list[SegmentRule]]:
        """The segments that have no members but those of a person's rules."""
        ruled = {step.owners[0]: step.rule for step in self.steps if isinstance(step, ByRule)}
        found = {n for part, n in self.segments.items() if part not in ruled}
        return {
            n: [rule for rule in ruled.values() if rule.segment == n]
            for n in self.segments.values()
            if n not in found
        }

    def rule_of(self, part: int) -> SegmentRule | None:
        ruled = (s.rule for s in self.steps if isinstance(s, ByRule) and part in s.owners)
        return next(ruled, None)

    def unruled(self) -> "Assigner":
        """The segments beneath a person's rules."""
        ruled = {step.owners[0] for step in self.steps if isinstance(step, ByRule)}
        steps = [
            s for s in self.steps if s.owners[0] not in ruled and s.parent not in self.dissolved
        ]
        segments = {part: n for part, n in self.segments.items() if part not in ruled}
        return self.but(steps=steps, segments=segments | self.dissolved, dissolved={})

    def first_step(self) -> "Assigner":
        """Whose segments are the parts of the first model."""
        return self.but(steps=self.steps[:1], segments={n: n for n in self.steps[0].parts})

    def uncarved(self) -> "Assigner":
        """The segments as they were found, with everyone who was carved out put back."""
        steps, gone = [], {carve.part for carve in self.carves.values()}
        found = self.unruled()
        for step in found.steps:
            if gone.isdisjoint([step.parent, *step.parts]):
                steps.append(step)
            else:
                gone |= set(step.parts)
        segments = {part: n for part, n in found.segments.items() if part not in gone}
        return found.but(steps=steps, segments=segments)
