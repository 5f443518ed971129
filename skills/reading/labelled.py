"""SPSS and Stata files, which store codes and, beside them, what each code means."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from segmentry.skills.errors import InputError, listing, require_extra
from segmentry.skills.reading import sql
from segmentry.skills.reading.dictionary.entries import ColumnEntry, number_in
from segmentry.skills.reading.dictionary.files import from_description
from segmentry.skills.reading.layout import Raw, check_width, stage_records
from segmentry.skills.reading.scales import are_graded
from segmentry.skills.reading.vocabulary import known

# Before version 13, a Stata file starts with its format's number, its byte order and a 1.
MARKS = {
    "SPSS": re.compile(rb"\$FL[23]@\(#\)"),
    "Stata": re.compile(rb"<stata_dta>|[h-s][\1\2]\x01"),
}
CELLS_PER_READ = 5_000_000


def open_labelled(
    db: sql.Connection, path: Path, kind: str, origin: str, encoding: str | None, folder: Path
) -> Raw:
    require_extra("surveys", f"The {kind} file {origin}", "pyreadstat")
    import pyreadstat

    reader: Any = pyreadstat.read_sav if kind == "SPSS" else pyreadstat.read_dta

    def read(**part: Any) -> Any:
        return reader(str(path), encoding=encoding, output_format="dict", **part)

    def records(step: int) -> Iterator[list[str | None]]:
        done = 0
        while rows := list(zip(*read(row_offset=done, row_limit=step)[0].values(), strict=True)):
            yield from ([_text(cell) for cell in row] for row in rows)
            done += len(rows)
            if len(rows) < step:
                return

    if _lacks_its_end(path):
        raise InputError(f"{origin} is truncated. Copy or save it again.")
    try:
        about = read(metadataonly=True)[1]
        header = about.column_names
        check_width(len(header), origin)
        rows = records(CELLS_PER_READ // len(header))
        relation, _ = stage_records(rows, len(header), folder / "codes.parquet", origin)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"{origin} is truncated, damaged or in another encoding ({error}). Save it again, or "
            "name the encoding with --encoding."
        ) from error
    cells, warnings, entries = [], [], {}
    if lost := [n for n, s in about.variable_to_label.items() if s not in about.value_labels]:
        warnings.append(
            f"{origin} lacks the labels of {listing(lost)}, so their codes are read as numbers. "
            "It may be truncated. --category-column makes a column a category."
        )
    for n, name in enumerate(header):
        labels = {_text(c): text for c, text in about.variable_value_labels.get(name, {}).items()}
        cell, entry = _labelled(db, relation, f"c{n}", labels, about.variable_measure.get(name))
        cells.append(f"{cell} AS c{n}")
        entries[n] = entry.over(from_description(about.column_names_to_labels.get(name) or ""))
    relation, source = f"(SELECT {', '.join(cells)} FROM {relation})", f"{kind} data"
    return Raw(relation, header, source, warnings=warnings, typed_by_hand=False, entries=entries)


def _lacks_its_end(path: Path) -> bool:
    """Stata's labels come last, and ReadStat does without them in silence."""
    with path.open("rb") as stream:
        is_tagged = stream.read(11) == b"<stata_dta>"
        stream.seek(max(0, path.stat().st_size - 64))
        return is_tagged and b"</stata_dta>" not in stream.read()


def _labelled(
    db: sql.Connection, relation: str, cell: str, labels: dict[str | None, str], measure: str | None
) -> tuple[str, ColumnEntry]:
    """SQL for a column: labels if every value has one. An age with `99 Refused` is no category."""
    if not labels:
        return cell, ColumnEntry()
    found = db.execute(
        f"SELECT DISTINCT CASE WHEN {cell} IN ({sql.texts(labels)}) THEN {cell} END "
        f"FROM {relation} WHERE {cell} != '' ORDER BY 1"
    ).fetchall()
    used = [code for (code,) in found if code is not None]
    codes = sorted(filter(None, labels), key=lambda code: (number_in(code) or 0, code))
    if len(used) < len(found) or not used:
        return cell, ColumnEntry(levels={code: labels[code] or code for code in codes})
    cases = " ".join(
        f"WHEN {sql.text(code)} THEN {sql.text(labels[code] or code)}" for code in used
    )
    said = [labels[code] or code for code in codes]
    answers = {words: words for words in said if words.lower() not in known("no answer")}
    is_scale = measure == "ordinal" or (measure != "nominal" and are_graded(answers))
    entry = ColumnEntry(role="scale", levels=answers) if is_scale and len(answers) > 2 else None
    return f"CASE {cell} {cases} END", entry or ColumnEntry()


def _text(cell: object) -> str | None:
    if cell is None or cell != cell:  # also a code that the file declares missing
        return None
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
