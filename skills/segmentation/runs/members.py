"""members.csv: the list that a campaign is sent to."""

from collections.abc import Mapping
from datetime import datetime

import pandas as pd

from segmentry.skills.segmentation.features.plan import ENTITY, Feature, Plan

MEMBERS, PREVIOUS = "members.csv", "previous_segment"


def key_features(plan: Plan) -> dict[str, Feature]:
    """By their columns in the list."""
    roles = plan.roles
    found = {
        "value" if roles.worth else "spend": plan.total,
        "orders": plan.find("order_count", roles.order) or plan.find("event_count"),
        "last_seen": plan.find("days_since_last"),
    }
    return {column: feature for column, feature in found.items() if feature}


def members_of(
    rows: pd.DataFrame, plan: Plan, as_of: datetime | None, expected: Mapping[int, float] | None
) -> pd.DataFrame:
    """From assignments with the key figures beside them. What is `expected` is by segment."""
    members = rows[[ENTITY, "segment", "persona"]].copy()
    members[PREVIOUS] = rows[PREVIOUS].astype("Int64")
    for column in key_features(plan):
        members[column] = rows[column].round(6)
    if "orders" in members:
        members["orders"] = members.orders.astype(int)
    if as_of and "last_seen" in members:
        days = members.last_seen.where(members.orders > 0)  # the others have no dated event in view
        members["last_seen"] = pd.Timestamp(as_of.date()) - pd.to_timedelta(days, "D")
    if expected is not None:
        members["expected"] = members.segment.map(expected)
    return members
