"""wrangler: filter, group, join and reshape, as one SELECT in a locked-down DuckDB."""

from functools import cache

from segmentry.skills.team.analysis.compiling import compiled
from segmentry.skills.team.analysis.question import Query
from segmentry.skills.team.analysis.sandbox import DATA
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.requests.clauses import sql_in
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.queries import query_for
from segmentry.tasks.agent import agent
from segmentry.tasks.supervision.work import AgentContext, Slots, Step, Work, operation_for
from segmentry.tasks.team.answers import opening, query_answer
from segmentry.tasks.team.rows import sandbox_of, sheet_for

ASK = f"Put the task as a question. If none can say it, write one DuckDB SELECT on {DATA}."


@agent("wrangler", "Querying the table")
def wrangle(context: AgentContext, step: Step, slots: Slots) -> Work:
    box, (sheet, notes) = sandbox_of(context), sheet_for(step.task, slots, takes_groups=True)

    def by_rule() -> Query:
        if statement := sql_in(step.task):
            return Query(sql=statement)
        phrase = Phrase.about(step.task, sheet)
        query = query_for(phrase, sheet, slots.others, context.settings.seed)
        notes.extend(phrase.readings)
        return query

    @cache
    def rows_of(statement: str) -> Sheet:
        return box.derive(statement, sheet, slots.others)

    def written(query: Query) -> Query:
        return compiled(query, sheet, context.settings.seed)

    others = {name: other.outline() for name, other in slots.others.items() if name != sheet.name}
    evidence = {"tables": {**others, DATA: sheet.outline()}}
    query = written(
        operation_for(
            context, step, Query, by_rule, ASK, evidence, lambda q: rows_of(written(q).sql)
        )
    )
    answer = rows_of(query.sql)
    if query.replaces_table and " JOIN " in query.sql.upper():
        notes += _of_join(sheet, answer)
    return query_answer(box, slots, query, "duckdb", sheet, answer, notes, opening(query, sheet))


def _of_join(before: Sheet, after: Sheet) -> list[str]:
    notes = []
    if after.rows > before.rows:
        notes.append("The join made more rows: a key repeats in the other table.")
    gaps = [column.missing for column in after.columns if column.name not in before.names]
    if unmatched := min(gaps, default=0):
        notes.append(f"{unmatched:,} row(s) got no value from the other table.")
    return notes
