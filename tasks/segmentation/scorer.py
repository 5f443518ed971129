"""Score data with a finished run. It needs no language model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from segmentry.skills.errors import InputError
from segmentry.skills.reading import sql
from segmentry.skills.segmentation.runs.lists import Lists
from segmentry.skills.segmentation.runs.stored import FINISHED, StoredRun, open_run
from segmentry.skills.segmentation.scoring.score import Scored, score_source
from segmentry.skills.storage.files import write_json
from segmentry.skills.storage.folder import claimed, find_run, staged
from segmentry.skills.storage.store import LATEST
from segmentry.skills.stores import place, shown
from segmentry.tasks.access import check_write_back, password_for, require_date
from segmentry.tasks.embedding import embedding_for
from segmentry.tasks.segmentation.dask import cluster
from segmentry.tasks.segmentation.gate import Hold, go_live, hold_tables
from segmentry.tasks.settings import TABLE_SETTINGS, ScoreSettings
from segmentry.tasks.workspace import plain_disk_errors, work_root

DRIFT = "drift.json"


def finished_run(name: str, outputs: str, statuses: tuple[str, ...] = FINISHED) -> StoredRun:
    folder = find_run(name, place(outputs))
    if folder is None and name == LATEST:
        raise InputError(f"No run in {outputs} is approved yet. Approve one, or set --outputs.")
    if folder is None:
        raise InputError(f"The run {name} was not found. Give its folder, or 'latest'.")
    return open_run(folder, statuses)


@contextmanager
def scoring(
    settings: ScoreSettings, fitted: StoredRun, folder: Path | None
) -> Iterator[tuple[sql.Connection, Path]]:
    """Hold `folder`, and yield a database and a working folder in which data can be scored."""
    if settings.data is None:
        raise InputError("No data was given. Set 'data' to a file, a folder or a URL.")
    if settings.embedding and not any(space.embedding for space in fitted.plan.texts):
        raise InputError(
            "The run was fitted with no embedding. Drop --embedding, or refit with it."
        )
    with plain_disk_errors(), TemporaryDirectory(dir=work_root(settings.work_dir)) as scratch:
        work = Path(scratch)
        embedding = embedding_for(
            fitted.result["settings"], settings.work_dir, instead=settings.embedding
        )
        with (
            claimed(folder or work / "out"),
            sql.connect(work, settings.memory_limit) as db,
            embedding,
            cluster(settings, work),
        ):
            yield db, work


def score_data(
    settings: ScoreSettings, fitted: StoredRun, folder: Path | None, in_memory: bool
) -> Scored:
    """Write the assignments and drift.json to `folder`, unless it is None.

    Without `in_memory`, the assignments enter memory only when they are asked for.
    """
    with scoring(settings, fitted, folder) as (db, work):
        check_write_back(settings)
        scored, lists = score_source(db, fitted, settings, work, password_for(settings))
        require_date(settings, scored.coverage.as_of)
        if folder:
            _write(scored, lists, fitted, folder, settings)
        scored = replace(scored, folder=folder)
        if in_memory:
            members = lists.members(scored.as_of, fitted.by_segment)
            scored = replace(scored, held=lists.assignments(), held_members=members)
    return _published(scored, fitted, settings) if settings.tables else scored


def _published(scored: Scored, fitted: StoredRun, settings: ScoreSettings) -> Scored:
    hold = hold_tables(settings, scored.coverage, scored.faults, fitted)
    left = " ".join(hold.messages(settings, scored.folder))
    if not left:
        only_tables, as_of = Hold(latest=["a scoring is no run"]), scored.coverage.as_of
        given = fitted.folder, lambda: scored.assignments, as_of, fitted.renamed
        left = go_live(settings, only_tables, *given) or ""
    elif settings.write_table or not hold.overtaken:  # scoring an earlier month is no fault
        kept = f"The assignments are in {shown(scored.folder)}. " if scored.folder else ""
        raise InputError(kept + left)
    return replace(scored, warnings=[*scored.warnings, left]) if left else scored


def _write(
    scored: Scored, lists: Lists, fitted: StoredRun, folder: Path, settings: ScoreSettings
) -> None:
    account = {
        key: getattr(scored, key) for key in ("rows_read", "rows_used", "set_aside", "warnings")
    }
    # What a rollback to this scoring needs.
    account |= {"run": shown(fitted.folder), "as_of": scored.coverage.as_of}
    account |= {"scored": datetime.now(UTC).isoformat()}
    account |= settings.model_dump(include={*TABLE_SETTINGS, "data"})
    with staged(folder, last=DRIFT) as staging:
        lists.write(staging, scored.as_of, fitted.by_segment)
        write_json(staging / DRIFT, scored.drift.model_dump() | account)
