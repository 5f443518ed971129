"""The segments crossed with one variable: shares or means, an index, intervals and marks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import stats

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.features.plan import Feature
from segmentry.skills.segmentation.features.population import HELD
from segmentry.skills.segmentation.features.variables import Variable
from segmentry.skills.segmentation.outcomes.effects import CONFIDENCE
from segmentry.skills.segmentation.outcomes.evaluation import estimate_from
from segmentry.skills.segmentation.personas.measures import Estimate
from segmentry.skills.segmentation.personas.profiles import is_year
from segmentry.skills.segmentation.personas.rules import round_edges
from segmentry.skills.segmentation.personas.traits import shown
from segmentry.skills.words import figure, percent

BANDS = (0.1, 0.25, 0.5, 0.75, 0.9)  # the quantiles near which a number's bands end
EXPECTED = 5  # cases on each side, for the normal approximation to hold
Columns = Callable[[str], np.ndarray]  # a feature's values


class Cell(Estimate):
    index: float | None  # 100 is everyone's figure
    mark: int = 0  # 1 or -1 if it is above or below the other segments', beyond chance


class Line(Frozen):
    label: str
    is_share: bool
    overall: Estimate
    by_segment: dict[int, Cell]  # a segment with nobody to measure is missing
    explained: float  # the share of its variance that lies between the segments

    def shown(self, value: float) -> str:
        return percent(value) if self.is_share else figure(value)


class CrossTab(Frozen):
    name: str
    label: str
    mean: Line | None  # of a number
    lines: list[Line]  # the levels, or a number's bands
    adds_up: bool  # the lines divide everyone who has a value
    blank: float  # the share of all who have none

    @property
    def all_lines(self) -> list[Line]:
        return [*filter(None, [self.mean]), *self.lines]

    @property
    def differs(self) -> bool:
        return any(cell.mark for line in self.all_lines for cell in line.by_segment.values())

    @property
    def explained(self) -> float:
        return max((line.explained for line in self.all_lines), default=0)


@dataclass(frozen=True)
class _Moments:
    """Sums over each segment's members who have a value."""

    count: np.ndarray
    weight: np.ndarray
    squared_weight: np.ndarray
    total: np.ndarray
    squares: np.ndarray

    def of(self, chosen: np.ndarray) -> tuple[int, float, float, float]:
        """Of these segments together: the count, Kish's effective size, the mean and variance."""
        count, weight, squared, total, squares = (s[chosen].sum() for s in vars(self).values())
        mean = total / weight
        return int(count), weight**2 / squared, mean, max(squares / weight - mean**2, 0)


@dataclass(frozen=True)
class Crosser:
    segments: np.ndarray
    columns: Columns
    weights: np.ndarray | None = None

    @cached_property
    def _places(self) -> np.ndarray:
        return (self.segments + 1).astype(np.intp)  # segment -1 comes first

    def _sums(self, values: np.ndarray | None) -> np.ndarray:
        return np.bincount(self._places, values).astype(float)

    def _base(self, known: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        count = self._sums(known)
        if self.weights is None:
            return count, count, count
        weights = self.weights.clip(1e-12) * (1 if known is None else known)
        return count, self._sums(weights), self._sums(weights**2)

    def cross(self, variable: Variable) -> CrossTab:
        """Marks hold the false discovery rate of the whole table to 5% (Benjamini-Hochberg)."""
        feature, first = variable.first, self.columns(variable.first.name)
        known = ~np.isnan(first)
        lines = list(self._lines(variable, first, known)) if known.any() else []
        tests = [(line, n, p) for line, own in lines for n, p in own.items()]
        passed = stats.false_discovery_control([p for *_, p in tests]) if tests else []
        for (line, n, _), p in zip(tests, passed, strict=True):
            if p < 1 - CONFIDENCE:
                cell = line.by_segment[n]
                line.by_segment[n] = cell.but(mark=1 if cell.rate > line.overall.rate else -1)
        found = [line for line, _ in lines]
        return CrossTab(
            name=variable.name,
            label=variable.label + f" ({feature.unit})" * bool(feature.unit),
            mean=found.pop(0) if found and variable.kind == "number" else None,
            lines=found,
            adds_up=variable.kind in ("number", "category"),
            blank=round(1 - float(known.mean()), 4),
        )

    def _lines(
        self, variable: Variable, first: np.ndarray, known: np.ndarray
    ) -> Iterator[tuple[Line, dict[int, float]]]:
        is_whole, feature = known.all(), variable.first
        base, weights = self._base(None if is_whole else known), self.weights

        def moments(values: np.ndarray, yes_no: bool) -> _Moments:
            values = values if is_whole else np.nan_to_num(values)
            weighted = values if weights is None else values * weights.clip(1e-12)
            total = self._sums(weighted)
            return _Moments(*base, total, total if yes_no else self._sums(weighted * values))

        if variable.kind == "number":
            bounds = np.nanmin(first), np.nanmax(first)
            is_share = feature.kind in ("share", "flag")
            label = "Mean" + f", on steps {_steps_of(feature)}" * bool(feature.steps)
            has_zero = not (feature.is_relative or feature.steps or feature.kind == "hour")
            has_zero &= not is_year(feature, bounds[1])
            yield _line(label, moments(first, False), bounds, is_share, False, has_zero)
            edges, labels = _bands(feature, first[known][:HELD])
            cells = np.searchsorted(edges, first, "right") * len(base[0]) + self._places
            counted = known * (1 if weights is None else weights.clip(1e-12))
            table = np.bincount(cells, counted, len(labels) * len(base[0]))
            for label, total in zip(labels, table.reshape(len(labels), -1), strict=True):
                yield _line(label, _Moments(*base, total, total), (0, 1), True, True)
            return
        yes_no, left = variable.kind != "mix", base[1].copy()
        for label, level in zip(variable.levels, variable.features, strict=True):
            own = moments(self.columns(level.name), yes_no)
            left -= own.total
            yield _line(label, own, (0, 1), True, yes_no)
        if variable.kind == "category" and left.sum() > 1e-9 * base[1].sum():
            left = left.clip(0)
            yield _line(variable.rest, _Moments(*base, left, left), (0, 1), True, True)


def _steps_of(feature: Feature) -> str:
    steps = list(feature.steps.items())
    return " to ".join(f"{value:g} ({said})" for value, said in steps[:1] + steps[-1:])


def _bands(feature: Feature, values: np.ndarray) -> tuple[list[float], list[str]]:
    """Where each band but the first begins, and the words for each. Few values are a band each."""
    distinct = np.unique(values)
    if feature.steps or len(distinct) <= len(BANDS) + 1:
        steps = list(feature.steps) or distinct.tolist()
        words = ["no", "yes"] if feature.kind == "flag" and steps == [0, 1] else None
        words = words or [shown(feature, step) for step in steps]
        return [(a + b) / 2 for a, b in pairwise(steps)], words
    places = np.r_[np.quantile(values, BANDS), np.quantile(values[values > distinct[0]], 0.5)]
    places = places if len(np.unique(places[:-1])) < 3 else places[:-1]  # most may have none of it
    edges = [at for at in round_edges(feature, places, values) if distinct[0] < at <= distinct[-1]]
    edges = edges or [float(distinct[len(distinct) // 2])]
    said = [shown(feature, edge) for edge in edges]
    between = [f"{low} to under {high}" for low, high in pairwise(said)]
    return edges, [f"under {said[0]}", *between, f"{said[-1]} or more"]


def _line(
    label: str,
    moments: _Moments,
    bounds: tuple[float, float],
    is_share: bool,
    yes_no: bool,
    has_zero: bool = True,
) -> tuple[Line, dict[int, float]]:
    """Also return each segment's p-value, against everyone else, where it can be tested."""
    present = moments.count > 0
    everyone = moments.of(present)
    _, _, mean, variance = everyone
    cells, tests, between = {}, {}, 0.0
    for place in np.flatnonzero(present).tolist():
        chosen = np.arange(len(present)) == place
        own = moments.of(chosen)
        index = round(100 * own[2] / mean) if has_zero and mean > 1e-12 and own[2] >= 0 else None
        cells[place - 1] = Cell(**dict(estimate_from(*own, bounds, yes_no)), index=index)
        between += moments.weight[place] / moments.weight.sum() * (own[2] - mean) ** 2
        others = present & ~chosen
        if others.any() and (p := _p_value(own, moments.of(others), mean, yes_no)) is not None:
            tests[place - 1] = p
    line = Line(
        label=label,
        is_share=is_share,
        overall=estimate_from(*everyone, bounds, yes_no),
        by_segment=cells,
        explained=round(min(between / variance, 1), 4) if variance > 1e-12 else 0,
    )
    return line, tests


def _p_value(
    own: tuple[int, float, float, float],
    rest: tuple[int, float, float, float],
    overall: float,
    yes_no: bool,
) -> float | None:
    """The pooled z-test for shares, and Welch's test for means."""
    (_, n, mean, variance), (_, m, other, theirs) = own, rest
    if min(n, m) * (min(overall, 1 - overall) if yes_no else 1) < EXPECTED:
        return None
    if yes_no:
        error = np.sqrt(overall * (1 - overall) * (1 / n + 1 / m))
        return float(2 * stats.norm.sf(abs(mean - other) / error))
    error = np.sqrt(variance / (n - 1) + theirs / (m - 1))
    if error <= 1e-12:
        return float(np.isclose(mean, other))
    return float(2 * stats.t.sf(abs(mean - other) / error, min(n, m) - 1))
