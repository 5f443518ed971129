"""Make an earlier run or scoring live again: the tables first, and then `latest`."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.runs.lists import ASSIGNMENTS
from segmentry.skills.segmentation.runs.stored import (
    MISNUMBERED,
    StoredRun,
    may_be_misnumbered,
    open_run,
)
from segmentry.skills.storage.files import read_json, write_csv, write_json
from segmentry.skills.storage.folder import claimed, find_run, new_folder, staged
from segmentry.skills.stores import is_database, place, shown
from segmentry.tasks.access import check_write_back, history_after
from segmentry.tasks.segmentation.gate import Hold, go_live, live_run
from segmentry.tasks.segmentation.scorer import DRIFT
from segmentry.tasks.settings import TABLE_SETTINGS, RollbackSettings, SharedSettings
from segmentry.tasks.workspace import plain_disk_errors

RECORD, REMOVED = "rollback.json", "history_before.csv"


@dataclass(frozen=True)
class RolledBack:
    latest: str  # the run that it now names
    write_table: str | None  # None if no such table was named
    history_table: str | None
    as_of: datetime | None
    n_entities: int
    location: str  # of the record of what was done


def roll_back(settings: RollbackSettings) -> RolledBack:
    folder = find_run(settings.run, place(settings.outputs))
    if folder is None:
        raise InputError(f"{settings.run} was not found. Give the folder of a run or of a scoring.")
    scoring = read_json(folder / DRIFT) if (folder / DRIFT).is_file() else None
    run = _run_of(folder, scoring)
    live = live_run(run.folder)
    stored = [scoring or {}, *(each.result["settings"] for each in (run, live) if each)]
    tables, assignments = _tables(settings, stored), pd.read_parquet(folder / ASSIGNMENTS)
    as_of = tables.as_of_time or _as_of(run, scoring)
    is_current = "as_of" in scoring if scoring else run.result.get("coverage")
    if tables.tables and not is_current and may_be_misnumbered(run.plan, len(assignments)):
        raise InputError(f"{shown(folder)} cannot fill a table: {MISNUMBERED}.")
    if tables.history_table and as_of is None:
        raise InputError(f"Nothing in {shown(folder)} says when it held. Give --as-of.")
    check_write_back(tables)
    record = place(settings.out) if settings.out else new_folder(settings.outputs, "rollback")
    done = RolledBack(
        shown(run.folder),
        tables.write_table,
        tables.history_table,
        as_of,
        len(assignments),
        shown(record.absolute()),
    )
    with plain_disk_errors(), claimed(record):
        if tables.history_table and as_of:  # first, so that nothing is lost
            with staged(record, last=REMOVED) as staging:
                write_csv(staging / REMOVED, history_after(tables, as_of))
        renamed = _renamed(run, live)
        go_live(tables, Hold(), run.folder, lambda: assignments, as_of, renamed, rewind=True)
        with staged(record, last=RECORD) as staging:
            ends = {"to": shown(folder), "from": live and shown(live.folder)}
            write_json(staging / RECORD, ends | vars(done))
    return done


def _run_of(folder: Path, scoring: Mapping[str, Any] | None) -> StoredRun:
    if scoring is None:
        return open_run(folder, ("approved",))
    # The folder of runs may have moved since.
    run = find_run(Path(scoring["run"]).name, folder.parent) or find_run(scoring["run"])
    if run is None:
        raise InputError(f"{shown(folder)} was scored with {scoring['run']}, which is gone.")
    return open_run(run, ("approved",))


def _as_of(run: StoredRun, scoring: Mapping[str, Any] | None) -> datetime | None:
    if scoring is None:
        return run.coverage.as_of
    return datetime.fromisoformat(scoring["as_of"]) if scoring.get("as_of") else None


def _tables(settings: RollbackSettings, stored: list[Mapping[str, Any]]) -> SharedSettings:
    """Those that were given; else the first of the `stored` settings that names any."""
    given = settings.model_dump(include={*TABLE_SETTINGS, "as_of"}, exclude_none=True)
    known = next((s for s in stored if s.get("write_table") or s.get("history_table")), stored[-1])
    database = known.get("write_db") or (
        known.get("data") if is_database(known.get("data")) else None
    )
    usual = {name: known.get(name) for name in TABLE_SETTINGS} | {"write_db": database}
    if settings.write_table or settings.history_table:
        usual |= {"write_table": None, "history_table": None}
        if not (settings.write_db or database):
            raise InputError("No run says which database has those tables. Give --write-db.")
    elif settings.write_db and not (usual["write_table"] or usual["history_table"]):
        raise InputError("--write-db needs --write-table or --history-table: no run names one.")
    return SharedSettings.parse(usual | given)


def _renamed(run: StoredRun, live: StoredRun | None) -> dict[int, str]:
    """The names that the live run gave to this one's segments, which are now taken back."""
    changes = live.result.get("changes") if live else None
    if not (live and changes and Path(changes["previous"]).name == run.folder.name):
        return run.renamed
    return {segment: live.personas[segment].name for segment in live.renamed}
