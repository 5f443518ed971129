"""Small facts about English names and numbers."""

import math
import re
from collections.abc import Collection, Sequence

_WORD = re.compile(r"[^\W\d_]+|\d+")
_CAMEL_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def words(text: str) -> list[str]:
    """Split prose, snake_case or CamelCase into lower-case words."""
    return _WORD.findall(_CAMEL_JOINT.sub(" ", text).lower())


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words of a request that say nothing of its subject.
FILLER = vocabulary(
    "| , please can could would will you i we me us my our your want need like let lets to of in "
    "on for from at as is are was were be been being do does did has have had there here it its "
    "this that these those them their they what which who whose where how show give get tell see "
    "find list display return print compute calculate work out make look up about into just all "
    "any some every each overall whole entire quick quickly now also again too and with so data "
    "dataset table file frame dataframe csv spreadsheet result results column columns field "
    "fields variable variables value values amount only whether if know curious help thanks "
    "thank ok okay hi hey first next finally afterwards using use should got pull fetch grab "
    "down same current pls database db query returns currently among within really actually "
    "exactly side check take run go ahead way"
)


def singular(noun: str) -> str:
    if noun == "people":
        return "person"
    if noun.endswith("ies") and len(noun) > 4:
        return noun[:-3] + "y"
    if noun.endswith(("sses", "ches", "shes", "xes")):
        return noun[:-2]
    return noun[:-1] if noun.endswith("s") and not noun.endswith(("ss", "us")) else noun


def plural(noun: str) -> str:
    noun = singular(noun)
    if noun == "person":
        return "people"
    if re.search("[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "ch", "sh", "x")) else "s")


_ABBREVIATIONS = dict(
    pair.split("=")
    for pair in (
        "acct=account amt=amount avg=average bal=balance cmp=campaign cnt=count cust=customer "
        "dept=department desc=description dt=date edu=education freq=frequency hrs=hours "
        "intl=international max=maximum min=minimum mins=minutes mnt=amount mth=month "
        "nbr=number num=number oneoff=one-off pct=share perc=share pmt=payment prc=share "
        "prev=previous prod=product prods=products qty=quantity tot=total trx=transactions "
        "txn=transactions txns=transactions yr=year yrs=years"
    ).split()
)
_MEASURES = vocabulary("amount number quantity share")
NEGATIONS = vocabulary("no not non never none without")


def spoken(column: str) -> str:
    """Write a column's name as it would stand in a sentence, with abbreviations spelt out."""
    if re.fullmatch(r"[A-Z]{1,2}\d*|[A-Za-z]{1,2}\d+(_\d+)+|[A-Z][A-Z\d.]*[a-z]?\(\w+\)", column):
        return column  # a symbol, such as Q4 or CO(GT), is no word
    spaced = re.sub(r"_|(?<=[a-z]{2})\.(?=[a-z]{2})", " ", _CAMEL_JOINT.sub(" ", column).lower())
    short = re.sub(r"(?<=[a-z]{3})(?=\d+\b)", " ", spaced).split()
    said = [_ABBREVIATIONS.get(word, word) for word in short]
    said[:-1] = [
        singular(word) if word == "transactions" and word not in short else word
        for word in said[:-1]
    ]
    if short[1:] and short[-1] == "min":  # after its subject it is a unit as often as a minimum
        said[-1] = "min"
    if short[1:] and short[1] not in ("of", "per", "in", "on", "for"):
        if short[0] == "dt":
            said = [*said[1:], "date"]
        elif short[0] == "n" or (said[0] in _MEASURES and said[0] != short[0]):
            said = ["number" if short[0] == "n" else said[0], "of", *said[1:]]
    if len(said) > 1 and _is_plural(said[-2]):
        if said[-1] in ("day", "week", "month", "year"):
            said.insert(-1, "per")
        elif _is_plural(said[-1]) and said[-2] not in ("sales", "savings", "sports", "kids"):
            said[-2] = singular(said[-2])  # "deal purchases"
    return " ".join(said) or column


def _is_plural(word: str) -> bool:
    return len(word) > 4 and singular(word) != word and not word.endswith(("is", "ics", "ies"))


def yes_or_no(level: str, levels: Collection[str]) -> bool | None:
    """What an answer means, if it is a yes or a no. Beside S and W, N is north."""
    meanings = {"yes": True, "true": True, "no": False, "false": False}
    for yes, no in (("y", "n"), ("t", "f")):
        if {yes, no} <= {other.lower() for other in levels} and len(levels) <= 3:
            meanings |= {yes: True, no: False}
    return meanings.get(level.lower())


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def joined(parts: Sequence[str]) -> str:
    """'a, b and c'."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def figure(value: float) -> str:
    """Write a number with about three significant digits, never rounding its whole part."""
    if value == 0 or abs(value) >= 100:
        return f"{value + 0:,.0f}"
    decimals = 2 - math.floor(math.log10(abs(value)))
    return f"{value:.{decimals}f}".rstrip("0").rstrip(".")


def percent(share: float) -> str:
    """Write a share, so that a little does not read as none, nor most as all."""
    near_an_end = 0 < share < 0.0095 or 0.995 <= share < 1
    return f"{min(max(share, 0.001), 0.999):.1%}" if near_an_end else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    """'1 row', '2,000 rows'."""
    return f"{count:,} {noun if count == 1 else plural(noun)}"
