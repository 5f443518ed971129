"""loader: find, list and load files; or a database's table, or a run's entities."""

import re
from pathlib import Path
from typing import Literal

from segmentry.skills.errors import InputError, NotUnderstood, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.reading.dictionary.entries import Dictionary
from segmentry.skills.reading.meaning import loading
from segmentry.skills.reading.related.catalogue import Catalogue
from segmentry.skills.reading.table import Hints
from segmentry.skills.stores import is_database
from segmentry.skills.team.analysis import finding
from segmentry.skills.team.analysis.display import preview, size_of
from segmentry.skills.team.analysis.labelling import with_segments
from segmentry.skills.team.analysis.relating import load_related
from segmentry.skills.team.analysis.sheet import Sheet, load_sheet, table_name
from segmentry.skills.team.requests.lexicon import KEYWORDS
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.symbols import PATH
from segmentry.skills.words import counted, singular, vocabulary, words
from segmentry.tasks.access import password_for
from segmentry.tasks.agent import agent
from segmentry.tasks.supervision.sources import open_segments
from segmentry.tasks.supervision.work import (
    AgentContext,
    Slots,
    Step,
    Work,
    finished,
    operation_for,
)
from segmentry.tasks.team.rows import sandbox_of, unused
from segmentry.tasks.team.sql import database_of, table_meant

_LOADING = r"(?:re)?load|import|ingest|open|read|use|switch|start (?:again|over)|reset"
_OF_FILES = vocabulary(
    "files folder directory datasets available search named called under find ls"
)
_FORMATS = {"csv": ".csv", "csvs": ".csv", "parquet": ".parquet", "excel": ".xls", "json": ".json"}


class Load(Frozen):
    action: Literal["load", "list"]
    path: str | None = None  # None for the data that was given
    table: str | None = None  # of the database
    words: list[str] = []  # noqa: RUF012 (that a listed file's name holds)
    aside: bool = False  # for a join: the working table stays


@agent("loader", "Reading the data")
def load(context: AgentContext, step: Step, slots: Slots) -> Work:
    settings, box = context.settings, sandbox_of(context)
    named = finding.paths_in(settings.request or "", settings.data)

    def check(order: Load) -> None:
        roots = [Path(path).resolve() for path in (*named, settings.data) if path]
        if order.path and not any(Path(order.path).resolve().is_relative_to(r) for r in roots):
            raise InputError(f"{order.path!r} is not a file that the user named.")

    def by_rule() -> Load:
        order = _given(context, step) if step.implied else _by_rule(context, step)
        if step.decided_by == "model":
            check(order)
        return order

    ask = "Which file is to be loaded, or which folder listed?"
    order = operation_for(context, step, Load, by_rule, ask, {"named": named}, check)
    if order.action == "list":
        folder = Path(order.path) if order.path else finding.home_of(settings.data)
        found = finding.listing_of(folder, order.words)
        if found.empty:
            hint = "Name another folder, or fewer words."
            return finished(slots, order, "No data file was found.", notes=[hint], empty=True)
        sheet, done = box.save(found, "files"), f"Found {counted(len(found), 'data file')}."
        return finished(slots, order, done, preview(box, sheet), files={"table": sheet.path})

    sheet, related, source, notes = _read(context, order, slots)
    slots = slots.having(others=slots.others | related | {sheet.name: sheet})
    slots = slots if order.aside else slots.having(related=related)
    done = f"Read {size_of(sheet)} from {source}."
    if order.aside:
        return finished(slots, order, done, notes=notes)
    shown = {} if step.implied else {"table": sheet.path}
    body = "" if step.implied else preview(box, sheet)
    return finished(slots.working_on(sheet), order, done, body, notes=notes, files=shown)


def _given(context: AgentContext, step: Step) -> Load:
    """The data of the settings. Of a database, the table that the step is about."""
    settings = context.settings
    if settings.data or not settings.db:
        return Load(action="load")
    table = table_meant(step.task, database_of(context).schema(), settings.table)
    return Load(action="load", table=table)


def _by_rule(context: AgentContext, step: Step) -> Load:
    settings, phrase = context.settings, Phrase(step.task)
    paths = finding.paths_in(step.task, settings.data)
    if not phrase.take(_LOADING):
        formats = [_FORMATS[word] for word in words(step.task) if word in _FORMATS][:1]
        about = re.search(
            r"(?:named|called|about|matching|containing|with) ['\"]?([\w.-]+)", step.task
        )
        hints = [about[1]] if about and about[1].lower() not in KEYWORDS else []
        folder = next((path for path in paths if Path(path).is_dir()), None)
        files = [Path(path).name for path in paths if path != folder]
        if not folder and (lost := re.search(r"\S*\w/\S*", step.task)) and not files:
            raise InputError(f"The folder {lost[0].rstrip('?.,')} was not found. Check its path.")
        return Load(action="list", path=folder, words=files[:1] or formats + hints)
    if paths:
        phrase.discard(rf"{PATH}|'\d+|instead")
        phrase.text = " ".join(w for w in phrase.text.split() if w not in words(paths[0]))
        unused(phrase)
        return Load(action="load", path=paths[0])
    if settings.db and not settings.data:
        return _given(context, step)
    generic = KEYWORDS | _OF_FILES | {"original"}
    wanted = [singular(word) for word in words(phrase.spoken(phrase.text)) if word not in generic]
    if not wanted:
        return Load(action="load")
    nearby = finding.data_files(finding.home_of(settings.data))
    fitting = [path for path in nearby if all(word in path.name.lower() for word in wanted)]
    if len(fitting) != 1:
        found = f" These fit: {listing(path.name for path in fitting)}." * bool(fitting)
        raise NotUnderstood(
            f"It is not clear which file {step.task!r} means. Give its path.{found}"
        )
    return Load(action="load", path=str(fitting[0]))


def _read(
    context: AgentContext, order: Load, slots: Slots
) -> tuple[Sheet, dict[str, Sheet], str, list[str]]:
    """The table, those that are related to it, its source in words, and notes."""
    settings, box = context.settings, sandbox_of(context)
    source = order.path or (settings.db if order.table else settings.data)
    run = open_segments(slots.run) if slots.run else None
    if source is None and run is None:
        raise InputError("There is no data to load. Give --data FILE, or name a file.")
    if source is None and run:
        entities = box.describe(run.folder / "features.parquet", "entities")
        said = run.plan.roles.dictionary
        columns = [column.but(entry=said.column(column.name)) for column in entities.columns]
        entities = entities.but(columns=columns)
        return with_segments(box, entities, run.folder, "entity"), {}, "the run's features", []
    source = str(source)
    hints = settings.hints() if source == settings.data else Hints(table=order.table)
    name = table_name(order.table or (settings.table or "query" if is_database(source) else source))
    with sql.connect(context.folder, settings.memory_limit) as db:
        own = source == settings.data
        inherited = run.plan.interpretation.dictionary if run and own else Dictionary()
        given = loading.load(db, settings.dictionary if own else [], inherited, context.folder)
        password = password_for(settings)
        if own and settings.related:
            catalogue = Catalogue(db, source, hints, settings.related, context.folder, password)
            related, notes = load_related(catalogue, given, settings.join)
            sheet = related.pop(catalogue.given).but(name=name)
        else:
            sheet, table = load_sheet(db, source, hints, name, context.folder, password, given)
            related, notes = {}, list(table.warnings)
    sheet = sheet.but(origin=finding.origin_of(source))
    if run and not order.aside and (entity := run.plan.roles.entity) in sheet.names:
        sheet = with_segments(box, sheet, run.folder, entity)
        notes.append(f"The run's segments were added, by {entity}.")
    return sheet, related, f"the table {name}" if is_database(source) else Path(source).name, notes
