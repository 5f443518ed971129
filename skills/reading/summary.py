"""Statistics of a table's columns, fit to show to a person or a model: no ids, no rows."""

from pathlib import Path
from typing import Any

from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Table
from segmentry.skills.stores import is_database

README_CHARACTERS = 3_000
SHAPE_ROWS = 200_000
SHAPE_COLUMNS = 200


def distributions(db: sql.Connection, table: Table) -> dict[str, dict[str, Any]]:
    """Each number column's range and mean; its skewness and kurtosis from the first rows."""
    numbers = [column for column in table.columns if column.type == "number"]
    summary = {c.name: {"min": c.min, "max": c.max, "mean": _rounded(c.mean)} for c in numbers}
    shaped = [
        c.name for c in numbers[:SHAPE_COLUMNS] if abs(_as_float(c.max) - _as_float(c.min)) < 1e60
    ]
    if shaped:
        cells = ", ".join(f"skewness({sql.name(n)}), kurtosis({sql.name(n)})" for n in shaped)
        shapes = iter(
            sql.row(db, f"SELECT {cells} FROM (FROM {table.relation} LIMIT {SHAPE_ROWS})")
        )
        for name in shaped:
            summary[name] |= {
                "skewness": _rounded(next(shapes)),
                "kurtosis": _rounded(next(shapes)),
            }
    return summary


def _as_float(value: object) -> float:
    return value if isinstance(value, float) else 0


def _rounded(value: float | None) -> float | None:
    return float(f"{value:.4g}") if value is not None and value == value else None


def readme_beside(source: str) -> str:
    """The start of the README.md in the data's folder, or nothing."""
    if is_database(source):
        return ""
    path = Path(source).expanduser()
    readme = (path if path.is_dir() else path.parent) / "README.md"
    if not readme.is_file():
        return ""
    with readme.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(README_CHARACTERS)
