"""A run's result.json."""

from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.clustering.choices import Algorithm, Structure
from segmentry.skills.segmentation.clustering.lineage import Part
from segmentry.skills.segmentation.clustering.verdict import Evidence
from segmentry.skills.segmentation.features.select import Screening
from segmentry.skills.segmentation.personas.persona import Persona
from segmentry.skills.segmentation.personas.separability import Separability
from segmentry.skills.segmentation.runs.identity import Changes

FORMAT_VERSION = 1
Status = Literal["approved", "best_effort", "pending", "rejected"]


class InputAccount(Frozen):
    """Rows read equal rows used plus rows set aside."""

    fingerprint: str
    read_as: str
    as_of: datetime | None
    rows_read: int
    rows_used: int
    rows_set_aside: dict[str, int]


class RunResult(Frozen):
    """The content of result.json, and the folder that it is in."""

    format_version: int
    segmentry_version: str
    folder: Path
    started: str
    status: Status
    reviewed_by: str | None
    structure: Structure
    verdict: str
    algorithm: Algorithm
    entities: str
    n_entities: int
    n_segments: int
    silhouette: float
    stability: float
    cv_f1_macro: float
    warnings: list[str]
    notes: list[str]
    must_haves_not_found: list[str]
    input: InputAccount
    personas: dict[int, Persona]
    segments: dict[int, Evidence]
    changes: Changes | None
    lineage: dict[int, Part]
    segment_of_part: dict[int, int]
    k_scores: dict[int, float]
    selection: Screening
    classifier: Separability
    run_history: list[dict[str, Any]]
    timing: dict[str, float]
    llm_usage: dict[str, Any]
    settings: dict[str, Any]
