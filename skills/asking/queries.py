"""Write the SQL for an everyday request to filter, group, rank, join or reshape a table."""

import re
from collections.abc import Mapping

from pydantic import Field

from segmentry.skills.asking.conditions import NUMBER, Filters
from segmentry.skills.asking.grouping import (
    AGGREGATE,
    HIGH,
    LOW,
    Ranking,
    name_the_comparison,
    take_implied_measures,
    take_keys,
    take_measures,
    take_ranking,
)
from segmentry.skills.asking.phrase import AND, ANY, COLUMN, COLUMNS, NOUN, PATH, Phrase
from segmentry.skills.errors import NotUnderstood, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.sheets.measures import Key, Measure
from segmentry.skills.sheets.sandbox import DATA, NUMBERED, sampled
from segmentry.skills.sheets.sheet import Sheet
from segmentry.skills.tables import sql

MAX_PIVOTED = 60
JOINING = r"join(?:ed)?|merge|combine|enrich"
REMOVING = r"drop|remove|exclude|delete|discard|filter out|get rid of|leave out|take out"
KEEPING = (
    r"keep|filter(?:ed)?(?: by)?|restrict|limit|narrow|subset|^only|^just(?! show| tell| give)"
)
_SPARE = "group grouped breakdown by compare select but summarise summarize summary".split()


class Query(Frozen):
    sql: str = Field(description="One SELECT.")
    replaces_table: bool = Field(
        False, description="Whether later steps work on its rows, as after a filter or a join."
    )


def query_for(phrase: Phrase, sheet: Sheet, others: Mapping[str, Sheet], seed: int = 0) -> Query:
    if phrase.has(JOINING):
        return _join(phrase, sheet, others)
    if reshaped := _new_column(phrase) or _renamed(phrase) or _unpivoted(phrase):
        phrase.finish()
        return Query(sql=reshaped, replaces_table=True)

    name_the_comparison(phrase)
    filters = Filters(phrase)
    removing, keeping = phrase.take(REMOVING), phrase.take(KEEPING)
    share = _take_share(phrase, filters)
    ranking, sorting = take_ranking(phrase), _take_sorting(phrase)
    where = filters.take()
    dropped = ""
    if removing and not where:
        found = phrase.take(COLUMNS)
        dropped = ", ".join(sql.name(c.name) for c in phrase.columns_in(found and found[0]))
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
        return Query(sql=_pivot(phrase, sheet, source))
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
    keys = take_keys(phrase)
    measures = take_measures(phrase)
    if not (keys or measures or share is not None):
        return None
    if keys and not measures and share is None:
        measures = take_implied_measures(phrase) or [Measure(aggregate="count")]
    phrase.finish(_SPARE)
    cells = {key.label: key.sql(sheet) for key in keys}
    cells |= {measure.label: measure.sql(sheet) for measure in measures}
    if share is not None:
        if not (share or keys):
            raise NotUnderstood("Say what the share is of, as in: share of customers by region.")
        cells["percent"] = share or "100.0 * count(*) / sum(count(*)) OVER ()"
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
        by = (
            _position(phrase, sorting[0], keys, measures)
            if sorting and sorting[0]
            else len(keys) + 1
        )
        order = f"{by}{' DESC' * descending}, {positions}"
    limit = f" LIMIT {ranking.limit}" if ranking and ranking.limit else ""
    return f"{query} GROUP BY {positions} ORDER BY {order}{limit}"


def _position(phrase: Phrase, text: str, keys: list[Key], measures: list[Measure]) -> int:
    wanted = next((column.name for column in phrase.columns_in(text)), None)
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
    if sorting:
        if not (named := phrase.columns_in(sorting[0])):
            raise NotUnderstood("Say what to sort by, as in: sort by age, highest first.")
        order = f" ORDER BY {sql.name(named[0].name)}{' DESC' * sorting[1]}"
    if found := phrase.take(r"(?:random )?sample(?: of)? (\d+)|(\d+) random"):
        query = f"FROM ({sampled(source, int(found[1] or found[2]), seed)})"
    elif found := phrase.take(rf"first (\d+)|(\d+)(?= {NOUN})|head|first few|few"):
        limit = int(found[1] or found[2] or 5)
    distinct = phrase.take(r"distinct|unique|different")
    if phrase.has(rf"{COLUMN} {NOUN}"):  # "senior customers" is a filter, and no list of columns
        phrase.finish()
    chosen = phrase.take(rf"(?:{NOUN} {AND} )?{COLUMNS}")
    picked = phrase.columns_in(chosen and chosen[0])
    if (
        chosen
        and phrase.has(r"(?:with|have|has|who|where|whose)(?: is| are| have)? \|")
        and source == f"FROM {DATA}"
        and not order
    ):
        raise NotUnderstood(
            f"Say what {picked[0].name!r} should be, as in: where {picked[0].name} is ..."
        )
    phrase.finish(_SPARE)
    if not (picked or order or limit or query != f"FROM {DATA}"):
        raise NotUnderstood(f"In {phrase.request!r}, the rules find nothing to do.")
    keyed = [c for c in sheet.of_type("id")[:1] if chosen and re.search(NOUN, chosen[0])]
    cells = ", ".join(sql.name(column.name) for column in [*keyed, *picked]) or "*"
    if distinct:
        cells, order = f"DISTINCT {cells}", order or " ORDER BY 1"
    return f"SELECT {cells} {query}{order}" + (f" LIMIT {limit}" if limit is not None else "")


def _pivot(phrase: Phrase, sheet: Sheet, source: str) -> str:
    measures = take_measures(phrase)
    phrase.take("cells")
    phrase.take(r"(@[cf]\d+) (?:by|against|vs|and) (@[cf]\d+)(?! and)", r"by \1 and \2")
    phrase.take(rf"({COLUMN}) as {NOUN} {AND} ({COLUMN}) as columns", r"by \1 and \2")
    keys = take_keys(phrase)
    (measure, *more) = measures or take_implied_measures(phrase) or [Measure(aggregate="count")]
    phrase.finish(_SPARE)
    across = sheet.column(keys[-1].column) if keys else None
    if more or len(keys) != 2 or across is None or not 0 < len(across.levels) <= MAX_PIVOTED:
        raise NotUnderstood(
            "A pivot takes one measure and two groups, the second a category of at most "
            f"{MAX_PIVOTED} levels, as in: pivot total sales by month and region."
        )
    cells = [f"{keys[0].sql(sheet)} AS {sql.name(keys[0].label)}"]
    cells += [
        f"{measure.sql(sheet)} FILTER (WHERE {sql.name(across.name)} = {sql.text(level)}) AS "
        f"{sql.name(level)}"
        for level in sorted(across.levels)
    ]
    return f"SELECT {', '.join(cells)} {source} GROUP BY 1 ORDER BY 1"


def _unpivoted(phrase: Phrase) -> str | None:
    if not phrase.take(r"unpivot|melt"):
        return None
    phrase.take(r"(?:in)?to long(?: format| form)?")
    found = phrase.take(COLUMNS)
    if not found:
        raise NotUnderstood("Name the columns to unpivot, as in: unpivot jan, feb and mar.")
    melted = ", ".join(sql.name(column.name) for column in phrase.columns_in(found[0]))
    return f'SELECT * FROM {DATA} UNPIVOT INCLUDE NULLS ("value" FOR "variable" IN ({melted}))'


def _renamed(phrase: Phrase) -> str | None:
    if not phrase.take("rename"):
        return None
    pairs = [
        f"{sql.name(phrase.column(found[1]).name)} AS {sql.name(phrase[found[2]].raw)}"
        for found in phrase.take_all(rf"({COLUMN})(?: column)? (?:to|as) ({ANY})")
    ]
    if not pairs:
        raise NotUnderstood("Name a column and its new name, as in: rename amt to amount.")
    return f"SELECT * RENAME ({', '.join(pairs)}) FROM {DATA}"


def _new_column(phrase: Phrase) -> str | None:
    signs = {
        "times": "*",
        "x": "*",
        "multiplied by": "*",
        "divided by": "/",
        "plus": "+",
        "minus": "-",
    }
    term = rf"(?:\( )*(?:@[nf]\d+|{NUMBER})(?: \))*"
    formula = rf"{term}(?: (?:[-+*/]|{'|'.join(signs)}) {term})+"
    found = phrase.take(
        r"(?:add|create|make|compute|derive)(?: new)?(?: column)?(?: called| named)? "
        rf"(?P<name>{ANY})"
        rf"(?: column)? (?:=|as|equal to|that is|which is) (?P<formula>{formula})"
    )
    if found is None:
        return None
    text = re.sub(
        "|".join(rf"\b{word}\b" for word in signs), lambda m: signs[m[0]], found["formula"].lower()
    )
    if re.search(r"\d[k%,]", text):
        raise NotUnderstood("Write the formula's numbers in plain digits.")
    text = re.sub(COLUMN, lambda m: sql.name(phrase.column(m[0]).name), text)
    name = phrase[found["name"]].raw
    if "/" in text:  # a division by zero gives a gap
        text = f"CASE WHEN isfinite({text}) THEN {text} END"
    if name.casefold() in {column.name.casefold() for column in phrase.columns}:
        raise NotUnderstood(f"There is a column {name!r} already. Give the new one another name.")
    return f"SELECT *, {text} AS {sql.name(name)} FROM {DATA}"


def _join(phrase: Phrase, sheet: Sheet, others: Mapping[str, Sheet]) -> Query:
    spoken = phrase.request.lower()
    rivals = {name: other for name, other in others.items() if name != sheet.name}
    named = {name: other for name, other in rivals.items() if name.lower() in spoken} or rivals
    if len(named) != 1:
        raise NotUnderstood("Name the file to join, as in: join with regions.csv on region.")
    ((name, other),) = named.items()
    theirs = {column.casefold(): column for column in other.names}
    inner = phrase.take("inner")
    list(phrase.take_all(rf"{JOINING}|left|{PATH}|{re.escape(name)}|together|tables|files|both|2"))
    on = phrase.take(rf"(?:on|by|using) ((?:{COLUMN}|{NOUN})(?: {AND} (?:{COLUMN}|{NOUN}))*)")
    phrase.finish()
    shared = [column for column in sheet.names if column.casefold() in theirs]
    keys = [phrase.column(s).name for s in re.findall(rf"{COLUMN}|{NOUN}", on[1])] if on else shared
    if not keys or not set(keys) <= set(shared) or (not on and len(keys) > 1):
        raise NotUnderstood(
            f"Say which column joins the tables; they share {listing(shared) or 'none'}. For "
            "columns "
            f"with different names, write the SQL: the tables are {DATA} and {name}."
        )
    tests = []
    for key in keys:  # the reader may have made numbers of one side's keys, and text of the other's
        alike = sheet.column(key).type == other.column(key).type != "id"
        cast = "" if alike else "::VARCHAR"
        tests.append(f"{DATA}.{sql.name(key)}{cast} = other.{sql.name(key)}{cast}")
    added = [
        f"other.{sql.name(c)}" for c in other.names if c.casefold() not in map(str.casefold, keys)
    ]
    cells = ", ".join([f"{DATA}.* EXCLUDE (_row)", *added])
    return Query(
        sql=f"SELECT {cells} FROM {NUMBERED} {'INNER' if inner else 'LEFT'} JOIN "
        f"{sql.name(name)} AS other ON {' AND '.join(tests)} ORDER BY _row",
        replaces_table=True,
    )
