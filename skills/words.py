"""Small facts about English names and numbers."""

import math
import re
from collections.abc import Sequence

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


def spoken(column: str) -> str:
    """Write a column's name as it would stand in a sentence."""
    spaced = _CAMEL_JOINT.sub(" ", column).replace("_", " ")
    return " ".join(spaced.lower().split()) or column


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
