"""The features on which a continuum is cut."""

from collections.abc import Sequence

from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.statistics import LIFE_CYCLE, VALUE


def standing(plan: Plan) -> list[str]:
    """How much, how often and how lately: what best foretells an entity's future activity.

    These measure one thing several times on purpose, which averages out their noise.
    """
    return [
        feature.name
        for feature in plan.features
        if (feature.view == VALUE and feature.statistic in ("sum", "active_days"))
        or (feature.view == VALUE and feature.statistic == "event_count" and not feature.window)
        or (feature.view == LIFE_CYCLE and feature.statistic == "days_since_last")
    ]


def with_standing(plan: Plan, chosen: list[str]) -> list[str]:
    """Value and life cycle are best told by an entity's standing."""
    others = [name for name in chosen if plan.by_name[name].view not in (VALUE, LIFE_CYCLE)]
    return (
        standing(plan) + others if len(others) < len(chosen) and len(standing(plan)) > 1 else chosen
    )


def default_focus(plan: Plan, kept: Sequence[str], must_haves: Sequence[str] = ()) -> list[str]:
    """A log's standing, or else everything; a level that a must-have names; the user's own."""
    core = [] if plan.roles.has_own_clock else standing(plan)
    said = " ".join(must_haves).lower()
    wanted = [
        name
        for name in kept
        if len(level := plan.by_name[name].level or "") > 2 and level.lower() in said
    ]
    own = [feature.name for feature in plan.forming if feature.sql]
    return list(dict.fromkeys([*core, *(wanted if len(core) >= 3 else kept), *own]))
