"""Find a source's files, tell their format from their content, and open them for DuckDB."""

import bz2
import glob
import gzip
import hashlib
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import duckdb

from segmentry.skills.errors import InputError, UnclearInput, listing
from segmentry.skills.reading import labelled, lakes, sql
from segmentry.skills.reading.delimited import delimited_header, open_delimited
from segmentry.skills.reading.json_cells import heading_of, leaves_of
from segmentry.skills.reading.layout import Piece, Raw, check_width, unique_names
from segmentry.skills.reading.table import MAX_PACKING_RATIO, MAX_UNPACKED_BYTES, Hints, Table
from segmentry.skills.reading.workbook import open_workbook
from segmentry.skills.stores import downloaded
from segmentry.skills.workers import batches

_HASHER = ThreadPoolExecutor(1)
_BEGUN: dict[tuple[Path, int, int], Future[bytes]] = {}
DATA_SUFFIXES = {".csv", ".tsv", ".parquet", ".pq", ".jsonl", ".ndjson", ".gz", ".xlsx"}
DATA_SUFFIXES |= {".bz2", ".xz", ".sav", ".zsav", ".dta"}
UNPACKERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    # The digit is the size of a block. The mark of a block or of the end follows: text has neither.
    **{b"BZh%d%b" % (n, mark): bz2.open for n in range(1, 10) for mark in (b"1AY&SY", b"\x17rE8P")},
    b"\xfd7zXZ": lzma.open,
}


def files_of(source: str) -> list[Path]:
    """The files of a path, a folder or a glob, in a fixed order."""
    path = downloaded(source)
    if path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if file.suffix.lower() in DATA_SUFFIXES
            and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
        ]
    elif path.exists():
        found = [path]
    else:
        found = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if files := sorted(file.absolute() for file in found if file.is_file()):
        return files
    cause = "holds no data file" if path.exists() else "was not found"
    raise UnclearInput(f"{source} {cause}. Give a data file, a folder or a glob.", "data")


def hash_meanwhile(files: list[Path]) -> None:
    """Begin what the next `fingerprint` of these files needs, on the other core."""
    _BEGUN.clear()
    _BEGUN.update({_state(path): _hashing(path) for path in files})


def _state(path: Path) -> tuple[Path, int, int]:
    return path, path.stat().st_mtime_ns, path.stat().st_size


def _hashing(path: Path) -> Future[bytes]:
    def digest() -> bytes:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").digest()

    return _BEGUN.pop(_state(path), None) or _HASHER.submit(digest)


def fingerprint(files: list[Path]) -> str:
    """A hash of the files' content, wherever they lie."""
    whole = hashlib.sha256()
    delta = lakes.delta_table_of(files)
    for path in files + (lakes.last_commit(delta) if delta else []):
        whole.update(_hashing(path).result())
        if len(files) > 1:  # folders such as region=west are data too
            whole.update("/".join(part for part in path.parent.parts if "=" in part).encode())
    return whole.hexdigest()


def fingerprint_rows(db: sql.Connection, table: Table) -> str:
    """A hash of a table's content, in whatever order a database returned its rows."""
    cells = ", ".join(map(sql.name, table.names))
    (total,) = sql.row(db, f"SELECT sum(hash({cells})) FROM {table.relation}")
    sides = [fingerprint_rows(db, side) for side in table.sides.values()]
    return hashlib.sha256(repr((table.names, table.rows, total, *sides)).encode()).hexdigest()


def open_files(
    db: sql.Connection, files: list[Path], hints: Hints, folder: Path, in_place: bool
) -> Raw:
    """Open files of one format as one table. `folder` takes what has to be unpacked or staged."""
    if delta := lakes.delta_table_of(files):
        live = Path(mkdtemp(dir=folder)) / "live.parquet"
        source = lakes.stage_delta(db, delta, files, live)
        return replace(_open_parquet(db, [live]), source=source)
    formats = {_format(path) for path in files}
    if formats == {"parquet"}:
        return _open_parquet(db, files)
    parts = [_open_file(db, path, path.name, hints, folder, in_place) for path in files]
    first = parts[0]
    selects = []
    for path, part in zip(files, parts, strict=True):
        if sorted(part.header) != sorted(first.header):
            raise InputError(
                f"{path.name} and {files[0].name} have different columns: "
                f"{listing(sorted(set(part.header) ^ set(first.header)))}. "
                "Give one file, or a glob that matches the files of one table."
            )
        same_order = part.header == first.header
        order = (n if same_order else part.header.index(h) for n, h in enumerate(first.header))
        selects.append(f"SELECT {', '.join(f'c{n}' for n in order)} FROM {part.relation}")
    pieces = [
        Piece(
            f"({' UNION ALL '.join(selects[n] for n in batch)})",
            [path for n in batch for piece in parts[n].pieces for path in piece.files],
        )
        for batch in batches(range(len(parts)))
    ]
    return replace(
        first,
        relation=f"({' UNION ALL '.join(selects)})",
        bare=all(part.bare for part in parts),
        pieces=pieces if all(part.pieces for part in parts) else [],
        source=first.source + (f", in {len(files)} files" if len(files) > 1 else ""),
        set_aside=dict(sum((Counter(part.set_aside) for part in parts), Counter[str]())),
        warnings=list(dict.fromkeys(warning for part in parts for warning in part.warnings)),
    )


def glance(files: list[Path], encoding: str | None) -> list[str] | None:
    """The columns' names, if the start of one plain file tells them."""
    with suppress(InputError, OSError):  # reading says what is wrong
        if len(files) == 1 and not lakes.delta_table_of(files):
            match _format(files[0]):
                case "text":
                    return unique_names(delimited_header(files[0], encoding))[0]
                case "parquet":
                    with duckdb.connect() as db:
                        scan = f"read_parquet({sql.file(files[0])}, hive_partitioning = false)"
                        return unique_names(_header(db, scan, files[0].name))[0]
    return None


def _format(path: Path) -> str:
    with path.open("rb") as stream:
        start = stream.read(64)
    if start.startswith(b"PAR1") and not start[4:5].isalnum():
        return "parquet"
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return "workbook"
    if kind := next((kind for kind, mark in labelled.MARKS.items() if mark.match(start)), None):
        return kind
    if start.startswith(b"SQLite format 3"):
        raise InputError(f"{path.name} is a SQLite database. Give sqlite:///{path} and --table.")
    if start.startswith((b"PK\x03\x04", *UNPACKERS)):
        members = set(zipfile.ZipFile(path).namelist()) if zipfile.is_zipfile(path) else set()
        return "workbook" if members & {"[Content_Types].xml", "content.xml"} else "packed"
    return "json" if re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', start) else "text"


def _open_file(
    db: sql.Connection, path: Path, origin: str, hints: Hints, folder: Path, in_place: bool
) -> Raw:
    folder = Path(mkdtemp(dir=folder))
    form = _format(path)
    if form == "packed":
        path = _unpack(path, origin, folder)
        form = _format(path)
    match form:
        case "parquet":
            return _open_parquet(db, [path])
        case "json":
            return _open_json(db, path, origin)
        case "workbook":
            return open_workbook(path, origin, hints.sheet, folder)
        case "SPSS" | "Stata":
            return labelled.open_labelled(db, path, form, origin, hints.encoding, folder)
        case "packed":
            raise InputError(f"{origin} holds another archive. Unpack it first.")
    return open_delimited(path, origin, hints.encoding, folder, in_place)


def _unpack(path: Path, origin: str, folder: Path) -> Path:
    target = folder / "unpacked"
    limit = min(MAX_UNPACKED_BYTES, max(MAX_PACKING_RATIO * path.stat().st_size, 2**27))
    try:
        with _packed_stream(path, origin) as packed, target.open("wb") as plain:
            while block := packed.read(2**22):
                if plain.tell() + plain.write(block) > limit:
                    raise InputError(
                        f"{origin} unpacks past the limit of {MAX_PACKING_RATIO} times its size or "
                        f"{MAX_UNPACKED_BYTES // 2**30} GB. If it is sound, unpack it yourself."
                    )
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None):  # the disk's; gzip's and bzip2's own have no number
            raise
        raise InputError(f"{origin} is truncated or damaged ({error}). Copy it again.") from error
    return target


def _packed_stream(path: Path, origin: str) -> Any:
    with path.open("rb") as stream:
        start = stream.read(16)
    for mark, unpacker in UNPACKERS.items():
        if start.startswith(mark):
            return unpacker(path)
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not re.search(r"(^|/)(\.|__MACOSX)", member.filename)
        ]
        tables = [m for m in members if Path(m.filename).suffix.lower() in DATA_SUFFIXES] or members
        if len(tables) != 1 or tables[0].flag_bits & 1:
            raise InputError(
                f"{origin} must hold one table, with no password, but holds "
                f"{listing(m.filename for m in tables) or 'nothing'}. Unpack it and give one file."
            )
        return archive.open(tables[0])


def _open_parquet(db: sql.Connection, files: list[Path]) -> Raw:
    import pyarrow.parquet as pq

    partitioned = len(files) > 1 and all("=" in path.parent.name for path in files)
    options = f"union_by_name = true, hive_partitioning = {partitioned}"
    scan = f"read_parquet({sql.files(files)}, {options})"
    header = _header(db, scan, files[0].name)
    # Parquet holds instants; the zone that gives their local hours is in Arrow's schema.
    zones = {field.name: getattr(field.type, "tz", None) for field in pq.read_schema(files[0])}
    cells = [_local(sql.name(heading), zones.get(heading)) for heading in header]
    source = "Parquet" + (f", in {len(files)} files" if len(files) > 1 else "")
    # Some of the files alone may lack a column, or suggest another type for it.
    types = dict(zip(header, map(str, db.sql(f"FROM {scan}").types), strict=True))
    keys = {part.partition("=")[0] for part in files[0].parent.parts if "=" in part} & {*header}
    if partitioned and keys:
        listed = ", ".join(f"{sql.name(key)}: {sql.text(types[key])}" for key in keys)
        options += f", hive_types = {{{listed}}}"
    blank = ", ".join(f"NULL::{kind} AS {sql.name(name)}" for name, kind in types.items())
    each = f"(SELECT {blank} WHERE false UNION ALL BY NAME FROM read_parquet("
    pieces = [
        Piece(_numbered(cells, f"{each}{sql.files(batch)}, {options}))"), batch)
        for batch in batches(files)
    ]
    return Raw(_numbered(cells, scan), header, source, typed_by_hand=False, pieces=pieces)


def _local(instant: str, zone: str | None) -> str:
    if zone is None:
        return instant
    if offset := re.fullmatch(r"(?:UTC)?([+-])(\d\d):(\d\d)", zone):
        minutes = 60 * int(offset[2]) + int(offset[3])
        return f"{instant}::TIMESTAMP {offset[1]} INTERVAL {minutes} MINUTE"
    return f"timezone({sql.text(zone)}, {instant})"


def _open_json(db: sql.Connection, path: Path, origin: str) -> Raw:
    """Read every value as text, so that JSON gets the same reading as CSV."""
    scan = f"read_json_objects({sql.file(path)}, format = 'auto', compression = 'uncompressed')"
    try:
        keys = [key for (key,) in db.execute(leaves_of(scan)).fetchall()]
    except duckdb.InvalidInputException as error:
        raise unreadable(origin, error) from error
    check_width(len(keys), origin)
    header = list(map(heading_of, keys))
    values = f"(SELECT json_extract_string(json, [{sql.texts(keys)}]) AS cells FROM {scan})"
    cells = [f"cells[{n + 1}]" for n in range(len(keys))]
    return Raw(_numbered(cells, values), header, "JSON records", typed_by_hand=False)


def _header(db: sql.Connection, scan: str, origin: str) -> list[str]:
    try:
        header = db.sql(f"FROM {scan}").columns
    except duckdb.Error as error:
        raise unreadable(origin, error) from error
    check_width(len(header), origin)
    return header


def _numbered(cells: list[str], scan: str) -> str:
    return f"(SELECT {', '.join(f'{cell} AS c{n}' for n, cell in enumerate(cells))} FROM {scan})"


def unreadable(origin: str, error: duckdb.Error) -> InputError:
    detail = str(error).splitlines()[0][:200]
    return InputError(f"{origin} is truncated or damaged ({detail}). Copy or export it again.")
