"""The data team's routing rules: the request's words, and what is at hand."""

import re

from segmentry.skills.asking.clauses import sql_in
from segmentry.skills.asking.routes import SEGMENTS, asks_for_schema, worker_for
from segmentry.skills.errors import InputError
from segmentry.skills.sheets.finding import paths_in, table_name
from segmentry.tasks.conversation.settings import AskSettings
from segmentry.tasks.conversation.work import Slots, Step
from segmentry.tasks.team.rows import builds_on_result

NEED_A_TABLE = ("wrangler", "cleaner", "explorer", "charter", "features", "modeler", "segmenter")


def route(task: str, slots: Slots, settings: AskSettings) -> str | None:
    sheet = slots.table or slots.result
    worker = worker_for(task, sheet.columns, sheet.name) if sheet else worker_for(task)
    if statement := sql_in(task):
        of_ours = sheet and re.search(r"\bfrom\s+\"?data\b", statement, re.I)
        return "sql" if settings.db and not of_ours else "wrangler"
    if (
        slots.run
        and worker in (None, "wrangler", "explorer")
        and _is_about_segments(task, slots, worker)
    ):
        return "segmenter"
    if settings.db and worker in (None, "wrangler", "explorer", "loader") and asks_for_schema(task):
        return "sql" if not (settings.data and "column" in task.lower()) else worker
    is_query = slots.untouched and not settings.data and not builds_on_result(task, slots)
    return "sql" if settings.db and is_query and worker in (None, "wrangler") else worker


def _is_about_segments(task: str, slots: Slots, worker: str | None) -> bool:
    """Once a table has the segments as a column, its sums and filters are the wrangler's."""
    if re.search(rf"\bwhy\b|\bdiffer|\bcompare (the )?({SEGMENTS})\b", task, re.I):
        return True
    labelled = slots.table and any(
        name in slots.table.names for name in ("persona", "found_persona")
    )
    figures = worker == "wrangler" and not re.search(
        rf"\b(which|what) ({SEGMENTS}) (is|does)\b|\bthe ({SEGMENTS})\b", task, re.I
    )
    return re.search(rf"\b({SEGMENTS})\b", task, re.I) is not None and not (labelled and figures)


def before(step: Step, slots: Slots, settings: AskSettings) -> Step | None:
    """If data is missing, the loader goes first."""
    if step.worker not in (*NEED_A_TABLE, None):
        return None
    named = [] if sql_in(step.task) else paths_in(step.task, settings.data)
    if (
        slots.table is None
        and not builds_on_result(step.task, slots)
        and _needs_rows(step, slots, named)
    ):
        if settings.data or (step.worker and (settings.db or slots.run or named)):
            return Step(
                task=f"load the data for: {step.task}",
                worker="loader",
                why="No table is loaded.",
                implied=True,
            )
        if step.worker and slots.result is None:
            raise InputError(
                "There is no data to work on. Give --data FILE, --db URL or --run RUN."
            )
    unloaded = [path for path in named if table_name(path) not in slots.others]
    if step.worker == "wrangler" and unloaded and slots.table:
        return Step(
            task=f'also load "{unloaded[0]}"',
            worker="loader",
            why="The step names this file.",
            implied=True,
        )
    return None


def _needs_rows(step: Step, slots: Slots, named: list[str]) -> bool:
    if step.worker == "segmenter" and slots.run:
        return worker_for(step.task) == "segmenter"  # as opposed to a question about the run
    return not (step.worker == "modeler" and slots.model and named)
