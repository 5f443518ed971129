"""Read a request for a growth, or for the difference between two periods or levels."""

import re

from segmentry.skills.errors import NotUnderstood
from segmentry.skills.team.analysis.meanings import MONTHS
from segmentry.skills.team.analysis.question import Change, Comparison
from segmentry.skills.team.requests.comparisons import DATE
from segmentry.skills.team.requests.grouping import only_time
from segmentry.skills.team.requests.ledger import Ledger
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.symbols import LEVEL, NOUN

_RISING = r"grow(?:s|n|th|ing)?|grew|increase[sd]?|r[io]se|added|gain(?:ed)?|improve(?:d|ment)?"
_FALLING = r"decrease[sd]?|decline[sd]?|fell|fall|dropped|shr[iau]nk"
CHANGING = rf"{_RISING}|{_FALLING}|change[sd]?|difference|differ|gap(?= in| between)"
_PERCENT = r"(?:by (?:what|how much|how many) )?(?:in |as )?percentage(?: terms)?"
_SIDE = rf"(?:{DATE}|{LEVEL}|{'|'.join(MONTHS)})"
_TO = r"(?:in |for |on |at |among )?"
_ONES = rf"(?: (?:@c\d+|{NOUN}|ones?))*"


def take_change(phrase: Phrase) -> Change | None:
    """Leave the words for what is measured, and for its groups and filters."""
    if found := phrase.has(
        r"(?:by )?how (?P<many>much|many) (?P<way>more|higher|greater|fewer|less|lower) "
        rf"(?P<head>.*?){_TO}(?P<other>{_SIDE}){_ONES}"
        rf"(?P<middle>(?: (?!{_SIDE} )\S+)*?) than (?:did |do |does )?"
        rf"{_TO}(?P<base>{_SIDE}){_ONES}"
    ):
        counts = "how many" * (found["many"].lower() == "many")
        phrase.take(re.escape(found[0]), rf"{counts} {found['head']} | {found['middle']} |")
        falling = found["way"].lower() in ("fewer", "less", "lower")
        return Change(sides=_sides(phrase, found["base"], found["other"]), falling=falling)
    if not phrase.has(CHANGING):
        return None
    if found := phrase.has(rf"(?<!by )how many (?:{NOUN}|@c\d+)(?: \S+)*? ({CHANGING})"):
        raise NotUnderstood(
            f"The rules do not count what {found[1]!r} applies to. Ask for the change, as in: "
            "growth in sales by city from 2023 to 2024."
        )
    falling = bool(phrase.has(_FALLING))
    relative = phrase.take(rf"{_PERCENT}(?! of| points?)") or phrase.has(r"fastest|growth rate")
    verb = rf"(?:(?:has|have|had) )?(?:{CHANGING})"
    phrase.rewrite(rf"{verb} (?:by )?(most|least|fastest)", r"has \1 |")
    phrase.rewrite(r"fastest|(?<=has )most(?= \|)", "highest")
    phrase.rewrite(
        rf"(?:by )?how much (?=did|has|have)(\S+)|(?:{CHANGING})(?: rate)?(?: in| of)?", " "
    )
    phrase.rewrite(r"(?<=has )(highest|least) \|", r"\1")
    change = Change(falling=falling, relative=bool(relative))
    forms = (
        rf"from (?P<base>{_SIDE}) to (?P<other>{_SIDE})",
        rf"between (?P<base>{DATE}) and (?P<other>{DATE})",
        rf"between (?P<other>{LEVEL}){_ONES} and (?P<base>{LEVEL}){_ONES}",
        rf"{_TO}(?P<other>{_SIDE}) (?:vs|versus|over|compared (?:to|with)) {_TO}(?P<base>{_SIDE})",
    )
    if found := next(filter(None, map(phrase.take, forms)), None):
        return change.but(sides=_sides(phrase, found["base"], found["other"]))
    return change


def _sides(phrase: Phrase, *said: str) -> list[Comparison]:
    if said[0].lower() in MONTHS and re.fullmatch(r"\d{4}-\d\d", said[1]):  # May to June 2024
        first = f"{said[1][:4]}-{MONTHS.index(said[0].lower()) + 1:02}"
        said = (first, said[1]) if first < said[1] else said
    if all(side.lower() in MONTHS for side in said):
        time = only_time(phrase)
        if (year := str(time.min)[:4]) != str(time.max)[:4]:
            raise NotUnderstood(f"Give each month its year, as in: from {said[0]} {year}.")
        said = tuple(f"{year}-{MONTHS.index(side.lower()) + 1:02}" for side in said)
    if all(re.fullmatch(DATE, side, re.I) for side in said):
        if len({re.sub(r"\d", "0", side) for side in said}) == 1:
            return [Comparison(column=only_time(phrase).name, values=[side]) for side in said]
    elif all(side[0] == "$" for side in said):
        both = Ledger(phrase).levels(" ".join(said))
        if both and len(both.values) == 2:
            return [both.but(values=[value]) for value in both.values]
    raise NotUnderstood("Compare two periods of one length, or two values of one column.")
