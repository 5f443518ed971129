"""A run's folder in a bucket, which has no links, renames or locks.

Only the writing of one object is atomic. So while a folder is written it holds `UNFINISHED`: an
archive of what it was before, which is what a reader gets until that object is deleted.
"""

import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from segmentry.skills.errors import InputError
from segmentry.skills.storage.store import LATEST, UNFINISHED
from segmentry.skills.stores import make_folder, opened, shown

APPROVED = "approved"  # beside the runs: an empty object for each, named by its start
_marked: set[Path] = set()  # folders whose UNFINISHED we wrote, or have taken over


def _put(store: Any, key: str, content: bytes | Path, mode: str = "overwrite") -> None:
    make_folder(store, key.rpartition("/")[0])
    if isinstance(content, Path):
        store.put_file(str(content), key)
    else:
        store.pipe_file(key, content, mode=mode)


def _get(store: Any, key: str) -> bytes | None:
    with suppress(FileNotFoundError):
        return bytes(store.cat_file(key))
    return None


def _mark(store: Any, key: str, folder: Path) -> None:
    archive = BytesIO()
    with ZipFile(archive, "w") as before:
        for path in folder.rglob("*"):
            name = path.relative_to(folder)
            if path.is_file() and name.parts[0] != UNFINISHED and not name.parts[0].startswith("."):
                before.write(path, name)
    try:
        _put(
            store,
            f"{key}/{UNFINISHED}",
            archive.getvalue(),
            "overwrite" if folder in _marked else "create",
        )
    except FileExistsError:
        raise InputError(
            f"Another run is writing {shown(folder)}. Try again when it is done."
        ) from None
    _marked.add(folder)


def claim(folder: Path) -> None:
    """Take an empty folder. This also shows, before any work, that we may write there."""
    with opened(folder) as (store, key):
        if any(not name.endswith("/") for name in store.find(key)):
            raise InputError(
                f"{shown(folder)} is not empty, and is never overwritten. Give --out a new folder."
            )
        shutil.rmtree(folder, ignore_errors=True)
        _mark(store, key, folder)


def release(folder: Path) -> None:
    """If nothing was written since the claim, leave nothing."""
    if folder in _marked:
        _marked.remove(folder)
        with suppress(InputError), opened(folder) as (store, key):
            if len(store.find(key)) == 1:
                store.rm_file(f"{key}/{UNFINISHED}")


def fetch(folder: Path) -> bool:
    """Bring a folder's last whole state to its mirror. Return whether there is such a folder."""
    with opened(folder) as (store, key):
        names = [
            n for n in store.find(f"{key}/") if not n.endswith("/") and ".." not in n.split("/")
        ]
        before = _get(store, f"{key}/{UNFINISHED}") if names else None
        shutil.rmtree(folder, ignore_errors=True)
        if before is not None:
            folder.mkdir(parents=True)
            ZipFile(BytesIO(before)).extractall(folder)
            _marked.add(folder)
        for name in names if before is None else ():
            (path := folder / name.removeprefix(f"{key}/")).parent.mkdir(
                parents=True, exist_ok=True
            )
            store.get_file(name, str(path))
    return bool(names)


def publish(folder: Path, staging: Path, files: Sequence[Path], gone: Collection[str]) -> None:
    """Upload `files` in their order. The mirror still has the state that they replace."""
    last = files[-1].name
    with opened(folder) as (store, key):
        known = (folder / last).read_bytes() if (folder / last).exists() else None
        interrupted = folder in _marked and store.exists(f"{key}/{UNFINISHED}")
        if not interrupted and _get(store, f"{key}/{last}") != known:
            raise InputError(
                f"{shown(folder)} was changed from elsewhere meanwhile, and stays as it now is."
            )
        _mark(store, key, folder)
        for path in files:
            _put(store, f"{key}/{path.relative_to(staging)}", path)
        store.rm_file(f"{key}/{UNFINISHED}")
        _marked.remove(folder)
        for name in (name for name in gone if (folder / name).exists()):
            store.rm_file(f"{key}/{name}")


def read_each(home: Path, name: str) -> dict[Path, bytes]:
    with opened(home) as (store, key):
        found = store.glob(f"{key}/*/{name}")
        return {home / path.split("/")[-2]: bytes(store.cat_file(path)) for path in found}


def remove(folder: Path) -> None:
    with opened(folder) as (store, key):
        marks = store.glob(f"{key.rpartition('/')[0]}/{APPROVED}/*")
        own = [mark for mark in marks if mark.rpartition("/")[2].partition("_")[2] == folder.name]
        for name in (*own, *store.find(f"{key}/")):
            store.rm_file(name)
    shutil.rmtree(folder, ignore_errors=True)


def latest_in(home: Path) -> Path | None:
    with opened(home) as (store, key):
        name = _get(store, f"{key}/{LATEST}")
    return None if name is None else home / Path(name.decode().strip()).name


def point_latest(folder: Path, started: str, regardless: bool = False) -> None:
    """Whoever writes looks again afterwards, so two at once end on the one that started later."""
    with opened(folder.parent) as (store, key):
        own = f"{started.replace(':', '')}_{folder.name}"
        _put(store, f"{key}/{APPROVED}/{own}", b"")
        for other in store.ls(f"{key}/{APPROVED}", detail=False) if regardless else ():
            if other.rpartition("/")[2] > own:
                store.rm_file(other)
        written = None
        while (newest := max(store.ls(f"{key}/{APPROVED}", detail=False))) != written:
            _put(store, f"{key}/{LATEST}", newest.rpartition("/")[2].partition("_")[2].encode())
            written = newest
