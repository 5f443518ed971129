"""Features as people think of them: a category is one variable, though each level has a flag."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from segmentry.skills.segmentation.features.plan import Feature, Plan
from segmentry.skills.segmentation.features.wording import called, value_noun
from segmentry.skills.words import sentence_case

Kind = Literal["number", "category", "choices", "mix"]
_GATHERED: dict[str, Kind] = {
    "is_level": "category",
    "flag": "category",
    "has_choice": "choices",
    "pct_count": "mix",
    "pct_sum": "mix",
}


@dataclass(frozen=True)
class Variable:
    name: str
    label: str
    kind: Kind
    features: list[Feature]  # a number's own, or one for each level
    levels: list[str]  # in words, one for each of those
    rest: str = ""  # of a category: the words for whoever has none of these levels
    rest_code: str | None = None  # if that is just one level

    @property
    def first(self) -> Feature:
        return self.features[0]

    @property
    def is_attribute(self) -> bool:
        return self.first.builder == "static_attributes"

    def values(self, column: Callable[[str], np.ndarray]) -> pd.Series:
        """Numbers, or words, from its features' columns. A mix is told by its largest part."""
        cells = np.column_stack([column(feature.name) for feature in self.features])
        if self.kind == "number":
            return pd.Series(cells[:, 0])
        levels, filled = np.array(self.levels, dtype=object), np.nan_to_num(cells)
        if self.kind == "choices":
            words = np.array([", ".join(levels[own > 0]) for own in filled], dtype=object)
        else:
            words = np.where(filled.any(axis=1), levels[filled.argmax(axis=1)], self.rest)
        return pd.Series(words, dtype="string").mask(np.isnan(cells[:, 0]))


def variables_of(plan: Plan, by_level: Collection[str] = ()) -> dict[str, Variable]:
    """In the plan's order. A text's dimensions mean nothing alone, and are none.

    Of the kinds in `by_level`, each level stays a number of its own.
    """
    groups: dict[tuple[str | None, ...], list[Feature]] = {}
    for feature in (feature for feature in plan.features if not feature.is_text):
        gathered = _GATHERED.get(feature.statistic) not in (None, *by_level) and not feature.window
        key = (feature.source, feature.column, feature.statistic) if gathered else (feature.name,)
        groups.setdefault(key, []).append(feature)
    found = [_gathered(plan, own) if key[1:] else _number(own[0]) for key, own in groups.items()]
    return {variable.name: variable for variable in found}


def _number(feature: Feature) -> Variable:
    return Variable(feature.name, sentence_case(feature.label), "number", [feature], [])


def _gathered(plan: Plan, features: list[Feature]) -> Variable:
    figures = [re.search(r"\d+(\.\d+)?", str(f.level).replace(",", "")) for f in features]
    if all(figures) and features[0].kind == "flag":  # bands, with "under 15" before "15 to 24"
        places = [(float(found[0]), -found.start()) for found in figures if found]
        features = [features[n] for n in sorted(range(len(places)), key=places.__getitem__)]
    first = features[0]
    column, kind = str(first.column), _GATHERED[first.statistic]
    entry, label = plan.roles.dictionary.column(column), called(plan.roles, column)
    codes = [str(feature.level) for feature in features]
    levels = [entry.words(code) for code in codes]
    if kind == "mix":
        roles = plan.sources[first.source].roles or plan.roles
        what = value_noun(roles) if first.statistic == "pct_sum" else "activity"
        of_table = f"{first.source}_" * bool(plan.sources[first.source].roles)
        name = f"{of_table}{first.statistic}_{column}"
        return Variable(name, f"Share of {what} by {label}", kind, features, levels)
    others = [level for level in plan.levels.get(column, []) if level not in codes]
    if first.statistic == "flag":
        others = ["0"] * (codes == ["1"])
    rest_code = others[0] if len(others) == 1 else None
    rest = "other" if rest_code is None else entry.words(rest_code)
    if (levels, rest) == (["1"], "0"):
        levels, rest = ["yes"], "no"
    return Variable(column, sentence_case(label), kind, features, levels, rest, rest_code)
