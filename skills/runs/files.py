"""Write files so that a crash or a full disk leaves the old content or the new, never a part."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

if TYPE_CHECKING:
    import pandas as pd


def write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with partial.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(path)


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    """Strict JSON: what is not a number becomes null."""
    write_whole(path, to_json(value, indent=indent, inf_nan_mode="null") + b"\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_assignments(folder: Path, assignments: "pd.DataFrame") -> None:
    """The CSV is for spreadsheets, which would run a cell that starts like a formula."""
    assignments.to_parquet(folder / "assignments.parquet", index=False)
    sheet = assignments.copy()
    for column in ("entity", "persona"):
        cells = sheet[column].fillna("")
        sheet[column] = cells.mask(cells.str.match(r"\s*[=+\-@]|[\t\r]"), "'" + cells)
    sheet.to_csv(folder / "assignments.csv", index=False, encoding="utf-8-sig")
