"""The store of runs on a disk, where `latest` is a link."""

import secrets
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from segmentry.skills.errors import InputError
from segmentry.skills.storage.files import read_json
from segmentry.skills.storage.store import LATEST, RESULT, UNFINISHED, status_of


def claim(folder: Path) -> None:
    """Refuse a folder that holds anything but the remains of an interrupted run."""
    status = status_of(folder)
    if (folder / UNFINISHED).exists() and status in (None, "pending"):
        return
    if status == "pending":
        raise InputError(f"{folder} awaits review. Finish it with: segmentry review {folder}")
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        content = "a finished run, which is never overwritten" if status else "other files"
        raise InputError(f"{folder} holds {content}. Give --out a new folder.")


def release(folder: Path) -> None:
    """The lock on the folder was the whole claim."""


def fetch(folder: Path) -> bool:
    return folder.is_dir()


def publish(folder: Path, staging: Path, files: Sequence[Path], gone: Collection[str]) -> None:
    """Moving the files into the folder is all that it takes."""


def read_each(home: Path, name: str) -> dict[Path, bytes]:
    return {path.parent: path.read_bytes() for path in home.glob(f"*/{name}")}


def remove(folder: Path) -> None:
    shutil.rmtree(folder)


def latest_in(home: Path) -> Path | None:
    pointer = home / LATEST
    return pointer.resolve() if pointer.is_symlink() or pointer.is_dir() else None


def point_latest(folder: Path, started: str, regardless: bool) -> None:
    pointer, live = folder.parent / LATEST, latest_in(folder.parent)
    if pointer.exists() and not pointer.is_symlink():
        return  # the user's own
    if (
        live
        and status_of(live)
        and not regardless
        and read_json(live / RESULT)["started"] > started
    ):
        return
    link = folder.parent / f".{LATEST}-{secrets.token_hex(4)}"
    link.symlink_to(folder.name, target_is_directory=True)
    link.replace(pointer)
