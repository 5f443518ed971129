"""Look at a table: its columns, gaps, values, duplicates, outliers and correlations."""

import contextlib
import io
import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError, require_extra
from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.cleaning import FENCE, beyond, fences
from segmentry.skills.team.analysis.display import shown, size_of
from segmentry.skills.team.analysis.sandbox import DATA, Sandbox
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.words import counted, percent

Look = Literal["summary", "missing", "values", "duplicates", "outliers", "correlations", "sweetviz"]
SAMPLED_ROWS = 100_000
CORRELATED_COLUMNS = 300
SWEETVIZ_ROWS, SWEETVIZ_COLUMNS = 20_000, 60


@dataclass(frozen=True)
class Seen:
    sentence: str  # holds statistics only, so a language model may read it
    table: pd.DataFrame | None = None


def summary(box: Sandbox, sheet: Sheet, columns: list[Column]) -> Seen:
    numbers = [column.name for column in columns if column.type == "number"]
    cells = [f"[avg({c}), median({c}), stddev_samp({c})]" for c in map(sql.name, numbers)]
    figures = dict(zip(numbers, box.row(cells, sheet) if cells else (), strict=True))
    table = pd.DataFrame(
        [
            (c.name, c.type, c.missing, c.distinct, *figures.get(c.name, [np.nan] * 3), _span(c))
            for c in columns
        ],
        columns=["column", "type", "missing", "distinct", "mean", "median", "std", "values"],
    )
    gappy = sum(column.missing > 0 for column in sheet.columns)
    return Seen(f"The table has {size_of(sheet)}; {counted(gappy, 'column')} with gaps.", table)


def _span(column: Column) -> str:
    if column.min is not None:
        return f"{shown(column.min)} to {shown(column.max)}"
    return ", ".join(column.levels[:3]) + ", …" * (len(column.levels) > 3)


def missing(box: Sandbox, sheet: Sheet, columns: list[Column]) -> Seen:
    gappy = sorted((column for column in columns if column.missing), key=lambda c: -c.missing)
    if not gappy:
        return Seen(
            f"No value is missing in {counted(len(columns), 'column')} of {sheet.rows:,} rows."
        )
    any_gap = " OR ".join(f"{sql.name(column.name)} IS NULL" for column in gappy)
    (rows,) = box.row([f"count(*) FILTER ({any_gap})"], sheet)
    table = pd.DataFrame(
        [(column.name, column.missing, 100 * column.missing / sheet.rows) for column in gappy],
        columns=["column", "missing", "percent"],
    )
    return Seen(
        f"Values are missing in {len(gappy)} of {counted(len(columns), 'column')}, and in {rows:,} "
        f"of {sheet.rows:,} rows.",
        table,
    )


def values(box: Sandbox, sheet: Sheet, columns: list[Column]) -> Seen:
    if len(columns) > 1 or (columns[0].type in ("number", "time") and columns[0].distinct > 20):
        return summary(box, sheet, columns)
    cell, count = sql.name(columns[0].name), "count(*)"
    query = f'SELECT {cell}, {count} AS "rows", 100 * {count} / {sheet.rows} AS "percent of rows"'
    table = box.frame(f"{query} FROM {DATA} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 1000", sheet)
    return Seen(f"{columns[0].name} has {counted(columns[0].distinct, 'value')}.", table)


def duplicates(box: Sandbox, sheet: Sheet, columns: list[Column]) -> Seen:
    key = ", ".join(sql.name(column.name) for column in columns)
    repeats = sheet.rows - box.row([f"count(DISTINCT row({key}))"], sheet)[0]
    what = "" if columns == sheet.columns else f"'s {', '.join(c.name for c in columns)}"
    return Seen(f"Of {sheet.rows:,} rows, {repeats:,} repeat an earlier row{what}.")


def outliers(box: Sandbox, sheet: Sheet, columns: list[Column]) -> Seen:
    bounds = fences(box, sheet, columns)
    cells = [f"count(*) FILTER ({beyond(name, *ends)})" for name, ends in bounds.items()]
    counts = box.row(cells, sheet) if cells else ()
    found = [(name, n, *bounds[name]) for name, n in zip(bounds, counts, strict=True) if n]
    table = pd.DataFrame(found, columns=["column", "outliers", "below", "above"])
    return Seen(
        f"{len(found)} of {counted(len(bounds), 'number column')} have values more than {FENCE} "
        "interquartile ranges beyond the quartiles.",
        table.sort_values("outliers", ascending=False) if found else None,
    )


def correlation_matrix(box: Sandbox, sheet: Sheet, columns: list[Column]) -> pd.DataFrame:
    """Pearson's r among numbers and yes-or-no columns, on a bounded sample."""
    usable = [c for c in columns if (c.type == "number" or c.yes) and c.distinct > 1]
    if len(usable) < 2:
        raise InputError("A correlation takes two columns of numbers, or of yes and no.")
    if len(usable) > CORRELATED_COLUMNS:
        raise InputError(f"Over {CORRELATED_COLUMNS} columns hold numbers. Name those you want.")
    rows = box.sample(sheet, SAMPLED_ROWS)
    return pd.DataFrame({c.name: _as_number(rows[c.name], c) for c in usable}).corr()


def _as_number(cells: pd.Series, column: Column) -> pd.Series:
    if column.type == "number":
        return cells.astype(float)
    return (cells.str.lower() == str(column.yes).lower()).astype(float).where(cells.notna())


def correlations(box: Sandbox, sheet: Sheet, columns: list[Column]) -> Seen:
    """Of one column with every other; else of every pair."""
    only = columns[0].name if len(columns) == 1 else None
    matrix = correlation_matrix(box, sheet, sheet.columns if only else columns)
    if only and only not in matrix:
        raise InputError(f"{only!r} holds no numbers. Ask for an average by {only}.")
    pairs = [
        (a, b, matrix.at[a, b])
        for n, a in enumerate(matrix)
        for m, b in enumerate(matrix)
        if (a == only and b != a if only else n < m) and pd.notna(matrix.at[a, b])
    ]
    if not pairs:
        return Seen("No two of these columns vary on the same rows.")
    pairs.sort(key=lambda pair: -abs(pair[2]))
    a, b, strongest = pairs[0]
    share = f", on {percent(SAMPLED_ROWS / sheet.rows)} of the rows" * (sheet.rows > SAMPLED_ROWS)
    lead = "The strongest correlation" if len(pairs) > 1 else "The correlation"
    return Seen(
        f"{lead} is {strongest:.2f}, between {a} and {b} (Pearson's r{share}; yes counts as 1).",
        pd.DataFrame(pairs, columns=["column", "with", "correlation"]),
    )


def sweetviz_report(box: Sandbox, sheet: Sheet, columns: list[Column], page: Path) -> Seen:
    require_extra("team", "A Sweetviz report", "sweetviz")
    import matplotlib
    import sweetviz

    matplotlib.use("agg")
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    sweetviz.comet_ml_logger.comet_installed = False  # else it uploads the report to Comet
    kept = [c.name for c in columns if c.type in ("number", "category")][:SWEETVIZ_COLUMNS]
    if not kept:
        raise InputError("Sweetviz needs a column of numbers or of categories.")
    rows = box.sample(sheet, SWEETVIZ_ROWS)[kept]
    plain = {name: float if sheet.column(name).type == "number" else object for name in kept}
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        sweetviz.config_parser.set("General", "default_verbosity", "off")
        report = sweetviz.analyze(rows.astype(plain), pairwise_analysis="on")
        report.show_html(str(page), open_browser=False)
    return Seen(
        f"The Sweetviz report covers {len(rows):,} of {sheet.rows:,} rows, and {len(kept)} of "
        f"{len(sheet.columns)} columns: numbers and categories."
    )


LOOKS: dict[Look, Callable[[Sandbox, Sheet, list[Column]], Seen]] = {
    "summary": summary,
    "missing": missing,
    "values": values,
    "duplicates": duplicates,
    "outliers": outliers,
    "correlations": correlations,
}
