"""Words for what a log shows. Each has a meaning of its own, which most members must meet."""

from segmentry.skills.reading.orders import is_sitting, order_noun
from segmentry.skills.segmentation.features.plan import MAIN, Plan
from segmentry.skills.segmentation.features.wording import GIVING, SPEND, is_money, value_noun
from segmentry.skills.segmentation.personas.grades import PLAIN, Standing
from segmentry.skills.segmentation.personas.phrases import Activity, Lead, NamePart, Slot
from segmentry.skills.segmentation.personas.subjects import FeatureNames
from segmentry.skills.words import counted

HARDLY = 0.02  # of an entity's events
# By topic: the slot; the words for high, low and middling; and the clause for each.
_GRADED: dict[str, tuple[Slot, tuple[str, ...], tuple[str, ...]]] = {
    "spend": (
        "head",
        (
            "bigger spenders|big spenders|top spenders",
            "lighter spenders|light spenders",
            "mid-level spenders",
        ),
        (
            "spend more than others|spend more than the median|are in the top fifth for spend",
            "spend less than others|spend less than the median",
            "spend a middling amount",
        ),
    ),
    "ticket": (
        "habit",
        ("bigger-ticket|big-ticket", "smaller-ticket|small-ticket", "mid-ticket"),
        ("pay more at a time", "pay less at a time", "pay a middling amount at a time"),
    ),
    "basket": (
        "with",
        (
            "higher-value {order}s|high-value {order}s",
            "lower-value {order}s|low-value {order}s",
            "mid-value {order}s",
        ),
        ("spend more per {order}", "spend less per {order}", "spend a middling amount per {order}"),
    ),
    "giving": (
        "head",
        ("bigger givers|big givers|top givers", "smaller givers|small givers", "mid-level givers"),
        (
            "give more than others|give more than the median|are in the top fifth for giving",
            "give less than others|give less than the median",
            "give a middling amount",
        ),
    ),
    "gift": (
        "with",
        ("larger gifts|large gifts", "smaller gifts|small gifts", "mid-sized gifts"),
        ("give more at a time", "give less at a time", "give a middling amount at a time"),
    ),
    "duration": (
        "habit",
        ("longer|long", "shorter|short", "medium-length"),
        ("last longer than others", "end sooner than others", "last about as long as usual"),
    ),
    "basket size": (
        "with",
        ("bigger baskets|big baskets", "smaller baskets|small baskets"),
        ("put more lines on an order", "put fewer lines on an order"),
    ),
    "sitting size": (
        "with",
        ("busier {order}s|busy {order}s", "lighter {order}s|light {order}s"),
        ("do more in a {order}", "do less in a {order}"),
    ),
    "volume": (
        "habit",
        ("higher-volume|high-volume", "lower-volume|low-volume", "mid-volume"),
        (
            "have a higher volume of activity",
            "have a lower volume of activity",
            "have a middling volume of activity",
        ),
    ),
    "irregularity": (
        "state",
        ("less regular|irregular", "steadier|steady"),
        ("come at less even intervals", "come at more even intervals"),
    ),
}
_OF_MONEY = ("spend", "ticket", "basket")


def is_behaviour(standing: Standing, plan: Plan) -> bool:
    feature = standing.feature
    if plan.topic(feature) in _OF_MONEY:
        return is_money(plan.roles) and value_noun(plan.roles) in (SPEND, GIVING)
    tastes = ("pct_count", "pct_sum", "trend", "variety")
    habits = ("frequency_recency", "temporal_patterns") if feature.source == MAIN else ()
    return feature.statistic in tastes or feature.builder in habits


def behaviour_phrase(
    standing: Standing, plan: Plan, feature_names: FeatureNames
) -> NamePart | None:
    feature, order = standing.feature, plan.roles.order or ""
    topic = plan.topic(feature)
    if topic == "basket size" and is_sitting(order):
        topic = "sitting size"
    if value_noun(plan.roles) == GIVING and topic in _OF_MONEY:
        topic = "giving" if topic == "spend" else "gift"
    if topic in _GRADED:
        slot, texts, clauses = _GRADED[topic]
        unit = "visit" if feature.statistic == "per_day" else order_noun(order)
        text, clause = (standing.pick(*said).format(order=unit) for said in (texts, clauses))
        busy = topic == "volume" and standing.side == "high" and standing.grade >= PLAIN
        return NamePart(slot, Activity.HIGH_VOLUME if busy else text, clause) if text else None
    if topic == "frequency":
        if plan.roles.has_own_clock:  # a case does not come again; it lasts
            return None
        return _frequency(standing, plan.history_days)
    if topic in ("recency", "tenure", "trend"):
        return _life_cycle(standing, topic, plan.history_days)
    if feature.builder == "temporal_patterns":
        return _timing(standing)
    return _taste(standing, feature_names) if feature.column else None


def _frequency(standing: Standing, history_days: int) -> NamePart | None:
    bounds, high = standing.bounds, standing.side == "high"
    if standing.side == "low" and bounds.at_most is not None and bounds.at_most <= 1:
        return NamePart("state", Activity.ONE_TIME, "came only once")
    if high and 2 <= bounds.least < 4:
        return NamePart("state", Activity.REPEAT, f"came at least {_times(bounds.least)}")
    if not standing.grade or (high and bounds.least < 2):
        return None
    if standing.side == "middle":
        return NamePart("state", Activity.MODERATE, "come about as often as usual")
    if high:
        word = Activity(standing.pick("more frequent|frequent|very frequent", ""))
        return NamePart("state", word, f"came at least {_times(bounds.least)}")
    seldom = bounds.most <= max(2, history_days / 14)
    word = Activity.OCCASIONAL if seldom else Activity.LESS_FREQUENT
    return NamePart("state", word, f"came no more than {_times(bounds.most)}")


def _times(count: float) -> str:
    return {1: "once", 2: "twice"}.get(round(count), f"{count:,.0f} times")


def _life_cycle(standing: Standing, topic: str, history_days: int) -> NamePart | None:
    least, most = int(standing.bounds.least), int(standing.bounds.most)
    at_least, within = f"{counted(least, 'day')} or more", f"the last {counted(most + 1, 'day')}"
    match topic, standing.side if standing.grade else None:
        case "recency", "high" | "middle" if least >= 7:
            word = Activity.LAPSED if least >= history_days / 4 else Activity.QUIET
            return NamePart("stage", word, f"have been away for {at_least}")
        case "recency", "low" if most <= history_days / 4:
            return NamePart("stage", Activity.RECENT, f"were here in {within}")
        case "tenure", "high" if least >= history_days / 2:
            return NamePart("stage", Activity.LONG_STANDING, f"first came {at_least} ago")
        case "tenure", "low" if most <= history_days * 2 / 3:
            word = Activity.NEW if most <= history_days / 3 else Activity.NEWER
            return NamePart("stage", word, f"first came in {within}")
        case "trend", "high" if least >= 0.6 * history_days:
            return NamePart("stage", "fading", "were more active earlier on")
        case "trend", "low" if most <= 0.4 * history_days:
            return NamePart("stage", "growing", "have been more active of late")
    return None


def _timing(standing: Standing) -> NamePart | None:
    feature, bounds, high = standing.feature, standing.bounds, standing.side == "high"
    if feature.kind == "hour":
        if standing.grade and high and bounds.least >= 16:
            return NamePart("habit", "late", "come late in the day")
        if standing.grade and standing.side == "low" and 4 <= bounds.least <= bounds.most <= 12:
            return NamePart("habit", "early", "come early in the day")
        return None
    when = str(feature.level)
    at = f"on {when}s" if feature.statistic == "weekday" else f"in the {when}"
    if high and bounds.least > 0.5:
        return NamePart("habit", when, f"come mainly {at}")
    if high and standing.beyond_the_average:
        return NamePart("habit", f"{when}-leaning", f"come {at} more than others do")
    if standing.side == "low" and when == "weekend" and bounds.most <= 0.25:
        return NamePart("habit", "weekday", "come mainly on weekdays")
    return None


def _taste(standing: Standing, feature_names: FeatureNames) -> NamePart | None:
    feature, bounds, high = standing.feature, standing.bounds, standing.side == "high"
    if feature.statistic == "variety":
        lead, subject = standing.pick("wider|wide", "narrower|narrow"), feature_names.short(feature)
        clause = f"have a {lead} mix by {feature_names.full(feature)}"
        return NamePart("with", f"{subject} mix", clause, lead) if lead else None
    what = feature_names.level(feature)
    # With the blanks left out, it may be a share of very little.
    if standing.side == "middle" or feature.blanks == "left out":
        return None
    if feature.statistic == "trend":
        if not (bounds.least > 0 if high else bounds.most < 0):
            return None
        way = "towards" if high else "away from"
        return NamePart("plain", what, f"have been moving {way} {what}", f"moving {way}")
    if high and bounds.least > 0.5:
        return NamePart("taste", what, f"go mainly for {what}")
    if high and standing.beyond_the_average:
        return NamePart("plain", what, f"go for {what} more than others do", "favouring")
    if not high and bounds.most <= min(HARDLY, standing.contrast.overall / 5):
        return NamePart("plain", what, f"all but skip {what}", Lead.SKIPPING)
    if not high and standing.beyond_the_average:
        lead = "light on" if standing.grade >= PLAIN and bounds.most < 0.25 else "lighter on"
        return NamePart("plain", what, f"give {what} a smaller share than others do", lead)
    return None
