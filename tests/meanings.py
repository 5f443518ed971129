"""Small tables whose right readings are known, and a short way to read one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from segmentry.skills.reading import sql
from segmentry.skills.segmentation.features.build import build_features
from segmentry.skills.segmentation.features.planner import usual_recipes
from segmentry.skills.segmentation.fit import features as stages
from segmentry.skills.segmentation.precedent import Precedent
from segmentry.skills.segmentation.settings import FitSettings
from tests.support import saved, scratch


@dataclass
class Read:
    table: object
    plan: object
    features: pd.DataFrame

    @property
    def asked(self):
        return [q for q in self.table.interpretation.told if not q.taken]

    def totals(self, of="sum_amount"):
        return self.features[of].round(2).sort_index().to_dict()


def understood(data, **options):
    """Everything up to the features."""
    folder = scratch()
    source = saved(data) if isinstance(data, pd.DataFrame) else data
    precedent = Precedent(FitSettings.parse({"data": source, **options}), None)
    with sql.connect(folder) as db:
        table = stages.read_source(db, precedent, folder, None)
        profile = stages.profile_table(db, table, precedent)
        plan = stages.plan_features(profile, precedent, usual_recipes(profile))
        return Read(table, plan, build_features(db, plan, table, plan.as_of).features)


def orders(customers=80, each=8, seed=0):
    """Half of the customers pay ten times as much."""
    rng, n = np.random.default_rng(seed), customers * each
    who = rng.permutation(np.arange(n) % customers)
    return pd.DataFrame(
        {
            "order_id": [f"O{number:06}" for number in range(n)],
            "customer_id": [f"c{number:04}" for number in who],
            "placed": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 3e7, n), "s"),
            "amount": (rng.lognormal(3, 0.3, n) * np.where(who % 2, 10, 1)).round(2),
        }
    )


def spend(log):
    return log.groupby("customer_id").amount.sum().round(2).to_dict()


def versions(customers=80, seed=0):
    """One to three rows for each customer, each of which ends where the next begins."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(customers):
        days = np.sort(rng.choice(300, rng.integers(1, 4), replace=False))
        starts = list(pd.Timestamp("2024-06-01") + pd.to_timedelta(days, "D"))
        for start, end in zip(starts, [*starts[1:], pd.NaT], strict=True):
            rows.append((f"c{number:04}", rng.normal(50, 9), rng.choice([1000, 9000]), start, end))
    table = pd.DataFrame(rows, columns=["customer_id", "score", "credit", "ab", "bis"])
    return table.assign(credit=table.credit + rng.integers(0, 99, len(table)))


def survey(n=450, seed=0):
    """Three kinds of respondent, who answer six questions from 1 to 5. Also return the kinds."""
    rng, kinds = np.random.default_rng(seed), np.arange(n) % 3
    centres = np.array([np.roll([4.6, 4.6, 1.4, 1.4, 3, 3], 2 * kind) for kind in range(3)])
    answers = (centres[kinds] + rng.normal(0, 0.5, (n, 6))).round().clip(1, 5).astype(int)
    table = pd.DataFrame(answers, columns=[f"v{number}" for number in range(1, 7)])
    return table, pd.Series(kinds, [str(row + 1) for row in range(n)])


def cases(n=300, seed=0):
    """Cases that last days in a log of years, and end in one of three ways."""
    rng, rows = np.random.default_rng(seed), []
    courses = [["Open", "Reject"], ["Open", "Check", "Pay"], ["Open", "Check", "Appeal", "Court"]]
    for number in range(n):
        when = pd.Timestamp("2021-01-01") + pd.Timedelta(hours=int(rng.integers(0, 26_000)))
        for step in courses[number % 3]:
            rows.append((f"K{number:04}", when, step))
            when += pd.Timedelta(minutes=int(rng.integers(600, 4_000)))
    log = pd.DataFrame(rows, columns=["claimant_id", "at", "step"])
    return log, pd.Series(np.arange(n) % 3, [f"K{number:04}" for number in range(n)])
