"""Before the grammar: say what a figure is of, and refuse wordings that have two readings."""

import re

from segmentry.skills.errors import NotUnderstood
from segmentry.skills.reading import names
from segmentry.skills.team.requests.comparisons import DATE, OP
from segmentry.skills.team.requests.grouping import AGGREGATE, BY, PERIOD
from segmentry.skills.team.requests.naming import Namer
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.symbols import LEVEL, NOUN
from segmentry.skills.team.requests.tagging import Token
from segmentry.skills.words import singular, vocabulary

PAYMENTS = vocabulary("donation gift payment tip refund deposit withdrawal fine")  # rows, or sums

# None of these makes or unmakes another, so their order does not matter.
_SAME = {
    r"(@n\d+) as percentage of (@n\d+)": r"\1 / \2",
    r"(@f\d+) (?:percentage|share)": r"\1 rate",
    rf"^(?:what is )?({LEVEL}) rates?(?= (?:{BY}) |$)": r"percentage are \1",
    r"rate of (@f\d+) (?:=|is) yes": r"\1 rate",
    rf"last (@t\d+)(?! is| (?:{OP}) )": r"max \1",
    rf"first (@t\d+)(?! is| (?:{OP}) )": r"min \1",
    rf"((?:{AGGREGATE}) .*)each {NOUN} ((?:first|last) {NOUN})": r"\1 \2",
    r"bought (number of|@n\d+)": r"have \1",
    rf"(?:in both|(?<=bought )in) ({DATE} and {DATE})": r"both in \1",
    r"both (@f\d+ and @f\d+)|either (.+ or)": r"\1\2",
}
_UNCLEAR = {
    rf"@n\d+(?: is)? (?:{OP}) (?:average|mean|median) [@#]\w+": "takes two questions.",
    rf"{PERIOD} of(?: {NOUN})? (?:first|last) {NOUN}": "is a cohort. Write it in SQL.",
    rf"{NOUN} by {NOUN} (?:with|who)": "could group or filter. Say 'for each', or 'of'.",
}


def spell_out(phrase: Phrase) -> None:
    if pair := phrase.has(rf"(?:with|have|has|had|no|without) (@f\d+) (@f\d+)(?! rate| {NOUN})"):
        one, other = phrase.column(pair[1]).name, phrase.column(pair[2]).name
        if not (names.is_outcome(other) or re.search("ed$", phrase[pair[2]].raw)):
            raise NotUnderstood(
                f"{one} and {other} are two columns. Name one, or say: {one} and {other}."
            )
    _name_the_age(phrase)
    for pattern, why in _UNCLEAR.items():
        if found := phrase.has(pattern):
            raise NotUnderstood(f"{phrase.spoken(found[0])!r} {why}")
    for said, plain in _SAME.items():
        phrase.rewrite(said, plain)


def name_the_amount(phrase: Phrase) -> None:
    """'How much came in' and 'the median donation' are about the one column of money."""
    money = [c for c in Namer(phrase.columns).by_sense("money") if c.type == "number"]
    if phrase.has(r"@[nf]\d+") or len(money) != 1:
        if phrase.has("how much") and not phrase.has(r"@[nf]\d+"):
            raise NotUnderstood("Say how much of what, as in: how much revenue was there in 2024?")
        return
    paid = "|".join(
        f"#{n}"
        for n, token in enumerate(phrase.tokens)
        if token.column is None and singular(token.raw.lower()) in PAYMENTS
    )
    if paid and (found := phrase.has(rf"total ({paid})")):
        raise NotUnderstood(
            f"Say 'total {money[0].name}' or 'number of {phrase[found[1]].raw}': they differ."
        )
    usual = rf"({AGGREGATE})(?: single)? (?:{paid or '$^'})(?: size| value)?(?! per| {PERIOD})"
    if phrase.has(rf"{usual}|how much"):
        phrase.readings.append(f"The amount was taken to be {money[0].name}.")
        amount = phrase.symbol("@", Token(money[0].name, money[0]))
        phrase.rewrite(usual, rf"\1 {amount}")
        phrase.rewrite(r"how much(?! more| less)", f"how much {amount}")


def _name_the_age(phrase: Phrase) -> None:
    ages = [c for c in phrase.columns if c.type == "number" and "age" in names.nouns(c.name)]
    who = rf"(?:{NOUN}|{LEVEL}|percentage|proportion|share)(?: who)?(?: are)?"
    if len(ages) == 1 and phrase.has(
        rf"\w+er than \d+|or (?:older|younger)|aged|years? old|how old|{who} (?:ov|und)er \d+"
    ):
        age = phrase.symbol("@", Token("age", ages[0]))
        phrase.rewrite(r"aged", age)
        phrase.rewrite(r"how old is youngest", f"min {age} of")
        phrase.rewrite(r"how old is oldest", f"max {age} of")
        phrase.rewrite(
            rf"({who}) ((?:over|under) \d+(?! [@#])|\d+ or (?:older|younger))", rf"\1 {age} \2"
        )
        phrase.rewrite(
            rf"(?:{age} )?((?:older|younger) than \d+|(?:{OP}) \d+(?= years? old))",
            lambda m: (
                None if re.search(r"@t\d+( \w+)? $", m.string[: m.start()]) else f"{age} {m[1]}"
            ),
        )
        phrase.rewrite(rf"({age} (?:{OP}) \d+) years?(?: old)?", r"\1")
