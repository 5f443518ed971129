"""The answer to a query, whether DuckDB or the user's database ran it."""

from contextlib import suppress

from segmentry.skills.display.markdown import code, escape, paragraphs
from segmentry.skills.errors import InputError
from segmentry.skills.reading.disclosure import MIN_HOLDERS
from segmentry.skills.team.analysis.display import SHOWN_ROWS, preview, size_of
from segmentry.skills.team.analysis.querying import is_statistics, smallest_group, summarises
from segmentry.skills.team.analysis.question import Query
from segmentry.skills.team.analysis.sandbox import Sandbox
from segmentry.skills.team.analysis.sheet import Sheet, may_group
from segmentry.skills.team.analysis.telling import sentence
from segmentry.tasks.supervision.work import Slots, Work, finished
from segmentry.tasks.team.rows import no_rows


def opening(query: Query, sheet: Sheet) -> str:
    return sentence(query.question, sheet) if query.question else "The result of the SQL below."


def _is_shareable(box: Sandbox, query: str, dialect: str, source: Sheet, answer: Sheet) -> bool:
    """Whether a language model may see an answer: a few statistics, each of many rows."""
    keys = {column.name for column in source.columns if may_group(column, source.rows)}
    if answer.rows > SHOWN_ROWS or not is_statistics(query, dialect, keys):
        return False
    if dialect != "duckdb":  # the groups' sizes would cost the user's database another query
        return all(
            c.type in ("number", "time") or c.common == c.distinct
            for c in source.columns
            if c.name in answer.names
        )
    with suppress(InputError):  # it reads other tables too
        return bool(box.frame(smallest_group(query), source).iat[0, 0] >= MIN_HOLDERS)
    return False


def query_answer(
    box: Sandbox,
    slots: Slots,
    query: Query,
    dialect: str,
    source: Sheet | None,
    answer: Sheet,
    notes: list[str],
    lead: str,
) -> Work:
    saved = box.folder / "query.sql"
    saved.write_text(query.sql + "\n", "utf-8")
    files, listed = {"table": answer.path, "query": saved}, code(query.sql, "sql")
    if not answer.rows:
        nothing = no_rows(slots, query, query.sql, source or answer, notes, listed)
        return nothing.but(files=files, finding=paragraphs(escape(lead), nothing.finding))
    asked, shown = query.question, preview(box, answer)
    of_groups = bool(asked.measures or asked.distinct) if asked else summarises(query.sql, dialect)
    if query.replaces_table:
        before = f", from {size_of(source)}" if source and dialect == "duckdb" else ""
        slots = slots.working_on(answer)
        done = f"The working table now has {size_of(answer)}{before}."
    else:
        slots = slots.answered(answer, is_rows=not of_groups)
        done = f"The answer has {size_of(answer)}."
    shared = shown if source and _is_shareable(box, query.sql, dialect, source, answer) else ""
    work = finished(slots, query, done, shown, listed, notes=notes, files=files, statistics=shared)
    # An answer's size is plain from its table.
    finding = work.finding if query.replaces_table else work.finding.split("\n\n", 1)[1]
    return work.but(finding=paragraphs(escape(lead), finding))
