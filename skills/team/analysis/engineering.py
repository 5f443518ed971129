"""Make new columns for a model: logarithms, powers, bins, parts of dates and interactions."""

from typing import Literal

import numpy as np
from pydantic import Field

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.recipes import Part, Recipe
from segmentry.skills.team.analysis.sandbox import DATA, Sandbox
from segmentry.skills.team.analysis.sheet import Sheet

USUAL_BINS = 5


class Making(Frozen):
    kind: Literal["log", "square", "sqrt", "bins", "part", "interaction"]
    columns: list[str] = Field(min_length=1, description="Two for an interaction, else one.")
    part: Part | None = None
    bins: int = Field(default=USUAL_BINS, ge=2, le=100)
    equal_width: bool = Field(default=False, description="Else bins have equal numbers of rows.")
    edges: list[float] = Field(default=[], description="Between the bins, if the task gives them.")


def engineered(box: Sandbox, sheet: Sheet, makings: list[Making]) -> Sheet:
    made = {r.name: r for r in (_recipe(box, sheet, making) for making in makings)}
    again = {recipe.name for recipe in sheet.recipes} & made.keys()
    if taken := (made.keys() & set(sheet.names)) - again:
        raise InputError(f"There is a column {min(taken)!r} already. Rename or drop it first.")
    kept = [sql.name(name) for name in sheet.names if name not in again]
    cells = [f"{recipe.sql} AS {sql.name(name)}" for name, recipe in made.items()]
    after = box.derive(f"SELECT {', '.join([*kept, *cells])} FROM {DATA}", sheet)
    return after.but(recipes=[*(r for r in sheet.recipes if r.name not in again), *made.values()])


def _recipe(box: Sandbox, sheet: Sheet, making: Making) -> Recipe:
    columns = [sheet.column(name) for name in making.columns]
    first, names = columns[0], [column.name for column in columns]
    if len(columns) != 1 + (making.kind == "interaction"):
        raise InputError("An interaction takes two columns, and any other new column one.")
    if making.kind == "interaction":
        kinds = {column.type for column in columns}
        if kinds not in ({"number"}, {"category"}):
            raise InputError("An interaction takes two numbers or two categories. Bin the number.")
        return Recipe(kind="product" if kinds == {"number"} else "cross", columns=names)
    if making.kind == "part":
        if first.type != "time" or making.part is None:
            raise InputError(
                f"Name a column of dates and its part. {first.name} is a {first.type}."
            )
        return Recipe(kind="part", columns=names, part=making.part)
    if first.type != "number" or not isinstance(first.min, float):
        raise InputError(f"{first.name} holds no numbers, so it has no {making.kind}.")
    if making.kind == "bins":
        return Recipe(kind="bins", columns=names, edges=_edges(box, sheet, first, making))
    if first.min < 0 and making.kind != "square":
        raise InputError(
            f"{first.name} has negative values, which have no {making.kind}. Drop those rows first."
        )
    has_zeros = making.kind == "log" and first.min == 0
    return Recipe(kind="log1p" if has_zeros else making.kind, columns=names)


def _edges(box: Sandbox, sheet: Sheet, column: Column, making: Making) -> list[float]:
    if making.edges:
        return sorted(set(making.edges))
    cell, shares = sql.name(column.name), np.arange(1, making.bins) / making.bins
    cells = [f"min({cell})", f"max({cell})", f"quantile_disc({cell}, {shares.tolist()})"]
    least, most, quantiles = box.row(cells, sheet)
    cuts = (least + shares * (most - least)).round(6) if making.equal_width else quantiles
    if not (edges := sorted({float(cut) for cut in cuts if cut > least})):
        raise InputError(
            f"Nearly all of {column.name} is one value. Give edges, as in: at 1 and 5."
        )
    return edges
