"""Columns that are made from others. A model keeps the recipes, and makes them for new rows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import duckdb
import pandas as pd

from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql

Part = Literal["year", "quarter", "month", "week", "day", "weekday", "hour"]


class Recipe(Frozen):
    kind: Literal["log", "log1p", "square", "sqrt", "bins", "part", "product", "cross"]
    columns: list[str]
    part: Part | None = None
    edges: list[float] = []  # noqa: RUF012 (between the bins; each belongs to the bin above it)

    @property
    def name(self) -> str:
        first = self.columns[0]
        return {
            "log": f"log of {first}",
            "log1p": f"log of 1 + {first}",
            "square": f"square of {first}",
            "sqrt": f"square root of {first}",
            "bins": f"{first} bin",
            "part": f"{self.part} of {first}",
        }.get(self.kind, " x ".join(self.columns))

    @property
    def sql(self) -> str:
        """A value that has no logarithm or root gives a gap."""
        cells = list(map(sql.name, self.columns))
        number = f"{cells[0]}::DOUBLE"
        match self.kind:
            case "log" | "log1p":
                number += " + 1" * (self.kind == "log1p")
                return f"CASE WHEN {number} > 0 THEN ln({number}) END"
            case "square":
                return f"pow({number}, 2)"
            case "sqrt":
                return f"CASE WHEN {number} >= 0 THEN sqrt({number}) END"
            case "part":
                unit = "isodow" if self.part == "weekday" else self.part
                return f"extract({unit} FROM {cells[0]}::TIMESTAMP)"
            case "product":
                return " * ".join(f"{cell}::DOUBLE" for cell in cells)
            case "cross":
                return " || ' / ' || ".join(f"{cell}::VARCHAR" for cell in cells)
        said = [f"{edge:.15g}" for edge in self.edges]
        labels = [f"under {said[0]}", *(f"{a} to under {b}" for a, b in pairwise(said))]
        cases = (
            f"WHEN {number} < {e!r} THEN '{v}'" for e, v in zip(self.edges, labels, strict=True)
        )
        return f"CASE {' '.join(cases)} WHEN {number} IS NOT NULL THEN '{said[-1]} and over' END"


def with_made(rows: pd.DataFrame, recipes: Sequence[Recipe]) -> pd.DataFrame:
    """Also the recipes' columns, where the rows lack them and have what they are made from."""
    for recipe in recipes:
        if recipe.name not in rows and set(recipe.columns) <= set(rows):
            with duckdb.connect() as db:
                made = db.from_df(rows[list(dict.fromkeys(recipe.columns))]).select(recipe.sql).df()
            rows = rows.assign(**{recipe.name: made.iloc[:, 0].set_axis(rows.index)})
    return rows
