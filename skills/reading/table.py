"""What the reading layer is told, and what it tells."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from segmentry.skills.errors import InputError, nearest
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.reading.choices import DateOrder, DecimalMark

ColumnType = Literal["number", "time", "category", "text", "id", "empty"]

# Limits stand well above real use; past them a file is refused before it can exhaust the machine.
MAX_COLUMNS = 5_000
MAX_CELL_CHARACTERS = 1_000_000
MAX_LEVELS = 1_000_000
MAX_UNPACKED_BYTES = 500 * 2**30
MAX_PACKING_RATIO = 300  # tables pack 3 to 50 times; a zip bomb about 1,000

EXACT_ROWS = 600_000  # above this, counts of distinct values are estimates
MAX_UNREADABLE = 0.05  # of a role column's filled cells: more is a misreading, not a few typos


class Hints(Frozen):
    """What the user, or a fitted run, says about a source. Everything else is inferred."""

    sheet: str | None = None
    table: str | None = None
    query: str | None = None
    encoding: str | None = None
    dates: DateOrder | None = None
    decimal: DecimalMark | None = None
    missing: tuple[str, ...] = ()
    types: dict[str, ColumnType] = {}  # noqa: RUF012
    ignored: tuple[str, ...] = ()  # columns whose ambiguity must stop nothing
    needed: tuple[str, ...] = ()  # if given, every other column is ignored
    usual_dates: DateOrder | None = None  # only for a column that shows no order itself
    usual_decimal: DecimalMark | None = None


class Column(Frozen):
    name: str
    type: ColumnType
    form: str  # how it is written, in words
    missing: int  # blank and unreadable cells
    unreadable: int = 0
    examples: tuple[str, ...] = ()  # of unreadable cells
    distinct: int = 0
    min: float | datetime | None = None
    max: float | datetime | None = None
    mean: float | None = None
    whole: bool = False  # a number column of whole numbers
    has_clock: bool = False  # a time column that tells the time of day


class Table(Frozen):
    """A source, read into Parquet: numbers are DOUBLE, times TIMESTAMP and the rest VARCHAR."""

    path: Path
    source: str  # how the source was read, in words
    columns: list[Column]
    rows_read: int
    set_aside: dict[str, int]  # by reason
    kept: str  # SQL: which rows of the file are data
    warnings: list[str]
    dates: DateOrder | None = None
    decimal: DecimalMark | None = None

    @property
    def rows(self) -> int:
        return self.rows_read - sum(self.set_aside.values())

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def relation(self) -> str:
        """The rows that are data, for a FROM clause."""
        source = f"read_parquet({sql.file(self.path)}, file_row_number = true)"
        return f"(SELECT * FROM {source} WHERE {self.kept})"

    def is_unique(self, distinct: int, filled: int) -> bool:
        """Whether no value repeats, as far as a count that may be an estimate can tell."""
        return distinct >= filled * (1 if self.rows <= EXACT_ROWS else 0.7)

    def column(self, wanted: str, option: str = "") -> Column:
        """Find a column, whatever its case."""
        for column in self.columns:
            if column.name.casefold() == wanted.strip().casefold():
                return column
        asked_by = f" ({option})" if option else ""
        raise InputError(f"There is no column {wanted!r}{asked_by}. {nearest(wanted, self.names)}")
