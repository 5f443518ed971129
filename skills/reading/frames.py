"""A caller's DataFrame on the way in, and its own ids on the way out."""

from pathlib import Path

import pandas as pd

from segmentry.skills.errors import InputError
from segmentry.skills.reading.layout import unique_names


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame as it is read: a telling index is a column, and every column has its own name."""
    named_index = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    frame = frame.reset_index(drop=not named_index, allow_duplicates=True)
    return frame.set_axis(unique_names([str(name) for name in frame.columns])[0], axis=1)


def saved(frame: object, folder: Path) -> Path:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"The data must be a path, a URL or a pandas DataFrame, not {type(frame).__name__}."
        )
    flat, path = _flat(frame), folder / "DataFrame.parquet"
    if flat.empty:
        raise InputError("The DataFrame is empty: it has no rows or no columns.")
    kinds = flat.dtypes.astype(str)
    loose = kinds.index[kinds.str.match("object|period|interval")]
    flat.astype(dict.fromkeys(loose, "string")).to_parquet(path, index=False)
    return path


def own_ids(data: object, column: str | None) -> pd.Series | None:
    """A DataFrame's ids, by the text that each is read as. With no id column they are its index."""
    if not isinstance(data, pd.DataFrame):
        return None
    if column is None:
        return pd.Series(data.index.to_flat_index(), pd.RangeIndex(1, len(data) + 1).astype(str))
    ids = _flat(data).rename(columns=str.casefold)[column.casefold()].dropna().drop_duplicates()
    texts = ids.map("{:.0f}".format) if ids.dtype.kind == "f" else ids.astype(str).str.strip()
    return ids.set_axis(texts.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True).to_numpy())


def with_ids(table: pd.DataFrame, ids: pd.Series | None) -> pd.DataFrame:
    """Put `ids` in the column `entity`, in their order. Two spellings of an id get a row each."""
    if ids is None:
        return table
    # A dictionary may have said to read the ids in lower case.
    ids = ids.set_axis(ids.index.where(ids.index.isin(table.entity), ids.index.str.lower()))
    ids = ids[ids.index.isin(table.entity)]
    rows = table.set_index("entity", drop=False).loc[ids.index]
    return rows.assign(entity=ids.array).reset_index(drop=True)
