"""Turn a table's dictionary into a recoding, and carry that out."""

from datetime import datetime
from itertools import count

from sqlglot import exp

from segmentry.skills.errors import InputError, NoRows, listing
from segmentry.skills.reading import sql
from segmentry.skills.reading.choices import ColumnType
from segmentry.skills.reading.columns import kind_of, summarise
from segmentry.skills.reading.dictionary.entries import ColumnEntry, Dictionary, number_in
from segmentry.skills.reading.dictionary.recoding import Recoding
from segmentry.skills.reading.expressions import checked, columns_in, tried, written
from segmentry.skills.reading.table import Column, Table

SAID = "the dictionary's"
_STORED: dict[str, ColumnType] = {"DOUBLE": "number", "VARCHAR": "category"}


def recoding_of(db: sql.Connection, table: Table, dictionary: Dictionary) -> Recoding:
    """`dictionary` is the table's own. Its mistakes are InputErrors."""
    about, reads, cells = dictionary.table, dict[str, list[str]](), {}

    def expression(text: str, key: str, cell: str, kind: str = "BOOLEAN") -> str:
        tree = checked(text, f"{SAID} {key}", table.named)
        if tree.find(exp.AggFunc):
            raise InputError(f"In {SAID} {key}, {text!r} holds an aggregate. It sees one row.")
        reads.setdefault(cell, []).extend(columns_in(tree))
        own = written(_with_truths(tree)) if kind == "BOOLEAN" else written(tree)
        query = f"SELECT count(({own})::{kind}) FROM {table.relation}"
        tried(db, query, f"In {SAID} {key}, {text!r}")
        return f"({own})"

    def named(name: str | None, key: str, cell: str = "", dated: bool = False) -> str | None:
        if name is None:
            return None
        column = table.column(name, f"{SAID} {key}")
        if dated and column.type not in ("time", "empty"):
            raise InputError(f"{column.name!r}, {SAID} {key}, holds no dates. Give another column.")
        reads.setdefault(cell, []).append(column.name)
        return column.name

    for name, entry in dictionary.columns.items():
        cell = _cell(table.column(name), entry)
        if entry.filled_by not in (None, "none"):
            other = sql.name(str(named(entry.filled_by, "filled_by", name)))
            low, high = (f"{end}({cell}) OVER (PARTITION BY {other})" for end in ("min", "max"))
            only = f"CASE WHEN {other} IS NOT NULL AND {low} = {high} THEN {low} END"
            cell = f"coalesce({cell}, {only})"
        if entry.times:
            cell = f"{cell} * {expression(entry.times, 'times', name, 'DOUBLE')}"
        if entry.only_if:
            cell = f"CASE WHEN {expression(entry.only_if, 'only_if', name)} THEN {cell} END"
        if cell != sql.name(name):
            cells[name] = cell
            reads.setdefault(name, []).append(name)
    if about.newest and not about.key:
        raise InputError(f"{SAID.capitalize()} 'newest' needs a 'key': the rows that are one.")
    if about.valid_from and not (about.valid_to or about.key):
        raise InputError(f"{SAID.capitalize()} 'valid_from' needs a 'valid_to' or a 'key'.")
    dates = [named(getattr(about, key), key, dated=True) for key in ("valid_from", "valid_to")]
    keep = " AND ".join(expression(text, "keep", "") for text in about.keep or ())
    key = tuple(str(named(name, "key")) for name in about.key or ())
    newest = named(about.newest, "newest")
    read = dict.fromkeys(name for own in reads.values() for name in own)
    types = {name: "time" if name in dates else table.column(name).type for name in read}
    return Recoding(
        types=types,
        reads={cell: tuple(own) for cell, own in reads.items()},
        cells=cells,
        keep=keep,
        valid_from=dates[0],
        valid_to=dates[1],
        key=key,
        newest=newest,
    )


def _with_truths(tree: exp.Expr) -> exp.Expr:
    """In `NOT is_deleted` the column is text or a number, which not every warehouse converts."""
    whole = exp.Paren(this=tree)
    for column in list(whole.find_all(exp.Column)):
        if column.parent is whole or isinstance(column.parent, exp.Not | exp.Connector):
            truth = f"lower(CAST({written(column)} AS VARCHAR)) IN ('true', 'yes', 'y', 't', "
            column.replace(exp.paren(exp.condition(truth + "'1', '1.0')", "duckdb")))
    return whole.this


def _cell(column: Column, entry: ColumnEntry) -> str:
    """What the entry does to a cell without looking at any other."""
    cell, is_number = sql.name(column.name), isinstance(column.min, float)
    needs = {
        "times": entry.times and not is_number,
        "the role weight": entry.role == "weight" and not is_number,
        "the role scale, with no levels,": entry.role == "scale"
        and not (is_number or entry.levels),
    }
    for what in (what for what, lacks in needs.items() if lacks and column.type != "empty"):
        raise InputError(f"{column.name!r} holds no numbers, which {what} needs. Give another.")
    is_negative = isinstance(column.min, float) and column.min < 0
    if entry.role == "weight" and is_negative and not entry.missing:
        raise InputError(
            f"The weights in {column.name!r} go down to {column.min:g}, and none may be "
            "negative. Mend them, or declare that code as missing."
        )
    codes = entry.missing or ()
    if figures := [repr(n) for n in map(number_in, codes) if is_number and n is not None]:
        cell = f"CASE WHEN {cell} NOT IN ({', '.join(figures)}) THEN {cell} END"
    elif codes and not is_number:
        text = f"CAST({cell}::DATE AS VARCHAR)" if column.type == "time" else f"lower({cell})"
        cell = f"CASE WHEN {text} NOT IN ({sql.texts(map(str.lower, codes))}) THEN {cell} END"
    if entry.ticked:
        return f"CAST(CASE WHEN {cell} IS NULL THEN 0 ELSE 1 END AS DOUBLE)"
    if entry.role == "category" and column.min is not None:
        plain = "BIGINT" if column.whole else "DATE" if column.type == "time" else "DOUBLE"
        return f"CAST(CAST({cell} AS {plain}) AS VARCHAR)"
    return f"lower({cell})" if entry.ignore_case and column.min is None else cell


def recoded(db: sql.Connection, table: Table, recoding: Recoding, as_of: datetime | None) -> Table:
    """The rows that count, with their cells as they are meant. The others are set aside."""
    if not recoding:
        return table
    own = recoding.but(cells={table.column(n).name: cell for n, cell in recoding.cells.items()})
    left, set_aside = table.rows, dict(table.set_aside)
    for reason, rows in own.stages(table.relation, as_of).items():
        (kept,) = tried(db, f"SELECT count(*) FROM {rows}", f"{SAID.capitalize()} keep")
        if not kept:
            raise NoRows(
                f"All {left:,} rows are set aside as {reason}. Check {listing(own.reads[''])}, "
                "the dictionary and --as-of."
            )
        set_aside |= {reason: left - kept} if kept < left else {}
        left = kept
    view = own.applied(table.relation, table.names, as_of)
    if own.key or any(" OVER " in cell for cell in own.cells.values()):  # too slow to repeat
        paths = (table.path.with_name(f"recoded-{n}.parquet") for n in count())
        path = next(path for path in paths if not path.exists())
        db.execute(f"COPY (FROM {view} ORDER BY file_row_number) TO {sql.text(path)}")
        view = f"read_parquet({sql.file(path)}, hive_partitioning = false)"
    after = table.but(view=view, kept="true", set_aside=set_aside, recoding=recoding)
    stored = dict(zip(table.names, map(str, db.sql(f"FROM {view}").types), strict=False))
    typed = [_retyped(column, stored[column.name]) for column in table.columns]
    changed = [c for c in typed if left < table.rows or c.name in own.cells]
    facts = summarise(db, after.relation, left, {c.name: kind_of(c) for c in changed})
    again = {
        column.name: found.but(
            type=column.type if found.missing < left else "empty",
            unreadable=min(column.unreadable, found.missing),
            **column.model_dump(include={"form", "examples", "choices"}),
        )
        for column, found in zip(changed, facts, strict=True)
    }
    return after.but(columns=[again.get(column.name, column) for column in table.columns])


def _retyped(column: Column, stored: str) -> Column:
    """A tick has become a number, and a code may have become a label."""
    if stored in _STORED and (stored == "VARCHAR") != (column.min is None):
        least = 0.0 if stored == "DOUBLE" else None
        return column.but(type=_STORED[stored], min=least, unreadable=0)
    return column
