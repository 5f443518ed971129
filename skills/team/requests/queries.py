"""Read an everyday request to filter, group, rank, join or reshape a table."""

import re
from collections.abc import Mapping

from segmentry.skills.errors import InputError, NotUnderstood
from segmentry.skills.reading import names, sql
from segmentry.skills.team.analysis.compiling import compiled
from segmentry.skills.team.analysis.measures import Key, Measure, usual_measure
from segmentry.skills.team.analysis.question import Query, Question, Rank
from segmentry.skills.team.analysis.sandbox import DATA
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.requests import grouping, reshapes
from segmentry.skills.team.requests.changes import take_change
from segmentry.skills.team.requests.conditions import Filters
from segmentry.skills.team.requests.grouping import AGGREGATE, BY, KEY
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.ranking import Ranking, take_ranking, take_sorting
from segmentry.skills.team.requests.spelling import name_the_amount
from segmentry.skills.team.requests.symbols import AND, COLUMN, COLUMNS, CONDITION, NOUN

REMOVING = r"drop|remove|exclude|delete|discard|filter out|get rid of|leave out|take out"
KEEPING = (
    r"keep|filter(?:ed)?(?: by)?|restrict|limit|narrow|subset|^only|^just(?! show| tell| give)"
)
_SPARE = "group grouped breakdown by compare select but summarise summarize summary".split()
_WHICH_PART = "Say which part is meant, as in: what share of sales in 2024 is from Texas?"
_PIVOTING = r"pivot(?: table)?|cross-?tab(?:ulat(?:e|ion))?"
_VERB = r"(?<!and )(?<!or )(?<!but )\b(?:are|is|was|were|have|has|had|do|does|did|who|that)\b"


def query_for(phrase: Phrase, sheet: Sheet, others: Mapping[str, Sheet], seed: int = 0) -> Query:
    if phrase.has(reshapes.JOINING):
        return Query(sql=reshapes.joined(phrase, sheet, others), replaces_table=True)
    reshaped = reshapes.with_new_column(phrase) or reshapes.renamed(phrase)
    if reshaped := reshaped or reshapes.unpivoted(phrase):
        phrase.finish()
        return Query(sql=reshaped, replaces_table=True)

    change = take_change(phrase)
    name_the_amount(phrase)
    grouping.name_the_comparison(phrase)
    filters = Filters(phrase)
    removing, keeping = phrase.take(REMOVING), phrase.take(KEEPING)
    question = _take_share(phrase, filters).but(change=change)
    ranking, rank = take_ranking(phrase), take_sorting(phrase)
    if removing and (ranking or rank or question.share):
        raise NotUnderstood("The rules drop rows by a condition, as in: drop rows where age < 18.")
    if removing and not filters.conditions:
        found = phrase.take(COLUMNS)
        phrase.finish()
        if not (dropped := ", ".join(map(sql.name, phrase.names_in(found and found[0])))):
            raise NotUnderstood("Say which rows or columns go, as in: drop rows where age < 18.")
        return Query(sql=f"SELECT * EXCLUDE ({dropped}) FROM {DATA}", replaces_table=True)
    if removing and (keeping or "?" in removing.string[: removing.start()]):
        raise NotUnderstood("It is not clear which rows are to go. Ask in two steps.")
    grain = grouping.take_grain(phrase)
    phrase.rewrite(
        rf"({AGGREGATE}|many|of|count|distinct|unique) ((?:{CONDITION} )+)([@#]\w+)", r"\1 \3 \2"
    )
    question = question.but(rows=filters.take(), drop=bool(removing), grain=grain, rank=rank)
    if ranking:
        ranked = Rank(by=rank.by if rank else None, descending=ranking.descending)
        question = question.but(rank=ranked, limit=ranking.limit)
    changes = bool(removing or keeping)
    grouped = None if ranking and ranking.of_rows else _grouped(phrase, question, ranking, changes)
    question = grouped or _rows(phrase, sheet, question, ranking)
    try:
        return compiled(
            Query(question=question, replaces_table=changes and not grouped), sheet, seed
        )
    except InputError as error:
        raise NotUnderstood(str(error)) from None


def _take_share(phrase: Phrase, filters: Filters) -> Question:
    """In 'the percentage of women who churned', the verb parts the whole from its part."""
    as_share = r"(?:(?: @n\d+)? as)? (?:percentage|share)"
    phrase.rewrite(  # "Furniture's share of sales"
        rf"(?:^|(?<=is )|(?<=est ))({CONDITION}){as_share} of (?!@f)(.+)",
        lambda m: None if filters.dates(m[1]) else f"percentage of {m[2]} are {m[1]}",
    )
    if (found := phrase.has(rf"({CONDITION})(?: {NOUN})?{as_share}")) and not filters.dates(
        found[1]
    ):
        raise NotUnderstood(_WHICH_PART)
    word = r"(?:percentage|share|proportion|fraction)(?: of total(?! [@#])| of)?(?! @f)(?! of @f)"
    if not (found := phrase.take(word)):
        return Question()
    head, tail = found.string[: found.start()], found.string[found.end() :]
    verbs = [v for v in re.finditer(_VERB, tail, re.I) if "?" in tail[v.end() :]]
    named = list(re.finditer(CONDITION, tail))
    if verbs:
        at = verbs[-1].end()
    else:  # what follows the groups, or is a time, limits the whole
        keys = phrase.piece(tail).has(rf"(?:{BY}) {KEY}")
        named = [c for c in named if not keys or c.start() < keys.start()]
        named = [c for c in named if not filters.dates(c[0])] or ([] if keys else named)
        has_rivals = keys and (phrase.has(r"@n\d+") if named else "with ?" in tail[keys.end() :])
        if len(named) > 1 or has_rivals:
            raise NotUnderstood(_WHICH_PART)
        at = named[0].start() if named else len(tail)
    phrase.text = tail[at:].strip()
    part = filters.take(first_only=True)
    if any(
        not filters.dates(symbol)
        for symbol in re.findall(rf"(?<!for )(?<!among ){CONDITION}", phrase.text)
    ):
        raise NotUnderstood(_WHICH_PART)
    phrase.text = " ".join(f"{head} {tail[:at]} {phrase.text}".split())
    return Question(share=True, part=part)


def _grouped(
    phrase: Phrase, question: Question, ranking: Ranking | None, changes: bool
) -> Question | None:
    phrase.take(
        r"(?:value counts|counts|breakdown|frequency|frequencies)(?: of| for)? (@[cf]\d+)(?! by)",
        r"count by \1",
    )
    if phrase.has(r"(?:with|have|has|had|who|that)(?: \S+)* every"):
        raise NotUnderstood("The rules cannot read 'every' as a condition. Write it in SQL.")
    if pivot := phrase.take(_PIVOTING):
        phrase.take("cells")
        phrase.take(r"(@[cf]\d+) (?:by|against|vs|and) (@[cf]\d+)(?! and)", r"by \1 and \2")
        phrase.take(rf"({COLUMN}) as {NOUN} {AND} ({COLUMN}) as columns", r"by \1 and \2")
    outer = question.share and not question.part and phrase.has(rf"by {KEY}")
    apart = phrase.take(rf"(?:in|within|for) each {KEY}") if outer else None
    is_each = phrase.has(rf"(?:{BY}) {NOUN}")
    keys = grouping.take_keys(phrase)
    spelled = grouping.take_measures(phrase.piece(phrase.text))
    if not (keys or spelled or question.share or pivot or changes):
        keys = _subjects(phrase, question)
    # "Sales in 2017" is a total. "Show sales where ..." lists them.
    lists = phrase.has(
        r"show|list|select|display|where|first|sample|distinct|unique|\d+|@[cfti]\d+"
    )
    named = [phrase.column(symbol) for symbol in re.findall(r"@n\d+", phrase.text)]
    adds_up = named and all(usual_measure(column).aggregate == "total" for column in named)
    is_total = adds_up and not (lists or changes or is_each or question.rank)
    if question.change and not phrase.has(rf"@[nf]\d+|{NOUN}|count|number of"):
        raise NotUnderstood("Say what changes, as in: growth in sales from 2023 to 2024.")
    if not (keys or spelled or question.share or pivot or is_total or question.change):
        return None
    tests = question.rows.group_filters
    if phrase.has(rf"by (?:number of|count|{AGGREGATE})"):
        raise NotUnderstood("The rules do not group by a figure. Ask for it, then count that.")
    if question.share:
        phrase.rewrite(rf"((?:{AGGREGATE}) )?(@n\d+)", lambda m: f"{m[1] or 'total '}{m[2]}")
    measures = grouping.take_measures(phrase, implied=True)
    subject = phrase.has(r"@c\d+")  # "profit in states with ..."
    named_by = [Key(column=phrase.column(subject[0]).name)] if subject else None
    if subject and any(test.per == named_by for test in (*tests, *question.part.group_filters)):
        phrase.take(subject[0])
        measures = measures or [usual_measure(phrase.column(subject[0]))]
    measures = measures or [test.measure for test in tests[:1]] or [Measure(aggregate="count")]
    phrase.finish(_SPARE)
    if question.rows.occasions and tests:
        raise NotUnderstood("Is the condition on these orders, or on all? Ask in two steps.")
    periods = {key for key in keys if key.period}
    if any(periods - set(test.per) for test in (*tests, *question.part.group_filters)):
        raise NotUnderstood(
            "Is the condition on each period, or on all? Keep those rows, then ask."
        )
    within = grouping.take_keys(phrase.piece(apart[0])) if apart else []
    if ranking and ranking.limit and not within:  # "the top 3 products in each region"
        keys, within = keys[:1], keys[1:]
    return question.but(measures=measures, groups=keys, within=within, pivot=bool(pivot))


def _subjects(phrase: Phrase, question: Question) -> list[Key]:
    """'Which customers ...' has a row for each of them, and not for each of their rows."""
    tests = question.rows.group_filters
    found = phrase.has(rf"{NOUN}|@[ci]\d+|{grouping.PERIOD}")
    keys = grouping.take_keys(phrase.piece(f"by {found[0]}")) if found else []
    is_person = (
        found
        and keys
        and found[0][0] == "#"
        and not names.mentions(keys[0].column, names.OCCASIONS)
    )
    if (
        not found
        or not (is_person or (tests and keys == tests[0].per))
        or phrase.has(r"\d+|sample")
    ):
        return []
    phrase.take(re.escape(found[0]))
    return keys


def _rows(phrase: Phrase, sheet: Sheet, question: Question, ranking: Ranking | None) -> Question:
    rank, limit, sample = question.rank, question.limit, None
    if ranking and rank:
        if by := phrase.take(r"(?:(?:total|number of) )?(@[nt]\d+)"):
            rank = rank.but(by=phrase.column(by[1]).name)
        question = question.but(within=grouping.take_keys(phrase))
        if not rank.by:
            phrase.finish(_SPARE)
            if re.search(r"\b(latest|newest|earliest)\b", phrase.request, re.I):
                rank = rank.but(by=grouping.only_time(phrase).name)
            elif not re.search(r"\btop (\d+ )?rows\b", phrase.request, re.I):
                raise NotUnderstood("Say what to rank by, as in: top 5 customers by spend.")
        rank = rank if rank.by else None
    if found := phrase.take(r"(?:random )?sample(?: of)? (\d+)|(\d+) random"):
        sample = int(found[1] or found[2])
    elif found := phrase.take(rf"first (\d+)|(\d+)(?= {NOUN})|head|first few|few"):
        limit = int(found[1] or found[2] or 5)
    distinct = phrase.take(r"distinct|unique|different") or phrase.has(r"(?:which|what) @c\d+")
    if phrase.has(rf"{COLUMN} {NOUN}"):  # "senior customers" is a filter, and no list of columns
        phrase.finish()
    chosen = phrase.take(rf"(?:{NOUN} {AND} )?{COLUMNS}")
    picked = phrase.names_in(chosen and chosen[0])
    unfinished = phrase.has(r"(?:with|have|has|who|where|whose)(?: is| are| have)? \|")
    if chosen and unfinished and not (question.rows or rank):
        raise NotUnderstood(f"Say what {picked[0]!r} should be, as in: where {picked[0]} is ...")
    phrase.finish(_SPARE)
    if not (picked or rank or limit or sample or question.rows):
        raise NotUnderstood(f"In {phrase.request!r}, the rules find nothing to do.")
    keyed = [c.name for c in sheet.of_type("id")[:1] if chosen and re.search(NOUN, chosen[0])]
    return question.but(
        columns=keyed + picked, distinct=bool(distinct), rank=rank, limit=limit, sample=sample
    )
