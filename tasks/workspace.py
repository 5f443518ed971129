"""Where a run keeps its work: finished stages, paid-for replies, and the journal.

A workspace is named after the data's content and the settings, and outlives a crash. The same run,
started again, finds its finished stages there. It is deleted once the run has an outcome.
"""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel
from pydantic_core import to_json

from segmentry.skills.errors import InputError, StoreError
from segmentry.skills.frozen import Frozen
from segmentry.skills.storage.files import read_json, write_json

ABANDONED_AFTER_SECONDS = 14 * 86_400
Record = TypeVar("Record", bound=BaseModel)


def digest(*parts: Any) -> str:
    return hashlib.sha256(to_json(parts)).hexdigest()[:20]


class Workspace(Frozen):
    folder: Path

    def record(self, entry: BaseModel) -> None:
        """Append to this run's journal, which holds a list for each type of entry."""
        self._append(type(entry).__name__, entry)

    def replay(self, stage: Path) -> None:
        """Append the entries that a reused stage made when it ran."""
        for path in sorted((stage / "journal").glob("*/*.json")):
            self._append(path.parent.name, read_json(path) | {"reused": True})

    def _append(self, kind: str, entry: Any) -> None:
        shelf = self.folder / "journal" / kind
        write_json(shelf / f"{len(list(shelf.glob('*.json'))):05}.json", entry, indent=None)

    def records(self, kind: type[Record]) -> list[Record]:
        paths = sorted((self.folder / "journal" / kind.__name__).glob("*.json"))
        return [kind.model_validate_json(path.read_bytes()) for path in paths]


def work_root(work_dir: str | None) -> Path:
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect"))
    root = (Path(work_dir) / "segmentry-work" if work_dir else home / "segmentry-work").expanduser()
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds copies of the data
    except OSError as error:
        raise InputError(f"{root} cannot be written: {error.strerror}. Set --work-dir.") from error
    return root.absolute()


def cache_root(work_dir: str | None) -> Path:
    """For what can be rebuilt, and is worth keeping from one run to the next."""
    root = work_root(work_dir).with_name("segmentry-cache")
    root.mkdir(mode=0o700, exist_ok=True)
    return root


@contextmanager
def open_workspace(work_dir: str | None, key: str) -> Iterator[Workspace]:
    root = work_root(work_dir)
    _remove_abandoned(root)
    for copy in count():  # the same run twice at once works in two places
        folder = root / f"{key}-{copy}"
        with suppress(Timeout):
            lock = FileLock(root / f"{folder.name}.lock", timeout=0)
            lock.acquire()
            break
    worth_keeping = True
    try:
        shutil.rmtree(folder / "journal", ignore_errors=True)
        folder.mkdir(exist_ok=True)
        yield Workspace(folder=folder)
        worth_keeping = False
    except InputError as error:
        worth_keeping = isinstance(error, StoreError) or (folder / "replies").exists()
        raise
    finally:
        if not worth_keeping:
            _remove(folder)
        lock.release()


@contextmanager
def plain_disk_errors() -> Iterator[None]:
    """A full disk or a locked file is the user's to cure. Finished stages stay for the next try."""
    import duckdb

    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise InputError("DuckDB ran out of memory. Raise --memory-limit.") from error
    except (OSError, duckdb.IOException) as error:
        if not re.search("No space|quota|too large|Permission denied|Read-only", str(error)):
            raise
        raise InputError(
            f"A file could not be read or written: {str(error).splitlines()[0]}. Free some space "
            "or mend the permissions, or set --out or --work-dir; then run again."
        ) from error


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.with_name(f"{folder.name}.lock").unlink(missing_ok=True)


def _remove_abandoned(root: Path) -> None:
    for folder in root.iterdir():
        with suppress(OSError):  # in use, or just removed by another run
            if folder.is_dir() and time.time() - folder.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                with FileLock(root / f"{folder.name}.lock", timeout=0):
                    _remove(folder)
