"""`segmentry inspect`: how a source is read, without Prefect."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rich.console import Console
from rich.tree import Tree

from segmentry.skills.display.terminal import grid, plain, say
from segmentry.skills.errors import InputError
from segmentry.skills.reading import sql
from segmentry.skills.reading.join_graph import Relation
from segmentry.skills.reading.meaning.account import draft_of
from segmentry.skills.reading.roles import Roles
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.planner import data_span
from segmentry.skills.segmentation.fit.features import (
    profile_table,
    read_source,
    roles_in,
)
from segmentry.skills.segmentation.precedent import Precedent
from segmentry.skills.storage.files import write_whole
from segmentry.skills.words import figure
from segmentry.tasks.access import password_for
from segmentry.tasks.settings import Settings
from segmentry.tasks.workspace import Workspace, plain_disk_errors, work_root


def inspect_source(
    settings: Settings, draft: Path | None = None
) -> tuple[dict[str, Any], InputError | None]:
    """Return the reading, and what would stop a run: the columns are worth seeing even then."""
    if draft and draft.exists():
        raise InputError(f"--draft {draft} exists, and may hold your edits. Give a new name.")
    with (
        plain_disk_errors(),
        TemporaryDirectory(dir=work_root(settings.work_dir)) as scratch,
        sql.connect(Path(scratch), settings.memory_limit) as db,
    ):
        precedent = Precedent(settings, None)
        if draft and settings.model:
            table = _as_a_model_reads_it(db, settings, Path(scratch))
        elif settings.model:
            raise InputError("inspect asks --model only to write a dictionary. Add --draft FILE.")
        else:
            table = read_source(db, precedent, Path(scratch), password_for(settings))
        try:
            roles = roles_in(db, table, precedent)
        except InputError as error:
            return _reading(table, None, None, [str(error)]), error
        entities, nameless = table.rows, 0
        if roles.entity:
            key = roles.entity_sql(table)
            entities, nameless = sql.row(
                db,
                f"SELECT count(DISTINCT {key}), count(*) - count({key}) FROM {table.relation}",
            )
        span = data_span(db, table, roles, None)
        if settings.features or draft:
            data = profile_table(db, table, precedent)
        if draft:
            levels = {n: own for d in (data, *data.sides.values()) for n, own in d.levels.items()}
            write_whole(draft, draft_of(table, data.roles, levels).encode())
    warnings = [f"{nameless:,} row(s) name no entity, and will be set aside."] if nameless else []
    warnings += [*roles.warnings, *(span.warnings if span else [])]
    return _reading(table, roles, entities, warnings), None


def _as_a_model_reads_it(db: sql.Connection, settings: Settings, scratch: Path) -> Table:
    from segmentry.tasks.agent import AgentContext, Run
    from segmentry.tasks.decide import transcript, usage
    from segmentry.tasks.segmentation.meaning import Drafter

    run = Run(settings=settings, workspace=Workspace(folder=scratch), fingerprint="")
    context = AgentContext(run, "DatasetExaminer", scratch / "stage")
    drafter = Drafter(context, Precedent(settings, None))
    table = drafter.read(db, scratch)
    if settings.show_prompts:
        say(transcript(run), error=True)
    refused = [f"In the model's draft, {said}" for said in drafter.refused]
    return table.but(warnings=table.warnings + context.issues + usage(run)[1] + refused)


def _reading(
    table: Table, roles: Roles | None, entities: int | None, warnings: list[str]
) -> dict[str, Any]:
    columns = {}
    for column in table.columns:
        kind = "id" if roles and column.name == roles.entity else column.type
        shown = {"min", "max", "mean"} if kind in ("number", "time") else set()
        facts = column.model_dump(
            mode="json",
            include={"form", "missing", "unreadable", "distinct", *shown},
            exclude_none=True,
        )
        columns[column.name] = {"type": kind, **facts} | table.dictionary.column(
            column.name
        ).meaning
    return {
        "read_as": table.source,
        "rows": table.rows,
        "rows_set_aside": table.set_aside,
        "kind": roles.kind if roles else None,
        "entities": entities,
        "roles": {
            "entity": roles.entity if roles else None,
            "time": roles.time if roles else None,
            "value": roles.value_name if roles else None,
            "order": roles.order if roles else None,
            "text": roles.text if roles else None,
            **{
                role: list(getattr(roles, role, []))
                for role in ("categories", "measures", "attributes")
            },
        },
        "reasons": roles.reasons if roles else {},
        "questions": [
            {"finding": q.text, "answers": q.answers, "open": not q.taken}
            for q in table.interpretation.told
        ],
        "relations": [relation.model_dump() for relation in table.relations],
        "warnings": table.warnings + warnings,
        "columns": columns,
    }


def show_reading(reading: dict[str, Any]) -> None:
    say(f"{reading['rows']:,} rows, read as {reading['read_as']}.", "bold")
    table = grid("Column", "Type", "Missing", "Distinct", "Range", "Written as")
    for name, column in reading["columns"].items():
        ends = [column[end] for end in ("min", "max") if end in column]
        span = " to ".join(end[:10] if isinstance(end, str) else figure(end) for end in ends)
        counts = (f"{column[count]:,}" for count in ("missing", "distinct"))
        kind = "bookkeeping" if column.get("role") == "bookkeeping" else column["type"]
        table.add_row(plain(name), kind, *counts, span, plain(column["form"]))
    Console().print(table)
    if reading["kind"]:
        kind = "A log of events" if reading["kind"] == "events" else "A table with a row each"
        say(f"{kind}, for {reading['entities']:,} entities.", "bold")
        for role, columns in reading["roles"].items():
            why = reading["reasons"].get(role)
            if columns or why:
                chosen = ", ".join(columns) if isinstance(columns, list) else columns or "none"
                say(f"  {role}: {chosen}" + (f" ({why})" if why else ""))
    if relations := [Relation(**each) for each in reading["relations"]]:
        branches = {relations[0].via: (tree := Tree(plain(relations[0].via, "bold")))}
        for join in relations:
            said = plain(join.table, "bold") + plain(
                f", {join.rows:,} rows: {join.in_words()}", "not bold"
            )
            branches[join.table] = branches[join.via].add(said)
        Console().print(tree)
    for warning in reading["warnings"][: None if reading["kind"] else -1]:
        say(f"Warning: {warning}", "yellow")
