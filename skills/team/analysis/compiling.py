"""Turn a question into one DuckDB SELECT."""

from sqlglot import exp

from segmentry.skills.errors import InputError
from segmentry.skills.team.analysis.changing import changed
from segmentry.skills.team.analysis.derived import Derived, cell_of
from segmentry.skills.team.analysis.measures import FUNCTIONS, Key
from segmentry.skills.team.analysis.question import Query, Question, Rank
from segmentry.skills.team.analysis.sandbox import DATA, sampled
from segmentry.skills.team.analysis.selecting import (
    Tree,
    cell,
    condition,
    only_where,
    parsed,
    row_number,
    sorted_by,
)
from segmentry.skills.team.analysis.sheet import Sheet

MAX_PIVOTED = 60
_COUNTS = ("count", "distinct")


def compiled(query: Query, sheet: Sheet, seed: int = 0) -> Query:
    """A question, if there is one, decides the SQL."""
    if (question := query.question) is None:
        if not query.sql:
            raise InputError("The query is empty. Give a question, or else SQL.")
        return query
    where = condition(question.rows, sheet)
    if question.drop and where is not None:  # a row with a gap is not known to match, and stays
        where = exp.paren(where).is_(exp.true()).not_()
    source = exp.select().from_(DATA).where(where)
    if question.sample is not None:
        rows = f"FROM {DATA}" + (f" WHERE {where.sql('duckdb')}" if where is not None else "")
        drawn = exp.Subquery(this=parsed(sampled(rows, question.sample, seed)))
        source = exp.select().from_(drawn)
    build = _pivoted if question.pivot else _grouped if question.measures else _listed
    return query.but(sql=build(question, sheet, source).sql("duckdb"))


def _listed(question: Question, sheet: Sheet, source: exp.Select) -> exp.Select:
    rank = question.rank
    if question.groups or question.grain or question.share or question.part or question.change:
        raise InputError("Say what to measure, as in: total sales by region.")
    if rank and not rank.by:
        raise InputError("Say what to sort by, as in: sort by age, highest first.")
    by = rank and rank.by and sheet.figure(rank.by)
    shown = [sheet.figure(name) for name in question.columns]
    cells = [_named(parsed(cell_of(column)), column.name) for column in shown]
    query = source.select(*cells) if cells else source.select("*")
    if isinstance(by, Derived) and by not in shown:
        query = query.select(_named(parsed(cell_of(by)), by.name))
    order = [sorted_by(parsed(cell_of(by)), rank.descending)] if rank and by else []
    if question.distinct:
        query, order = query.distinct(), order or [sorted_by(exp.convert(1))]
    within = [parsed(key.sql(sheet)) for key in question.within]
    return _cut(query, within, order, question.limit)


def _named(tree: Tree, label: str) -> Tree:
    return tree if tree == cell(label) else exp.alias_(tree, label, quoted=True)


def _cut(
    query: exp.Select, within: list[Tree], order: list[exp.Ordered], limit: int | None
) -> exp.Select:
    if limit is not None and within:
        query = query.qualify(row_number(within, [one.copy() for one in order]) <= limit)
    elif limit is not None:
        query = query.limit(limit)
    order = [*map(sorted_by, within), *order]
    return query.order_by(*order) if order else query


def _grouped(question: Question, sheet: Sheet, source: exp.Select) -> exp.Select:
    every = [*question.groups, *question.within]
    if question.columns or question.distinct:
        raise InputError("An answer has measures or lists columns. Ask for the other with 'then'.")
    keys = {key.label: parsed(key.sql(sheet)) for key in every}
    if question.grain:
        source, figures = _at_grain(question, question.grain, sheet, source, keys)
        keys = {label: cell(label) for label in keys}
    else:
        figures = {m.label: parsed(m.sql(sheet)) for m in question.measures}
    within = [keys[key.label] for key in question.within]
    if question.share or question.part:
        percent = {"percent": _percent(question, sheet, source, within)}
        figures = percent if question.part else figures | percent
    if question.change:
        figures = changed(question, question.change, sheet, keys, figures)
    cells = [_named(tree, label) for label, tree in (keys | figures).items()]
    query = source.select(*cells).group_by(*keys.values())
    if not keys:
        return query
    order = [sorted_by(keys[key.label]) for key in question.groups]
    if not question.rank:  # the groups stay in the order in which they were asked for
        within = within if question.limit is not None else []
        order = [sorted_by(tree) for tree in keys.values()]
    else:
        trees = [*keys.values(), *figures.values()]
        order.insert(
            0, sorted_by(trees[_ranked(question, question.rank)], question.rank.descending)
        )
    return _cut(query, within, order, question.limit)


def _ranked(question: Question, rank: Rank) -> int:
    """The place of the answer's column that decides the order."""
    held: list[str | None] = [key.column for key in (*question.groups, *question.within)]
    if change := question.change:  # its last two columns are the difference and the percentage
        return len(held) + 1 + bool(change.sides) + change.relative
    if rank.by is None:
        return len(held)
    held += [measure.column for measure in question.measures[: 1 if question.part else None]]
    if rank.by not in held:
        raise InputError(f"The answer has no {rank.by!r} to sort by. Ask for it too.")
    return held.index(rank.by)


def _at_grain(
    question: Question, grain: Key, sheet: Sheet, source: exp.Select, keys: dict[str, Tree]
) -> tuple[exp.Select, dict[str, Tree]]:
    """A row for each customer, order or period in each group, and the measures of those rows."""
    unit, figures = parsed(grain.sql(sheet)), {}
    cells = [exp.alias_(tree, label, quoted=True) for label, tree in keys.items()]
    for n, measure in enumerate(question.measures):
        if measure.aggregate in _COUNTS and measure.column == grain.column and not grain.period:
            figures[measure.label] = parsed("count(*)")
            continue
        if measure.aggregate in (*_COUNTS, "rate", "as is") or measure.over:
            raise InputError(f"Ask for {measure.label} apart from what is per {grain.label}.")
        own = measure.summed(sheet)
        cells.append(exp.alias_(parsed(own.sql(sheet)), f"_{n}"))
        function = FUNCTIONS.get(measure.aggregate, measure.aggregate)
        label = measure.label if measure.aggregate == "total" else None
        label = label or f"{measure.aggregate} {own.label.removeprefix('total ')} per {grain.label}"
        figures[label] = parsed(f"{function}(_{n})")
    units = source.select(*cells or [unit]).where(unit.is_(exp.null()).not_())
    return exp.select().from_(units.group_by(*keys.values(), unit).subquery("units")), figures


def _percent(question: Question, sheet: Sheet, source: exp.Select, within: list[Tree]) -> Tree:
    measure, *more = question.measures
    adds_up = measure.aggregate in (*_COUNTS, "total") and not measure.over
    overlaps = measure.aggregate == "distinct" and not question.part  # one may be in two groups
    if more or question.grain or not adds_up or not (question.part or question.groups):
        raise InputError("Say what the share is of, as in: share of total sales by region.")
    if overlaps and within:
        raise InputError(f"Ask for the shares of the {measure.label} in one group at a time.")
    figure = whole = parsed(measure.sql(sheet))
    if (part := condition(question.part, sheet, question.rows)) is not None:
        figure = exp.Coalesce(this=only_where(figure, part), expressions=[exp.convert(0)])
    elif overlaps:
        whole = source.select(figure).subquery()
    else:
        whole = exp.Window(
            this=exp.Sum(this=figure.copy()), partition_by=[key.copy() for key in within]
        )
    return parsed("100.0") * figure / exp.Nullif(this=whole.copy(), expression=exp.convert(0))


def _pivoted(question: Question, sheet: Sheet, source: exp.Select) -> exp.Select:
    groups, measures = question.groups, question.measures
    across = sheet.column(groups[-1].column) if groups else None
    extras = question.grain or question.share or question.part or question.rank or question.within
    fits = across and 0 < len(across.levels) <= MAX_PIVOTED and not (extras or question.change)
    if not (across and fits and len(groups) == 2 and len(measures) == 1):
        raise InputError(
            "A pivot takes one measure and two groups, the second a category of at most "
            f"{MAX_PIVOTED} levels, as in: pivot total sales by month and region."
        )
    down, figure = parsed(groups[0].sql(sheet)), parsed(measures[0].sql(sheet))
    cells = [
        exp.alias_(only_where(figure, cell(across.name).eq(level)), level, quoted=True)
        for level in sorted(across.levels)
    ]
    query = source.select(exp.alias_(down, groups[0].label, quoted=True), *cells).group_by(down)
    return _cut(query, [], [sorted_by(down)], question.limit)
