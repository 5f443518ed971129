"""A conversation on disk: its history, its slots, and the files that those refer to."""

import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.storage.files import copy, read_json, write_json
from segmentry.tasks.supervision.settings import AskSettings
from segmentry.tasks.supervision.work import Slots, Step, Work

FORMAT_VERSION = 1
THREAD, FILES = "thread.json", "files"


class Entry(Frozen):
    """One step of the history."""

    request: str
    step: Step
    said: str
    statistics: str
    finding: str
    pictures: list[Path]
    sources: list[str]
    empty: bool

    @classmethod
    def of(cls, request: str, step: Step, work: Work) -> "Entry":
        return cls(
            request=request,
            step=step.but(operation=work.operation),
            said=work.message.what_was_done,
            pictures=work.pictures,
            **work.model_dump(include={"statistics", "finding", "sources", "empty"}),
        )

    def for_model(self) -> dict[str, Any]:
        told = {"worker": self.step.worker, "task": self.step.task, "result": self.said}
        return told | {"statistics": self.statistics, "empty": self.empty}


class Thread(Frozen):
    format_version: int = FORMAT_VERSION
    sources: dict[str, Any] = {}  # noqa: RUF012 (the settings that later requests need not repeat)
    data_stamp: str = ""  # changes when the data does
    slots: Slots = Slots()
    history: list[Entry] = []  # noqa: RUF012


@contextmanager
def open_thread(settings: AskSettings) -> Iterator[tuple[Thread, Callable[[Thread, Path], None]]]:
    """Yield the thread, and a function that saves it with those of its files that lie in a folder.

    With no --thread, it is empty and is not saved.
    """
    if settings.thread is None:
        yield Thread(), lambda thread, scratch: None
        return
    folder = (Path(settings.outputs).expanduser() / "threads" / settings.thread).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another request is using the thread {settings.thread!r}. Wait for it."
        ) from None
    try:
        yield _read(folder), lambda thread, scratch: _write(thread, scratch, folder)
    finally:
        lock.release()


def _read(folder: Path) -> Thread:
    if not (folder / THREAD).exists():
        return Thread()
    try:
        stored = read_json(folder / THREAD)
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"The thread in {folder} was saved by a later Segmentry. Upgrade it.")
        thread = Thread.model_validate(stored).model_dump()
        return Thread.model_validate(
            _moved(thread, lambda p: p if p.is_absolute() else (folder / p).resolve(strict=True))
        )
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"The thread in {folder} is damaged. Restore it, or start another."
        ) from error


def _write(thread: Thread, scratch: Path, folder: Path) -> None:
    """New files first and old ones last, so that a crash leaves one whole thread or the other."""
    homes: dict[Path, Path] = {}

    def keep(path: Path) -> Path:
        if path not in homes and path.is_relative_to(folder.resolve()):
            homes[path] = path.relative_to(folder.resolve())
        elif path not in homes and path.is_relative_to(scratch):
            homes[path] = Path(FILES, secrets.token_hex(4), path.name)
            copy(path, folder / homes[path])
        return homes.get(path, path)

    write_json(folder / THREAD, _moved(thread.model_dump(), keep))
    used = {home.parts[1] for home in homes.values()}
    for place in (folder / FILES).glob("*"):
        if place.name not in used:
            shutil.rmtree(place)


def _moved(value: Any, move: Callable[[Path], Path]) -> Any:
    if isinstance(value, dict):
        return {key: _moved(item, move) for key, item in value.items()}
    if isinstance(value, list):
        return [_moved(item, move) for item in value]
    return move(value) if isinstance(value, Path) else value
