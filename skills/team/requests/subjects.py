"""Conditions on a whole customer, order or other group, and not on one of its rows."""

import re
from typing import Any

from segmentry.skills.errors import NotUnderstood
from segmentry.skills.reading import names
from segmentry.skills.team.analysis.meanings import ORDERS, key_of
from segmentry.skills.team.analysis.measures import Key, Measure
from segmentry.skills.team.analysis.question import GroupFilter, Occasions, Selection, passing
from segmentry.skills.team.requests import grouping
from segmentry.skills.team.requests.bounds import bounds, said_bounds
from segmentry.skills.team.requests.grammar import HAVING, Clause
from segmentry.skills.team.requests.ledger import Ledger
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.symbols import CONDITION, NOUN, Found

_SUBJECT = re.compile(
    rf"(?<!\S)(?P<lead>\S+ )??(?P<key>{NOUN}|@[ci]\d+|{grouping.PERIOD})(?!\S)(?! (?:is|=|[$']))"
)
_ROWS = Measure(aggregate="count")


def subject_of(
    phrase: Phrase, clause: Clause, by_too: bool = False, objects: bool = True
) -> list[Key]:
    """The group that the words before a condition name last. None, if they name rows."""
    for named in reversed(list(_SUBJECT.finditer(clause.before))):
        lead, symbol = (named["lead"] or "").strip().lower(), named["key"]
        if lead in ("by", "per", "each"):
            if by_too:
                return grouping.take_keys(phrase.piece(clause.before))
        elif not objects and re.fullmatch(HAVING, lead):
            continue
        elif symbol[0] == "#" or (
            not re.match(r"[$\d]", lead)
            and (lead in ("which", "what") or phrase[symbol].raw[-1] == "s")
        ):
            return grouping.take_keys(phrase.piece(f"by {symbol}"))
    return []


def measured(phrase: Phrase, clause: Clause, figure: str) -> tuple[list[Key], Measure] | None:
    """'Customers with sales over 5000' adds each one's sales up. A 'where' tests each row."""
    is_bare = " " not in figure
    (measure, *_) = grouping.take_measures(phrase.piece(figure), implied=True)
    if is_bare and said_bounds(clause) == [("=", ["0"])]:  # "with no discount"
        measure = measure.but(aggregate="total")
    of_rows = measure.aggregate != "total" or re.search(
        r"\bwhere\b|@n\d+ (with|have|has) $", clause.before + "have " * bool(clause["LACKS"])
    )
    per = subject_of(phrase, clause, by_too=not is_bare)
    return (per, measure) if per and not (is_bare and of_rows) else None


def having(per: list[Key], measure: Measure, *tests: dict[str, Any]) -> Selection:
    return Selection(group_filters=[GroupFilter(per=per, measure=measure, **t) for t in tests])


def owns(phrase: Phrase, found: Found) -> bool:
    """Whether an 'only' stands where it would say something of a whole group."""
    before = found.string[: found.start()].split()
    last = phrase[before[-1]].column if before and before[-1][0] == "#" else None
    has = any(re.fullmatch(HAVING, word, re.I) for word in before)
    return not before or has or bool(last and not last.unique and found.end() < len(found.string))


def _holding(filters: Ledger, clause: Clause) -> Selection | None:
    """Whether a group has some rows of a kind, or none, or no others, or some of each kind."""
    phrase, words = filters.phrase, clause.text.lower().split()
    per = subject_of(phrase, clause, objects=False)
    kind = clause["levels"] and filters.levels(clause["levels"], clause["CATEGORY"])
    when = filters.dates(clause["CONDITION"]) if clause["CONDITION"] else []
    never = bool({"no", "not", "never", "without"} & set(words))
    goes_on = words[0] in ("but", "and")
    if goes_on and when and when[0].negated and not kind:  # "in 2023 but not in 2024"
        never, when = True, [when[0].but(negated=False)]
    only, each = "only" in words, "and" in clause["levels"].split() or "both" in words
    if not (kind or when) or (clause["CONDITION"] and not when) or (never and (only or each)):
        return None
    if goes_on and not (never and re.search(f"{HAVING}|who", clause.before)):
        return None
    tests = [kind, *when] if kind else when
    if not per or not (never or only or each):
        of_all = per and "bought" in words and phrase.has(r"@n\d+") and phrase.has("who|that")
        if of_all:  # "sales of customers who bought X" are all of their sales
            return having(per, _ROWS, {"sign": ">", "values": ["0"], "among": tests})
        is_purchase = "bought" in words and (per or key_of(phrase.columns, ORDERS))
        return passing(*tests) if is_purchase and not (never or only or each) else None
    if only:
        others = [tests[0].but(negated=True), *tests[1:]]
        return passing(*tests[1:]) + having(per, _ROWS, {"values": ["0"], "among": others})
    if never:
        return having(per, _ROWS, {"values": ["0"], "among": tests})
    singly = [[tests[0].but(values=[value]), *tests[1:]] for value in tests[0].values]
    return having(per, _ROWS, *({"sign": ">", "values": ["0"], "among": one} for one in singly))


def _log(phrase: Phrase, said: str) -> tuple[str, str | None]:
    """The columns that say whose row it is, and of which order."""
    entity, order = key_of(phrase.columns, names.PEOPLE), key_of(phrase.columns, ORDERS)
    if entity is None or entity.unique:
        raise NotUnderstood(f"{phrase.spoken(said)!r} needs a log, in which customers' ids repeat.")
    return entity.name, order.name if order else None


def _occasions(filters: Ledger, clause: Clause) -> Selection | None:
    phrase, word = filters.phrase, clause["WHICH"].lower()
    noun, after = names.nouns(phrase[clause["kept"]].raw)[0], clause.after
    if noun in names.PEOPLE and word in ("repeat", "returning", "one-time"):
        return _times(filters, clause)
    is_new = noun in names.PEOPLE and word == "new" and not phrase.has(r"@n\d+|percentage|share")
    if not (is_new or (noun in ORDERS and word in ("first", "last", "repeat"))):
        return None
    if re.match(r" (@t|date)", after):  # "the last order date" is a maximum
        return None
    entity, order = _log(phrase, clause.text)
    if subject_of(phrase, clause) not in ([], [Key(column=entity)]) and phrase.has("their|its"):
        return None  # "states had their first order"
    which: Any = "first" if is_new else word
    time = grouping.only_time(phrase).name
    return Selection(occasions=[Occasions(which=which, entity=entity, order=order, time=time)])


def _times(filters: Ledger, clause: Clause) -> Selection:
    """'Ordered again', 'bought more than 3 times', 'one-time customers'."""
    if re.match(rf" {CONDITION}", clause.after) and "again" in clause.text:
        raise NotUnderstood("'Again' in a period has two readings. Name both periods.")
    entity, order = _log(filters.phrase, clause.text)
    count = Measure(aggregate="distinct", column=order) if order else _ROWS
    if clause["value"]:
        return having([Key(column=entity)], count, *bounds(clause, None))
    once = re.search("once|one-time", clause.text, re.I)
    return having([Key(column=entity)], count, {"sign": "is" if once else ">", "values": ["1"]})


READERS = {"occasion": _occasions, "repeat": _times, "holding": _holding}
