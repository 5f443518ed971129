"""Write files so that a crash or a full disk leaves the old content or the new, never a part."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from pydantic_core import to_json

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = r"\s*[=+\-@]|[\t\r]"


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


def copy(source: Path, target: Path) -> None:
    """A file or a folder."""
    target.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target)


def write_csv(
    path: Path | TextIO, table: "pd.DataFrame", encoding: str = "utf-8-sig", append: bool = False
) -> None:
    """For spreadsheets, which would run a cell that starts like a formula."""
    sheet = table.rename(columns=lambda name: "'" * bool(re.match(_FORMULA, name)) + name)
    for column in sheet.select_dtypes(["object", "string"]):
        cells = sheet[column].fillna("").astype(str)
        sheet[column] = cells.mask(cells.str.match(_FORMULA), "'" + cells)
    sheet.to_csv(
        path, index=False, encoding=encoding, mode="a" if append else "w", header=not append
    )


@contextmanager
def parquet_writer(path: Path) -> Iterator[Callable[["pd.DataFrame"], None]]:
    """Yield a function that adds rows to the file. With none, there is no file."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        writer = None

        def append(rows: "pd.DataFrame") -> None:
            nonlocal writer
            table = pa.Table.from_pandas(rows, preserve_index=False)
            writer = writer or stack.enter_context(pq.ParquetWriter(path, table.schema))
            writer.write_table(table)

        yield append
