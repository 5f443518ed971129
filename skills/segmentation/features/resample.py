"""Build a log's features again from rearranged events, to learn what chance alone does to them.

An occasion is moved whole: all that an entity did on one day, or one row where there are no dates.
The lines of one order agree with each other whoever placed it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import poisson

from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features.build import aggregate, finished
from segmentry.skills.segmentation.features.compile import events_sql, feature_queries
from segmentry.skills.segmentation.features.plan import ENTITY, MAIN, Plan

SAMPLED_ENTITIES = 4_000
# The reference is larger than the sample, so that its own noise counts for little. Busy entities
# have fewer ripples to show, and get a smaller one.
REFERENCE_FACTOR, REFERENCE_ROWS, MIN_REFERENCE = 4, 150_000, 200


@dataclass(frozen=True)
class Resampled:
    halves: tuple[pd.DataFrame, pd.DataFrame]  # the same entities, each from half of its occasions
    # One population with no groups: the log's occasions, dealt at random to simulated entities.
    reference: pd.DataFrame


def resample(
    db: sql.Connection, plan: Plan, table: Table, entities: pd.Index, seed: int
) -> Resampled | None:
    """From the first of the `entities`. None if no feature is made from events."""
    plan = plan.but(
        features=[f for f in plan.features if not f.is_text and f.builder != "static_attributes"]
    )
    parts = {name: plan.part(name) for name in plan.sources}
    logs = {name: part for name, part in parts.items() if part.roles.has_habits and part.features}
    if not logs:
        return None
    plan = plan.but(features=[feature for feature in plan.features if feature.source in logs])
    tables, sample = {MAIN: table} | table.sides, entities[:SAMPLED_ENTITIES]
    db.register("sampled", pd.DataFrame({ENTITY: sample}))
    rows = sum(
        _keep(db, part, tables[name], f"log{n}") for n, (name, part) in enumerate(logs.items())
    )
    size = round(len(sample) * min(REFERENCE_FACTOR, REFERENCE_ROWS / max(rows, 1)))
    simulated = pd.RangeIndex(max(size, MIN_REFERENCE)).astype(str)
    rng, halved, dealt = np.random.default_rng(seed), [], []
    for n, part in enumerate(logs.values()):
        halved.append(_halved(db, part, f"log{n}"))
        dealt.append(_dealt(db, part, f"log{n}", sample, simulated, rng))
    both = finished(pd.concat([part.reindex(halved[0].index) for part in halved], axis=1), plan)
    first, second = (both[both.index.str[0] == half].rename(lambda key: key[1:]) for half in "01")
    shared = first.index.intersection(second.index).sort_values()
    return Resampled(
        (first.loc[shared], second.loc[shared]), finished(pd.concat(dealt, axis=1), plan)
    )


def _keep(db: sql.Connection, plan: Plan, table: Table, name: str) -> int:
    """Keep the sampled entities' events in the table `name`, and count them."""
    events = events_sql(plan, table, plan.as_of)
    occasion = "ago" if plan.history_days and plan.roles.time else "hash(rows)"
    chosen = f"(FROM {events} SEMI JOIN sampled USING ({ENTITY}) WHERE aside IS NULL) AS rows"
    query = f"CREATE OR REPLACE TEMP TABLE {name} AS SELECT *, {occasion} AS occasion FROM {chosen}"
    return int(sql.row(db, query)[0])


def _halved(db: sql.Connection, plan: Plan, log: str) -> pd.DataFrame:
    """Each entity's id gets a 0 or a 1 in front."""
    half = f"((hash({ENTITY}, occasion) >> 20) % 2) || {ENTITY}"
    rows = f"(SELECT * REPLACE ({half} AS {ENTITY}) FROM {log})"
    return aggregate(db, rows, feature_queries(plan, plan.as_of))


def _dealt(
    db: sql.Connection,
    plan: Plan,
    log: str,
    sample: pd.Index,
    simulated: pd.Index,
    rng: np.random.Generator,
) -> pd.DataFrame:
    occasions = db.execute(f"SELECT DISTINCT {ENTITY}, occasion FROM {log} ORDER BY ALL").df()
    counts = occasions[ENTITY].value_counts().reindex(sample, fill_value=0).to_numpy()
    owners = simulated.repeat(smooth_counts(counts, len(simulated), rng))
    drawn = occasions.sample(len(owners), replace=True, random_state=rng)
    db.register("drawn", drawn.assign(simulated=owners))
    rows = f"SELECT l.* REPLACE (simulated AS {ENTITY}) FROM {log} AS l "
    rows += f"JOIN drawn USING ({ENTITY}, occasion)"
    db.execute(f"CREATE OR REPLACE TEMP TABLE dealt AS {rows}")
    return aggregate(db, "dealt", feature_queries(plan, plan.as_of)).reindex(simulated)


def smooth_counts(counts: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Draws from the Poisson-lognormal that fits the counts best, above the least of them.

    Its entities' paces have one peak, so any valley in its features is made by whole numbers.
    """
    least = counts.min()
    if least == counts.max():
        return np.full(size, least)
    values, entities = np.unique(counts - least, return_counts=True)
    # Standard deviations of the pace, close enough together for the sharp peak of a large count.
    steps = np.linspace(-5, 5, 201)

    def cost(log_pace: np.ndarray) -> float:
        paces = np.exp((log_pace[0] + log_pace[1] * steps).clip(max=np.log(values.max() + 1)))
        each = logsumexp(poisson.logpmf(values[:, None], paces) - steps**2 / 2, axis=1)
        return -float(entities @ each)

    start = [np.log(np.average(values, weights=entities)), 0.5]
    mean, spread = minimize(cost, start, method="Nelder-Mead", options={"xatol": 0.01}).x
    paces = rng.lognormal(mean, abs(spread), size).clip(max=values.max() + 1)
    return np.asarray(least + rng.poisson(paces))
