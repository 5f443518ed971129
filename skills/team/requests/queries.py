"""Write the SQL for an everyday request to filter, group, rank, join or reshape a table."""

import re
from collections.abc import Mapping

from pydantic import Field

from segmentry.skills.errors import NotUnderstood
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.team.analysis.measures import Key, Measure
from segmentry.skills.team.analysis.sandbox import DATA, sampled
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.requests import grouping, reshapes
from segmentry.skills.team.requests.conditions import Filters, only_time
from segmentry.skills.team.requests.grouping import AGGREGATE, HIGH, LOW, Ranking
from segmentry.skills.team.requests.phrase import AND, COLUMN, COLUMNS, NOUN, Phrase
from segmentry.skills.team.requests.tagging import Token

REMOVING = r"drop|remove|exclude|delete|discard|filter out|get rid of|leave out|take out"
KEEPING = (
    r"keep|filter(?:ed)?(?: by)?|restrict|limit|narrow|subset|^only|^just(?! show| tell| give)"
)
_SPARE = "group grouped breakdown by compare select but summarise summarize summary".split()


class Query(Frozen):
    sql: str = Field(description="One SELECT.")
    replaces_table: bool = Field(
        default=False,
        description="Whether later steps work on its rows, as after a filter or a join.",
    )


def query_for(phrase: Phrase, sheet: Sheet, others: Mapping[str, Sheet], seed: int = 0) -> Query:
    if phrase.has(reshapes.JOINING):
        return Query(sql=reshapes.joined(phrase, sheet, others), replaces_table=True)
    reshaped = reshapes.with_new_column(phrase) or reshapes.renamed(phrase)
    if reshaped := reshaped or reshapes.unpivoted(phrase):
        phrase.finish()
        return Query(sql=reshaped, replaces_table=True)

    grouping.name_the_comparison(phrase)
    filters = Filters(phrase)
    removing, keeping = phrase.take(REMOVING), phrase.take(KEEPING)
    share = _take_share(phrase, filters)
    ranking, sorting = grouping.take_ranking(phrase), _take_sorting(phrase)
    where = filters.take()
    if removing and (ranking or sorting or share is not None):
        raise NotUnderstood("The rules drop rows by a condition, as in: drop rows where age < 18.")
    dropped = ""
    if removing and not where:
        found = phrase.take(COLUMNS)
        dropped = ", ".join(map(sql.name, phrase.names_in(found and found[0])))
    elif removing:
        if keeping or "?" in removing.string[: removing.start()]:
            raise NotUnderstood("It is not clear which rows are to go. Ask in two steps.")
        where = f"({where}) IS NOT TRUE"  # a row with a gap is not known to match, and stays
    source = f"FROM {DATA}" + (f" WHERE {where}" if where else "")
    if dropped:
        phrase.finish()
        return Query(sql=f"SELECT * EXCLUDE ({dropped}) {source}", replaces_table=True)
    if removing and not where:
        phrase.finish()
        raise NotUnderstood("Say which rows or columns are to go, as in: drop rows where age < 18.")
    if phrase.take(r"pivot(?: table)?|cross-?tab(?:ulat(?:e|ion))?"):
        return Query(sql=reshapes.pivoted(phrase, sheet, source))
    of_rows = ranking and ranking.of_rows
    if not of_rows and (grouped := _grouped(phrase, sheet, source, share, ranking, sorting)):
        return Query(sql=grouped)
    rows = _rows(phrase, sheet, source, ranking, sorting, seed)
    return Query(sql=rows, replaces_table=bool(removing or keeping))


def _take_share(phrase: Phrase, filters: Filters) -> str | None:
    """SQL for 'the percentage of customers who ...'."""
    if not phrase.take(r"(?:percentage|share|proportion|fraction)(?: of)?(?! @f)(?! of @f)"):
        return None
    if len(filters.conditions) > 1:
        raise NotUnderstood("It is not clear what the share is of. Filter first, then ask for it.")
    if condition := filters.take():
        return f"100.0 * avg(CASE WHEN {condition} THEN 1 ELSE 0 END)"
    return ""


def _take_sorting(phrase: Phrase) -> tuple[str, bool] | None:
    """What to sort by, if anything is named, and whether from high to low."""
    down = phrase.take(rf"desc|descending(?: order)?|(?:{HIGH}|high) (?:first|to (?:{LOW}|low))")
    up = phrase.take(rf"asc|ascending(?: order)?|(?:{LOW}|low) (?:first|to (?:{HIGH}|high))")
    verb = (
        rf"(?P<verb>sort|order|rank)(?:ed)?(?P<what> (?:it|them|this|data|table|results?|{NOUN}"
        rf"|{COLUMN}))?"
    )
    found = phrase.take(
        rf"{verb} by (?P<by>(?:(?:{AGGREGATE}) )?{COLUMN}|count)", r"| \g<what> |"
    ) or phrase.take(r"(?P<verb>sort|rank)(?:ed)?(?P<by>)")
    if not (found or down or up):
        return None
    ranks = bool(found and found["verb"].lower() == "rank")
    return found["by"] if found else "", bool(down) or (ranks and not up)


def _grouped(
    phrase: Phrase,
    sheet: Sheet,
    source: str,
    share: str | None,
    ranking: Ranking | None,
    sorting: tuple[str, bool] | None,
) -> str | None:
    if sorting and (found := phrase.has(r"\| (@[cf]\d+) \|")):  # "rank regions by sales"
        phrase.take(re.escape(found[0]), f"by {found[1]} | {sorting[0]} |")
        sorting = ("", sorting[1])
    phrase.take(
        r"(?:value counts|counts|breakdown|frequency|frequencies)(?: of| for)? (@[cf]\d+)(?! by)",
        r"count by \1",
    )
    keys = grouping.take_keys(phrase)
    measures = grouping.take_measures(phrase)
    if not (keys or measures or share is not None):
        return None
    if keys and not measures and not share:
        measures = grouping.take_implied_measures(phrase) or [Measure(aggregate="count")]
    phrase.finish(_SPARE)
    cells = {key.label: key.sql(sheet) for key in keys}
    cells |= {measure.label: measure.sql(sheet) for measure in measures}
    if share is not None:
        adds_up = [measure.aggregate in ("count", "total") for measure in measures] == [True]
        if measures if share else not (keys and adds_up):
            raise NotUnderstood("Say what the share is of, as in: share of total sales by region.")
        part = "" if share else measures[0].sql(sheet)
        cells["percent"] = share or f"100.0 * {part} / sum({part}) OVER ()"
    listed = ", ".join(
        cell if cell == sql.name(label) else f"{cell} AS {sql.name(label)}"
        for label, cell in cells.items()
    )
    query = f"SELECT {listed} {source}"
    if not keys:
        return query
    positions = ", ".join(str(n + 1) for n in range(len(keys)))
    order = positions
    if ranking or sorting:
        descending = ranking.descending if ranking else bool(sorting and sorting[1])
        named = sorting and sorting[0]
        by = _position(phrase, named, keys, measures) if named else len(keys) + 1
        order = f"{by}{' DESC' * descending}, {positions}"
    query += f" GROUP BY {positions}"
    if ranking and ranking.limit and len(keys) > 1:  # "the top 3 products in each region"
        ranked, *within, figure = list(cells.values())[: len(keys) + 1]
        place = f"PARTITION BY {', '.join(within)} ORDER BY {figure}{' DESC' * ranking.descending}"
        outer = positions.split(", ", 1)[1]
        return (
            f"{query} QUALIFY row_number() OVER ({place}, {ranked}) <= {ranking.limit} ORDER BY "
            f"{outer}, {order}"
        )
    limit = f" LIMIT {ranking.limit}" if ranking and ranking.limit else ""
    return f"{query} ORDER BY {order}{limit}"


def _position(phrase: Phrase, text: str, keys: list[Key], measures: list[Measure]) -> int:
    wanted = next(iter(phrase.names_in(text)), None)
    held = [key.column for key in keys] + [measure.column for measure in measures]
    if wanted not in held:
        raise NotUnderstood(f"The answer has no {wanted or 'count'!r} to sort by. Ask for it too.")
    return held.index(wanted) + 1


def _rows(
    phrase: Phrase,
    sheet: Sheet,
    source: str,
    ranking: Ranking | None,
    sorting: tuple[str, bool] | None,
    seed: int,
) -> str:
    order, limit, query = "", None, source
    if ranking:
        by = phrase.take(r"(?:(?:total|number of) )?(@[nt]\d+)")
        sorting, limit = (by[1], ranking.descending) if by else sorting, ranking.limit
        if by is None and not (sorting and sorting[0]):
            phrase.finish(_SPARE)
            if re.search(r"\b(latest|newest|earliest)\b", phrase.request, re.I):
                sorting = (phrase.symbol("@", Token("", only_time(phrase))), ranking.descending)
            elif not re.search(r"\btop (\d+ )?rows\b", phrase.request, re.I):
                raise NotUnderstood("Say what to rank by, as in: top 5 customers by spend.")
    if sorting:
        if not (named := phrase.names_in(sorting[0])):
            raise NotUnderstood("Say what to sort by, as in: sort by age, highest first.")
        order = f" ORDER BY {sql.name(named[0])}{' DESC' * sorting[1]}"
    if found := phrase.take(r"(?:random )?sample(?: of)? (\d+)|(\d+) random"):
        query = f"FROM ({sampled(source, int(found[1] or found[2]), seed)})"
    elif found := phrase.take(rf"first (\d+)|(\d+)(?= {NOUN})|head|first few|few"):
        limit = int(found[1] or found[2] or 5)
    distinct = phrase.take(r"distinct|unique|different")
    if phrase.has(rf"{COLUMN} {NOUN}"):  # "senior customers" is a filter, and no list of columns
        phrase.finish()
    chosen = phrase.take(rf"(?:{NOUN} {AND} )?{COLUMNS}")
    picked = phrase.names_in(chosen and chosen[0])
    unfinished = phrase.has(r"(?:with|have|has|who|where|whose)(?: is| are| have)? \|")
    if chosen and unfinished and source == f"FROM {DATA}" and not order:
        raise NotUnderstood(f"Say what {picked[0]!r} should be, as in: where {picked[0]} is ...")
    phrase.finish(_SPARE)
    if not (picked or order or limit or query != f"FROM {DATA}"):
        raise NotUnderstood(f"In {phrase.request!r}, the rules find nothing to do.")
    keyed = [c.name for c in sheet.of_type("id")[:1] if chosen and re.search(NOUN, chosen[0])]
    cells = ", ".join(map(sql.name, keyed + picked)) or "*"
    if distinct:
        cells, order = f"DISTINCT {cells}", order or " ORDER BY 1"
    return f"SELECT {cells} {query}{order}" + (f" LIMIT {limit}" if limit is not None else "")
