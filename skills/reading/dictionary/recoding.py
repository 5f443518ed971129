"""What a dictionary does to a table's rows and cells, as SQL that scoring and export replay."""

from collections.abc import Collection, Iterable
from datetime import datetime

from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.reading.choices import ColumnType

NOT_KEPT, OTHER_VERSION, COPY = (
    "not meeting the dictionary's keep",
    "another version of a row",
    "a copy or an older state of a row",
)


class Recoding(Frozen):
    """Every expression reads the source's own cells."""

    types: dict[str, ColumnType] = {}  # noqa: RUF012 (of the columns that it reads or rewrites)
    reads: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 (by cell; under "" for choosing rows)
    cells: dict[str, str] = {}  # noqa: RUF012
    keep: str = ""
    valid_from: str | None = None
    valid_to: str | None = None
    key: tuple[str, ...] = ()
    newest: str | None = None

    def __bool__(self) -> bool:
        return bool(self.types or self.keep)

    def only(self, columns: Collection[str]) -> "Recoding":
        """What it takes to give these columns, in the same rows."""
        reads = {name: own for name, own in self.reads.items() if name in ("", *columns)}
        read = {column for own in reads.values() for column in own}
        return self.but(
            types={name: kind for name, kind in self.types.items() if name in read},
            reads=reads,
            cells={name: cell for name, cell in self.cells.items() if name in columns},
        )

    def stages(self, rows: str, as_of: datetime | None) -> dict[str, str]:
        """The rows that are left, after each reason to set some aside.

        A row that was deleted in its newest state must not come back in an older one, so `keep`
        is applied last.
        """
        stages = {}
        if valid := self._valid(as_of):
            stages[OTHER_VERSION] = rows = f"(SELECT * FROM {rows} AS t WHERE {valid})"
        if self.key:
            # The lines of one order share its key, and all those of its newest state stand.
            newest = self.newest or self.valid_from
            place = "rank()" if newest else "row_number()"
            order = f"{sql.name(newest)} DESC NULLS LAST" if newest else "file_row_number"
            key, first = ", ".join(map(sql.name, self.key)), sql.name("\tplace")
            nameless = " AND ".join(f"{sql.name(name)} IS NULL" for name in self.key)
            placed = f"SELECT *, {place} OVER (PARTITION BY {key} ORDER BY {order}) AS {first}"
            stages[COPY] = rows = (
                f"(SELECT * FROM ({placed} FROM {rows} AS t) AS t WHERE {first} = 1 OR {nameless})"
            )
        if self.keep:
            stages[NOT_KEPT] = f"(SELECT * FROM {rows} AS t WHERE {self.keep})"
        return stages

    def applied(self, rows: str, columns: Iterable[str], as_of: datetime | None) -> str:
        """`rows` has the `columns`, and `file_row_number`."""
        *_, rows = rows, *self.stages(rows, as_of).values()
        cells = [f"{self.cells.get(n, sql.name(n))} AS {sql.name(n)}" for n in columns]
        return f"(SELECT {', '.join(cells)}, file_row_number FROM {rows} AS t)"

    def _valid(self, as_of: datetime | None) -> str:
        """With no time given, the version that has not ended."""
        begun, ends = (
            name and f"CAST({sql.name(name)} AS TIMESTAMP)"
            for name in (self.valid_from, self.valid_to)
        )
        if as_of is None:
            return f"{ends} IS NULL OR {ends} > CAST(current_date AS TIMESTAMP)" if ends else ""
        then = f"{sql.text(as_of)}::TIMESTAMP"
        tests = [begun and f"({begun} IS NULL OR {begun} <= {then})"]
        tests += [ends and f"({ends} IS NULL OR {ends} > {then})"]
        return " AND ".join(filter(None, tests))
