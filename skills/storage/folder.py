"""A run's folder appears whole, or is plainly unfinished, on a disk or in a bucket."""

import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from segmentry.skills.errors import InputError
from segmentry.skills.storage import bucket, disk
from segmentry.skills.storage.files import read_json
from segmentry.skills.storage.store import LATEST, RESULT, UNFINISHED, Store, status_of
from segmentry.skills.stores import place, shown, url_of

_STAGING = ".staging"


def new_folder(outputs: str, prefix: str = "run") -> Path:
    return place(outputs) / f"{prefix}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def store_of(path: Path) -> Store:
    return bucket if url_of(path) else disk


def require_free(folder: Path) -> None:
    """An early refusal, where it costs nothing. A bucket's claim will tell."""
    if store_of(folder) is disk:
        disk.claim(folder)


@contextmanager
def claimed(folder: Path, reopen: bool = False) -> Iterator[None]:
    """Hold a folder for one run. If that run delivers nothing, leave nothing.

    On a disk, `UNFINISHED` is present and locked meanwhile.
    """
    if not reopen:
        store_of(folder).claim(folder)
    existed = folder.exists()
    lock = FileLock(folder / UNFINISHED, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is using {folder}. If it is paused, answer its form in the Prefect UI; "
            "or give --out a new folder."
        ) from None
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}. Change --out.") from error
    try:
        yield
    finally:
        shutil.rmtree(folder / _STAGING, ignore_errors=True)
        (folder / UNFINISHED).unlink(missing_ok=True)
        lock.release()
        store_of(folder).release(folder)
        if not existed and not any(folder.iterdir()):
            folder.rmdir()


@contextmanager
def staged(folder: Path, last: str = RESULT, gone: Collection[str] = ()) -> Iterator[Path]:
    """Yield a place to write; then move its files in, ending with the one that marks them whole.

    The files named in `gone` are then deleted.
    """
    staging = folder / _STAGING
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    yield staging
    files = sorted((p for p in staging.rglob("*") if p.is_file()), key=lambda p: p.name == last)
    store_of(folder).publish(folder, staging, files, gone)
    for path in files:
        with path.open("r+b") as stream:
            os.fsync(stream.fileno())
    for path in files:
        target = folder / path.relative_to(staging)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)
    shutil.rmtree(staging)
    for name in gone:
        (folder / name).unlink(missing_ok=True)


def latest_beside(folder: Path) -> Path | None:
    """The finished run that `latest`, beside the folder, names, if it is another."""
    folder, store = folder.resolve(), store_of(folder)
    live = store.latest_in(folder.parent)
    return live if live and live != folder and store.fetch(live) and status_of(live) else None


def point_latest(folder: Path, regardless: bool = False) -> None:
    """Point `latest`, beside the folder, at it."""
    folder = folder.resolve()
    store_of(folder).point_latest(folder, read_json(folder / RESULT)["started"], regardless)


def find_run(name: str, *homes: Path) -> Path | None:
    """A run's folder on this disk, from its path or URL, or from its name in one of `homes`."""
    places = [home / name for home in homes if "://" not in name]
    places.insert(len(places) if name == LATEST else 0, place(name))
    return next(filter(None, map(_found, places)), None)


def _found(path: Path) -> Path | None:
    store = store_of(path)
    pointed = store.latest_in(path.parent) if path.name == LATEST else None
    if store.fetch(pointed or path):
        return (pointed or path).resolve()
    if pointed or path.is_symlink():
        raise InputError(
            f"{shown(path)} names a run that is gone. Restore it, or delete that pointer."
        )
    return None
