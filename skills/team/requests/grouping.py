"""Read what a request measures, what it groups by, and how it ranks."""

import re
from dataclasses import dataclass
from typing import Any

from segmentry.skills.reading import names
from segmentry.skills.team.analysis.measures import Key, Measure, usual_measure, usual_period
from segmentry.skills.team.requests.conditions import only_time
from segmentry.skills.team.requests.lexicon import AGGREGATE_OF, PERIOD_OF
from segmentry.skills.team.requests.phrase import AND, COLUMN, LEVEL, NOUN, Phrase
from segmentry.skills.team.requests.tagging import Token

AGGREGATE, PERIOD = "|".join(AGGREGATE_OF), rf"(?:{'|'.join(PERIOD_OF)})s?"
KEY = rf"(?:{PERIOD}(?: of @t\d+)?|@t\d+ {PERIOD}|date|{COLUMN}(?: type)?|{NOUN})"
BY = (
    r"(?:(?:group(?:ed)?|split|breakdown)(?: it| them| #\d+)? )?by(?: each)?|per|across"
    r"|(?:for|in|on|of|does|do|has|have) (?:each|every)|each"
)
PRODUCT = rf"(?:@[nf]\d+(?: (?:\*|x|times) @n\d+)?|{COLUMN})"
HIGH = "top|highest|largest|biggest|best|most|greatest|longest|latest|newest"
LOW = "bottom|lowest|smallest|worst|least|fewest|shortest|earliest"
USUAL_TOP = 10


@dataclass(frozen=True)
class Ranking:
    descending: bool
    limit: int | None
    of_rows: bool = False  # rows are ranked by a column, and not groups by a measure


def take_ranking(phrase: Phrase) -> Ranking | None:
    """Read 'top 5 products by sales', and leave 'sales by products' for the other rules."""
    end, count, key = rf"(?P<end>{HIGH}|{LOW})", r"(?P<n>\d+)", rf"(?P<key>{KEY})"
    gap = r"(?P<gap>(?: (?:who|that|are|is|in|from|with|where))*(?: \?\d+)+)?"
    forms = [
        rf"(?:{count} )?{end} (?:common|frequent|popular) {key}",
        rf"{end}(?: {count})?(?: (?P<early>\?\d+))? {key}{gap} (?:ranked )?(?:by|in terms of)",
        rf"{count} {end} {key}{gap} by",
        rf"(?:(?P<which>which|what) |top )?(?:{count} )?{key}{gap} (?:has|have|had|with"
        rf"|gets?) {end}",
        rf"(?P<which>which|what) {key}{gap} (?P<verb>@[nf]\d+) {end}",
        rf"{end} {count} (?P<key>@[ci]\d+|{NOUN})",
        rf"{count} {end} (?P<key>{NOUN})",
        rf"{end} {count}(?: by|(?= @[nt]))",
        rf"{count} {end}(?= @n)",
    ]
    found = next(filter(None, map(phrase.has, forms)), None)
    if found is None:
        return None
    parts = found.groupdict()
    subject = parts.get("key") or ""
    column = phrase[subject].column
    of_rows = (
        not subject
        or (subject[0] == "#" and column is None)
        or bool(column and column.unique and column.type != "category")
    )
    kept = [parts.get("early"), parts.get("gap"), "" if of_rows else f"| by {subject}", "|"]
    following = re.sub(rf"^ ({NOUN})", r" number of \1", phrase.text[found.end() :])
    rest = filter(None, [phrase.text[: found.start()], *kept, parts.get("verb"), following])
    phrase.text = " ".join(" ".join(rest).split())
    one = parts.get("which") and not phrase[subject].raw.endswith("s") and of_rows
    usual = 1 if one else USUAL_TOP if of_rows or not parts.get("which") else None
    descending = re.fullmatch(HIGH, parts["end"], re.I) is not None
    return Ranking(descending, int(parts["n"]) if parts.get("n") else usual, of_rows)


def name_the_comparison(phrase: Phrase) -> None:
    """'Men vs women' groups by their column, and keeps those two."""

    def grouped(found: re.Match[str]) -> str | None:
        one, other = (phrase[symbol] for symbol in re.findall(LEVEL, found[0]))
        shared = [c for c, _ in one.levels if any(c.name == d.name for d, _ in other.levels)]
        if len(shared) != 1:
            return None
        key = phrase.symbol("@", Token(shared[0].name, shared[0]))
        return f"by {key} | " + " or ".join(re.findall(LEVEL, found[0]))

    phrase.rewrite(rf"between {LEVEL} and {LEVEL}|{LEVEL} (?:vs|versus) {LEVEL}", grouped)


def take_keys(phrase: Phrase) -> list[Key]:
    keys = []
    if not phrase.has(rf"(?:{AGGREGATE}|by) @t\d+"):  # "signups by month" counts a date's rows
        dated = r"(?:(?:number of|count of|count|how many) )?(@t\d+)"
        phrase.take(rf"{dated} (?:{BY}) ({PERIOD})", r"count by \2 of \1")
        phrase.take(rf"{dated} over time", r"count by \1")
    if found := phrase.take(
        r"over time|(?:over|against|by) (?P<time>@t\d+)(?! (?:and|,|\w+ly|month|year|week|quarter"
        r"|day))"
    ):
        time = phrase.column(found["time"]) if found["time"] else only_time(phrase)
        unit = phrase.take(rf"(?:(?:{BY}) )?({PERIOD})")
        period: Any = _period(unit[1]) if unit else usual_period(time)
        keys.append(Key(column=time.name, period=period))
    for found in phrase.take_all(rf"(?:{BY}) (?P<keys>{KEY}(?: {AND}(?: by)? {KEY})*)"):
        keys += [_key(phrase, part) for part in re.findall(KEY, found["keys"], re.I)]
    if found := phrase.take(r"yearly|annual|quarterly|monthly|weekly|daily|hourly"):
        keys.insert(0, _key(phrase, found[0]))
    return [key for key in dict.fromkeys(keys) if key.column]


def _period(word: str) -> str:
    return PERIOD_OF[word.lower().removesuffix("s")]


def _key(phrase: Phrase, text: str) -> Key:
    symbol, unit = re.search(rf"{COLUMN}|{NOUN}", text), re.search(PERIOD + r"\b", text, re.I)
    if symbol and symbol[0][0] == "#":
        column = phrase[symbol[0]].column  # "per customer" is each row, if a row is a customer
        return Key(column=column.name if column and not column.unique else "")
    column = phrase.column(symbol[0]) if symbol else only_time(phrase)
    period: Any = _period(unit[0]) if unit else "day" if column.type == "time" else None
    return Key(column=column.name, period=period)


def take_measures(phrase: Phrase) -> list[Measure]:
    """The measures that the request spells out."""
    measures: list[Measure] = []
    phrase.take(r"(?:average|mean) (@f\d+ rates?)", r"\1")
    aggregates = rf"(?:{AGGREGATE})(?: {AND} (?:{AGGREGATE}))*"
    subjects = rf"{PRODUCT}(?: {AND} @[nf]\d+(?! rate))*"
    gap = r"(?P<gap>(?: \?\d+)*)"
    for pattern in (
        rf"(?P<how>{aggregates})(?: (?:of|number of|amount of|value of|{NOUN}))*{gap} "
        rf"(?P<what>{subjects})",
        rf"(?P<what>@n\d+){gap} (?P<how>{AGGREGATE})",
    ):
        while found := phrase.take(pattern, r"|\g<gap>"):
            for how in re.findall(rf"\b(?:{AGGREGATE})\b", found["how"], re.I):
                aggregate: Any = AGGREGATE_OF[how.lower()]
                for what in re.findall(PRODUCT, found["what"], re.I):
                    first, *rest = (phrase.column(s).name for s in re.findall(COLUMN, what))
                    times = rest[0] if rest else None
                    measures.append(Measure(aggregate=aggregate, column=first, times=times))
    for found in phrase.take_all(
        r"(@f\d+) (?:rates?|percentage|share)|(?:rate|percentage|share|proportion) of (@f\d+)"
    ):
        measures.append(Measure(aggregate="rate", column=phrase.column(found[1] or found[2]).name))
    counting = (
        r"(?:how many|(?:total )?number of|count(?: of)?|total(?= #))"
        r"(?: (?:distinct|unique|different))?"
    )
    while found := phrase.take(rf"{counting}{gap} (?P<what>{COLUMN}|{NOUN})", r"|\g<gap>"):
        measures.append(_count_of(phrase, found["what"], found[0]))
    tally = rf"(?:(?P<what>{NOUN}) |value )?counts?|how many|number of|size|headcount"
    measures += [_count_of(phrase, found["what"] or "", "") for found in phrase.take_all(tally)]
    return list(dict.fromkeys(measures))


def _count_of(phrase: Phrase, symbol: str, wording: str) -> Measure:
    column = phrase[symbol].column
    if column is None or (column.unique and not column.missing and column.type == "id"):
        return Measure(aggregate="count")
    if column.type == "number" and not re.search("distinct|unique|different", wording, re.I):
        is_money = names.mentions(column.name, names.TOTALS | names.PRICES)
        are_rows = is_money or wording.startswith("count")
        return Measure(aggregate="count" if are_rows else "total", column=column.name)
    return Measure(aggregate="distinct", column=column.name)


def take_implied_measures(phrase: Phrase) -> list[Measure]:
    """For 'sales by region', where no word says how to sum the sales up."""
    measures = []
    for found in phrase.take_all(r"(@[nf]\d+)(?: (?:\*|x|times) (@n\d+))?"):
        first = phrase.column(found[1])
        product = {"aggregate": "total", "times": phrase.column(found[2]).name} if found[2] else {}
        measures.append(usual_measure(first).but(**product))
    if not measures and (noun := phrase.take(NOUN)):
        return [_count_of(phrase, noun[0], "")]
    return measures
