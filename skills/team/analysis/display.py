"""Tables and values as an answer shows them."""

from datetime import datetime, time
from numbers import Integral, Real

import pandas as pd

from segmentry.skills.display import markdown
from segmentry.skills.reading import sql
from segmentry.skills.team.analysis.sandbox import DATA, Sandbox
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.words import counted

SHOWN_ROWS, SHOWN_COLUMNS, SHOWN_CHARACTERS = 25, 10, 60
GLIMPSED_ROWS = 8  # of a table too long to show whole


def shown(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, Integral):  # no commas: it may be a year or an id
        return str(value)
    if isinstance(value, Real):
        number = float(value)
        text = f"{number:,.2f}" if abs(number) >= 1 else f"{number:.3g}"
        return text.removesuffix(".00")
    if isinstance(value, datetime) and value.time() == time.min:
        return value.date().isoformat()
    text = str(value)
    return text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 1] + "…"


def tabulated(frame: pd.DataFrame) -> str:
    rows = ([shown(cell) for cell in row] for row in frame.itertuples(index=False))
    return markdown.table([str(name) for name in frame.columns], rows)


def preview(box: Sandbox, sheet: Sheet) -> str:
    """The whole table if it is small, else its corner, with a word on what is left out."""
    rows = sheet.rows if sheet.rows <= SHOWN_ROWS else GLIMPSED_ROWS
    names = sheet.names[:SHOWN_COLUMNS]
    corner = box.frame(f"SELECT {', '.join(map(sql.name, names))} FROM {DATA} LIMIT {rows}", sheet)
    if (sheet.rows, len(sheet.columns)) == (1, 1):
        value = shown(corner.iat[0, 0]) or "none"
        return f"{markdown.escape(names[0])}: **{markdown.escape(value)}**"
    cut = rows < sheet.rows or len(names) < len(sheet.columns)
    return markdown.paragraphs(tabulated(corner), f"The whole table has {size_of(sheet)}." * cut)


def size_of(sheet: Sheet) -> str:
    return f"{counted(sheet.rows, 'row')} and {counted(len(sheet.columns), 'column')}"


def ranges_in(query: str, sheet: Sheet) -> list[str]:
    """What the columns of a condition hold, for someone whose condition matched nothing."""
    hints = []
    for column in (column for column in sheet.columns if sql.name(column.name) in query):
        if column.min is not None:
            hints.append(f"{column.name} runs from {shown(column.min)} to {shown(column.max)}.")
        elif column.levels:
            more = ", and others" * (column.distinct > SHOWN_COLUMNS)
            hints.append(f"{column.name} holds {', '.join(column.levels[:SHOWN_COLUMNS])}{more}.")
    return hints
