"""What is kept in the folder of runs: erase some entities from it, or delete all but the newest."""

import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from segmentry.skills.answers.answer import ANSWER
from segmentry.skills.errors import InputError, listing
from segmentry.skills.storage.erasing import erase_from
from segmentry.skills.storage.files import read_json
from segmentry.skills.storage.folder import store_of
from segmentry.skills.storage.store import LATEST, RESULT, UNFINISHED
from segmentry.skills.stores import is_database, place, shown
from segmentry.tasks.access import password_for
from segmentry.tasks.settings import EraseSettings, SharedSettings
from segmentry.tasks.workspace import plain_disk_errors, work_root

SCORING, CAMPAIGN = "drift.json", "campaign.json"
MARKERS = RESULT, SCORING, CAMPAIGN, "measure.json", "rollback.json"


def _marked(home: Path, marker: str) -> dict[Path, dict[str, Any]]:
    """The folders that hold this file, with its content."""
    found = {}
    for folder, content in sorted(store_of(home).read_each(home, marker).items()):
        try:
            found[folder] = json.loads(content)
        except ValueError:
            raise InputError(
                f"{shown(folder / marker)} is damaged. Restore it, or delete its folder."
            ) from None
    return {folder: own for folder, own in found.items() if folder.name != LATEST}


@dataclass(frozen=True)
class Erased:
    rows: dict[str, int] = field(default_factory=dict)  # by folder, and by table
    warnings: list[str] = field(default_factory=list)  # where they may still be


def erase(settings: EraseSettings) -> Erased:
    from segmentry.skills.storage.database import erase_rows

    home, done = place(settings.outputs), Erased()
    store, stored = store_of(home), {marker: _marked(home, marker) for marker in MARKERS}
    ids, numbered = {each.strip() for each in settings.ids}, list[str]()
    with plain_disk_errors():
        for folder in (folder for own in stored.values() for folder in own):
            store.fetch(folder)
        for folder in stored[RESULT]:
            roles = read_json(folder / "model/plan.json")["roles"]
            entry = roles.get("dictionary", {}).get("columns", {}).get(roles["entity"], {})
            ids |= {each.lower() for each in ids if entry.get("ignore_case")}
            numbered += [folder.name] * (roles["entity"] is None)
        for marker, own in stored.items():
            for folder, account in own.items():
                if Path(account.get("run", folder)).name not in numbered:
                    done.rows[shown(folder)] = erase_from(folder, marker, ids)
    for database, table in _tables(settings, stored, numbered):
        url, password = str(database.write_db), password_for(database)
        if (rows := erase_rows(url, password, table, sorted(ids))) is not None:
            done.rows[f"the table {table}"] = rows
        elif table in settings.table:
            raise InputError(
                f"--table {table} is no table that Segmentry wrote. The folders are done."
            )
    if not any(done.rows.values()):
        raise InputError(
            f"Nothing in {settings.outputs} or its tables has {listing(settings.ids)}. Give ids as "
            "assignments.csv has them, and check --outputs."
        )
    quoting = [f.name for f, own in stored[RESULT].items() if _quotes(own["settings"])]
    answers = [folder.name for folder in _marked(home, ANSWER)]
    answers += ["threads"] * (home / "threads").exists()
    interrupted = [path for path in work_root(settings.work_dir).iterdir() if path.is_dir()]
    left = {
        "their entities are row numbers": numbered,
        "they quote texts": quoting,
        "they hold answers and tables of the data team": answers,
        "they hold the data of unfinished runs": [*map(str, interrupted)],
    }
    done.warnings.extend(
        f"They may still be in {listing(places, 10)}: {why}. Delete those."
        for why, places in left.items()
        if places
    )
    return done


def _quotes(settings: dict[str, Any]) -> bool:
    return bool(
        settings.get("quote_texts")
        or (settings.get("share_texts") and settings.get("show_prompts"))
    )


def _tables(
    settings: EraseSettings, stored: dict[str, dict[Path, dict[str, Any]]], numbered: list[str]
) -> Iterator[tuple[SharedSettings, str]]:
    """Those that any run or scoring wrote, and those that were given, each with its database."""
    accounts = [own["settings"] for f, own in stored[RESULT].items() if f.name not in numbered]
    accounts += [own for own in stored[SCORING].values() if Path(own["run"]).name not in numbered]
    found = {(settings.write_db, table): None for table in settings.table}
    for own in accounts:
        url = own.get("write_db") or (own.get("data") if is_database(own.get("data")) else None)
        for table in filter(None, [own.get("write_table"), own.get("history_table")]):
            found[settings.write_db or url, table] = own.get("password_block")
    for (url, table), block in found.items():
        if url is None:
            raise InputError(f"Nothing says which database has {table!r}. Give --write-db.")
        given = {"write_db": url, "password_block": settings.password_block or block}
        yield SharedSettings.parse(given), table


def keep_newest(settings: SharedSettings) -> None:
    if settings.keep_runs:
        for folder in prune(settings.outputs, settings.keep_runs):
            logging.getLogger(__name__).info("Deleted %s, for --keep-runs.", folder)


def prune(outputs: str, keep: int) -> list[str]:
    """Delete all but the newest `keep` runs, and as many scorings. Return what was deleted.

    The live run stays too, as does any that awaits review, or that something kept depends on.
    """
    home = place(outputs)
    store, runs, scorings = store_of(home), _marked(home, RESULT), _marked(home, SCORING)
    kept = sorted(runs, key=lambda folder: runs[folder]["started"])[-keep:]
    kept += sorted(scorings, key=lambda folder: scorings[folder].get("scored", ""))[-keep:]
    pending = [folder for folder, own in runs.items() if own["status"] == "pending"]
    kept += [*pending, *store.read_each(home, UNFINISHED), *filter(None, [store.latest_in(home)])]
    users = [*(scorings[f] for f in kept if f in scorings), *_marked(home, CAMPAIGN).values()]
    needed = [own["run"] for own in users]
    needed += [changes["previous"] for f in pending if (changes := runs[f].get("changes"))]
    names = {Path(each).name for each in (*kept, *needed)}
    gone = [folder for folder in (*runs, *scorings) if folder.name not in names]
    with plain_disk_errors():
        for folder in gone:
            store.remove(folder)
    return [*map(shown, gone)]
