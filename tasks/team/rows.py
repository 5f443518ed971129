"""Which rows a step works on: the table or the last answer, less what the request filters out."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from pydantic import Field

from segmentry.skills.errors import InputError, NotUnderstood, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.team.analysis.display import ranges_in
from segmentry.skills.team.analysis.sandbox import DATA, Sandbox
from segmentry.skills.team.analysis.selecting import condition
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.prediction.encoding import MIN_ROWS
from segmentry.skills.team.requests.conditions import Filters
from segmentry.skills.team.requests.grouping import name_the_comparison
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.tables import table_for, unreached
from segmentry.tasks.supervision.work import (
    AgentContext,
    Slots,
    Step,
    Work,
    finished,
    operation_for,
)

NO_DATA = "There is no data to work on. Give --data FILE, --db URL or --run RUN."
_THAT = r"(?:that|it|this|them|those|these)\b(?! (?:data|file|table|whole))"
_REFERS_BACK = (
    rf"^(?:(?:now|and|please|can you|just) )*[\w-]+(?: me| up)? {_THAT}"
    rf"|\b(?:of|from|on|for|among) {_THAT}|\bthe (?:result|answer)s?\b"
)


class Narrowed(Frozen):
    stored_only: ClassVar[bool] = True  # whether it can use no column but the table's own
    where: str | None = Field(
        default=None, description="A DuckDB condition that keeps the rows meant."
    )


Order = TypeVar("Order", bound=Narrowed)


def sandbox_of(context: AgentContext) -> Sandbox:
    return Sandbox(context.folder, context.settings.memory_limit, context.settings.query_timeout)


def builds_on_result(task: str, slots: Slots, takes_groups: bool = True) -> bool:
    """Whether 'chart that' or 'segment those' means the last answer, and not the table."""
    table, result = slots.table, slots.result
    if result is None:
        return False
    refers = re.search(_REFERS_BACK, task, re.I) is not None
    if table is None:
        return refers or slots.result_is_fresh
    phrase = Phrase(task, table.columns)
    named = phrase.names_in(phrase.text)
    if not all(any(name in heading for heading in result.names) for name in named):
        return False
    # "Chart this" means the answer on the screen, and "clean this" the table.
    refers &= takes_groups or not re.search(r"\b(it|this)\b", task, re.I)
    if slots.result_is_rows:
        return slots.result_is_fresh or refers
    unnamed = not phrase.tokens and (slots.result_is_fresh or bool(phrase.has("chart|plot|graph")))
    return (refers or unnamed) if takes_groups else refers and result.rows >= MIN_ROWS


def sheet_for(task: str, slots: Slots, takes_groups: bool = False) -> tuple[Sheet, list[str]]:
    """The sheet, and a note if it is not the working table."""
    if slots.result and (slots.table is None or builds_on_result(task, slots, takes_groups)):
        return slots.result, [f"This is about the last answer's {slots.result.rows:,} row(s)."]
    if slots.table is None:
        raise InputError(NO_DATA)
    sheet = table_for(task, slots.table, slots.beside)
    if apart := unreached(task, sheet, slots.beside):
        raise NotUnderstood(
            f"A row of {sheet.name} does not refer to one row of {listing(apart)}, so a join would "
            "count rows many times. Ask about one at a time, give --join, or write SQL."
        )
    return sheet, [f"This is about the rows of {sheet.name}."] * bool(slots.related)


def take_filter(phrase: Phrase, sheet: Sheet) -> str | None:
    name_the_comparison(phrase)
    where = condition(Filters(phrase).take(), sheet)
    return None if where is None else where.sql("duckdb")


def unused(phrase: Phrase) -> None:
    """End a lenient reading, and keep the words that it passed over."""
    phrase.passed += phrase.finish_leniently()


def passed_over(unread: list[str], has_model: bool = False) -> list[str]:
    """A note of the words. Where there is a model, it reads what the rules read only in part."""
    notes = [f"The rules made nothing of {listing(unread)}."] * bool(unread)
    if notes and has_model:
        raise NotUnderstood(notes[0])
    return notes


@dataclass(frozen=True)
class Scope(Generic[Order]):
    order: Order
    sheet: Sheet  # the rows that are meant
    notes: list[str]
    nothing: Work | None  # what to answer if there are none


def scope_of(
    context: AgentContext,
    step: Step,
    slots: Slots,
    shape: type[Order],
    read: Callable[[Phrase, Sheet], Order],
    ask: str,
    check: Callable[[Order, Sheet], object],
    takes_groups: bool = False,
) -> Scope[Order]:
    box, (sheet, notes) = sandbox_of(context), sheet_for(step.task, slots, takes_groups)

    def by_rule() -> Order:
        phrase = Phrase.about(step.task, sheet, shape.stored_only)
        order = read(phrase, sheet)
        notes.extend(phrase.readings + passed_over(phrase.passed, bool(context.settings.model)))
        return order

    def narrowed(order: Order) -> Sheet:
        check(order, sheet)
        return box.derive(f"FROM {DATA} WHERE ({order.where})", sheet) if order.where else sheet

    order = operation_for(
        context, step, shape, by_rule, ask, {"columns": sheet.outline()}, narrowed
    )
    rows = narrowed(order)
    if order.where:
        notes.append(f"Only rows where {order.where}: {rows.rows:,} of {sheet.rows:,}.")
    nothing = None if rows.rows else no_rows(slots, order, str(order.where), sheet, notes)
    return Scope(order, rows, notes, nothing)


def no_rows(
    slots: Slots, operation: Frozen, query: str, sheet: Sheet, notes: list[str], *body: str
) -> Work:
    guidance = [*notes, *ranges_in(query, sheet), "Loosen the condition, and ask again."]
    return finished(slots, operation, "No row matches.", *body, notes=guidance, empty=True)
