"""Guess which columns are about the file or the calendar, and not about the entities."""

import re
from collections.abc import Iterator
from datetime import datetime

from segmentry.skills.errors import listing
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.dictionary.question import Question, for_columns
from segmentry.skills.reading.meaning.outline import NEARLY_ALL, Outline
from segmentry.skills.reading.table import Column
from segmentry.skills.reading.times import MONTHS
from segmentry.skills.reading.vocabulary import known

ROWS_PER_BATCH = 50
_MONTH = "|".join([*MONTHS, *(month[:3] for month in MONTHS)])
_YEAR = r"(19|20)\d\d"
_PERIOD = re.compile(
    rf"({_MONTH})[ ./_-]*({_YEAR}|\d\d)|(q[1-4]|h[12])[ ./_-]*{_YEAR}|"
    rf"{_YEAR}[ ./_-]*({_MONTH}|m?(0[1-9]|1[0-2])|q[1-4]|h[12]|w\d\d?)(\.0)?"
)


def is_loaders_time(outline: Outline, column: Column) -> bool:
    """By its name; or it has few instants, and each comes after its rows' own time."""
    if _is_a_tools(column) or names.mentions(column.name, known("loading")):
        return True
    others = [c for c in outline.table.of_type("time") if c.distinct > 10 * column.distinct]
    if not others or column.missing or column.distinct > outline.table.rows / ROWS_PER_BATCH:
        return False
    later = f"avg(({sql.name(column.name)} >= {sql.name(others[0].name)}::DATE)::INT)"
    return bool(outline.row(f"SELECT {later} FROM {outline.sample}")[0] == 1)


def _is_a_tools(column: Column) -> bool:
    """Connectors and pandas start their own columns with an underscore."""
    is_its_own = column.name.startswith("_") and len(names.nouns(column.name)) > 1
    return is_its_own and not names.mentions(
        column.name, names.PEOPLE | names.OCCASIONS - {"index"}
    )


def _bookkeeping(columns: list[Column], finding: str) -> Iterator[Question]:
    if found := [column.name for column in columns]:
        yield Question(
            finding=f"{listing(found)} {finding}." if any(c.distinct > 1 for c in columns) else "",
            columns=found,
            proposed=for_columns("it plays no part", *found, role="bookkeeping"),
            as_it_is=for_columns("it tells something of the entities", *found, role="feature"),
            taken=True,
        )


def loaders_columns(outline: Outline) -> Iterator[Question]:
    dates = outline.of_type("time")
    for column in outline.columns:
        said = names.nouns(column.name)
        if column.type == "time":
            # The only date of a log is when things happened, whatever it is called.
            is_alone = len(dates) == 1 and column.distinct > outline.table.rows / ROWS_PER_BATCH
            is_loaders = not is_alone and is_loaders_time(outline, column)
        elif column.type == "number" and said[:1] in (["unnamed"], ["index"]):
            is_loaders = column.whole and column.unique
        else:
            subject = {*said} - names.KEY_WORDS - {"source", "name", "run", "job"}
            is_batch = bool(subject) and subject <= known("batches") and column.type != "number"
            is_loaders = (is_batch or _is_a_tools(column)) and column != outline.entity
        if is_loaders:
            yield from _bookkeeping([column], "comes from how the data was loaded or saved")


def batches(outline: Outline) -> Iterator[Question]:
    """A table's rows came in a few batches, and a column says in which."""
    if outline.is_log:
        return
    for column in outline.of_type("time", "number", "category"):
        if 1 < column.distinct <= min(24, outline.table.rows / ROWS_PER_BATCH):
            is_batch = isinstance(column.min, datetime) or (
                {*names.nouns(column.name)} - names.KEY_WORDS <= known("batches") and column.whole
            )
            levels = [] if is_batch else outline.levels(column)
            if is_batch or (levels and all(map(_PERIOD.fullmatch, levels))):
                yield from _bookkeeping(
                    [column], f"only says in which of {column.distinct} periods a row came"
                )


def earlier_segments(outline: Outline) -> Iterator[Question]:
    """Segments that were formed from these would only find the old ones again."""
    for column in outline.of_type("number"):
        is_named = not known("segments").isdisjoint(names.nouns(column.name)[-1:])
        if is_named and column.whole and 1 < column.distinct <= outline.table.rows / ROWS_PER_BATCH:
            yield Question(
                finding=f"{column.name!r} looks like the numbers of an earlier segmentation.",
                columns=[column.name],
                proposed=for_columns("it only describes", column.name, role="describe"),
                as_it_is=for_columns("it is a trait like any other", column.name, role="feature"),
                taken=True,
            )


def restated_dates(outline: Outline) -> Iterator[Question]:
    """A year, a week's number or a campaign's name: each of its values has a time of its own."""
    if not (outline.time and outline.is_log):
        return
    when, kept = f"epoch({sql.name(outline.time.name)})", (outline.entity, outline.time)
    for column in outline.of_type("category", "number"):
        if column in kept or column.name in outline.money or column.distinct < 2:
            continue
        if column.type == "number" and not column.whole:
            continue
        if column.distinct > outline.table.rows / ROWS_PER_BATCH:
            continue
        cell = sql.name(column.name)
        each = f"""SELECT count(*) AS n, quantile_cont({when}, 0.02) AS first,
            quantile_cont({when}, 0.98) AS last FROM {outline.sample} WHERE {cell} IS NOT NULL
            GROUP BY {cell}"""
        before = "max(last) OVER (ORDER BY first ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
        apart, largest, rows = outline.row(
            f"""SELECT sum(n * (first > before)::INT) / sum(n) FILTER (before IS NOT NULL),
                max(n), sum(n) FROM (SELECT *, {before} AS before FROM ({each}))"""
        )
        # A few rare values lie apart by chance.
        if (apart or 0) > 2 * NEARLY_ALL - 1 and largest < NEARLY_ALL * rows - ROWS_PER_BATCH:
            yield from _bookkeeping([column], f"only restates {outline.time.name!r}")
