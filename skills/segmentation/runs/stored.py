"""Open a finished run. Every format version ever released opens here."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.clustering.algorithms import NOISE
from segmentry.skills.segmentation.clustering.assigner import Assigner
from segmentry.skills.segmentation.features.plan import ENTITY, Plan
from segmentry.skills.segmentation.features.population import chunks_of, held_of
from segmentry.skills.segmentation.outcomes.conduct import Outcome
from segmentry.skills.segmentation.personas.persona import Persona
from segmentry.skills.segmentation.runs.lists import ASSIGNMENTS
from segmentry.skills.segmentation.runs.result import FORMAT_VERSION
from segmentry.skills.storage.files import read_json
from segmentry.skills.storage.folder import RESULT
from segmentry.skills.stores import shown


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    result: dict[str, Any]
    plan: Plan
    assigner: Assigner
    personas: dict[int, Persona]
    decisions: dict[str, Any]  # what a refit starts from

    @property
    def expected(self) -> dict[int, float] | None:
        outcome = self.result.get("outcome")
        return Outcome(**outcome).expected if outcome else None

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

    @property
    def sizes(self) -> dict[int, int]:
        sizes = {segment: persona.n_entities for segment, persona in self.personas.items()}
        return sizes | {NOISE: self.result["n_entities"] - sum(sizes.values())}


def open_run(folder: Path, statuses: tuple[str, ...] = ("approved", "best_effort")) -> StoredRun:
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
