"""A run's result.json."""

from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd

from segmentry.skills.frozen import Frozen
from segmentry.skills.reading.frames import own_ids, with_ids
from segmentry.skills.reading.join_graph import Relation
from segmentry.skills.segmentation.choices import Structure
from segmentry.skills.segmentation.evidence.solutions import Alternative, Solution
from segmentry.skills.segmentation.evidence.verdict import Part, SegmentEvidence
from segmentry.skills.segmentation.features.select import Screening
from segmentry.skills.segmentation.goal import ClauseReading
from segmentry.skills.segmentation.outcomes.evaluation import (
    Backtest,
    OutcomeMeasure,
    SegmentOutcomes,
    ValueAtRisk,
)
from segmentry.skills.segmentation.outcomes.uplift import Uplift
from segmentry.skills.segmentation.personas.measures import SegmentMeasure
from segmentry.skills.segmentation.personas.persona import Persona
from segmentry.skills.segmentation.personas.separability import Separability
from segmentry.skills.segmentation.runs.changes import Changes
from segmentry.skills.segmentation.runs.coverage import Coverage
from segmentry.skills.segmentation.runs.timeline import Month
from segmentry.skills.storage.files import read_json
from segmentry.skills.stores import shown

FORMAT_VERSION = 3
Status = Literal["approved", "best_effort", "pending", "rejected"]


class InputAccount(Frozen):
    """Rows read equal rows used plus rows set aside."""

    fingerprint: str
    read_as: str
    as_of: datetime | None
    rows_read: int
    rows_used: int
    rows_set_aside: dict[str, int]


class DataQuestion(Frozen):
    """A guess that changes the result."""

    finding: str
    answers: dict[str, str]  # each with its line for the dictionary; the first was followed
    open: bool  # no reading was safe, and nobody has answered
    sentence: str


class Family(Frozen):
    """Some of many segments, which are alike."""

    name: str
    segments: list[int]
    share: float  # of all the entities


class Subsegment(Frozen):
    """A part of a segment, which a split would make a segment."""

    parent: int
    name: str
    share: float  # of all the entities
    stability: float


class RunResult(Frozen):
    """The content of result.json, and the folder that it is in."""

    format_version: int
    segmentry_version: str
    folder: Path
    started: str
    status: Status
    reviewed_by: str | None
    revises: str | None = None  # the run that this is a revision of
    flow_run: str | None = None  # the id of the one that asks for a decision, while it is pending
    held_back: list[str] = []  # noqa: RUF012 (why it did not, or would not, replace what is live)
    structure: Structure
    verdict: str
    algorithm: str
    entities: str
    n_entities: int
    n_segments: int
    silhouette: float
    stability: float
    cv_f1_macro: float | None  # None if the classifier failed
    warnings: list[str]
    notes: list[str]
    must_haves_not_found: list[str]
    must_haves_not_understood: list[str] = []  # noqa: RUF012 (some of those not found)
    readings: list[ClauseReading] = []  # noqa: RUF012 (of the purpose, constraints and feedback)
    how_read: list[str] = []  # noqa: RUF012
    questions: list[DataQuestion] = []  # noqa: RUF012 (the open ones first)
    input: InputAccount
    coverage: Coverage | None = None  # None if it was fitted before format 3
    relations: list[Relation] = []  # noqa: RUF012 (each after the one that it hangs from)
    personas: dict[int, Persona]
    segments: dict[int, SegmentEvidence]
    outcome: OutcomeMeasure | None = None
    described: list[SegmentMeasure] = []  # noqa: RUF012
    backtests: list[Backtest] = []  # noqa: RUF012 (the earliest first)
    at_risk: ValueAtRisk | None = None
    uplift: Uplift | None = None
    solutions: list[Solution] = []  # noqa: RUF012 (the chosen one first)
    alternatives: list[Alternative] = []  # noqa: RUF012 (best first)
    families: list[Family] = []  # noqa: RUF012 (largest first)
    finer: list[Subsegment] = []  # noqa: RUF012
    timeline: list[Month] = []  # noqa: RUF012 (of a log, the oldest first)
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
    _ids: pd.Series | None = None

    def for_caller(self, data: object) -> Self:
        """The result, with the ids of `data` in its tables if that is a DataFrame."""
        roles = read_json(self.folder / "model/plan.json")["roles"]
        self._ids = own_ids(data, roles["entity"])
        return self

    @property
    def location(self) -> str:
        """The folder's path or URL. For a bucket, `folder` is a copy that ends with the process."""
        return shown(self.folder)

    @property
    def other_warnings(self) -> list[str]:
        """For a page that shows the questions by themselves."""
        asked = {question.sentence for question in self.questions}
        return [warning for warning in self.warnings if warning not in asked]

    @property
    def outcomes(self) -> SegmentOutcomes:
        return SegmentOutcomes(
            **{name: getattr(self, name) for name in SegmentOutcomes.model_fields}
        )

    @property
    def assignments(self) -> pd.DataFrame:
        return with_ids(pd.read_parquet(self.folder / "assignments.parquet"), self._ids)

    @property
    def features(self) -> pd.DataFrame:
        return with_ids(pd.read_parquet(self.folder / "features.parquet"), self._ids)
