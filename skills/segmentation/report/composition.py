"""What each segment buys, and who its members are."""

import numpy as np
import pandas as pd

from segmentry.skills.segmentation.features.plan import MAIN, Plan
from segmentry.skills.segmentation.features.variables import variables_of
from segmentry.skills.segmentation.features.wording import is_money
from segmentry.skills.segmentation.outcomes.crosstab import Crosser, CrossTab

MIXES, ATTRIBUTES, LINES = 4, 8, 10
FEWEST = 10  # members with a value: a figure for fewer is mostly chance, and may show their own


def composition(
    plan: Plan, features: pd.DataFrame, segments: np.ndarray
) -> dict[str, list[CrossTab]]:
    """By heading, the tables in which the segments differ most. A plain table's own columns are
    in the personas already."""
    crosser = Crosser(segments, lambda name: features[name].to_numpy(), plan.weights(features))
    variables = variables_of(plan).values()
    by_value = {v.first.column for v in variables if v.first.statistic == "pct_sum"}
    mixes = [
        v
        for v in variables
        if v.kind == "mix" and (v.first.statistic == "pct_sum" or v.first.column not in by_value)
    ]
    attributes = [
        v
        for v in variables
        if v.is_attribute
        and v.first is not plan.weight
        and (plan.roles.kind == "events" or v.first.source != MAIN)
    ]
    found = {}
    for heading, own, most in (
        ("What they buy" if is_money(plan.roles) else "What they do", mixes, MIXES),
        ("Who they are", attributes, ATTRIBUTES),
    ):
        tables = sorted(map(crosser.cross, own), key=lambda t: (not t.differs, -t.explained))
        if tables := [_brief(table) for table in tables if table.lines][:most]:
            found[heading] = tables
    return found


def _brief(table: CrossTab) -> CrossTab:
    largest = sorted(table.lines, key=lambda line: -line.overall.rate)[:LINES]
    lines = [
        line.but(by_segment={n: cell for n, cell in line.by_segment.items() if cell.n >= FEWEST})
        for line in table.lines
        if line in largest and line.overall.rate * line.overall.n >= FEWEST / 2
    ]
    return table.but(lines=lines, mean=None)
