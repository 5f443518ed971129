"""What a result's data covers, and whether that falls short of another's."""

from collections.abc import Collection
from datetime import datetime, timedelta

from segmentry.skills.errors import listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.roles import MIN_FILLED, Roles
from segmentry.skills.reading.table import Column, Table
from segmentry.skills.words import percent

FAR_FEWER = 2 / 3  # of the entities: more than that do not leave from one run to the next
LATELY_DAYS, LATELY_ROWS = 7, 200  # the newest rows are those of a week, or about so many
A_LIFETIME = timedelta(30 * 365)
CLOCK_SLACK = timedelta(1)  # the data's time zone may be ahead of ours


class Coverage(Frozen):
    as_of: datetime | None  # None if neither the data nor the user dates it
    entities: int
    filled: dict[str, float] = {}  # noqa: RUF012 (each column's share of cells)
    filled_lately: dict[str, float] = {}  # noqa: RUF012 (the same among a log's newest rows)

    @property
    def is_ahead(self) -> bool:
        return self.as_of is not None and self.as_of > datetime.now() + CLOCK_SLACK

    def older_than(self, live: "Coverage") -> str | None:
        if not (self.as_of and live.as_of) or self.as_of.date() >= live.as_of.date():
            return None
        return f"this data ends on {self.as_of.date()}, and what is live on {live.as_of.date()}"

    def fewer_than(self, live: "Coverage") -> str | None:
        if self.entities >= FAR_FEWER * live.entities:
            return None
        return f"this data has {self.entities:,} entities, and {live.entities:,} are live"

    def emptier_than(self, earlier: "Coverage", columns: Collection[str]) -> str | None:
        """Which of the columns have lost half of their cells, in all the rows or in the newest."""
        lost = {}
        for name in (name for name in columns if name.casefold() in self.filled):
            key = name.casefold()
            # Of a run that stored no shares, this data's own older rows say what is usual.
            usual = earlier.filled.get(key, self.filled[key])
            lately = min(usual, earlier.filled_lately.get(key, usual))
            if self.filled[key] < usual / 2 and usual >= MIN_FILLED:
                lost[name] = f"{percent(1 - self.filled[key])} of the rows"
            elif self.filled_lately.get(key, 1) < lately / 2 and lately >= 0.5:
                lost[name] = f"{percent(1 - self.filled_lately[key])} of the newest rows"
        if not lost:
            return None
        return f"{listing(lost)} has gone blank, in {next(iter(lost.values()))}"


def tells_the_date(column: Column) -> bool:
    """Whether the last of an attribute's dates is about when the table was made."""
    if not (isinstance(column.min, datetime) and isinstance(column.max, datetime)):
        return False
    return not names.mentions(column.name, names.BIRTHS) and column.max - column.min < A_LIFETIME


def is_dated(sources: Collection[tuple[Table, Roles]]) -> bool:
    return any(
        roles.time or any(tells_the_date(table.column(name)) for name in roles.attributes)
        for table, roles in sources
    )


def coverage_of(
    db: sql.Connection, table: Table, roles: Roles, as_of: datetime | None, entities: int
) -> Coverage:
    filled = {
        column.name.casefold(): round(1 - column.missing / each.rows, 4)
        for each in (*table.sides.values(), table)
        for column in each.columns
        if each.rows and column.name[0] != "\t"
    }
    lately = _filled_lately(db, table, table.column(roles.time), as_of) if roles.time else {}
    return Coverage(as_of=as_of, entities=entities, filled=filled, filled_lately=lately)


def _filled_lately(
    db: sql.Connection, table: Table, time: Column, as_of: datetime | None
) -> dict[str, float]:
    """A column with no blank at all needs no look."""
    gappy = [column.name for column in table.columns if column.missing]
    if not (gappy and as_of and isinstance(time.min, datetime) and isinstance(time.max, datetime)):
        return {}
    end = min(as_of, time.max)
    start = end - max(timedelta(LATELY_DAYS), (end - time.min) * min(1, LATELY_ROWS / table.rows))
    counts = ", ".join(f"count({sql.name(name)})" for name in gappy)
    within = f"{sql.name(time.name)} BETWEEN {sql.text(start)} AND {sql.text(end)}"
    rows, *cells = sql.row(db, f"SELECT count(*), {counts} FROM {table.relation} WHERE {within}")
    shares = (round(count / max(rows, 1), 4) for count in cells)
    enough = rows >= LATELY_ROWS / 10
    return dict(zip(map(str.casefold, gappy), shares, strict=True)) if enough else {}
