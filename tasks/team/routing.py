"""The data team's routing rules: the request's words, and what is at hand."""

import re
from pathlib import Path

from segmentry.skills.errors import InputError
from segmentry.skills.team.analysis.finding import origin_of, paths_in
from segmentry.skills.team.analysis.sheet import Sheet, table_name
from segmentry.skills.team.requests import routes
from segmentry.skills.team.requests.clauses import sql_in
from segmentry.skills.team.requests.reshapes import JOINING
from segmentry.skills.team.requests.routes import (
    APPLYING,
    MOVING,
    SEGMENTS,
    asks_for_schema,
    worker_for,
)
from segmentry.skills.team.requests.tables import table_for
from segmentry.tasks.supervision.settings import AskSettings
from segmentry.tasks.supervision.work import Slots, Step, files_named
from segmentry.tasks.team.rows import NO_DATA, builds_on_result

NEED_A_TABLE = ("wrangler", "cleaner", "explorer", "charter", "features", "modeler", "segmenter")


def route(task: str, slots: Slots, settings: AskSettings) -> str | None:
    sheet = table_for(task, slots.table, slots.beside) if slots.table else slots.result
    worker = worker_for(task, sheet.columns, sheet.name) if sheet else worker_for(task)
    if statement := sql_in(task):
        of_ours = sheet and re.search(r"\bfrom\s+\"?data\b", statement, re.I)
        return "sql" if settings.db and not of_ours else "wrangler"
    if slots.run and _is_about_segments(task, slots, worker):
        return "segmenter"
    if settings.db and worker in (None, "wrangler", "explorer", "loader") and asks_for_schema(task):
        return "sql" if not (settings.data and "column" in task.lower()) else worker
    is_query = slots.untouched and not settings.data and not builds_on_result(task, slots)
    return "sql" if settings.db and is_query and worker in (None, "wrangler") else worker


def _is_about_segments(task: str, slots: Slots, worker: str | None) -> bool:
    """Once a table has the segments as a column, its sums and filters are the wrangler's."""
    if re.search(MOVING, task, re.I) and re.search(rf"\b(who|{SEGMENTS})\b", task, re.I):
        return True
    if worker not in (None, "wrangler", "explorer"):
        return False
    if re.search(rf"\bwhy\b|\bdiffer|\bcompare (the )?({SEGMENTS})\b", task, re.I):
        return True
    labelled = slots.table and {"persona", "found_persona"} & set(slots.table.names)
    figures = worker == "wrangler" and not re.search(
        rf"\b(which|what) ({SEGMENTS}) (is|does)\b|\bthe ({SEGMENTS})\b", task, re.I
    )
    return re.search(rf"\b({SEGMENTS})\b", task, re.I) is not None and not (labelled and figures)


def before(step: Step, slots: Slots, settings: AskSettings) -> Step | None:
    """If data is missing, or the step names a file that is not loaded, the loader goes first."""
    if step.worker not in (*NEED_A_TABLE, None):
        return None
    named = [] if sql_in(step.task) or not step.worker else files_named(step.task, settings)
    named = [path for path in named if Path(path).is_file() or not Path(path).exists()]
    own = _subject(step, named, has_table=bool(slots.table or settings.data or settings.db))
    if own and not _holds(slots.table, own):
        return _loading(own, aside=False)
    if slots.table is None and not builds_on_result(step.task, slots) and _needs_rows(step, slots):
        if settings.data or (step.worker and (settings.db or slots.run)):
            return Step.needed(f"load the data for: {step.task}", "loader", "No table is loaded.")
        if step.worker and slots.result is None:
            raise InputError(NO_DATA)
    joined = [path for path in named if step.worker == "wrangler" and path != own]
    stale = [path for path in joined if not _holds(slots.others.get(table_name(path)), path)]
    return _loading(stale[0], aside=True) if stale else None


def _subject(step: Step, named: list[str], has_table: bool) -> str | None:
    """The file that a step works on, as opposed to one that it joins or makes predictions for."""
    if step.worker == "modeler":
        trains_on = re.search(r"\b(?:on|from|using|in) ['\"]?(\S+\.\w+)", step.task, re.I)
        named = [path for path in named if trains_on and Path(path).name == Path(trains_on[1]).name]
        return named[0] if named and not re.search(APPLYING, step.task, re.I) else None
    joins = re.search(rf"\b({JOINING})\b", step.task, re.I)
    return named[0] if named and not (joins and has_table and len(named) == 1) else None


def _holds(sheet: Sheet | None, path: str) -> bool:
    return sheet is not None and (sheet.name, sheet.origin) == (table_name(path), origin_of(path))


def _loading(path: str, aside: bool) -> Step:
    order = {"action": "load", "path": path, "aside": aside}
    return Step.needed(f"load {Path(path).name}", "loader", "The step names this file.", order)


def _needs_rows(step: Step, slots: Slots) -> bool:
    if step.worker == "segmenter" and slots.run:
        return routes.asks_to_segment(step.task)  # as opposed to a question about the run
    applies = step.worker == "modeler" and re.search(APPLYING, step.task, re.I)
    return not (applies and paths_in(step.task))
