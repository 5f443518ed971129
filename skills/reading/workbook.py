"""Excel and OpenDocument workbooks."""

import re
import zipfile
from datetime import timedelta
from itertools import chain, islice
from pathlib import Path

from segmentry.skills.errors import InputError, UnclearInput, listing, nearest
from segmentry.skills.reading.layout import HEAD_RECORDS, Raw, find_layout, stage_records

# A sheet is read whole, unlike other sources, so it has limits of its own.
MAX_SHEET_BYTES = 2 * 2**30
MAX_SHEET_CELLS = 100_000_000


def open_workbook(path: Path, origin: str, sheet: str | None, folder: Path) -> Raw:
    from python_calamine import CalamineError, CalamineWorkbook

    _check_size(path, origin)
    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        warnings = []
        if sheet is None:
            heights = {name: book.get_sheet_by_name(name).height for name in book.sheet_names}
            sheet = _main_sheet(heights, origin)
            if others := [name for name, height in heights.items() if height and name != sheet]:
                warnings.append(
                    f"Read the sheet {sheet!r}, by far the longest. --sheet reads another: "
                    f"{listing(others)}."
                )
        elif sheet not in book.sheet_names:
            raise InputError(f"{origin} has no sheet {sheet!r}. {nearest(sheet, book.sheet_names)}")
        cells = book.get_sheet_by_name(sheet)
    except CalamineError as error:
        raise InputError(
            f"{origin} is not a readable workbook ({error}). Save it again."
        ) from error
    records = ([_text(cell) for cell in row] for row in (cells.iter_rows() if cells.height else []))
    head = list(islice(records, HEAD_RECORDS))
    layout = find_layout(head, f"The sheet {sheet!r} of {origin}")
    rows = chain(head[layout.skip :], records)
    relation, aside = stage_records(
        rows, len(layout.header), folder / f"{path.name}.parquet", origin
    )
    source = f"the sheet {sheet!r} of a workbook"
    return Raw(relation, layout.header, source, None, aside, warnings + layout.warnings)


def _main_sheet(heights: dict[str, int], origin: str) -> str:
    longest = max(heights, key=lambda name: heights[name])
    rivals = [name for name, height in heights.items() if height > heights[longest] / 5]
    if len(rivals) > 1:
        message = f"{origin} has several tables. Choose one with --sheet: {listing(rivals)}."
        raise UnclearInput(message, "sheet", rivals)
    return longest


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell.total_seconds() / 3600 if isinstance(cell, timedelta) else cell)


def _check_size(path: Path, origin: str) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        cells = 0
        for member in archive.namelist():
            with archive.open(member) as stream:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', stream.read(4096))
            if corner:
                width = sum((letter - 64) * 26**n for n, letter in enumerate(corner[1][::-1]))
                cells = max(cells, width * int(corner[2]))
        unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_SHEET_BYTES or cells > MAX_SHEET_CELLS:
        raise InputError(
            f"{origin} is past the limit for a workbook ({MAX_SHEET_BYTES // 2**30} GB unpacked, "
            f"{MAX_SHEET_CELLS:,} cells in a sheet). Save the sheet as CSV."
        )
