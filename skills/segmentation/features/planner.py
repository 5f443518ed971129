"""Choose recipes for a table by rule, and expand recipes into features."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise

from segmentry.skills.errors import InputError
from segmentry.skills.reading import sql
from segmentry.skills.reading.orders import order_noun
from segmentry.skills.reading.readings import CHOICE_SEPARATOR, ISO, PLAIN
from segmentry.skills.reading.roles import Roles
from segmentry.skills.reading.scales import in_order
from segmentry.skills.reading.span import Span, span_of
from segmentry.skills.reading.table import Column, Table
from segmentry.skills.segmentation.features.own import Sources, own_feature
from segmentry.skills.segmentation.features.plan import (
    ENTITY,
    MAIN,
    PERIODS,
    Feature,
    Plan,
    Recipe,
    Source,
)
from segmentry.skills.segmentation.features.sides import COVERED, coverage, side_feature, side_roles
from segmentry.skills.segmentation.features.statistics import (
    CATEGORIES,
    COURSE,
    DAY_PARTS,
    DESCRIBES,
    MEASURES,
    NUMBERS,
    STATISTICS,
    TEXT,
    VALUE,
    WEEKDAYS,
    Builder,
)
from segmentry.skills.segmentation.features.wording import answers_of, called, label_of
from segmentry.skills.segmentation.texts.space import TextSpace
from segmentry.skills.words import percent

WINDOWS = (7, 14, 30, 90, 180, 365, 730)
MIN_LIFE_CYCLE_DAYS = 7  # in a shorter log nobody can be said to have left or grown
MAX_HORIZON_DAYS = 30 * 365  # older events, usually placeholder dates, are set aside
SHARED_LEVELS = 100  # of a category get a share each; the rest are too rare to mark a segment
SHARES_IN_ALL = 400
DETAILED_LEVELS = 12
ATTRIBUTE_LEVELS = 30
SHARES = ("pct_count", "pct_sum", "trend")  # of a level, among an entity's events
HEAVY_TAIL = 10  # times the mean, for a column's largest value
KNOWN_LEVELS = 5_000  # remembered, so that scoring can name new ones

Spec = tuple[str, str | None, str | None, int | None]  # statistic, column, level, window


@dataclass(frozen=True)
class DataProfile:
    """What planning needs to know of the data."""

    table: Table
    roles: Roles
    as_of: datetime | None
    history_days: int
    levels: dict[str, list[str]]  # commonest first
    windows: list[int]
    warnings: list[str]
    sides: dict[str, "DataProfile"] = field(default_factory=dict)
    coverage: float = 1  # of a side: the share of the entities that it has rows for
    own: list[Recipe] = field(default_factory=list)
    text: TextSpace | None = None
    among_filled: Collection[str] = ()  # categories whose shares leave the blank events out

    @property
    def sources(self) -> Sources:
        return {
            name: (each.table, each.roles) for name, each in ({MAIN: self} | self.sides).items()
        }

    def continuing(self, earlier: Plan) -> "DataProfile":
        """Keep an earlier plan's windows, and its levels in front, so that features stay."""
        used = next((recipe.windows for recipe in earlier.recipes if recipe.windows), [])
        levels = {}
        for column, present in self.levels.items():
            known = earlier.levels.get(column, [])
            folded = {level.lower() for level in known}
            levels[column] = known + [level for level in present if level.lower() not in folded]
        windows = used if used and max(used) <= self.history_days else self.windows
        sides = {name: side.continuing(earlier) for name, side in self.sides.items()}
        # The earlier model must get its features as it learnt them.
        among_filled = {
            f.column
            for f in earlier.features
            if f.statistic in SHARES and f.blanks != "counted" and f.column in self.roles.categories
            if f.column and self.table.column(f.column).missing
        }
        return replace(self, levels=levels, windows=windows, sides=sides, among_filled=among_filled)

    @property
    def has_history(self) -> bool:
        """Whether anyone can be said to have left or grown, by the calendar."""
        return self.history_days >= MIN_LIFE_CYCLE_DAYS and not self.roles.has_own_clock

    def columns_for(self, builder: Builder) -> list[str | None]:
        """The columns that a builder can take; None where it takes none."""
        roles = self.roles
        over_time = roles.categories if self.has_history else ()
        columns: dict[Builder, tuple[str | None, ...]] = {
            "frequency_recency": (None,) if roles.kind == "events" else (),
            "overall_aggregate": (*filter(None, [roles.value_name]), *roles.measures),
            "group_aggregate": roles.categories,
            "group_trend": over_time,
            "group_streak": over_time,
            "entity_diversity": (*roles.categories, *roles.items),
            "temporal_patterns": (None,) if roles.time else (),
            "static_attributes": roles.attributes,
        }
        return list(columns.get(builder, ()))


def profile_data(
    db: sql.Connection, table: Table, roles: Roles, as_of: datetime | None
) -> DataProfile:
    span = data_span(db, table, roles, as_of)
    as_of = as_of or (span.last if span else None)
    history_days = (as_of.date() - span.first.date()).days if roles.time and span and as_of else 0
    history_days = min(history_days, MAX_HORIZON_DAYS)
    labelled = [*roles.categories, *roles.attributes]
    levels = {
        name: levels_of(db, table, name, table.column(name).choices and name in roles.attributes)
        for name in labelled
        if table.column(name).min is None
    }
    # The two longest usual windows that leave twice as much history before them.
    windows = [days for days in WINDOWS if days <= 0.35 * (history_days + 1)][-2:]
    warnings = [*roles.warnings, *(span.warnings if span else [])]
    return DataProfile(table, roles, as_of, history_days, levels, windows, warnings)


def with_sides(
    db: sql.Connection, data: DataProfile, excluded: Collection[str], text: str | None = None
) -> DataProfile:
    """Survey the related tables too, as of the main one's time if it has one."""
    table = data.table
    if table.join_graph is None:
        return data
    roles = {
        n: side_roles(table.join_graph, n, side, data.roles, excluded)
        for n, side in table.sides.items()
    }
    roles |= {n: roles[n].but(text=text) for n, side in table.sides.items() if text in side.names}
    as_of = data.as_of or last_of(db, table.sides, roles)
    sides = {
        name: replace(
            profile_data(db, _dated(side, roles[name]), roles[name], as_of),
            coverage=coverage(db, side, roles[name], table, as_of),
        )
        for name, side in table.sides.items()
    }
    thin = [
        f"Only {percent(side.coverage)} of the {data.roles.noun} have a row in {name}, so its "
        "shares, means and attributes only describe segments."
        for name, side in sides.items()
        if side.coverage < COVERED
    ]
    return replace(data, as_of=as_of, sides=sides, warnings=data.warnings + thin)


def _dated(side: Table, roles: Roles) -> Table:
    """With the column of dates that its parent hands down."""
    handed = roles.time and roles.time not in side.names
    return (
        side.but(columns=[*side.columns, Column(name=str(roles.time), type="time")])
        if handed
        else side
    )


def last_of(
    db: sql.Connection, sides: Mapping[str, Table], roles: Mapping[str, Roles]
) -> datetime | None:
    spans = (data_span(db, sides[name], own, None) for name, own in roles.items())
    return max((span.last for span in spans if span), default=None)


def data_span(
    db: sql.Connection, table: Table, roles: Roles, as_of: datetime | None
) -> Span | None:
    """That of the events, or else of whichever of the entities' dates ends last."""
    dates = (
        [roles.time]
        if roles.time
        else [n for n in roles.attributes if table.column(n).type == "time"]
    )
    spans = [span for name in dates if (span := span_of(db, table, name, as_of))]
    last = max(spans, key=lambda span: span.last, default=None)
    return last and replace(last, warnings=[text for span in spans for text in span.warnings])


def levels_of(db: sql.Connection, table: Table, column: str, split: bool) -> list[str]:
    """Levels that differ only in case are one, in its commonest spelling."""
    query = f"""SELECT first(level ORDER BY n DESC, level), sum(n)
        FROM (SELECT {sql.name(column)} AS level, count(*) AS n FROM {table.relation}
            WHERE level IS NOT NULL GROUP BY 1)
        GROUP BY lower(level) ORDER BY sum(n) DESC, lower(level)"""
    if split:
        return _choices_in(dict(db.execute(query).fetchall()))[: KNOWN_LEVELS + 1]
    return [level for level, _ in db.execute(f"{query} LIMIT {KNOWN_LEVELS + 1}").fetchall()]


def _choices_in(cells: Mapping[str, int]) -> list[str]:
    """Pieces that never come apart, as in 'Cafes, bars and hotels', are one choice."""
    lists = {cell: re.split(f"({CHOICE_SEPARATOR})", cell) for cell in cells}
    seen = Counter(piece.lower() for own in lists.values() for piece in own[::2])
    pairs = Counter(pair for own in lists.values() for pair in pairwise(map(str.lower, own[::2])))
    counts, spelled = Counter[str](), dict[str, str]()
    for cell, own in lists.items():
        choices = own[:1]
        for before, separator, piece in zip(own[::2], own[1::2], own[2::2], strict=False):
            together = pairs[before.lower(), piece.lower()]
            if together == seen[before.lower()] == seen[piece.lower()] > 1 and "," in separator:
                choices[-1] += separator + piece
            else:
                choices.append(piece)
        for choice in choices:
            counts[spelled.setdefault(choice.lower(), choice)] += cells[cell]
    return sorted(counts, key=lambda choice: (-counts[choice], choice.lower()))


def usual_recipes(data: DataProfile, detailed: bool = False) -> list[Recipe]:
    """Every builder on every column that it can take. Trends and streaks take the first only."""
    recipes = []
    for builder in dict.fromkeys(statistic.builder for statistic in STATISTICS.values()):
        columns = data.columns_for(builder)
        if builder in ("group_trend", "group_streak") and not detailed:
            columns = columns[:1]
        for column in columns:
            windowed = builder == "frequency_recency" or column == data.roles.value_name is not None
            windows = data.windows if windowed or detailed else []
            recipes.append(
                Recipe(builder=builder, column=column, windows=windows, detailed=detailed)
            )
    return recipes + data.own


def make_plan(
    data: DataProfile, recipes: list[Recipe], describe_only: Collection[str] = ()
) -> Plan:
    own = [own_feature(recipe, data.sources) for recipe in recipes if recipe.sql]
    read = [column for feature in own for column in feature.reads]
    read += [data.text.column] if data.text else []
    plan = _plan_of(data, recipes, describe_only, read)
    sources, features = dict(plan.sources), list(plan.features)
    for name, side in data.sides.items():
        part = _plan_of(
            replace(side, windows=[]), usual_recipes(replace(side, windows=[])), describe_only, read
        )
        sources[name] = part.main.but(
            roles=side.roles, earlier=max(0, side.history_days - data.history_days)
        )
        own_time = bool(data.table.join_graph and data.table.join_graph.member(name).dated)
        made = (
            side_feature(f, name, side.roles, own_time, side.coverage >= COVERED)
            for f in part.features
        )
        features += filter(None, made)
    taken = {ENTITY, *(feature.name.casefold() for feature in features)}
    for feature in own:
        if feature.name.casefold() in taken:
            raise InputError(
                f"--feature {feature.name}: another feature has that name. Give it another."
            )
        taken.add(feature.name.casefold())
        quiet = not feature.columns(data.roles).isdisjoint(describe_only)
        label = data.roles.dictionary.column(feature.name).label or feature.label
        features.append(feature.but(label=label, view=DESCRIBES if quiet else feature.view))
    if space := data.text:
        label = STATISTICS["meaning"].label.format(subject=called(data.roles, space.column))
        view = DESCRIBES if space.column in describe_only else TEXT
        one = Feature(name="", label=label, view=view, statistic="meaning", column=space.column)
        features += [one.but(name=name, source=space.source) for name in space.names]
        plan = plan.but(texts=[space])
    table = data.table
    return plan.but(
        sources=sources,
        features=features,
        join_graph=table.join_graph,
        interpretation=table.interpretation,
    )


def _plan_of(
    data: DataProfile, recipes: list[Recipe], describe_only: Collection[str], read: list[str]
) -> Plan:
    """The plan of one table. The user's own features `read` some more columns."""
    period = 30 if data.history_days >= 300 else 7 if data.history_days >= 42 else 1
    specs = dict.fromkeys(spec for recipe in recipes for spec in _expand(data, recipe))
    taken, describe_only = {ENTITY}, {*describe_only}
    features = [
        _feature(data, spec, PERIODS[period], describe_only | {*data.roles.describing}, taken)
        for spec in specs
    ]
    roles, table = data.roles, data.table
    needed = [*roles.columns, *(feature.column for feature in features), *read]
    types = {name: table.column(name).type for name in needed if name in table.names and name}
    main = Source(
        types=types | ({roles.entity: "id"} if roles.entity else {}),
        levels={
            name: levels
            for name, levels in data.levels.items()
            if name in types and len(levels) <= KNOWN_LEVELS
        },
        unused=[name for name in table.names if name not in types],
        zeros=tuple(name for name in table.zeros if name in types),
        spelled={
            c.name: c.form
            for c in table.of_type("number", "time")
            if c.name in types and c.form not in (PLAIN.form, ISO.form)
        },
        dates=table.dates,
        decimal=table.decimal,
        recoding=table.recoding,
    )
    return Plan(
        sources={MAIN: main},
        roles=roles,
        recipes=recipes,
        features=features,
        describe_only=sorted(set(describe_only)),
        as_of=data.as_of,
        history_days=data.history_days,
        period=period,
    )


def _expand(data: DataProfile, recipe: Recipe) -> Iterator[Spec]:
    column, roles = recipe.column, data.roles
    windows = [None, *(recipe.windows if data.has_history else [])]
    levels = data.levels.get(column or "", [])
    match recipe.builder:
        case "frequency_recency":
            counts = ["event_count", *["active_days"] * (data.history_days > 0)]
            yield from ((name, None, None, window) for window in windows for name in counts)
            if roles.order:
                whole = ["order_count", "basket_size", *["order_value"] * bool(roles.value)]
                yield from ((name, roles.order, None, None) for name in whole)
            if roles.has_own_clock:
                yield "duration", None, None, None
            if data.has_history:
                life = (
                    "days_since_last days_since_first mean_age irregularity mean_gap active_periods"
                )
                yield from ((name, None, None, None) for name in life.split())
                yield from (("recent_share", None, None, window) for window in windows[1:])
        case "overall_aggregate":
            yield from _measure_specs(data, recipe, windows)
        case "group_aggregate":
            most = min(SHARED_LEVELS, max(DETAILED_LEVELS, SHARES_IN_ALL // len(roles.categories)))
            yield from (("pct_count", column, level, None) for level in levels[:most])
            by_line = bool(roles.value) and roles.value_name not in roles.per_order
            extras = ["pct_sum"] * by_line
            if recipe.detailed:
                extras += ["level_count", *["level_freq"] * (data.history_days > 0)]
                extras += "level_sum level_mean level_std level_max".split() * by_line
            for level in levels[:DETAILED_LEVELS]:
                yield from ((name, column, level, None) for name in extras)
                yield from (("pct_count", column, level, window) for window in windows[1:])
            if roles.has_own_clock:
                ends = ("comes_first", "comes_last") if column == _steps_column(data) else ()
                for level in levels[:ATTRIBUTE_LEVELS]:
                    yield from ((name, column, level, None) for name in ("occurs", *ends))
        case "group_trend" | "group_streak":
            name = recipe.builder.removeprefix("group_")
            most = DETAILED_LEVELS if recipe.detailed or name == "trend" else 3
            yield from ((name, column, level, None) for level in levels[:most])
        case "entity_diversity":
            yield from (("n_unique", column, None, window) for window in windows)
            if len(levels) > 2:
                yield "variety", column, None, None
        case "temporal_patterns":
            if data.table.column(roles.time or "").has_clock:
                yield from (("day_part", None, part, w) for w in windows for part in DAY_PARTS)
                yield from (("mean_hour", None, None, None), ("peak_hour", None, None, None))
            if data.history_days >= 6:
                yield from (("weekday", None, day, None) for day in WEEKDAYS)
        case "static_attributes":
            yield from _attribute_specs(data, column or "", levels)


def _steps_column(data: DataProfile) -> str:
    """The category that says what happened. It is the first that is always filled."""
    filled = [name for name in data.roles.categories if not data.table.column(name).missing]
    return next(iter(filled or data.roles.categories))


def _measure_specs(data: DataProfile, recipe: Recipe, windows: list[int | None]) -> Iterator[Spec]:
    column, is_value = recipe.column or "", recipe.column == data.roles.value_name
    facts = [data.table.column(name) for name in (data.roles.value if is_value else [column])]
    low, high, mean = (
        min(figure if isinstance(figure := getattr(fact, key), float) else 0 for fact in facts)
        for key in ("min", "max", "mean")
    )
    if is_value and data.roles.counting.outflow:
        low, mean = 0, 1
    elif is_value and data.roles.counting.given_back:
        low = -1
    mostly_positive = mean > 0 and (is_value or low > -mean or column in data.roles.value)
    # Under a heavy tail one event sets the mean, so the mean of logarithms forms the segments.
    heavy = mostly_positive and (is_value or high > HEAVY_TAIL * mean)
    wanted = ["typical", "raw_mean"] if heavy else ["mean"]
    if low < 0 and mostly_positive and (is_value or column not in data.roles.value):
        wanted.append("negative_share")
    if low == 0 and not is_value and column not in data.roles.value:
        wanted.append("positive_share")
    if is_value or recipe.detailed:
        wanted += ["max", "std", *["per_day"] * (data.history_days > 0)]
        yield from (("sum", column, None, window) for window in windows)
    yield from ((name, column, None, None) for name in wanted)
    if not is_value:
        yield from ((wanted[0], column, None, window) for window in windows[1:])


def _attribute_specs(data: DataProfile, name: str, levels: list[str]) -> Iterator[Spec]:
    column, entry = data.table.column(name), data.roles.dictionary.column(name)
    if column.role == "weight":
        yield "weight", name, None, None
    elif column.role == "scale" and levels:
        yield "scale", name, "|".join(code.lower() for code in entry.answers), None
    elif column.type == "time":
        yield "days_since", name, None, None
        yield from [("is_open", name, None, None)] * column.open_ended
    elif column.choices:
        yield from (("has_choice", name, level, None) for level in levels[:ATTRIBUTE_LEVELS])
    elif column.role != "category" and (order := in_order(levels)):
        yield "scale", name, "|".join(order), None
    elif column.type == "number":
        two_valued = column.distinct == 2
        yield (
            ("flag", name, f"{column.max:.15g}", None)
            if two_valued
            else ("attribute", name, None, None)
        )
    else:
        # One flag tells two levels apart; "yes" makes the better name.
        shown = [max(levels, key=str.lower)] if len(levels) == 2 else levels[:ATTRIBUTE_LEVELS]
        yield from (("is_level", name, level, None) for level in shown)


def _feature(
    data: DataProfile, spec: Spec, period: str, describe_only: Collection[str], taken: set[str]
) -> Feature:
    key, column, level, window = spec
    statistic, roles = STATISTICS[key], data.roles
    is_value = column is not None and column == roles.value_name
    order = order_noun(roles.order or "")
    label = label_of(roles, key, column, level, data.levels.get(column or "", []), period)
    stem = "value" if is_value and len(roles.value) > 1 else column
    base = statistic.name.format(column=stem, level=level, period=period, order=order)
    if window:
        base, label = f"{base}_{window}d", f"{label} in the last {window} days"
    name = base
    while name.casefold() in taken:
        name += "_"
    taken.add(name.casefold())

    view = statistic.view.format(column=column)
    if view == VALUE and statistic.builder == "overall_aggregate" and not is_value:
        view = MEASURES
    is_a_fact = statistic.view in (COURSE, VALUE, NUMBERS, CATEGORIES)
    if roles.has_own_clock and (key in ("active_days", "per_day") or not is_a_fact):
        view = DESCRIBES  # a share or a rate of so few events mostly tells their number
    elif view == COURSE and column != _steps_column(data):
        view = DESCRIBES  # who did it, or where, mostly follows from what was done
    if key == "days_since" and data.table.column(str(column)).open_ended:
        view = DESCRIBES  # its gaps are no unknowns to fill
    feature = Feature(
        name=name, label=label, view=view, statistic=key, column=column, level=level, window=window
    )
    if statistic.kind in ("amount", "number") and key != "basket_size":
        measured = roles.value_name if key == "order_value" or key.startswith("level_") else column
        feature = feature.but(unit=roles.dictionary.column(measured).unit or "")
    if key in ("attribute", "scale", "mean") and column in data.table.names:
        facts = data.table.column(str(column))
        answers = answers_of(facts, roles.dictionary.column(column)) if key != "mean" else {}
        is_signed = isinstance(facts.min, float) and facts.min < 0 and not is_value
        feature = feature.but(answers=answers, is_relative=is_signed or facts.role == "scale")
    if key in SHARES and column in data.among_filled:
        where = f"where {called(roles, str(column))} is filled in"
        feature = feature.but(blanks="left out", label=f"{label} ({where})")
    elif key in SHARES:
        feature = feature.but(blanks="counted")
    return (
        feature if feature.columns(roles).isdisjoint(describe_only) else feature.but(view=DESCRIBES)
    )
