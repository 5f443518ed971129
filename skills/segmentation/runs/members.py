"""members.csv: the list that a campaign is sent to."""

from collections.abc import Mapping
from datetime import datetime

import pandas as pd

from segmentry.skills.segmentation.features.plan import ENTITY, Feature, Plan
from segmentry.skills.segmentation.outcomes.propensity import REASONS, SCORE

MEMBERS, PREVIOUS, ACTION = "members.csv", "previous_segment", "action"
BySegment = Mapping[str, Mapping[int, float | str]]  # columns, with each segment's value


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
    rows: pd.DataFrame, plan: Plan, as_of: datetime | None, by_segment: BySegment
) -> pd.DataFrame:
    """From assignments with the key figures, and any scores, beside them."""
    members = rows[[ENTITY, "segment", "persona"]].copy()
    members[PREVIOUS] = rows[PREVIOUS].astype("Int64")
    for column in key_features(plan):
        members[column] = rows[column].round(6)
    if "orders" in members:
        members["orders"] = members.orders.astype(int)
    if as_of and "last_seen" in members:
        days = members.last_seen.where(members.orders > 0)  # the others have no dated event in view
        members["last_seen"] = pd.Timestamp(as_of.date()) - pd.to_timedelta(days, "D")
    for column, own in by_segment.items():
        members[column] = members.segment.map(own)
    return members.join(rows.filter([SCORE, REASONS]))
