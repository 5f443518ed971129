"""Read what a request measures, and what it groups by."""

import re
from typing import Any

from segmentry.skills.errors import NotUnderstood, listing
from segmentry.skills.reading import names
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.derived import Derived
from segmentry.skills.team.analysis.meanings import calendar_parts, main_times
from segmentry.skills.team.analysis.measures import (
    ADDITIVE,
    Key,
    Measure,
    usual_measure,
    usual_period,
    usual_width,
)
from segmentry.skills.team.requests.lexicon import AGGREGATE_OF, PERIOD_OF
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.symbols import AND, COLUMN, LEVEL, NOUN, Found
from segmentry.skills.team.requests.tagging import Token
from segmentry.skills.words import singular

AGGREGATE, PERIOD = "|".join(AGGREGATE_OF), rf"(?:{'|'.join(PERIOD_OF)})s?\b"
_BANDS = r"@n\d+ (?:group|band|bracket|range|bin|bucket)s?\b(?! by)(?: of \d+(?:\.\d+)?)?|decades?"
KEY = rf"(?:{PERIOD}(?: of @t\d+)?|@t\d+ {PERIOD}|date|{_BANDS}|{COLUMN}(?: types?| level)?|{NOUN})"
BY = (
    r"(?:(?:group(?:ed)?|split|breakdown)(?: it| them| #\d+)? )?by(?: each)?|per|across"
    r"|(?:for|in|within|on|of|does|do|has|have) (?:each|every)|each"
)
PRODUCT = rf"(?:@[nf]\d+(?: (?:\*|x|times|/) @n\d+)?|{COLUMN})"
# A column that stands alone is a measure, unless a word such as "with" makes it half a condition.
_BARE = "".join(f"(?<!{word} )" for word in "with have has had for on".split())
_BARE += r"(?P<what>@[nf]\d+(?: (?:\*|x|times) @n\d+)?)"


def only_time(phrase: Phrase, among: list[Column] | None = None) -> Column:
    named = {t.column.name: t.column for t in phrase.tokens if t.column and t.column.type == "time"}
    times = among or list(named.values()) or main_times(phrase.columns)
    if len(times) != 1:
        choice = f"Name one of {listing(c.name for c in times)}." if times else "Name a column."
        raise NotUnderstood(
            f"The request is about time, and {len(times)} columns hold dates. {choice}"
        )
    phrase.explain(times[0])
    return times[0]


def name_the_comparison(phrase: Phrase) -> None:
    """'Men vs women' groups by their column, and keeps those two."""

    def levels(found: Found) -> str | None:
        one, *others = ([c for c, _ in phrase[s].levels] for s in re.findall(LEVEL, found[0]))
        shared = [column for column in one if all(column in other for other in others)]
        if len(shared) != 1:
            return None
        key = phrase.symbol("@", Token(shared[0].name, shared[0]))
        return f"by {key} | " + " or ".join(re.findall(LEVEL, found[0]))

    def answers(found: Found) -> str | None:
        flags = phrase.names_in(found[0])
        return f"by {re.findall(COLUMN, found[0])[0]} |" if len(flags) == 1 else None

    def sides(found: Found) -> str:
        (column, _), *others = phrase[found[1] or found[2]].levels
        if others or len(column.levels) != 2:
            raise NotUnderstood(f"Ask by {column.name}, or name the values to compare.")
        return f"by {phrase.symbol('@', Token(column.name, column))} |"

    versus = r"(?:vs|versus|and|compared (?:to|with))"
    phrase.rewrite(rf"between {LEVEL} and {LEVEL}|{LEVEL} (?:vs|versus) {LEVEL}", levels)
    either = rf"(?:{versus}|or)(?: those)?"
    phrase.rewrite(rf"with {either} without ({LEVEL})|with ({LEVEL}) {versus} without$", sides)
    phrase.rewrite(rf"with (@f\d+) {versus} without$", r"by \1 |")
    if found := phrase.has(rf"with {either} without(?! @f)"):
        raise NotUnderstood(f"{found[0]!r} needs a yes-or-no column. Ask for each side apart.")
    listed = phrase.has(rf"{LEVEL}(?: {AND} {LEVEL})+")
    if listed and phrase.has("compare") and not phrase.has(rf"(?:{BY}) {KEY}"):
        phrase.rewrite(listed.re.pattern, levels)
    phrase.rewrite(r"(?:in |for )?([12]\d{3}) (?:vs|versus) ([12]\d{3})", r"by year | in \1 or \2")
    phrase.rewrite(
        rf"@f\d+(?: {NOUN})? {versus} no[nt] @f\d+|no[nt] @f\d+ {versus} @f\d+"
        rf"|with {either} without @f\d+|@f\d+ = yes {versus} @f\d+ = no",
        answers,
    )


def take_grain(phrase: Phrase) -> Key | None:
    """'Average sales per customer' is one figure, of each customer's total."""
    usual, gap = r"(?:average|avg|mean|median|typical|std)", r"(?P<gap>(?: \?\d+)*)"
    what = rf"(?P<what>(?:total |number of )?(?:@n\d+|{NOUN})|number of @c\d+)"
    phrase.rewrite(rf"^(per {NOUN}) ,(.*?@n\d+)", r"\2 \1")
    forms = (
        rf"(?P<how>{usual}){gap} {what}(?P<late>(?: \?\d+)*) per (?P<key>{KEY})",
        rf"(?P<how>{usual}|max|maximum|highest|largest|biggest|min|minimum|lowest|smallest) "
        rf"{what} (?:of|for){gap} (?P<key>{NOUN})",
        rf"(?P<how>{usual}|highest|lowest){gap} (?P<key>{NOUN}|\w+ly) {what}",
        rf"{what}{gap} per (?P<key>{NOUN})",
    )
    for found in filter(None, map(phrase.has, forms)):
        parts, rest = found.groupdict(), phrase.piece(phrase.text.replace(found[0], "|", 1))
        symbol, is_unit = found["what"].split()[-1], re.fullmatch(rf"{NOUN}|{PERIOD}", found["key"])
        column, keys = phrase[symbol].column, take_keys(phrase.piece(f"by {found['key']}"))
        is_summed = symbol[:2] != "@n" or "total" in found["what"]
        adds_up = is_summed or (column and usual_measure(column).aggregate == "total")
        is_one_figure = "how" in parts or (rest.has(rf"(?:{BY}) {KEY}") and not rest.has(AGGREGATE))
        if found["key"].endswith("ly") and keys and not adds_up and _is_finest(phrase, keys[0]):
            phrase.take(found["key"], " ")  # each row is a month's already
            return None
        if not (keys and adds_up and is_one_figure and (is_unit or is_summed)):
            continue
        if " for " in found[0]:
            raise NotUnderstood(
                f"Say 'per {singular(phrase[found['key']].raw)}' or 'per row': they differ."
            )
        figure = f"{parts.get('how') or 'average'} {symbol}".replace("#", "%")
        phrase.take(re.escape(found[0]), f"{figure} | {found['gap']} {parts.get('late') or ''}")
        return keys[0]
    return None


def _is_finest(phrase: Phrase, key: Key) -> bool:
    times = (c for c in phrase.columns if isinstance(c, Derived) and c.name == key.column)
    return any(time.units[-1:] == (key.period,) for time in times)


def take_keys(phrase: Phrase) -> list[Key]:
    keys = []
    phrase.rewrite(rf"(?<!of )(?<!many )(?:unique|distinct) ({NOUN} (?:{BY}))", r"number of \1")
    phrase.rewrite(r"by number of (@n\d+)", r"by \1")
    rate = phrase.has(r"(@n\d+) per (@n\d+)")
    if rate and _divides(phrase.column(rate[2])):
        phrase.take(rate[0], f"{rate[1]} / {rate[2]}")  # "revenue per unit"
    if not phrase.has(rf"(?:{AGGREGATE}|by) @t\d+"):  # "signups by month" counts a date's rows
        dated = r"(?:(?:number of|count of|count|how many) )?(@t\d+)"
        phrase.take(rf"({NOUN}) (@t\d+) (?:{BY}) ({PERIOD})", r"\1 by \3 of \2")
        phrase.take(rf"{dated} (?:{BY}) ({PERIOD})", r"count by \2 of \1")
        phrase.take(r"(\w+ly) (@t\d+)", r"count by \1 of \2")
        phrase.take(rf"{dated} over time", r"count by \1")
    if found := phrase.take(
        r"over time|(?:over|against|by) (?P<time>@t\d+)(?! (?:and|,|\w+ly|month|year|week|quarter"
        r"|day))"
    ):
        time = phrase.column(found["time"]) if found["time"] else only_time(phrase)
        unit = phrase.take(rf"(?:(?:{BY}) )?({PERIOD})")
        period: Any = period_of(unit[1]) if unit else usual_period(time)
        keys.append(Key(column=time.name, period=period))
    for found in phrase.take_all(rf"(?:{BY}) (?P<keys>{KEY}(?: {AND}(?: by)? {KEY})*)"):
        keys += [_key(phrase, part) for part in re.findall(KEY, found["keys"], re.I)]
    if found := phrase.take(r"yearly|annual|quarterly|monthly|weekly|daily|hourly"):
        keys.insert(0, _key(phrase, found[0]))
    return [key for key in dict.fromkeys(keys) if key.column]


def _divides(column: Column) -> bool:
    """Whether 'per' it is a ratio. Fractions, such as weights, make no groups."""
    return names.mentions(column.name, ADDITIVE) or (not column.whole and column.distinct > 50)


def period_of(word: str) -> str:
    return PERIOD_OF[word.lower().removesuffix("s")]


def _key(phrase: Phrase, text: str) -> Key:
    symbol, unit = re.search(rf"{COLUMN}|{NOUN}", text), re.search(PERIOD, text, re.I)
    if re.fullmatch(_BANDS, text, re.I):
        if not symbol and (year := calendar_parts(phrase.columns).get("year")):
            return Key(column=year.name, width=10)
        if not symbol:
            raise NotUnderstood("Decades need a column of years. Ask by year.")
        number, stated = phrase.column(symbol[0]), text.partition(" of ")[2]
        return Key(column=number.name, width=float(stated or 0) or usual_width(number))
    if symbol and symbol[0][0] == "#":
        column = phrase[symbol[0]].column  # "per customer" is each row, if a row is a customer
        return Key(column=column.name if column and not column.unique else "")
    column = phrase.column(symbol[0]) if symbol else only_time(phrase)
    period: Any = period_of(unit[0]) if unit else "day" if column.type == "time" else None
    return Key(column=column.name, period=period)


def take_measures(phrase: Phrase, implied: bool = False) -> list[Measure]:
    """The measures in their order. In 'sales by region', how to sum the sales up is `implied`."""
    phrase.take(r"(?:average|mean) (@f\d+ rates?|@n\d+ / @n\d+)", r"\1")
    if len(re.findall(rf"\b(?:{AGGREGATE})\b|@n", phrase.text, re.I)) == 2:  # "cost on average"
        phrase.take(r"(?:how much )?(@n\d+)(?! by)(.*) average(?= \||$)", r"average \1\2")
    phrase.take(r"ratio of (@n\d+) to (@n\d+)|(@n\d+) to (@n\d+) ratio", r"\1\3 / \2\4")
    phrase.rewrite(rf"(how many|number of) ({NOUN}) and ({NOUN})", r"\1 \2 and \1 \3")
    aggregates = rf"(?:{AGGREGATE})(?: {AND} (?:{AGGREGATE}))*"
    counting = r"(?:how many|(?:total )?number of|count(?: of)?|total(?= #))"
    counting += r"(?: (?:distinct|unique|different))?"
    forms = [
        rf"(?P<how>{aggregates}|how much)(?: (?:of|number of|amount of|value of|{NOUN}))* "
        rf"(?P<what>(?:{PRODUCT}|%\d+)(?: {AND} @[nf]\d+(?! rate| /))*)",
        rf"(?P<what>@n\d+) (?P<how>{AGGREGATE})(?! [@#])",
        r"(?P<what>@f\d+) rates?",
        r"(?:rate|percentage|share|proportion) of (?P<what>@f\d+)",
        r"(?P<what>@n\d+ / @n\d+)",
        rf"{counting} (?P<counted>{COLUMN}(?! #)|{NOUN})",
        rf"(?:(?P<counted>{NOUN}) |value )?counts?|how many|number of|size|headcount",
    ] + [_BARE] * implied
    measures: list[Measure] = []
    while finds := [found for form in forms if (found := phrase.has(form))]:
        found = min(finds, key=lambda found: found.start())
        before, after = phrase.text[: found.start()], phrase.text[found.end() :]
        is_listed = re.search("(and|,) $", before) or re.match(" (and|,) ", after)
        is_alone = not measures and all(other.start() < found.end() for other in finds)
        if _BARE in found.re.pattern and not (is_listed or is_alone):
            break  # in "tenure at churn", churn is no second measure
        phrase.text = f"{before}|{after}"
        parts = found.groupdict()
        if "what" not in parts:
            noun = parts["counted"] or "".join(re.findall(NOUN, phrase.text)[:1])
            measures.append(_count_of(phrase, noun, found[0]))
        for how in re.findall(rf"\b(?:{AGGREGATE}|much)\b", parts.get("how", ""), re.I) or [""]:
            subjects = re.findall(rf"{PRODUCT}|%\d+", parts.get("what", ""), re.I)
            measures += [_measure(phrase, what.replace("%", "#"), how.lower()) for what in subjects]
    if implied and not measures and (nouns := phrase.take(rf"{NOUN}(?: and {NOUN})*")):
        measures = [_count_of(phrase, noun, "") for noun in re.findall(NOUN, nouns[0])]
    return list(dict.fromkeys(measures))


def _measure(phrase: Phrase, what: str, how: str) -> Measure:
    first, *rest = (phrase[symbol].column for symbol in re.findall(rf"{COLUMN}|{NOUN}", what))
    if first and not (how or rest):
        return usual_measure(first)
    second: Any = {"over" if "/" in what else "times": rest[0].name} if rest and rest[0] else {}
    fields: Any = {"aggregate": AGGREGATE_OF.get(how, "total"), "column": first and first.name}
    return Measure(**fields, **second)


def _is_each_a_sale(phrase: Phrase, column: Column) -> bool:
    """Whole numbers that are called sales may be their amounts, or how many there were."""
    if any(other.type == "id" for other in phrase.columns) or column.role == "value":
        return True
    if calendar_parts(phrase.columns):
        phrase.readings.append(f"Each row covers a period, so {column.name} was taken as a count.")
        return False
    raise NotUnderstood(
        f"{column.name} may hold amounts or counts. Say 'total {column.name}' or 'number of rows'."
    )


def _count_of(phrase: Phrase, symbol: str, wording: str) -> Measure:
    column = phrase[symbol].column
    if column is None or (column.unique and not column.missing and column.type == "id"):
        return Measure(aggregate="count")
    if column.type == "number" and not re.search("distinct|unique|different", wording, re.I):
        is_money = names.mentions(column.name, names.TOTALS | names.PRICES)
        if column.whole and names.nouns(column.name) == names.nouns(phrase[symbol].raw) == ["sale"]:
            is_money, wording = _is_each_a_sale(phrase, column), ""
        are_rows = is_money or wording.startswith("count")
        return Measure(aggregate="count" if are_rows else "total", column=column.name)
    return Measure(aggregate="distinct", column=column.name)
