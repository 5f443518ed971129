"""Read options and the user's words into wishes. Nothing else reads them."""

import re
from collections.abc import Sequence

from segmentry.skills.reading import names
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.statistics import LIFE_CYCLE, TIMING, VALUE, VARIETY
from segmentry.skills.segmentation.goal import Subjects, Wish
from segmentry.skills.segmentation.settings import FitSettings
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


def subjects_in(text: str, plan: Plan) -> Subjects:
    """What a text asks to cut on."""
    if plan.roles.kind == "events":
        return Subjects(views=views_named(text, plan))
    said = stems(text)
    themes = [theme for theme, known in THEMES.items() if said & known]
    themed = frozenset().union(*(THEMES[t] | COLUMN_WORDS.get(t, frozenset()) for t in themes))
    plain = [str(f.column) for f in plan.forming if f.kind != "flag"]
    about = [column for column in plain if names.mentions(column, themed)]
    views = [view for view in plan.views if stems(view) <= said]
    return Subjects(views=views, columns=about + columns_named(text, plan.roles.attributes))


def _unwanted(text: str, plan: Plan) -> Subjects:
    roles, said = plan.roles, stems(text)
    columns = columns_named(text, [*plan.main.types])
    columns += [roles.value_name or ""] * bool(set(columns) & set(roles.value))
    views = [v for v in plan.views if stems(v) <= said or (said & THEMES[TIMING] and v == TIMING)]
    return Subjects(views=views, columns=columns, features=columns_named(text, list(plan.by_name)))


def read_words(source: str, text: str, plan: Plan) -> list[Wish]:
    wanted, unwanted = split_negation(text)
    wishes = [Wish(source=source, said=text, wants="cut_on", subjects=subjects_in(wanted, plan))]
    if source != "purpose":
        wishes.append(wishes[0].but(wants="leave_out", subjects=_unwanted(unwanted, plan)))
    return [wish for wish in wishes if wish.subjects]


def exactly(source: str, k: int) -> Wish:
    return Wish(source=source, said=f"{k} segments", wants="counts", counts=[k])


def read_settings(settings: FitSettings, plan: Plan) -> list[Wish]:
    wishes = read_words("purpose", settings.purpose or "", plan)
    wishes += read_words("constraints", settings.constraints or "", plan)
    wishes += [Wish(source="must_have", said=s, wants="must_have") for s in settings.must_have]
    if share := settings.max_share:
        wishes.append(Wish(source="max_share", said="", wants="max_share", share=share))
    return wishes + ([exactly("k", settings.k)] if settings.k else [])
