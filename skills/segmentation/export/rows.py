"""From the warehouse's tables to the rows that a run reads, and to their as-of time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from segmentry.skills.reading import numbers, span, sql
from segmentry.skills.reading.blanks import declared_missing
from segmentry.skills.reading.choices import ColumnType
from segmentry.skills.reading.join_graph import Fitted, key_name
from segmentry.skills.reading.readings import NO_ID, NO_LABEL
from segmentry.skills.reading.table import Hints
from segmentry.skills.segmentation.export.chain import RAW, Chain
from segmentry.skills.segmentation.features.plan import MAIN, Plan

AS_OF = "moment.as_of"


def tables_of(plan: Plan) -> list[str]:
    """The one that the data names comes first."""
    join_graph = plan.join_graph
    return (
        list(dict.fromkeys([join_graph.given, *(m.name for m in join_graph.members)]))
        if join_graph
        else [MAIN]
    )


def stand_in(plan: Plan, table: str) -> str:
    return f"table_{tables_of(plan).index(table)}"


def add_rows(
    chain: Chain, plan: Plan, missing: Sequence[str], as_of: datetime | None
) -> dict[str, str]:
    """Each source's rows: typed, recoded, joined and filtered."""
    join_graph, reader = plan.join_graph, _Reader(chain, plan, missing, as_of)
    if join_graph is None:
        return {MAIN: reader.add(MAIN, plan.main, [])}
    bases = {m.name: reader.add(m.name, m, join_graph.keys(m.name)) for m in join_graph.members}
    rows = {}
    for n, source in enumerate(plan.sources):
        member = join_graph.main if source == MAIN else join_graph.member(source)
        kept = join_graph.main.where if source == join_graph.roster else member.where
        query = f"SELECT * FROM {join_graph.rows(member.name, bases)} AS t"
        rows[source] = chain.add(f"rows_{n}", query + f" WHERE {kept}" * bool(kept))
    return rows


@dataclass
class _Reader:
    chain: Chain
    plan: Plan
    missing: Sequence[str]
    as_of: datetime | None

    def add(self, table: str, fitted: Fitted, keys: Sequence[str]) -> str:
        recoding, zeros = fitted.recoding, fitted.zeros
        types = fitted.types | recoding.types
        hints = Hints(missing=tuple(self.missing), types=types, needed=tuple(types))
        codes = dict(zip(types, declared_missing(list(types), hints)[0], strict=True))
        cells = {name: self._cell(table, name, kind, codes[name]) for name, kind in types.items()}
        cells |= {name: f"coalesce({cells[name]}, 0)" for name in zeros if name in cells}
        for key in keys:
            as_time = types[key] == "time"
            text = f"({cells[key]})::VARCHAR" if as_time else self._text(key, True, codes[key])
            cells[key_name(table, key)] = text
        listed = ", ".join(f"{cell} AS {sql.name(name)}" for name, cell in cells.items())
        source = stand_in(self.plan, table)
        query = f"SELECT {listed}, 0 AS file_row_number FROM {source} AS {RAW}"
        typed = self.chain.add(f"typed_{source}", query, kept=True)
        if not recoding:
            return typed
        texts = {
            key_name(table, key): f"CAST({recoding.cells[key]} AS VARCHAR)"
            for key in keys
            if key in recoding.cells
        }
        rows = recoding.but(cells=recoding.cells | texts).applied(typed, cells, self.as_of)
        return self.chain.add(f"meant_{source}", rows, kept=True)

    def _cell(self, table: str, own: str, kind: ColumnType, codes: list[str]) -> str:
        join_graph, name = self.plan.join_graph, own
        if join_graph:
            name = next((n for n, c in join_graph.member(table).columns.items() if c == own), own)
        if kind not in ("number", "time"):
            levels = self.plan.levels.get(name, ["?"])
            coded = all(level.removeprefix("-").isdecimal() for level in levels)
            return self._text(own, kind == "id" or coded, codes)
        cell, stored = f"{RAW}.{sql.name(own)}", "DOUBLE" if kind == "number" else "TIMESTAMP"
        spelled = any(name in source.spelled for source in self.plan.sources.values())
        if spelled and self.chain.dialect in ("duckdb", "postgres"):
            cell = f"coalesce({cell}, NULL::{stored})"  # fails on text, which a cast might misread
        cell = f"CAST({cell} AS {stored})"
        if kind == "time":
            real = f"{cell} BETWEEN '1700-01-01'::TIMESTAMP AND '2250-01-01'::TIMESTAMP"
        else:
            figures = ", ".join(repr(float(c)) for c in codes if numbers.PLAIN.fullmatch(c))
            real = f"abs({cell}) < 1e100" + f" AND {cell} NOT IN ({figures})" * bool(figures)
        return f"CASE WHEN {real} THEN {cell} END"

    def _text(self, column: str, is_key: bool, codes: list[str]) -> str:
        raw = f"{RAW}.{sql.name(column)}"
        cell = value = f"trim(CAST({raw} AS VARCHAR))"
        blanks = sql.texts(["", *sorted(NO_ID if is_key else NO_LABEL)])
        filled = f"lower({cell}) NOT IN ({blanks})"
        filled += f" AND {cell} NOT IN ({sql.texts(codes)})" * bool(codes)
        if is_key:  # 17850.0 is 17850
            is_whole = f"{cell} LIKE '%.%0' AND regexp_matches({cell}, '^-?[0-9]+[.]0+$')"
            value = f"CASE WHEN {is_whole} THEN rtrim(rtrim({cell}, '0'), '.') ELSE {cell} END"
        if is_key and self.chain.dialect == "databricks":  # which writes 1.2345678E7
            is_long = f"typeof({raw}) IN ('double', 'float') AND {cell} LIKE '%E%'"
            digits = f"CAST(CAST({cell} AS DECIMAL(38, 0)) AS VARCHAR)"
            value = f"CASE WHEN {is_long} THEN {digits} ELSE {value} END"
        return f"CASE WHEN {filled} THEN {value} END"


def add_moment(chain: Chain, plan: Plan, rows: Mapping[str, str], as_of: datetime | None) -> None:
    """The table of `AS_OF`. With no `as_of` it is where the data ends, as in scoring."""
    dated = {
        source: [roles.time] if roles.time else [n for n in roles.attributes if types[n] == "time"]
        for source in plan.sources
        for roles, types in [(plan.part(source).roles, plan.sources[source].types)]
    }
    columns = [(rows[s], c) for s in ([MAIN] if dated[MAIN] else dated) for c in dated[s]]
    fixed = as_of or plan.as_of
    known = f"{sql.text(fixed) if fixed else 'NULL'}::TIMESTAMP"
    if as_of or not columns:
        chain.add("moment", f"SELECT {known} AS as_of")
        return
    ends = [_add_end(chain, f"dates_{n}", *column) for n, column in enumerate(columns)]
    ends += [f"SELECT {known} AS latest"] * (plan.roles.kind == "table")
    chain.add("moment", f"SELECT max(latest) AS as_of FROM ({' UNION ALL '.join(ends)}) AS t", True)


def _add_end(chain: Chain, name: str, rows: str, column: str) -> str:
    """A query for `span_of(...).last`, which passes over a few rows after a long gap."""
    time, day = sql.name(column), "date_diff('day', '2000-01-01'::DATE, {}::DATE)"
    days = f"""SELECT {day.format(time)} AS d, max({time}) AS latest, count(*) AS n
        FROM {rows} WHERE {time} IS NOT NULL GROUP BY 1"""
    chain.add(
        name,
        f"""SELECT d, latest, n, lead(d) OVER (ORDER BY d NULLS FIRST) - d AS gap,
            sum(n) OVER () AS n_all,
            sum(n) OVER (ORDER BY d NULLS FIRST) AS n_through,
            count(*) OVER (ORDER BY d DESC) AS days_left
        FROM ({days}) AS t""",
        kept=True,
    )
    begun, ended = f"n_through >= {span.CORE} * n_all + 1", f"n_through >= {1 - span.CORE} * n_all"
    core = f"""SELECT min(CASE WHEN {ended} THEN d END) - min(CASE WHEN {begun} THEN d END) AS core,
        coalesce(max(CASE WHEN {begun} AND NOT {ended} THEN gap END), 0) AS widest FROM {name}"""
    few = f"n_all - n_through <= greatest(2, {span.STRAYS} * n_all)"
    few += " OR (days_left <= 2 AND gap > core)"
    parted = f"""{ended} AND n_all >= {span.MIN_ROWS} AND ({few})
        AND gap > greatest({span.MIN_GAP_DAYS}, 3 * widest)"""
    return f"""SELECT min(latest) AS latest FROM {name} CROSS JOIN ({core}) AS t
        WHERE gap IS NULL OR ({parted})"""
