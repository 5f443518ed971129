"""A run's folder appears whole, or is plainly unfinished, on a disk or in a bucket."""

import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from segmentry.skills.errors import InputError
from segmentry.skills.storage import bucket
from segmentry.skills.storage.bucket import LATEST, UNFINISHED
from segmentry.skills.storage.files import read_json
from segmentry.skills.stores import place, shown, url_of

RESULT = "result.json"
_STAGING = ".staging"


def new_folder(outputs: str, prefix: str = "run") -> Path:
    return place(outputs) / f"{prefix}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def status_of(folder: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(read_json(folder / RESULT)["status"])
    return None


def require_free(folder: Path) -> None:
    """Refuse a folder that holds anything but the remains of an interrupted run."""
    if url_of(folder):
        return  # its claim will tell
    status = status_of(folder)
    if (folder / UNFINISHED).exists() and status in (None, "pending"):
        return
    if status == "pending":
        raise InputError(f"{folder} awaits review. Finish it with: segmentry review {folder}")
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        content = "a finished run, which is never overwritten" if status else "other files"
        raise InputError(f"{folder} holds {content}. Give --out a new folder.")


@contextmanager
def claimed(folder: Path, reopen: bool = False) -> Iterator[None]:
    """Hold a folder for one run. If that run delivers nothing, leave nothing.

    On a disk, `UNFINISHED` is present and locked meanwhile.
    """
    if not reopen:
        (bucket.claim if url_of(folder) else require_free)(folder)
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
        bucket.release(folder)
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
    if url_of(folder):
        bucket.publish(folder, staging, files, gone)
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
    pointer: Path | None = (folder.resolve().parent / LATEST).resolve()
    if url_of(folder) and (pointer := bucket.latest_in(folder.parent)) and pointer != folder:
        bucket.fetch(pointer)
    return pointer if pointer and pointer != folder.resolve() and status_of(pointer) else None


def point_latest(folder: Path, regardless: bool = False) -> None:
    """Point `latest`, beside the folder, at it. Of two runs at once, the later to start wins."""
    folder = folder.resolve()
    pointer, started = folder.parent / LATEST, read_json(folder / RESULT)["started"]
    if url_of(folder):
        bucket.point_latest(folder, started, regardless)
        return
    if pointer.exists() and not pointer.is_symlink():
        return  # the user's own
    live = None if regardless else latest_beside(folder)
    if live and read_json(live / RESULT)["started"] > started:
        return
    link = folder.parent / f".{LATEST}-{secrets.token_hex(4)}"
    link.symlink_to(folder.name, target_is_directory=True)
    link.replace(pointer)


def find_run(name: str, *homes: Path) -> Path | None:
    """A run's folder on this disk, from its path or URL, or from its name in one of `homes`."""
    places = [home / name for home in homes if "://" not in name]
    places.insert(len(places) if name == LATEST else 0, place(name))
    return next(filter(None, map(_found, places)), None)


def _found(path: Path) -> Path | None:
    named = path.is_symlink()
    if url_of(path):
        pointed = bucket.latest_in(path.parent) if path.name == LATEST else None
        if bucket.fetch(pointed or path):
            return pointed or path
        named = pointed is not None
    elif path.is_dir():
        return path.resolve()
    if named:
        raise InputError(
            f"{shown(path)} names a run that is gone. Restore it, or delete that pointer."
        )
    return None
