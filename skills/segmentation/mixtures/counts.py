"""Features as counts: of an entity's events by level, or of its one answer to a question."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.features.plan import Feature, Plan

BINS = 4  # of a number; one with at most twice as many values has a bin for each
PURE = 0.9  # a category belongs to the order if this share of lone orders has only one level


class Block(Frozen):
    """One category, or one question. Its last level is 'any other'."""

    features: list[str]  # the levels' shares or flags; or one number, with `edges`
    view: str
    worded: bool = True  # else a number, in bins
    trials: str | None = None  # the feature that counts an entity's draws; else there is one
    edges: list[float] = []  # noqa: RUF012
    blank_when: list[str] = []  # noqa: RUF012 (flags that mean: this question did not apply)

    @property
    def needs(self) -> list[str]:
        return [*self.features, *self.blank_when, *filter(None, [self.trials])]

    def counts(self, table: pd.DataFrame) -> np.ndarray:
        """A gap has no counts, and so says nothing of the class."""
        shares = np.column_stack([table[name].to_numpy(dtype=float) for name in self.features])
        skipped = np.any([table[flag].to_numpy() == 1 for flag in self.blank_when], axis=0)
        known = ~np.isnan(shares).any(axis=1) & ~skipped
        if self.edges:
            shares = np.digitize(shares, self.edges) == np.arange(len(self.edges))
        other = (1 - shares.sum(axis=1)).clip(0).round(6)
        trials = table[self.trials].to_numpy() if self.trials else 1
        return np.nan_to_num(np.column_stack([shares, other])) * (known * trials)[:, None]


def blocks_of(plan: Plan, table: pd.DataFrame, usable: Collection[str]) -> list[Block]:
    features = [
        f
        for f in plan.features
        if f.name in usable and not f.is_text and table[f.name].nunique() > 1
    ]
    if not plan.roles.has_habits:
        return list(_of_answers(table, [f for f in features if f.kind != "share"]))
    return [block for source in plan.sources for block in _of_events(plan, source, table, features)]


def _of_events(
    plan: Plan, source: str, table: pd.DataFrame, features: list[Feature]
) -> Iterator[Block]:
    events = plan.find("event_count", source=source)
    occasions = plan.find("order_count", plan.roles.order, source) or plan.occasions(source)
    if events is None or occasions is None:
        return
    shares: dict[tuple[str, str | None], list[Feature]] = defaultdict(list)
    for f in features:
        if (
            f.statistic in ("pct_count", "day_part", "weekday")
            and f.source == source
            and not f.window
            and f.level != "weekend"
        ):
            shares[f.statistic, f.column].append(f)
    alone = table[(table[occasions.name] == 1) & (table[events.name] > 1)]
    for (_, column), levels in shares.items():
        names = [feature.name for feature in levels]
        # The lines of one order share its time, and perhaps its channel: they are one draw.
        shared = column is None or alone[names].isin([0, 1]).all(axis=1).mean() > PURE
        yield Block(
            features=names, view=levels[0].view, trials=(occasions if shared else events).name
        )


def _of_answers(table: pd.DataFrame, features: list[Feature]) -> Iterator[Block]:
    levels: dict[str, list[Feature]] = defaultdict(list)
    for f in features:
        levels[str(f.column) if f.statistic == "is_level" else f"\t{f.name}"].append(f)
    echoes = repeats(table, [feature.name for feature in features if feature.kind == "flag"])
    for group in levels.values():
        names, view = [f.name for f in group if f.name not in echoes], group[0].view
        if group[0].kind != "flag":
            yield Block(
                features=names,
                view=view,
                worded=group[0].statistic == "scale",
                edges=_edges(table[names[0]].dropna()),
            )
        elif names:
            yield Block(
                features=names, view=view, blank_when=[f.name for f in group if f.name in echoes]
            )


def repeats(table: pd.DataFrame, flags: list[str]) -> dict[str, str]:
    """Map each flag that only repeats an earlier one to it, as 'no internet service' does."""
    first: dict[bytes, str] = {}
    twins = {
        name: first.setdefault((table[name] == 1).to_numpy().tobytes(), name) for name in flags
    }
    return {name: twin for name, twin in twins.items() if twin != name}


def _edges(values: pd.Series) -> list[float]:
    distinct = np.unique(values)
    tops = (
        distinct
        if len(distinct) <= 2 * BINS
        else np.quantile(values, np.arange(1, BINS) / BINS, method="lower")
    )
    at = np.unique(np.searchsorted(distinct, tops).clip(max=len(distinct) - 2))
    return ((distinct[at] + distinct[at + 1]) / 2).tolist()
