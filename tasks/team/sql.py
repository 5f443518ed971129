"""sql: read a database's schema, write or take a query, and run it read-only."""

from functools import cache

import pandas as pd

from segmentry.skills.display.markdown import table
from segmentry.skills.errors import InputError, NotUnderstood, listing, nearest
from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.compiling import compiled
from segmentry.skills.team.analysis.querying import SAMPLED_ROWS, Database
from segmentry.skills.team.analysis.question import Query
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.requests.clauses import sql_in
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.queries import query_for
from segmentry.skills.team.requests.routes import asks_for_schema, worker_for
from segmentry.skills.words import counted, singular, words
from segmentry.tasks.access import password_for
from segmentry.tasks.agent import agent
from segmentry.tasks.supervision.work import (
    AgentContext,
    Slots,
    Step,
    Work,
    finished,
    operation_for,
)
from segmentry.tasks.team.answers import opening, query_answer
from segmentry.tasks.team.rows import sandbox_of

Schema = dict[str, dict[str, str]]
TABLES_IN_PROMPT = 60


def database_of(context: AgentContext) -> Database:
    settings = context.settings
    if settings.db is None:
        raise InputError("There is no database to query. Give --db URL.")
    return Database(settings.db, password_for(settings), settings.max_rows, settings.query_timeout)


@agent("sql", "Querying the database")
def query(context: AgentContext, step: Step, slots: Slots) -> Work:
    box, database = sandbox_of(context), database_of(context)
    schema, notes, sampled = database.schema(), list[str](), list[Sheet]()
    if step.operation is None and asks_for_schema(step.task):
        return _schema(context, step, slots, schema)

    def table_sample() -> Sheet:
        if not sampled:
            sampled.append(
                database.sample(table_meant(step.task, schema, context.settings.table), box)
            )
        return sampled[0]

    def in_dialect(query: Query) -> Query:
        if query.question is None and query.sql:
            return query
        query = compiled(query, table_sample(), context.settings.seed)
        return query.but(sql=database.translate(query.sql, table_sample().name))

    def by_rule() -> Query:
        if statement := sql_in(step.task):
            return Query(sql=statement)
        sheet = table_sample()
        phrase = Phrase.about(step.task, sheet)
        try:
            written = query_for(phrase, sheet, {}, context.settings.seed)
            written = written.but(sql=database.translate(written.sql, sheet.name))
            rows_of(written.sql)
        except InputError as error:
            raise NotUnderstood(str(error)) from None
        notes.extend(phrase.readings)
        return written

    @cache
    def rows_of(statement: str) -> tuple[Sheet, bool]:
        return database.ask(statement, box)

    tables = dict(list(schema.items())[:TABLES_IN_PROMPT])
    ask = "Put the task as a question, if it is about one table. Else write one SELECT."
    evidence = {"dialect": database.dialect, "tables": tables}
    try:
        written = operation_for(
            context, step, Query, by_rule, ask, evidence, lambda q: rows_of(in_dialect(q).sql)
        )
    except NotUnderstood:
        if not (sampled and _wrangler_may_do_better(context, step, slots, sampled[0])):
            raise
        why = "The database could not answer this itself, so its table is read here."
        slots = slots.having(table=None, result=None)
        return finished(slots, None, why, empty=True, reroute="wrangler")
    written = in_dialect(written)
    answer, cut = rows_of(written.sql)
    if cut:
        context.issues.append(
            f"Only the first {answer.rows:,} rows were fetched. Raise --max-rows."
        )
    # A sample stands for its table only if it is whole.
    source = sampled[0] if sampled and sampled[0].rows < SAMPLED_ROWS else None
    lead = opening(written, sampled[0] if sampled else answer)
    return query_answer(box, slots, written, database.dialect, source, answer, notes, lead)


def _wrangler_may_do_better(context: AgentContext, step: Step, slots: Slots, sample: Sheet) -> bool:
    """It has a median, and its reader finds the numbers and dates that SQLite keeps as text."""
    is_only_source = slots.untouched and not context.settings.data
    if not (is_only_source and worker_for(step.task, sample.columns, sample.name)):
        return False
    box = sandbox_of(context)
    counted_rows, _ = database_of(context).ask(f"SELECT count(*) FROM {sql.name(sample.name)}", box)
    count = counted_rows.columns[0].max
    return not isinstance(count, float) or count <= context.settings.max_rows


def table_meant(task: str, schema: Schema, chosen: str | None) -> str:
    """The only table; or the one with most of the columns that the task names, else its name."""
    if chosen:
        if chosen not in schema:
            raise InputError(
                f"The database has no table {chosen!r}. {nearest(chosen, list(schema))}"
            )
        return chosen
    said = [singular(word) for word in words(task)]

    def fit(name: str) -> tuple[bool, int, int]:
        own = [singular(word) for word in words(name)]
        phrase = Phrase(task, [Column(name=column, type="number") for column in schema[name]])
        named = len(phrase.names_in(phrase.text))
        at = next((n for n in range(len(said)) if said[n : n + len(own)] == own), None)
        is_stated = at is not None and said[at + len(own) : at + len(own) + 1] == ["table"]
        return is_stated, named, 0 if at is None else len(said) - at

    fits = {name: fit(name) for name in schema}
    best = [name for name in fits if fits[name] == max(fits.values())]
    if len(best) != 1:
        raise NotUnderstood(
            f"Name one table, or give --table. The tables: {listing(schema, 20) or 'none'}."
        )
    return best[0]


def _schema(context: AgentContext, step: Step, slots: Slots, schema: Schema) -> Work:
    said = {singular(word) for word in words(step.task)}
    named = {name: c for name, c in schema.items() if set(map(singular, words(name))) <= said}
    meant = named or schema
    if not meant:
        done = "The database has no table."
        return finished(slots, None, done, notes=["Check --db."], empty=True)
    rows = [(name, *column) for name, columns in meant.items() for column in columns.items()]
    sheet = sandbox_of(context).save(
        pd.DataFrame(rows, columns=["table", "column", "type"]), "schema"
    )
    listed = [
        (name, ", ".join(f"{c} ({kind})" for c, kind in cs.items())) for name, cs in meant.items()
    ]
    done = f"The database has {counted(len(schema), 'table')}."
    shown = table(["table", "columns"], listed)
    return finished(slots, None, done, shown, files={"table": sheet.path})
