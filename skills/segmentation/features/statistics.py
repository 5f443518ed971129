"""The builders, as a table of statistics. A row says all that a kind of feature means: its
name, label and wording, its view, its scaling and its SQL. A new kind of feature is a new row.

A statistic's SQL combines the aggregates in `AGGREGATES`, which are computed once for each entity,
or once for each entity and level of a category.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

Builder = Literal[
    "group_aggregate",
    "group_trend",
    "group_streak",
    "overall_aggregate",
    "frequency_recency",
    "entity_diversity",
    "temporal_patterns",
    "static_attributes",
    "own_aggregate",
    "text_meaning",
]
# How a feature is scaled, tested and put into words.
Kind = Literal["share", "count", "amount", "ratio", "days", "hour", "number", "flag", "direction"]

# $x is the column, `v` the event's value, and `ago` the days before the as-of date. A window
# applies to the first argument.
AGGREGATES = {
    "count": "count(1)",
    "filled": "count($x)",
    "orders": "count(DISTINCT $x) + count(1) - count($x)",  # a line with no key is an order of its own
    "sum": "fsum($x)",
    "mean": "favg($x)",
    "std": "stddev_samp($x)",
    "max": "max($x)",
    "mean_log": "favg(CASE WHEN $x > 0 THEN ln($x) END)",
    "positive": "sum(($x > 0)::INTEGER)",
    "negative": "sum(($x < 0)::INTEGER)",
    "value": "fsum(v)",
    "gross_value": "fsum(greatest(v, 0))",
    "mean_value": "favg(v)",
    "std_value": "stddev_samp(v)",
    "max_value": "max(v)",
    "recent": "sum((2 * ago < $history_days)::INTEGER)",
    "mean_ago": "avg(ago)",
    "first": "max(ago)",
    "last": "min(ago)",
    "start": "min(minute_of_day - 1440 * ago)",
    "end": "max(minute_of_day - 1440 * ago)",
    # A character a day, 1 where something happened: gaps and streaks with no sort.
    "days": "bitstring_agg(ago, 0, $history_days)",
    # The same for the last 62 periods, five years of months: far quicker in an integer.
    "periods": "bit_or(CASE WHEN ago < 62 * $period THEN 1::BIGINT << (ago // $period) END)",
    "in_hours": "count(CASE WHEN (minute_of_day + 1440 - $opens) % 1440 < $minutes THEN 1 END)",
    "on_days": "count(CASE WHEN weekday BETWEEN $first_day AND $last_day THEN 1 END)",
    # The day turns at 04:00, when little happens.
    "mean_hour": "avg((minute_of_day + 1200) % 1440)",
}
DAY_PARTS = {"morning": (5, 12), "afternoon": (12, 17), "evening": (17, 22), "night": (22, 5)}
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
WEEKDAYS = {"weekend": (6, 7), **{day: (n, n) for n, day in enumerate(_DAYS, start=1)}}

VALUE, LIFE_CYCLE, TIMING, MEASURES, VARIETY = (
    "value",
    "life cycle",
    "timing",
    "measures",
    "variety",
)
NUMBERS, CATEGORIES, OWN = "attributes", "categories", "own features"
MIX, MIX_BY_VALUE, MIX_TREND = "{column} mix", "{column} mix by value", "{column} trends"
COURSE = "steps"  # what happened to an entity whose life is short, and in which order
ALL = "all features"
TEXT = "text"
DESCRIBES = ""  # the view of a feature that describes segments and does not form them


class Priority(IntEnum):
    """How readily a persona speaks of a feature."""

    NEVER = -1  # too easily misread: a gap, for one, exists only for those who came twice
    LAST = 0
    PLAINLY = 1
    FIRST = 2


@dataclass(frozen=True)
class Statistic:
    builder: Builder
    name: str
    label: str
    kind: Kind
    view: str
    topic: str  # features that say the same thing to a reader share one
    sql: str
    per_level: bool = False  # the SQL runs over an entity's levels
    when_absent: str = "NULL"  # for an entity with no such event
    priority: Priority = Priority.PLAINLY
    of_value: str = ""  # the topic, where the column is the log's value


COLUMN, LEVEL = "column:{column}", "level:{column}:{level}"
_HERE = "FILTER (WHERE level = lower($level))"
_FILLED = "FILTER (WHERE level IS NOT NULL)"
_GAPS = "list_transform(string_split(trim($days::VARCHAR, '0'), '1')[2:-2], lambda z: len(z) + 1)"
_LONGEST_RUN = (
    f"list_max(list_transform(string_split(CAST(max($periods) {_HERE} AS BIT)::VARCHAR, '0'), "
    "lambda z: len(z)))"
)
_CHOICES = "'|' || regexp_replace(lower({}), ' *[,;|] *', '|', 'g') || '|'"
_OWN_COUNT = f"coalesce(sum($count) {_HERE}, 0)"

# fmt: off
STATISTICS: dict[str, Statistic] = {
    "event_count": Statistic("frequency_recency", "event_count", "number of {events}", "count", VALUE, "volume", "$count", when_absent="0"),
    "order_count": Statistic("frequency_recency", "{order}_count", "number of {order}s", "count", VALUE, "frequency", "$orders", when_absent="0", priority=Priority.FIRST),
    "order_value": Statistic("frequency_recency", "mean_{order}_value", "average {value} per {order}", "amount", VALUE, "basket", "round($value, 9) / $orders"),
    "basket_size": Statistic("frequency_recency", "basket_size", "{events} per {order}", "amount", VALUE, "basket size", "$count / $orders"),
    "active_days": Statistic("frequency_recency", "active_days", "active days", "count", VALUE, "frequency", "len(replace(left($all_days::VARCHAR, $window), '0', ''))", when_absent="0", priority=Priority.FIRST),
    "active_periods": Statistic("frequency_recency", "active_{period}s", "active {period}s", "count", DESCRIBES, "frequency", "bit_count($periods)", when_absent="0"),
    "days_since_last": Statistic("frequency_recency", "days_since_last", "days since last seen", "days", LIFE_CYCLE, "recency", "$last", when_absent="{history_days}", priority=Priority.FIRST),
    "days_since_first": Statistic("frequency_recency", "days_since_first", "days since first seen", "days", LIFE_CYCLE, "tenure", "$first", when_absent="{history_days}", priority=Priority.FIRST),
    "mean_gap": Statistic("frequency_recency", "mean_gap_days", "days between active days", "days", DESCRIBES, "mean_gap", "($first - $last) / nullif(bit_count($days) - 1, 0)", priority=Priority.NEVER),
    "irregularity": Statistic("frequency_recency", "gap_irregularity", "irregularity of visits", "amount", LIFE_CYCLE, "irregularity", f"list_stddev_samp({_GAPS}) / list_avg({_GAPS})"),
    "mean_age": Statistic("frequency_recency", "mean_days_ago", "average age of activity in days", "days", LIFE_CYCLE, "trend", "$mean_ago", when_absent="{history_days}", priority=Priority.LAST),
    "duration": Statistic("frequency_recency", "duration_days", "duration in days", "amount", VALUE, "duration", "($end - $start) / 1440", priority=Priority.FIRST),
    "recent_share": Statistic("frequency_recency", "pct_events", "share of {events}", "share", LIFE_CYCLE, "growth", "$count / $all_count", when_absent="0"),

    "sum": Statistic("overall_aggregate", "sum_{column}", "total {subject}", "amount", VALUE, COLUMN, "round($sum, 9)", when_absent="0", priority=Priority.FIRST, of_value="spend"),
    "mean": Statistic("overall_aggregate", "mean_{column}", "average {subject} per {event}", "amount", VALUE, COLUMN, "round($mean, 12)", of_value="ticket"),
    "raw_mean": Statistic("overall_aggregate", "mean_{column}", "average {subject} per {event}", "amount", DESCRIBES, COLUMN, "round($mean, 12)", of_value="ticket"),
    "typical": Statistic("overall_aggregate", "typical_{column}", "typical {subject} per {event}", "amount", VALUE, COLUMN, "exp($mean_log)", of_value="ticket"),
    "per_day": Statistic("overall_aggregate", "daily_{column}", "{subject} per active day", "amount", VALUE, COLUMN, "round($sum, 9) / bit_count($days)", of_value="basket"),
    "max": Statistic("overall_aggregate", "max_{column}", "largest single {subject}", "amount", DESCRIBES, COLUMN, "$max", of_value="basket"),
    "std": Statistic("overall_aggregate", "std_{column}", "spread of {subject}", "amount", DESCRIBES, COLUMN, "round($std, 9)", priority=Priority.NEVER, of_value="basket"),
    "positive_share": Statistic("overall_aggregate", "pct_with_{column}", "share of {events} with any {subject}", "share", MEASURES, COLUMN, "$positive / nullif($filled, 0)"),
    "negative_share": Statistic("overall_aggregate", "pct_negative_{column}", "share of {events} with negative {subject}", "share", MEASURES, "negative_share:{column}", "$negative / nullif($filled, 0)"),

    "pct_count": Statistic("group_aggregate", "pct_count_{column}_{level}", "share of {events} with {subject} {level}", "share", MIX, LEVEL, f"{_OWN_COUNT} / nullif(sum($count), 0)", True),
    "pct_sum": Statistic("group_aggregate", "pct_sum_{column}_{level}", "share of {value} with {subject} {level}", "share", MIX_BY_VALUE, LEVEL, f"coalesce(fsum($gross_value) {_HERE}, 0) / nullif(fsum($gross_value), 0)", True, priority=Priority.LAST),
    "level_count": Statistic("group_aggregate", "count_{column}_{level}", "number of {events} with {subject} {level}", "count", DESCRIBES, LEVEL, _OWN_COUNT, True, "0"),
    "level_freq": Statistic("group_aggregate", "freq_{column}_{level}", "active days with {subject} {level}", "count", DESCRIBES, LEVEL, f"max(bit_count($days)) {_HERE}", True, "0"),
    "level_sum": Statistic("group_aggregate", "sum_{column}_{level}", "total {value} with {subject} {level}", "amount", DESCRIBES, LEVEL, f"round(max($value) {_HERE}, 9)", True, "0"),
    "level_mean": Statistic("group_aggregate", "mean_{column}_{level}", "average {value} with {subject} {level}", "amount", DESCRIBES, LEVEL, f"round(max($mean_value) {_HERE}, 12)", True),
    "level_std": Statistic("group_aggregate", "std_{column}_{level}", "spread of {value} with {subject} {level}", "amount", DESCRIBES, LEVEL, f"round(max($std_value) {_HERE}, 9)", True, priority=Priority.NEVER),
    "level_max": Statistic("group_aggregate", "max_{column}_{level}", "largest {value} with {subject} {level}", "amount", DESCRIBES, LEVEL, f"max($max_value) {_HERE}", True),
    "comes_first": Statistic("group_aggregate", "first_{column}_{level}", "first {subject} is {level}", "flag", COURSE, LEVEL, f"coalesce((min($start) {_HERE} = min($start))::INTEGER, 0)", True),
    "comes_last": Statistic("group_aggregate", "last_{column}_{level}", "last {subject} is {level}", "flag", COURSE, LEVEL, f"coalesce((max($end) {_HERE} = max($end))::INTEGER, 0)", True),
    "occurs": Statistic("group_aggregate", "any_{column}_{level}", "{subject} includes {level}", "flag", COURSE, LEVEL, f"({_OWN_COUNT} > 0)::INTEGER", True),
    "trend": Statistic("group_trend", "trend_count_{column}_{level}", "growth of {subject} {level}", "ratio", MIX_TREND, "trend:{column}", f"coalesce(sum(2 * $recent - $count) {_HERE}, 0) / nullif(sum($count), 0)", True, "0"),
    "streak": Statistic("group_streak", "streak_{column}_{level}", "longest run of {period}s with {subject} {level}", "count", DESCRIBES, LEVEL, _LONGEST_RUN, True, "0", Priority.LAST),
    "n_unique": Statistic("entity_diversity", "n_unique_{column}", "number of different {subjects}", "count", DESCRIBES, "variety:{column}", "count(level) FILTER (WHERE $count > 0)", True, "0"),
    # The chance that two of an entity's events differ: unlike a count, it does not grow with volume.
    "variety": Statistic("entity_diversity", "variety_{column}", "variety of {subject}", "ratio", VARIETY, "variety:{column}", f"1 - sum($count * ($count - 1)) {_FILLED} / nullif(sum($count) {_FILLED} * (sum($count) {_FILLED} - 1), 0)", True),

    "day_part": Statistic("temporal_patterns", "pct_{level}", "share of {events} in the {level}", "share", TIMING, "{level}", "$in_hours / nullif($count, 0)"),
    "weekday": Statistic("temporal_patterns", "pct_{level}", "share of {events} on {level}s", "share", TIMING, "{level}", "$on_days / nullif($count, 0)"),
    "mean_hour": Statistic("temporal_patterns", "mean_hour", "average time of day", "hour", TIMING, "hour", "$mean_hour / 60 + 4", priority=Priority.LAST),
    "peak_hour": Statistic("temporal_patterns", "peak_hour", "busiest hour", "hour", DESCRIBES, "hour", "arg_max(level, 24 * $count - level)", True, priority=Priority.LAST),

    "attribute": Statistic("static_attributes", "{column}", "{subject}", "number", NUMBERS, COLUMN, "$max"),
    "flag": Statistic("static_attributes", "{column}", "{subject}", "flag", CATEGORIES, COLUMN, "($max = $level::DOUBLE)::INTEGER"),
    "scale": Statistic("static_attributes", "{column}", "{subject}", "number", NUMBERS, COLUMN, "list_position(string_split($level, '|'), lower($max))"),
    "is_level": Statistic("static_attributes", "{column}={level}", "{subject} is {level}", "flag", CATEGORIES, LEVEL, "(lower($max) = lower($level))::INTEGER"),
    "has_choice": Statistic("static_attributes", "{column}={level}", "{subject} includes {level}", "flag", CATEGORIES, LEVEL, f"contains({_CHOICES.format('$max')}, {_CHOICES.format('$level')})::INTEGER"),
    "weight": Statistic("static_attributes", "{column}", "{subject}", "number", DESCRIBES, COLUMN, "$max", priority=Priority.NEVER),
    "is_open": Statistic("static_attributes", "no_{column}", "no {subject}", "flag", CATEGORIES, COLUMN, "($max IS NULL)::INTEGER"),
    "days_since": Statistic("static_attributes", "days_since_{column}", "days since {subject}", "number", NUMBERS, COLUMN, "date_diff('day', $max, $as_of)"),

    "own": Statistic("own_aggregate", "{column}", "{subject}", "number", OWN, COLUMN, "$own", priority=Priority.FIRST),
    "own_total": Statistic("own_aggregate", "{column}", "{subject}", "number", OWN, COLUMN, "$own", when_absent="0", priority=Priority.FIRST),

    "meaning": Statistic("text_meaning", "", "what they wrote in {subject}", "direction", TEXT, COLUMN, "", priority=Priority.NEVER),
}
# fmt: on
