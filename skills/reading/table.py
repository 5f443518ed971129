"""What the reading layer is told, and what it tells."""

import re
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import AliasChoices, Field

from segmentry.skills.errors import InputError, nearest
from segmentry.skills.frozen import Frozen, stored_as
from segmentry.skills.reading import sql
from segmentry.skills.reading.choices import Blanks, ColumnType, DateOrder, DecimalMark
from segmentry.skills.reading.dictionary.entries import ColumnEntry, Dictionary, Role
from segmentry.skills.reading.dictionary.question import Interpretation
from segmentry.skills.reading.dictionary.recoding import Recoding
from segmentry.skills.reading.join_graph import JoinGraph, Relation

# Limits stand well above real use; past them a file is refused before it can exhaust the machine.
MAX_COLUMNS = 1_000  # the time to read grows with the square, and 5,000 take over 4 GB
MAX_CELL_CHARACTERS = 1_000_000
MAX_LEVELS = 1_000_000
MAX_UNPACKED_BYTES = 500 * 2**30
MAX_PACKING_RATIO = 300  # tables pack 3 to 50 times; a zip bomb about 1,000

EXACT_ROWS = 600_000  # above this, counts of distinct values are estimates
MAX_UNREADABLE = 0.05  # of a role column's filled cells: more is a misreading, not a few typos
YES, NO = ("yes", "true", "y", "t", "1"), ("no", "false", "n", "f", "0")


class Hints(Frozen):
    """What the user, or a fitted run, says about a source. Everything else is inferred."""

    sheet: str | None = None
    table: str | None = None
    query: str | None = None
    encoding: str | None = None
    dates: DateOrder | None = None
    decimal: DecimalMark | None = None
    missing: tuple[str, ...] = ()
    blanks: Blanks | None = None
    zeros: tuple[str, ...] | None = None  # the columns whose blanks are 0, if that is settled
    types: dict[str, ColumnType] = {}  # noqa: RUF012
    ignored: tuple[str, ...] = ()  # columns whose ambiguity must stop nothing
    needed: tuple[str, ...] = ()  # if given, every other column is ignored
    unwanted: tuple[str, ...] = ()  # columns that a database need not send
    usual_dates: DateOrder | None = None  # only for a column that shows no order itself
    usual_decimal: DecimalMark | None = None


class Column(Frozen):
    name: str
    type: ColumnType
    form: str = ""  # how it is written, in words
    missing: int = 0  # blank and unreadable cells
    unreadable: int = 0
    examples: tuple[str, ...] = ()  # of unreadable cells
    distinct: int = 0
    unique: bool = False  # no value repeats, as far as a count that may be an estimate can tell
    # Threads of the first release call these two `low` and `high`.
    min: float | datetime | None = Field(default=None, validation_alias=AliasChoices("min", "low"))
    max: float | datetime | None = Field(default=None, validation_alias=AliasChoices("max", "high"))
    mean: float | None = None
    whole: bool = False  # a number column of whole numbers
    has_clock: bool = False  # a time column that tells the time of day
    choices: bool = False  # a cell lists several levels, as in 1,3
    levels: list[str] = []  # noqa: RUF012 (commonest first; only a team's working table lists them)
    common: int = 0  # so many of those are in enough rows for a language model to be told of them
    all_levels: bool = False  # there are no others
    filled: int = 0  # cells that the cleaner made up
    looked_up: str = ""  # the related table that a working table has it from
    entry: ColumnEntry = ColumnEntry()  # in the dictionary

    @property
    def role(self) -> Role | None:
        return self.entry.role

    @property
    def open_ended(self) -> bool:
        """Whether a date such as 9999-12-31 stands for 'not yet' or 'never'."""
        return self.type == "time" and any(
            re.search(r"\b(9999|2999|0001)\b", e) for e in self.examples
        )

    @property
    def yes(self) -> str | None:
        """The value that means yes, if the column answers a yes-or-no question."""
        if self.type == "number":
            return "1" if (self.min, self.max, self.distinct) == (0, 1, 2) else None
        folded = {level.lower(): level for level in reversed(self.levels)}
        pairs = (yes for yes, no in zip(YES, NO, strict=True) if {yes, no} <= folded.keys())
        found = next(pairs, None)
        return folded[found] if found and len(folded) <= (3 if found == "yes" else 2) else None

    def equals(self, level: str) -> str:
        """SQL for 'the cell is this level', in any of its spellings."""
        if self.type == "number":
            return f"{sql.name(self.name)} = {float(level):.15g}"
        spellings = [known for known in self.levels if known.lower() == level.lower()]
        if not (spellings and self.all_levels):
            return f"lower({sql.name(self.name)}) = {sql.text(level.lower())}"
        listed = sql.texts(spellings)
        return sql.name(self.name) + (f" IN ({listed})" if len(spellings) > 1 else f" = {listed}")


class Schema(Frozen):
    """A Parquet file, and what is known of its columns."""

    path: Path
    columns: list[Column]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.role != "bookkeeping"]

    def of_type(self, *types: ColumnType) -> list[Column]:
        return [column for column in self.used if column.type in types]

    def column(self, wanted: str, option: str = "") -> Column:
        """Find a column, whatever its case."""
        for column in self.columns:
            if column.name.casefold() in (wanted.casefold(), wanted.strip().casefold()):
                return column
        asked_by = f" ({option})" if option else ""
        raise InputError(f"There is no column {wanted!r}{asked_by}. {nearest(wanted, self.names)}")


Pieces = list[tuple[Path, int]]  # Parquet files, each with the number of its first row


def scan_of(path: Path, pieces: Pieces) -> str:
    """The rows of a file, or else of its pieces, with their numbers."""
    if not pieces:
        return f"read_parquet({sql.file(path)}, file_row_number = true)"
    paths, starts = zip(*pieces, strict=True)
    numbers = f"file_row_number + ({list(starts)})[file_index::BIGINT + 1]"
    scan = f"read_parquet({sql.files(paths)}, file_row_number = true, hive_partitioning = false)"
    return f"(SELECT * REPLACE ({numbers} AS file_row_number) FROM {scan})"


class Table(Schema):
    """A source, read into Parquet: numbers are DOUBLE, times TIMESTAMP and the rest VARCHAR."""

    source: str  # how the source was read, in words
    rows_read: int
    set_aside: dict[str, int]  # by reason
    kept: str  # SQL: which rows of the file are data
    warnings: list[str]
    zeros: tuple[str, ...] = ()  # columns whose blanks are 0
    dates: DateOrder | None = None
    decimal: DecimalMark | None = None
    pieces: Pieces = []  # noqa: RUF012 (in place of `path`, if workers wrote it)
    # Of this table, by the names that its columns have here. At first it is what the source says.
    dictionary: Dictionary = Dictionary()
    recoding: Recoding = Recoding()  # what the dictionary has done to its rows
    interpretation: Interpretation = Interpretation()  # of all the tables, by their own names
    # With related tables or a filter:
    view: str = ""  # SQL: the rows, in place of the file's
    join_graph: Annotated[JoinGraph | None, stored_as("web")] = None
    relations: list[Relation] = []  # noqa: RUF012
    sides: dict[str, "Table"] = {}  # noqa: RUF012 (other tables about the same entities)
    roster: str = ""  # the side that lists every entity, even those with no row here

    @property
    def rows(self) -> int:
        return self.rows_read - sum(self.set_aside.values())

    @property
    def relation(self) -> str:
        """The rows that are data, for a FROM clause."""
        source = self.view or scan_of(self.path, self.pieces)
        zeros = () if self.view else self.zeros
        filled = ", ".join(f"coalesce({sql.name(n)}, 0) AS {sql.name(n)}" for n in zeros)
        return f"(SELECT * {filled and f'REPLACE ({filled})'} FROM {source} WHERE {self.kept})"

    @property
    def all_names(self) -> list[str]:
        return [
            *self.names,
            *(n for side in self.sides.values() for n in side.names if n[0] != "\t"),
        ]

    def named(self, wanted: str, option: str) -> str:
        """The name of a column of this table or of a related one."""
        return (
            self.join_graph.named(wanted, option)
            if self.join_graph
            else self.column(wanted, option).name
        )
