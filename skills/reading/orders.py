"""Logs whose rows are the lines of orders."""

from dataclasses import dataclass

from segmentry.skills.reading import names, sql
from segmentry.skills.reading.table import EXACT_ROWS, Column, Table

ORDERS_SAMPLED = 20_000
SEVERAL_LINES = 0.05  # of the orders; fewer are stray duplicates
NEARLY_ALWAYS = 0.95
LONGEST_KEY = 64  # characters
FEW_AMOUNTS = 10  # with no more values than this, lines agree by chance
_LINE_WORDS = frozenset({"row", "line", "record", "index", "unnamed", "log", "event"})
_SITTINGS = ("session", "visit", "trip")


@dataclass(frozen=True)
class Orders:
    key: str
    repeated: list[str]  # number columns that hold the order's own figure on each of its lines
    once: list[str]  # and those that hold it on one line


def order_noun(key: str) -> str:
    return next((noun for noun in _SITTINGS if noun in names.nouns(key)), "order")


def is_sitting(key: str) -> bool:
    """The rows of a session are events, and no lines."""
    return order_noun(key) in _SITTINGS


def find_orders(
    db: sql.Connection,
    table: Table,
    entity: str,
    time: str | None,
    columns: list[Column],
    chosen: Column | None,
) -> Orders | None:
    """An order's rows have one entity and one time. `columns` vary among an entity's rows."""

    def named(column: Column) -> bool:
        return names.mentions(column.name, names.OCCASIONS - _LINE_WORDS)

    def is_key(column: Column) -> bool:
        bare = column.whole and set(names.nouns(column.name)) <= names.OCCASIONS
        repeats = not column.unique or table.rows > EXACT_ROWS
        many = named(column) or (time and column.distinct > table.column(entity).distinct)
        return bool((column.type in ("id", "text") or bare) and repeats and many)

    figures = [c for c in columns if c.type == "number" and c.distinct > FEW_AMOUNTS]
    keys = sorted(filter(is_key, columns), key=lambda column: (not named(column), column.missing))
    for key in [chosen] if chosen else keys:
        own = [column for column in figures if column is not key and not _of_a_line(column.name)]
        several, nested, *shares = _shape(db, table, key, entity, time, own)
        if chosen or (several >= SEVERAL_LINES and nested >= NEARLY_ALWAYS):
            repeated, once = (
                [
                    c.name
                    for c, share in zip(own, shares[n::2], strict=True)
                    if share >= NEARLY_ALWAYS
                ]
                for n in (0, 1)
            )
            return Orders(key.name, repeated, [name for name in once if name not in repeated])
    return None


def _of_a_line(name: str) -> bool:
    """Three tickets at one price are three prices."""
    return names.mentions(name, names.QUANTITIES | {"price", "fare", "line", "item"}) and not (
        names.mentions(name, frozenset({"total", "order"}))
        and not names.mentions(name, frozenset({"line", "item"}))
    )


def _shape(
    db: sql.Connection,
    table: Table,
    key: Column,
    entity: str,
    time: str | None,
    figures: list[Column],
) -> list[float]:
    """The share of keys with several rows. Of those, the share with one entity and time; and for
    each figure, the shares in which it is repeated, and in which it stands once."""
    order, who = sql.name(key.name), sql.name(entity)
    at_once = f" AND max({sql.name(time)}) - min({sql.name(time)}) < INTERVAL 1 DAY" if time else ""
    tests = [f"min({who}) = max({who}){at_once} AND len({order}::VARCHAR) <= {LONGEST_KEY}"]
    for cell in (sql.name(column.name) for column in figures):
        tests.append(
            f"CASE WHEN count({cell}) > 1 AND max({cell}) != 0 THEN min({cell}) = max({cell}) END"
        )
        tests.append(f"CASE WHEN count({cell}) > 0 THEN count({cell}) = 1 END")
    each = ", ".join(f"({test})::INT AS t{n}" for n, test in enumerate(tests))
    shares = ", ".join(f"avg(t{n}) FILTER (several)" for n in range(len(tests)))
    sampled = f"hash({order}) % {max(1, key.distinct // ORDERS_SAMPLED)} = 0"
    query = f"""SELECT avg(several::INT), {shares} FROM (SELECT count(*) > 1 AS several, {each}
        FROM {table.relation} WHERE {order} IS NOT NULL AND {sampled} GROUP BY {order})"""
    return [share or 0 for share in sql.row(db, query)]
