"""The names that settings and the reader share. Importing them costs nothing."""

from typing import Literal

DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal["point", "comma"]
INSTRUMENT_SUFFIXES = {".ser", ".dm3", ".dm4", ".emd"}
IMAGE_SUFFIXES = INSTRUMENT_SUFFIXES | {".tif", ".tiff", ".png", ".jpg", ".jpeg"}
MICROSCOPY_ENDING = "|".join(sorted(suffix[1:] for suffix in IMAGE_SUFFIXES | {".cif"}))  # a regex
Blanks = Literal["zero", "missing"]
ColumnType = Literal["number", "time", "category", "text", "id", "empty"]


def is_line(entry: str) -> bool:
    """Whether a value of --dictionary is itself YAML, and no file's name."""
    return entry.lstrip().startswith("{")
