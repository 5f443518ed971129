"""Choose the features on which a continuum is cut, from what the user says the segments are for."""

import re
from collections.abc import Sequence

from segmentry.skills.reading import names
from segmentry.skills.segmentation.features.plan import Feature, Plan
from segmentry.skills.segmentation.features.statistics import LIFE_CYCLE, TIMING, VALUE, VARIETY
from segmentry.skills.words import singular, vocabulary, words

MIX = "mix"  # stands for the shares of every category
THEMES = {
    VALUE: vocabulary(
        "value valuable revenue spend spending spender sale profit profitable vip loyal loyalty "
        "upsell rfm ltv clv frequent frequency volume engagement engaged worth whale heavy"
    ),
    LIFE_CYCLE: vocabulary(
        "churn churning lapse lapsing lapsed retention retain reactivate reactivation winback "
        "dormant inactive leaving onboarding newcomer lifecycle recency tenure risk"
    ),
    TIMING: vocabulary(
        "timing hour weekend weekday morning evening night schedule scheduling staffing rhythm "
        "daypart"
    ),
    MIX: vocabulary(
        "category product assortment taste preference interest cross merchandising recommend "
        "recommendation basket mix"
    ),
    VARIETY: vocabulary("variety diversity breadth explorer specialist"),
}
# What a table's columns are called when they hold a theme.
COLUMN_WORDS = {
    VALUE: names.TOTALS | names.PRICES | vocabulary("purchase mnt order payment balance income"),
    LIFE_CYCLE: vocabulary("last since date dt joined"),
}
_NEGATED = re.compile(
    r"\b(?:ignor\w+|exclud\w+|without|avoid|regardless of|leave out|never|not|no|don.?t)\b([^.;]*?)"
    r"(?=\b(?:but|only|instead|focus|rather)\b|[.;]|$)",
    re.IGNORECASE,
)


def stems(text: str) -> set[str]:
    return {singular(word) for word in words(text)}


def split_negation(text: str) -> tuple[str, str]:
    """Return what a text asks for, and what it asks to leave out."""
    return _NEGATED.sub(" ", text), " ; ".join(_NEGATED.findall(text))


def columns_named(text: str, columns: Sequence[str]) -> list[str]:
    """The columns whose whole name, less any unit in brackets, stands in the text."""
    said = stems(text)
    bare = {column: stems(re.sub(r"\(.*\)", "", column)) for column in columns}
    return [column for column, own in bare.items() if own and own <= said]


def views_named(text: str, plan: Plan) -> list[str]:
    """The views of a log that a text speaks of: by their own name, their column, or their theme."""
    said = stems(text)
    themes = {theme for theme, known in THEMES.items() if said & known}
    forming = [feature for feature in plan.features if feature.view]
    columns = columns_named(
        text, [*plan.roles.categories, *plan.roles.measures, *plan.roles.attributes]
    )
    views = [view for view in plan.views if view in themes or stems(view) <= said]
    views += [f.view for f in forming if f.column in columns and f.statistic not in _SIDE_VIEWS]
    if MIX in themes and not set(columns) & set(plan.roles.categories):
        views += [f.view for f in forming if f.statistic == "pct_count"]
    return list(dict.fromkeys(views))


_SIDE_VIEWS = ("pct_sum", "trend", "variety")


def standing(plan: Plan) -> list[str]:
    """How much, how often and how lately: what best foretells an entity's future activity.

    These measure one thing several times on purpose, which averages out their noise.
    """
    return [
        feature.name
        for feature in plan.features
        if (feature.view == VALUE and feature.statistic in ("sum", "active_days"))
        or (feature.view == VALUE and feature.statistic == "event_count" and not feature.window)
        or (feature.view and feature.statistic == "days_since_last")
    ]


def focus_of(text: str, plan: Plan, kept: Sequence[str]) -> list[str]:
    """The features that a text asks for; none where it names nothing that the data has."""
    wanted, _ = split_negation(text)
    if plan.roles.kind == "events":
        return features_of_views(views_named(wanted, plan), plan, kept)
    said = stems(wanted)
    themed = frozenset().union(
        *(
            known | COLUMN_WORDS.get(theme, frozenset())
            for theme, known in THEMES.items()
            if said & known
        )
    )
    named = columns_named(wanted, plan.roles.attributes)

    def fits(feature: Feature) -> bool:
        about = names.mentions(feature.column or "", themed) and feature.kind != "flag"
        return about or feature.column in named or stems(feature.view) <= said

    chosen = [name for name in kept if fits(plan.by_name[name])]
    return chosen if len(chosen) >= 2 else []


def features_of_views(views: Sequence[str], plan: Plan, kept: Sequence[str]) -> list[str]:
    by_name = plan.by_name
    chosen = [name for name in kept if by_name[name].view in views]
    if VALUE in views or LIFE_CYCLE in views:
        others = [name for name in chosen if by_name[name].view not in (VALUE, LIFE_CYCLE)]
        return standing(plan) + others or chosen
    return chosen


def default_focus(plan: Plan, kept: Sequence[str], must_haves: Sequence[str] = ()) -> list[str]:
    """A log's standing, or else everything; and whatever level a must-have speaks of."""
    core = standing(plan)
    said = " ".join(must_haves).lower()
    wanted = [
        name
        for name in kept
        if len(level := plan.by_name[name].level or "") > 2 and level.lower() in said
    ]
    return list(dict.fromkeys([*core, *wanted] if len(core) >= 3 else [*core, *kept]))


def ruled_out(text: str, plan: Plan) -> list[str]:
    """The features that a text asks to leave out, by their column, their view or their name."""
    _, unwanted = split_negation(text)
    roles, said = plan.roles, stems(unwanted)
    columns = columns_named(unwanted, [*plan.types])
    columns += [roles.value_name or ""] * bool(set(columns) & set(roles.value))
    views = [
        view
        for view in plan.views
        if stems(view) <= said or (said & THEMES[TIMING] and view == TIMING)
    ]
    named = columns_named(unwanted, list(plan.by_name))
    return [
        f.name for f in plan.forming if f.column in columns or f.view in views or f.name in named
    ]
