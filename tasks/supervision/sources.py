"""Settle what a request works on: what it was given, else what its thread or replay remembers."""

import re
from pathlib import Path
from typing import Any

from segmentry.skills.errors import InputError
from segmentry.skills.microscopy.images.choices import NANOMETRES
from segmentry.skills.options import Reading
from segmentry.skills.reading import sources
from segmentry.skills.reading.choices import is_line
from segmentry.skills.segmentation.runs.stored import StoredRun, open_run
from segmentry.skills.storage.folder import find_run
from segmentry.skills.stores import is_database
from segmentry.skills.team.analysis.finding import origin_of
from segmentry.tasks.supervision.settings import SCALE_BAR, AskSettings
from segmentry.tasks.supervision.thread import Thread
from segmentry.tasks.workspace import digest

READING = frozenset({*Reading.model_fields, "dictionary", "related", "join"})
PATHS = ("data", "dictionary", "image", "weights", "cifs", "cif", "papers")
SCALES = frozenset({"pixel_size", "scale_bar"})
OF_THE_IMAGE = SCALES | {"box", "polarity", "elements", "channel"}
REMEMBERED = READING | OF_THE_IMAGE | {*PATHS, "db", "mlflow", "mlflow_ui", "method", "potential"}


def open_segments(folder: Path) -> StoredRun:
    """A run can be questioned before it is approved."""
    return open_run(folder, ("approved", "best_effort", "pending"))


def remembered(settings: AskSettings) -> dict[str, Any]:
    """The sources, spelled so that they hold from any directory."""
    kept = settings.model_dump(include=settings.model_fields_set & REMEMBERED, exclude_none=True)
    return {name: _anchored(name, value) for name, value in kept.items() if value != []}


def _anchored(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_anchored(name, item) for item in value]
    if isinstance(value, str) and value.startswith("sqlite:///"):
        return f"sqlite:///{Path(value.removeprefix('sqlite:///')).absolute()}"
    if name == "related" and Path(value).expanduser().exists():  # and is no table of a database
        return str(Path(value).expanduser().absolute())
    is_path = name in PATHS and not (is_database(value) or is_line(value) or value == "none")
    return str(Path(value).expanduser().absolute()) if is_path else value


def continuing(settings: AskSettings, thread: Thread) -> tuple[AskSettings, Thread]:
    """Data that is given again, unchanged, keeps the work that was done on it."""
    given, earlier, slots = remembered(settings), thread.sources, thread.slots
    if bar := re.search(SCALE_BAR, settings.request or ""):
        given["scale_bar"] = float(bar["length"]) * NANOMETRES[bar["unit"].lower()]
    if given.keys() & SCALES:
        earlier = {name: value for name, value in earlier.items() if name not in SCALES}
    if any(name in given and given[name] != earlier.get(name) for name in ("data", "db")):
        earlier = {name: value for name, value in earlier.items() if name not in READING}
    if "image" in given and given["image"] != earlier.get("image"):  # another specimen
        earlier = {name: value for name, value in earlier.items() if name not in OF_THE_IMAGE}
        slots = slots.having(cif=None)
    if "image" in given or "channel" in given:
        slots = slots.having(images=[])
    if "cif" in given:
        slots = slots.having(cif=Path(given["cif"]))
    stamp = _stamp(earlier | given) if given.keys() & (READING | {"db"}) else thread.data_stamp
    origins = {origin_of(given.get("data", "")), slots.table.origin if slots.table else ""} - {""}
    if stamp != thread.data_stamp or len(origins) > 1:  # or a request has loaded another file since
        slots = slots.having(table=None, result=None)
    if settings.run:
        folder = find_run(settings.run, Path(settings.outputs))
        if folder is None:
            raise InputError(f"The run {settings.run} was not found. Give its folder, or 'latest'.")
        slots = slots.having(run=open_segments(folder).folder)
    merged = AskSettings.parse(settings.model_dump(exclude_unset=True) | earlier | given)
    slots = slots.having(result_is_fresh=False)
    return merged, thread.but(sources=remembered(merged), data_stamp=stamp, slots=slots)


def _stamp(given: dict[str, Any]) -> str:
    data = given.get("data")
    is_there = data and not is_database(data) and not Path(data).is_dir()
    files = [path.stat() for path in sources.files_of(data)] if data and is_there else []
    dictionaries = [Path(entry) for entry in given.get("dictionary", []) if not is_line(entry)]
    files += [path.stat() for path in dictionaries if path.is_file()]
    for entry in map(Path, given.get("related", [])):
        files += [path.stat() for path in (entry, *sorted(entry.rglob("*"))) if path.is_file()]
    reading = {name: value for name, value in sorted(given.items()) if name in READING | {"db"}}
    return digest(reading, [(file.st_size, file.st_mtime_ns) for file in files])
