"""Open a finished run. Every format version ever released opens here."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.features.plan import ENTITY, Plan
from segmentry.skills.segmentation.features.population import chunks_of, held_of
from segmentry.skills.segmentation.models.base import NOISE
from segmentry.skills.segmentation.outcomes.evaluation import SegmentOutcomes
from segmentry.skills.segmentation.outcomes.propensity import Propensity
from segmentry.skills.segmentation.personas.persona import Persona
from segmentry.skills.segmentation.runs.coverage import Coverage
from segmentry.skills.segmentation.runs.lists import ASSIGNMENTS
from segmentry.skills.segmentation.runs.result import FORMAT_VERSION, RunResult
from segmentry.skills.segmentation.runs.scores import PROPENSITY
from segmentry.skills.storage.files import read_json
from segmentry.skills.storage.store import RESULT
from segmentry.skills.stores import shown

FINISHED = ("approved", "best_effort")
ONE_BATCH = 2_048  # rows, which DuckDB cannot have reordered
MISNUMBERED = (
    "it was read by a release that could mix up the numbers of so many rows with no id. Score the "
    "data with it, to get each row's segment"
)


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    result: dict[str, Any]
    plan: Plan
    assigner: Assigner
    personas: dict[int, Persona]
    decisions: dict[str, Any]  # what a refit starts from

    @cached_property
    def summary(self) -> RunResult:
        """`result`, typed."""
        return RunResult.model_validate(self.result | {"folder": self.folder})

    @property
    def by_segment(self) -> dict[str, Mapping[int, float | str]]:
        return SegmentOutcomes.model_validate(self.result).by_segment

    @cached_property
    def propensity(self) -> Propensity | None:
        """An outcome that a review has since dropped may have left its model behind."""
        outcome, path = self.result.get("outcome"), self.folder / PROPENSITY
        stands = outcome and outcome["related"] and path.exists()
        return Propensity.model_validate(read_json(path)) if stands else None

    @property
    def coverage(self) -> Coverage:
        """Up to format 2, only its time and its size were stored."""
        older = {"as_of": self.result["input"]["as_of"], "entities": self.result["n_entities"]}
        return Coverage(**self.result.get("coverage") or older)

    @property
    def columns(self) -> list[str]:
        """Those that scoring reads."""
        plan = self.plan.only(self.assigner.preprocessor.features)
        return [name for source in plan.sources.values() for name in source.types]

    def is_of(self, data: Coverage) -> bool:
        """Whether that looks like the data that this was fitted on: it has most of the columns."""
        return 2 * sum(name.casefold() in data.filled for name in self.columns) > len(self.columns)

    @property
    def renamed(self) -> dict[int, str]:
        """What the run that it continues called the segments that only have another name."""
        renamed = (self.result.get("changes") or {}).get("renamed", {})
        return {int(segment): name for segment, name in renamed.items()}

    @cached_property
    def features(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "features.parquet").set_index(ENTITY)

    @cached_property
    def segments(self) -> pd.Series:
        return pd.read_parquet(self.folder / ASSIGNMENTS).set_index(ENTITY).segment

    @cached_property
    def held(self) -> pd.DataFrame:
        return held_of(self.folder / "features.parquet")

    def segments_of(self, entities: pd.Index) -> pd.Series:
        """Of those that the run knew."""
        chunks = chunks_of(self.folder / ASSIGNMENTS, ["segment"])
        return pd.concat(chunk.segment[entities.get_indexer(chunk.index) >= 0] for chunk in chunks)

    def found_segments_of(self, entities: pd.Index) -> pd.Series:
        """As `segments_of`, beneath any rules."""
        found = self.assigner.unruled()
        if found == self.assigner:
            return self.segments_of(entities)
        chunks = chunks_of(self.folder / "features.parquet", found.preprocessor.features)
        segments = (found.assign(chunk).segment for chunk in chunks)
        return pd.concat(own[entities.get_indexer(own.index) >= 0] for own in segments)

    @property
    def sizes(self) -> dict[int, int]:
        sizes = {segment: persona.n_entities for segment, persona in self.personas.items()}
        return sizes | {NOISE: self.result["n_entities"] - sum(sizes.values())}


def may_be_misnumbered(plan: Plan, entities: int) -> bool:
    """If they were read by a release of format 1 or 2."""
    return plan.roles.entity is None and entities > ONE_BATCH


def open_run(folder: Path, statuses: tuple[str, ...] = FINISHED) -> StoredRun:
    if not (folder / RESULT).is_file():
        raise InputError(
            f"{shown(folder)} is not a finished run: it has no {RESULT}. Give a run's folder."
        )
    try:
        result = read_json(folder / RESULT)
        if result["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{shown(folder)} has format {result['format_version']}, and this Segmentry reads "
                f"up to {FORMAT_VERSION}. Upgrade Segmentry."
            )
        if result["status"] not in statuses:
            cure = "Give another run."
            if result["status"] == "pending":
                cure = f"Finish it first: segmentry review {shown(folder)}"
            raise InputError(f"{shown(folder)} is {result['status']}, not {statuses[0]}. {cure}")
        personas = read_json(folder / "personas.json")
        return StoredRun(
            folder=folder,
            result=result,
            plan=Plan.model_validate(read_json(folder / "model/plan.json")),
            assigner=Assigner.model_validate(read_json(folder / "model/assigner.json")),
            personas={int(key): Persona.model_validate(value) for key, value in personas.items()},
            decisions=read_json(folder / "model/decisions.json"),
        )
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = "a file has the wrong form" if isinstance(error, ValidationError) else repr(error)
        raise InputError(
            f"{shown(folder)} is damaged ({cause}). Restore it from a copy."
        ) from error
