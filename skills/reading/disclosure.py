"""What a language model may be told of a table: nothing that would single out a few entities."""

import math
import re
from collections.abc import Collection
from typing import Any

from segmentry.skills.reading import names, sql
from segmentry.skills.reading.table import Column, Table

MIN_HOLDERS = 10  # entities: a level that fewer have is pooled with the other rare ones
SHOWN_LEVELS = 30
SAMPLED_ROWS = 200_000
PERCENTILES = {"low": 0.05, "median": 0.5, "high": 0.95}


def rounded(value: float, spread: float | None = None) -> float:
    """To two significant digits. Those of a smaller `spread` keep years and latitudes apart."""
    size = min(abs(value), spread or math.inf)
    return round(value, 1 - math.floor(math.log10(size))) if 0 < size < math.inf else value


def is_excluded(column: str, excluded: Collection[str]) -> bool:
    """With or without the name of its table."""
    own = column.rpartition(".")[2].casefold()
    return any(name.strip().rpartition(".")[2].casefold() == own for name in excluded)


def without_mentions(text: str, excluded: Collection[str]) -> str:
    """Less every line that names an excluded column."""
    patterns = [rf"(?i)(?<!\w){re.escape(name.rpartition('.')[2])}(?!\w)" for name in excluded]
    lines = text.splitlines(keepends=True)
    return "".join(line for line in lines if not any(re.search(p, line) for p in patterns))


def columns_for_model(
    db: sql.Connection, table: Table, entity: str | None, excluded: Collection[str]
) -> dict[str, dict[str, Any]]:
    """By name. With no `entity`, each row is one."""
    shown = [c for c in table.used if c.name[0] != "\t" and not is_excluded(c.name, excluded)]
    sampled = f"FROM {table.relation} USING SAMPLE reservoir({SAMPLED_ROWS} ROWS) REPEATABLE (0)"
    db.execute(f"CREATE OR REPLACE TEMP TABLE disclosed AS {sampled}")
    holders = f"count(DISTINCT {sql.name(entity)})" if entity else "count(*)"
    return {
        column.name: {
            "type": column.type,
            "distinct": int(rounded(column.distinct)),
            "blank": round(column.missing / max(table.rows, 1), 2),
        }
        | ({} if column.name == entity else _values(db, column, holders))
        | column.entry.meaning
        for column in shown
    }


def _values(db: sql.Connection, column: Column, holders: str) -> dict[str, Any]:
    cell = sql.name(column.name)
    filled = f"FROM disclosed WHERE {cell} IS NOT NULL"
    count, rows = sql.row(db, f"SELECT {holders}, count(*) {filled}")
    if count < MIN_HOLDERS or names.is_personal(column.name):
        return {}
    is_coded = column.type == "number" and column.whole and column.distinct <= SHOWN_LEVELS
    if column.type == "category" or is_coded:
        common = db.execute(
            f"SELECT {cell}{'::BIGINT' if is_coded else ''}, count(*) {filled} GROUP BY 1 "
            f"HAVING {holders} >= {MIN_HOLDERS} ORDER BY 2 DESC, 1 LIMIT {SHOWN_LEVELS}"
        ).fetchall()
        shares = {str(level): rounded(n / rows) for level, n in common}
        rest = 1 - sum(n for _, n in common) / rows
        return {"values": shares} | ({"other_values": round(rest, 2)} if rest else {})
    if column.type not in ("number", "time"):
        return {}
    # In a small table the outer percentiles move inwards, away from any one entity.
    edge = min(0.5, MIN_HOLDERS / count)
    places = [min(max(place, edge), 1 - edge) for place in PERCENTILES.values()]
    (found,) = sql.row(db, f"SELECT quantile_cont({cell}, {places}) {filled}")
    if column.type == "time":
        return {key: f"{day:%Y-%m}" for key, day in zip(PERCENTILES, found, strict=True)}
    spread = found[-1] - found[0]
    return {key: rounded(at, spread) for key, at in zip(PERCENTILES, found, strict=True)}
