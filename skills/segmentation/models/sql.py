"""What a model writes its SQL with. It writes DuckDB's, which the export then translates."""

from collections.abc import Iterable
from typing import Protocol

from segmentry.skills.segmentation.features.plan import ENTITY

TERMS = 50  # in one run of a sum: parsers limit an expression's depth


class Warehouse(Protocol):
    features: str  # the table with `entity`, and a column named for each feature

    def scaled(self, features: list[str]) -> tuple[str, list[str]]:
        """A table with `entity` and these features as `Entities.scaled`; and their columns."""

    def add(self, name: str, query: str) -> str:
        """Add a step to the query, and return the name of its table."""


def chosen(part: str, table: str) -> str:
    return f"SELECT {ENTITY}, {part} AS chosen FROM {table}"


def number(value: float) -> str:
    """With an exponent it is a float, where a warehouse would take 0.1 for a decimal."""
    text = repr(float(value))
    return text + "e0" * ("e" not in text)


def total(terms: Iterable[str]) -> str:
    terms = list(terms)
    if len(terms) > TERMS:
        return total(f"({total(terms[at : at + TERMS])})" for at in range(0, len(terms), TERMS))
    return " + ".join(terms) or "0"


def weighted(weights: Iterable[float], cells: Iterable[str], constant: float = 0) -> str:
    pairs = zip(weights, cells, strict=True)
    terms = [f"{number(weight)} * {cell}" for weight, cell in pairs if abs(weight) > 1e-13]
    return total([*terms, number(constant)] if constant else terms)
