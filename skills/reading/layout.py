"""Where the table is in a grid of cells: its header, its width, and the titles above it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise, takewhile, zip_longest
from pathlib import Path
from statistics import median_high

from segmentry.skills.errors import InputError, NoRows
from segmentry.skills.reading import sql
from segmentry.skills.reading.dictionary.entries import ColumnEntry
from segmentry.skills.reading.table import MAX_COLUMNS, MAX_UNREADABLE

HEAD_RECORDS = 200  # enough to see past any title block
CELLS_PER_BATCH = 500_000
_FIGURES = re.compile(r"[-+(]?[$€£¥]?\d[\d.,:/ T-]*[%)]?")

Record = Sequence[str]


@dataclass(frozen=True)
class Raw:
    """A source that DuckDB can scan. Its columns are named c0, c1 and so on."""

    relation: str
    header: list[str]
    source: str
    separator: str | None = None  # of a text file
    set_aside: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    typed_by_hand: bool = True  # a sheet or text file, which may hold totals and notes
    bare: bool = False  # no cell has space around it
    pieces: Sequence["Piece"] = ()  # the same rows in order, if they can be scanned apart
    entries: Mapping[int, ColumnEntry] = field(default_factory=dict)  # what it says of its columns


@dataclass(frozen=True)
class Piece:
    relation: str
    files: Sequence[Path]


@dataclass(frozen=True)
class Layout:
    header: list[str]
    skip: int  # records above the first row of data
    warnings: list[str]


def find_layout(head: Sequence[Record], origin: str) -> Layout:
    """Find the header among the first records."""
    filled = [[n for n, cell in enumerate(record) if cell.strip()] for record in head]
    if not any(filled):
        raise InputError(f"{origin} is empty. Give a file with a header and rows.")
    if joined := _two_rows(head, origin):
        return joined
    body = [cells for cells in filled if cells]
    usual = median_high(len(cells) for cells in body)
    reach = median_high(cells[-1] for cells in body)
    # A header names nearly every column, up to the last; a saved index may have no name.
    at = next(
        (
            n
            for n, cells in enumerate(filled)
            if len(cells) >= max(usual - 1, min(usual, 2)) and cells[-1] >= reach - (usual > 3)
        ),
        filled.index(body[0]),
    )
    header = [cell.strip() for cell in head[at]]
    rows = [record for record, cells in zip(head[at + 1 :], filled[at + 1 :], strict=True) if cells]
    if not rows:
        raise NoRows(f"{origin} has only a header, and no data rows. Export it again.")
    if all(len(record) == len(header) + 1 for record in rows) and reach == len(header):
        header.insert(0, "")  # R writes row names with no heading
    check_width(len(header), origin)
    titles = sum(bool(cells) for cells in filled[:at])
    warnings = [f"{titles} line(s) above the header were taken for titles."] if titles else []
    if _is_data(header, rows):
        warnings.append("The first row is data, so the columns are called column_1, column_2, ...")
        return Layout([f"column_{n + 1}" for n in range(len(header))], at, warnings)
    return Layout(header, at + 1, warnings)


def _two_rows(head: Sequence[Record], origin: str) -> Layout | None:
    """Headings in two rows that complete each other: a question above its items."""
    columns = list(zip_longest(*head[len(head) // 2 :], fillvalue=""))
    figures = [n for n, cells in enumerate(columns) if sum(map(_is_figure, cells)) > len(cells) / 2]
    wordy = takewhile(
        lambda record: not any(_is_figure(record[n]) for n in figures if n < len(record)), head
    )
    at = sum(1 for _ in wordy)
    if not figures or not 2 <= at < len(head):
        return None
    pairs = list(
        zip_longest(*([cell.strip() for cell in r] for r in head[at - 2 : at]), fillvalue="")
    )
    upper, lower = ([cell for cell in row if cell] for row in zip(*pairs, strict=True))
    needs_upper = len(set(lower)) < len(lower) or any(a and not b for a, b in pairs)
    spans = any(b and not a for a, b in pairs)
    if not (needs_upper and spans and any(a for a, _ in pairs[2:]) and len(upper) > 1):
        return None
    # Data with gaps can look like that too. It has a wider row above it, or its values come again.
    widest_above = max((sum(map(bool, map(str.strip, r))) for r in head[: at - 2]), default=0)
    recurring = sum(a in below for (a, _), below in zip(pairs, columns, strict=False) if a)
    if widest_above >= len(upper) or recurring > len(upper) / 2:
        return None
    check_width(len(pairs), origin)
    header, question = [], ""
    for (above, below), (next_above, next_below) in pairwise([*pairs, ("", "")]):
        question = above or question
        has_items = not above or (next_below and not next_above)
        header.append(": ".join(filter(None, [question, below])) if below and has_items else above)
    titles = sum(any(map(str.strip, record)) for record in head[: at - 2])
    warnings = [f"{titles} line(s) above the header were taken for titles."] * bool(titles)
    return Layout(header, at, [*warnings, "The header has two rows, which were joined."])


def _is_figure(cell: str) -> bool:
    return _FIGURES.fullmatch(cell.strip()) is not None


def check_width(columns: int, origin: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{origin} has {columns:,} columns; the limit is {MAX_COLUMNS:,}. "
            "Export fewer, or turn the table so that a row is an event or an entity."
        )


def _is_data(header: Record, rows: Sequence[Record]) -> bool:
    """Whether the would-be header has figures wherever the rows have."""
    over_figures = [
        cell
        for cell, *below in zip_longest(header, *rows, fillvalue="")
        if cell and sum(map(_is_figure, below)) > len(below) / 2
    ]
    if not over_figures or not all(_FIGURES.fullmatch(cell) for cell in over_figures):
        return False
    if len(over_figures) > 1 and all(cell.isdigit() for cell in over_figures):
        first = int(over_figures[0])  # years, or the 0, 1, 2 of an unnamed DataFrame
        return list(map(int, over_figures)) != list(range(first, first + len(over_figures)))
    return True


def unique_names(header: Sequence[str]) -> tuple[list[str], list[str]]:
    """Give every column a name that no other has, whatever the case; and say which changed."""
    names, warnings = [], []
    taken = {"file_row_number"}  # ours
    for position, heading in enumerate(header, start=1):
        base = " ".join(heading.replace("\0", "").split()) or f"unnamed_{position}"
        name, copy = base, 1
        while name.casefold() in taken:
            copy += 1
            name = f"{base}_{copy}"
        if name != base:
            warnings.append(f"Column {position} repeats the name {base!r}, and is called {name!r}.")
        taken.add(name.casefold())
        names.append(name)
    return names, warnings


def stage_records(
    records: Iterable[Sequence[str | None]], width: int, target: Path, origin: str
) -> tuple[str, dict[str, int]]:
    """Stream records of text into Parquet. Return its relation, and the rows set aside."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    overfull: list[int] = []
    count = 0

    def fitted() -> Iterator[Sequence[str | None]]:
        nonlocal count
        for count, record in enumerate(records, start=1):
            if len(record) == width:
                yield record
            elif any(cell and cell.strip() for cell in record[width:]):
                overfull.append(count)
                yield [None] * width  # later rows keep their numbers
            elif record:
                yield [*record[:width], *[None] * (width - len(record))]

    schema = pa.schema([(f"c{n}", pa.string()) for n in range(width)])
    rows = fitted()
    with pq.ParquetWriter(target, schema) as writer:
        while batch := list(islice(rows, max(1, CELLS_PER_BATCH // width))):
            writer.write_table(pa.table(list(zip(*batch, strict=True)), schema=schema))
    if len(overfull) > MAX_UNREADABLE * count:
        raise InputError(
            f"{len(overfull):,} rows of {origin} have more cells than its {width} headings, first "
            f"data row {overfull[0]:,}. Quote cells that hold the separator, or export it again."
        )
    set_aside = {"more cells than the header": len(overfull)} if overfull else {}
    return f"read_parquet({sql.file(target)})", set_aside
