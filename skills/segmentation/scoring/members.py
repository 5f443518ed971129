"""members.csv: the list that a campaign is sent to."""

from collections.abc import Mapping
from datetime import datetime

import pandas as pd

from segmentry.skills.segmentation.features.plan import ENTITY, Feature, Plan

MEMBERS = "members.csv"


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
    assignments: pd.DataFrame,
    plan: Plan,
    features: pd.DataFrame,
    as_of: datetime | None,
    previous: pd.Series | None,
    expected: Mapping[int, float] | None,
) -> pd.DataFrame:
    """`previous` segments are by entity, and what is `expected` is by segment."""
    members = assignments[[ENTITY, "segment", "persona"]].set_index(ENTITY)
    known = previous if plan.roles.entity else None  # with no id, row 7 then is not row 7 now
    members["previous_segment"] = pd.Series(known, members.index, dtype="Int64")
    for column, feature in key_features(plan).items():
        members[column] = features[feature.name].round(6)
    if "orders" in members:
        members["orders"] = members.orders.astype(int)
    if as_of and "last_seen" in members:
        days = members.last_seen.where(members.orders > 0)  # the others have no dated event in view
        members["last_seen"] = pd.Timestamp(as_of.date()) - pd.to_timedelta(days, "D")
    if expected is not None:
        members["expected"] = members.segment.map(expected)
    return members.reset_index()
