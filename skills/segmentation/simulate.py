"""Simulate a shop's log whose true segments are known, for the demo, tests and benchmarks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

DEPARTMENTS = tuple("grocery bakery wine toys garden fashion electronics pets beauty books".split())
FIRST_DAY = np.datetime64("2025-01-06", "s")  # a Monday
WEEKS = 52


@dataclass(frozen=True)
class Kind:
    """One true segment. Its members scatter about these habits."""

    share: float
    pace: float = 1  # events, relative to other kinds
    ticket: float = 25  # the typical amount
    favourites: tuple[int, ...] = ()  # departments
    hour: float = 14
    weekend: float = 2 / 7
    life: tuple[float, float] = (0, 1)  # the part of the year in which it is active
    growth: float = 1  # above 1, events crowd towards the end of that part
    minutes: float = 12  # spent on a visit


SHOPPERS = (
    Kind(0.30, pace=1.3, ticket=18, favourites=(0, 1), hour=9.5, weekend=0.12),
    Kind(0.24, pace=0.9, ticket=35, favourites=(3, 4), hour=13, weekend=0.7),
    Kind(0.18, pace=0.9, ticket=30, favourites=(5, 8), hour=20),
    Kind(0.16, pace=0.5, ticket=22, life=(0, 0.45)),
    Kind(0.12, pace=2.2, ticket=110, favourites=(2, 6), hour=17),
)


def simulate_log(
    kinds: Sequence[Kind] = SHOPPERS,
    entities: int = 1_500,
    events: int = 90_000,
    seed: int = 0,
    departments: Sequence[str] = DEPARTMENTS,
) -> tuple[pd.DataFrame, pd.Series]:
    """Return the log, and the kind of each customer in it. Refunds and huge orders are mixed in."""
    rng = np.random.default_rng(seed)
    shares = np.array([kind.share for kind in kinds])
    truth = rng.choice(len(kinds), entities, p=shares / shares.sum())

    def habit(name: str) -> np.ndarray:
        return np.array([getattr(kind, name) for kind in kinds], dtype=float)[truth]

    pace = habit("pace") * rng.lognormal(0, 0.3, entities)
    who = np.repeat(np.arange(entities), 1 + rng.poisson(pace * (events - entities) / pace.sum()))
    rows = len(who)

    taste = np.ones((len(kinds), len(departments)))
    for row, kind in zip(taste, kinds, strict=True):
        row[list(kind.favourites)] += 0.6 * len(departments) / max(1, len(kind.favourites))
    tastes = rng.gamma(5 * taste[truth]).cumsum(axis=1)
    bounds = (tastes / tastes[:, -1:] + np.arange(entities)[:, None]).ravel()
    department = np.searchsorted(bounds, who + rng.random(rows)) % len(departments)

    start, end = (habit("life") + rng.normal(0, 0.04, (entities, 2)) * (habit("life") % 1 > 0)).T
    when = start[who] + (end - start)[who] * rng.random(rows) ** (1 / habit("growth")[who])
    on_weekend = (
        rng.random(rows) < rng.beta(30 * habit("weekend"), 30 * (1 - habit("weekend")))[who]
    )
    day = 7 * (when * WEEKS).clip(0, WEEKS - 1).astype(int)
    day += np.where(on_weekend, rng.integers(5, 7, rows), rng.integers(0, 5, rows))
    hour = rng.normal(rng.normal(habit("hour"), 1)[who], 2.2) % 24

    amount = (habit("ticket") * rng.lognormal(0, 0.25, entities))[who] * rng.lognormal(0, 0.6, rows)
    amount *= rng.choice([1, -1, 30], rows, p=[0.984, 0.015, 0.001])
    minutes = (habit("minutes") * rng.lognormal(0, 0.2, entities))[who] * rng.lognormal(
        0, 0.5, rows
    )
    ids = pd.Index([f"C{number:07}" for number in rng.permutation(entities) + 1])
    log = pd.DataFrame(
        {
            "customer_id": pd.Categorical.from_codes(who, ids),
            "timestamp": FIRST_DAY + (day * 86_400 + hour * 3_600).astype("timedelta64[s]"),
            "amount": amount.round(2),
            "department": pd.Categorical.from_codes(department, list(departments)),
            "channel": pd.Categorical.from_codes(rng.integers(0, 2, rows), ["online", "store"]),
            "visit_minutes": minutes.round(1),
        }
    ).sort_values("timestamp", kind="stable", ignore_index=True)
    log.insert(0, "order_id", np.arange(1, rows + 1))
    return log, pd.Series(truth, ids, name="kind")
