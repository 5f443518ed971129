"""A column of JSON objects becomes a column for each key, as in a file of JSON records."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from segmentry.skills.reading import sql
from segmentry.skills.reading.layout import Piece, Raw, check_width

MAX_KEYS = 100  # with more, the keys are data, such as products' ids


def leaves_of(objects: str) -> str:
    """A query for the paths of the plain values in a relation's column `json`."""
    paths = "SELECT DISTINCT fullkey, key, id FROM json_tree(json) WHERE type != 'OBJECT'"
    shapes = f"SELECT DISTINCT json_structure(json) AS json FROM {objects}"
    return f"""SELECT fullkey FROM ({shapes}), ({paths})
        WHERE fullkey NOT LIKE '%]%' OR fullkey LIKE '%"' GROUP BY 1 ORDER BY min(id), 1"""


def heading_of(path: str) -> str:
    return path.removeprefix("$.").replace('"', "")


def with_json_keys(
    db: sql.Connection, raw: Raw, samples: Sequence[Counter[str]], origin: str
) -> Raw:
    """`samples` has some cells of each column."""
    cells, header, warnings = [], list(raw.header), list(raw.warnings)
    for n, sample in enumerate(samples):
        objects = sum(count for cell, count in sample.items() if cell[0] + cell[-1] == "{}")
        if 2 * objects <= sample.total():
            continue
        valid = f"CASE WHEN json_valid(c{n}::VARCHAR) THEN c{n}::VARCHAR END"
        query = leaves_of(f"(SELECT {valid} AS json FROM {raw.relation})")
        paths = [path for (path,) in db.execute(query).fetchall() if path != "$"]
        if len(paths) > MAX_KEYS:
            warnings.append(
                f"{raw.header[n]!r} holds JSON with over {MAX_KEYS} keys, and is not used. Export "
                "those that matter as columns."
            )
            continue
        for path in paths:
            if (heading := f"{raw.header[n]}.{heading_of(path)}") not in header:
                cells.append(f"json_extract_string({valid}, {sql.text(path)}) AS c{len(header)}")
                header.append(heading)
    check_width(len(header), origin)

    def widened(relation: str) -> str:
        return f"(SELECT {', '.join(['*', *cells])} FROM {relation})" if cells else relation

    return replace(
        raw,
        relation=widened(raw.relation),
        header=header,
        warnings=warnings,
        bare=raw.bare and not cells,
        pieces=[Piece(widened(piece.relation), piece.files) for piece in raw.pieces],
    )
