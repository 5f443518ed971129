"""Put a finished run into a fresh workspace, as the attempt that a revision starts from."""

import shutil
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from segmentry.skills.errors import InputError
from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.written import corpus_of
from segmentry.skills.segmentation.fit.stored import description_of, reliability_of
from segmentry.skills.segmentation.precedent import decisions_of
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.segmentation.scoring.score import read_again
from segmentry.skills.segmentation.texts.words import Corpus
from segmentry.skills.storage.files import read_json
from segmentry.skills.stores import shown
from segmentry.tasks.access import password_for
from segmentry.tasks.agent import Run
from segmentry.tasks.message import Message
from segmentry.tasks.segmentation.attempt import Attempt, Groundwork
from segmentry.tasks.segmentation.classifier import Validation
from segmentry.tasks.segmentation.clusterer import Clustering
from segmentry.tasks.segmentation.dataset_examiner import DatasetProfile
from segmentry.tasks.segmentation.feature_engineer import KEPT, TEXTS, Features
from segmentry.tasks.segmentation.feature_selector import FeatureSelection
from segmentry.tasks.segmentation.fingerprint import fingerprint_of
from segmentry.tasks.segmentation.persona_namer import Naming
from segmentry.tasks.segmentation.user_input import intent_of
from segmentry.tasks.settings import Settings
from segmentry.tasks.workspace import work_root


def texts_of(stored: StoredRun, settings: Settings) -> Corpus | None:
    """A finished run keeps no text, so its data is read again. None if it had none."""
    if stored.plan.text is None:
        return None
    need = "A run keeps no text, and its segments are described by their words."
    if (
        not stored.plan.roles.entity
        and fingerprint_of(settings) != stored.summary.input.fingerprint
    ):
        raise InputError(
            f"{need} Its rows have no id, so give --data the very data that it was fitted on."
        )
    with TemporaryDirectory(dir=work_root(settings.work_dir)) as scratch:
        try:
            with sql.connect(Path(scratch), settings.memory_limit) as db:
                table = read_again(db, stored.plan, settings, Path(scratch), password_for(settings))
                corpus = corpus_of(db, stored.plan, table, stored.held.index)
        except InputError as error:
            raise InputError(
                f"{need} Give --data the data that it was fitted on. {error}"
            ) from None
    if corpus is None or corpus.texts.empty:
        raise InputError(f"{need} This data has none of its ids: give --data the right one.")
    return corpus


def reopen(run: Run, stored: StoredRun) -> None:
    result, decisions, home = stored.summary, decisions_of(stored), run.workspace.folder
    log = (Message(**entry) for entry in read_json(stored.folder / "pipeline_log.json"))
    said = {message.agent: message.but(reused=True, seconds=0) for message in log}
    said.pop("Orchestrator", None)
    beside = [name for name in KEPT if (stored.folder / name).exists()]
    for name in ("features.parquet", *beside):
        shutil.copyfile(stored.folder / name, home / name)
    if corpus := texts_of(stored, run.settings):
        corpus.texts.to_frame("text").to_parquet(home / TEXTS)
        beside.append(TEXTS)
    table = Table(
        path=home,
        columns=[],
        source=result.input.read_as,
        rows_read=result.input.rows_read,
        set_aside={},
        kept="false",
        warnings=[],
        relations=result.relations,
    )
    groundwork = Groundwork(
        intent=intent_of(run.settings, said["UserInput"].but(issues=[])),
        profile=DatasetProfile(
            table=table,
            fingerprint=result.input.fingerprint,
            missing_rates={},
            distribution_summary={},
            suggested_feature_groups=[],
            dataset_readme="",
            message=said["DatasetExaminer"],
        ),
        started=datetime.now(UTC).isoformat(),
        revises=shown(stored.folder),
    )
    attempt = Attempt(
        origin="review",
        goal=decisions.goal,
        parameters=decisions.parameters,
        features=Features(
            path=home / "features.parquet",
            plan=stored.plan,
            n_entities=result.n_entities,
            reliability=reliability_of(stored, decisions),
            rows_used=result.input.rows_used,
            set_aside=result.input.rows_set_aside,
            can_build_more=False,
            open_question=None,
            reasoning="",
            periods=beside,
            coverage=result.coverage,
            message=said["FeatureEngineer"],
        ),
        selection=FeatureSelection(
            choice=decisions.choice,
            screening=result.selection,
            reasoning="",
            message=said["FeatureSelector"],
        ),
        clustering=Clustering(**dict(description_of(stored, decisions)), message=said["Clusterer"]),
        naming=Naming(
            personas=stored.personas,
            drafts=decisions.drafts,
            avg_confidence=said["PersonaNamer"].metrics["avg_confidence"],
            not_found=result.must_haves_not_found,
            not_understood=result.must_haves_not_understood,
            corrections=[],
            message=said["PersonaNamer"],
        ),
        validation=Validation(scores=result.classifier, reasoning="", message=said["Classifier"]),
    )
    for entry in (groundwork, attempt, *said.values()):
        run.workspace.record(entry)
