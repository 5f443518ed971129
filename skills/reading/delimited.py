"""CSV and its relatives.

DuckDB scans a regular UTF-8 file in place. Anything else (another encoding, ragged rows, mixed
line ends) is first streamed through Python's reader, which is slower and more forgiving.
"""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from segmentry.skills.errors import InputError
from segmentry.skills.reading import sql
from segmentry.skills.reading.layout import (
    HEAD_RECORDS,
    Layout,
    Piece,
    Raw,
    find_layout,
    stage_records,
)
from segmentry.skills.reading.table import MAX_CELL_CHARACTERS

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
MAX_LINE_CHARACTERS = 4 * MAX_CELL_CHARACTERS
# Each with the chaos that it is forgiven for being common. Near twins, as cp1250 is of cp1252,
# cannot be told apart.
ENCODINGS = {"utf_8": 2, "cp1252": 1} | dict.fromkeys(
    "utf_16 utf_16_le utf_16_be utf_32 latin_1 cp1251 cp1253 cp932 gb18030".split(), 0.0
)
_PADDING = re.compile(r"[\0\x1a\r\n]*")
_PLAIN_LINE = re.compile(rb"(?m)^[^\0\n\x80-\xff]*+(?:\n|\Z)")  # says nothing of the encoding


def open_delimited(
    path: Path, origin: str, encoding: str | None, folder: Path, in_place: bool
) -> Raw:
    """With `in_place`, the relation may raise when scanned; call again without it then."""
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    declared = encoding is not None
    encoding = encoding or _encoding(path, origin, whole=not in_place)
    has_nul, is_bare = _survey(path)
    damaged = _line_with_nul(path, encoding, origin) if has_nul else None
    if damaged and not declared:
        raise InputError(
            f"{origin}, line {damaged:,}: a NUL byte, so the file is damaged or binary. Mend or "
            f"export it again. With --encoding {encoding} it is read without such bytes."
        )
    separator, head, layout = _start(path, encoding, origin)
    width = len(layout.header)
    source = f"{encoding.removesuffix('-sig')} text separated by {SEPARATORS[separator]}"
    raw = Raw("", layout.header, source, separator, warnings=list(layout.warnings))
    if not declared and not encoding.startswith("utf"):
        raw.warnings.append(
            f"The file is not UTF-8. It was read as {encoding}; --encoding sets it."
        )
    if damaged:
        raw.warnings.append(f"NUL bytes were left out, the first on line {damaged:,} of {origin}.")

    regular = layout.skip == 1 and separator != " " and all(len(cells) == width for cells in head)
    if in_place and regular and not has_nul and encoding.startswith("utf-8"):
        columns = ", ".join(f"c{n}: 'VARCHAR'" for n in range(width))
        relation = (
            f"read_csv({sql.file(path)}, auto_detect = false, header = true, quote = '\"', "
            f"escape = '\"', delim = {sql.text(separator)}, columns = {{{columns}}}, "
            f"compression = 'none', max_line_size = {MAX_CELL_CHARACTERS}, buffer_size = 8000000)"
        )
        return replace(raw, relation=relation, pieces=[Piece(relation, [path])], bare=is_bare)
    if in_place and not declared:  # the encoding was told from the start of the file alone
        return open_delimited(path, origin, None, folder, in_place=False)
    rows = _whole_rows(path, encoding, separator, layout, origin)
    relation, set_aside = stage_records(rows, width, folder / f"{path.name}.parquet", origin)
    return replace(raw, relation=relation, set_aside=set_aside)


def _start(path: Path, encoding: str, origin: str) -> tuple[str, list[list[str]], Layout]:
    separator = _separator(list(islice(_lines(path, encoding, origin), HEAD_RECORDS)))
    head = list(islice(_records(path, encoding, separator, origin), HEAD_RECORDS))
    return separator, head, find_layout(head, origin)


def delimited_header(path: Path, encoding: str | None) -> list[str]:
    return _start(path, encoding or _encoding(path, path.name, whole=False), path.name)[2].header


def _survey(path: Path) -> tuple[bool, bool]:
    """Whether the file has a NUL byte; and whether its bytes show that no cell needs trimming."""
    is_bare = True
    with path.open("rb") as stream:
        while block := stream.read(2**20) + stream.readline(MAX_LINE_CHARACTERS):
            if b"\0" in block:
                return True, False
            is_bare = is_bare and _is_bare(b"\n%b\n" % block)
    return False, is_bare


def _is_bare(lines: bytes) -> bool:
    import numpy as np

    if not lines.isascii() or b'"' in lines or b"\t" in lines:
        return False
    codes = np.frombuffer(lines, np.uint8)
    spaces = np.flatnonzero(codes == ord(" "))
    beside = np.concatenate([codes[spaces - 1], codes[spaces + 1]]).tobytes()
    return not any(edge in beside for edge in b",;|\r\n")


def _line_with_nul(path: Path, encoding: str, origin: str) -> int | None:
    """The first line with a NUL character, other than those that pad the end of the file."""
    first = None
    for number, line in enumerate(_raw_lines(path, encoding, origin, errors="replace"), start=1):
        if first is None and "\0" in line:
            first, line = number, line[line.index("\0") :]
        if first and not _PADDING.fullmatch(line):
            return first
    return None


def _is_wide(start: bytes) -> bool:
    """Whether NUL bytes are the halves of UTF-16's or UTF-32's characters, rather than damage."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        return True
    # There every separator, digit and line end has one, and all on the same side.
    start = re.sub(rb"(?:\0{4})+", b"", start)
    even, odd = start[::2].count(0), start[1::2].count(0)
    return max(even, odd) > max(3, len(start) / 12)


def _encoding(path: Path, origin: str, whole: bool) -> str:
    with path.open("rb") as stream:
        stray = re.compile(rb"(?:\0{8})+" if _is_wide(stream.read(4096)) else rb"\0+")
        stream.seek(0)
        while True:
            block = bytearray(stream.read(2**20))
            while block[-1:] > b"\x7f" and (more := stream.read(4)):  # end on a whole character
                block += more
            if (sample := _PLAIN_LINE.sub(b"", stray.sub(b"", block))) or not (block and whole):
                break
    # A table's cells are messier than the prose that the default threshold is meant for.
    matches = from_bytes(sample, threshold=1, cp_isolation=[*ENCODINGS])
    best = min(matches, key=lambda match: match.chaos - ENCODINGS[match.encoding], default=None)
    if best is None:
        raise InputError(
            f"{origin} is a binary file, or text in a rare encoding. Give CSV, "
            "Parquet, Excel or JSON Lines, or name the encoding with --encoding."
        )
    return best.encoding.replace("_", "-")


def _lines(path: Path, encoding: str, origin: str) -> Iterator[str]:
    lines = _raw_lines(path, encoding, origin)
    return filter(None, (line.replace("\0", "").strip("\x1a\ufeff") for line in lines))


def _raw_lines(path: Path, encoding: str, origin: str, errors: str = "strict") -> Iterator[str]:
    try:
        with path.open(encoding=encoding, errors=errors, newline="") as stream:
            while line := stream.readline(MAX_LINE_CHARACTERS):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{origin} has a line past the limit of {MAX_LINE_CHARACTERS:,} "
                        "characters. Leave out the column that holds documents."
                    )
                yield line
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{origin} cannot be read as {encoding} ({error}). Name its encoding with --encoding."
        ) from error


def _separator(lines: list[str]) -> str:
    """Choose the separator that cuts the most lines into the same number of cells."""

    def regularity(separator: str) -> float:
        try:
            records = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return 0
        widths = Counter(len(record) for record in records if len(record) > 1)
        if separator == " " and widths and _are_sentences(records, widths.most_common(1)[0][0]):
            return 0
        # Spaces and commas also occur inside cells, so they must do clearly better to win.
        return max(widths.values(), default=0) * {" ": 0.5, ",": 0.9}.get(separator, 1)

    best = max(SEPARATORS, key=regularity)
    return best if regularity(best) >= 0.2 * sum(bool(line.strip()) for line in lines) > 0 else ","


def _are_sentences(records: list[list[str]], width: int) -> bool:
    """Whether a short heading stands over lines of words, which may well be of one length."""
    columns = zip(*[record for record in records if len(record) == width][1:], strict=True)
    figures = any(all(re.search(r"\d", cell) for cell in column) for column in columns)
    return len(records[0]) < width - 1 and not figures


def _records(path: Path, encoding: str, separator: str, origin: str) -> Iterator[list[str]]:
    lines = _lines(path, encoding, origin)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    started = 1
    try:
        for record in reader:
            yield record
            started = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a cell is past the limit of {MAX_CELL_CHARACTERS:,} characters, or its quote"
            cause += " is never closed"
        elif "end of data" in str(error):
            cause = "a quote is never closed, so the file may be truncated"
        else:
            cause = "a quote inside a quoted cell is not doubled"
        raise InputError(
            f"{origin}, line {started:,}: {cause}. Mend or export it again."
        ) from error


def _whole_rows(
    path: Path, encoding: str, separator: str, layout: Layout, origin: str
) -> Iterator[list[str]]:
    """Yield the rows of data; refuse a file that stops in the middle of one."""
    width, short = len(layout.header), 0
    before = last = layout.header
    for record in islice(_records(path, encoding, separator, origin), layout.skip, None):
        before, last = last, record
        short += len(record) < width
        yield record
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - 4))
        ends_its_line = stream.read().rstrip(b"\0\x1a").endswith((b"\n", b"\r"))
    if short == 1 and 1 < len(last) < width and not ends_its_line:
        like_data = any(map(str.isdigit, last[0])) == any(map(str.isdigit, before[0]))
        if like_data and not last[0].lower().startswith(("total", "sum")):
            raise InputError(
                f"{origin} looks truncated: its last line stops after {len(last)} of {width} "
                "cells. Copy or export it again, or delete that line."
            )
