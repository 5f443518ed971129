"""What a column's name suggests. Content always has the last word."""

import re

from segmentry.skills.reading.vocabulary import VOCABULARY, known
from segmentry.skills.words import singular, words

KEY_WORDS = known("key words")
PEOPLE = known("people")
OTHER_ACTORS = known("other actors")
OCCASIONS = known("occasions")
THINGS = known("things")
CODES = known("codes")
PERSONAL = known("personal")
NAME_BEARERS = PEOPLE | PERSONAL | known("name bearers")
NAMED_THINGS = THINGS | known("named things")
NO_THINGS = known("no things")  # in a key's name, such as unique_id
KINDS = known("kinds")
PROSE = known("prose")
DATES = known("dates")
LATER = known("later")
BEGINNINGS = known("beginnings")
UPDATES = known("updates")
BIRTHS = known("births")
TIMES = DATES | known("times")

TOTALS = known("totals")
PRICES = known("prices")
QUANTITIES = known("quantities")
MEASURES = known("measures")
OUTFLOWS = known("outflows")
INFLOWS = known("inflows")
SIDE_AMOUNTS = known("side amounts")

# What a survey tool records of each response, beside the answers.
COORDINATES = known("coordinates")
BOOKKEEPING = re.compile(VOCABULARY["about a response"], re.VERBOSE)

# Columns that usually should describe segments and not form them.
OUTCOMES = known("outcomes")
SENSITIVE = known("sensitive")


def nouns(column: str) -> list[str]:
    """The words of a name, singular, with 'customerid' read as 'customer id'."""
    found = []
    for word in words(column):
        key = next((end for end in ("id", "nummer", "nr", "no") if word.endswith(end)), "")
        stem = word.removesuffix(key)
        known = key and stem in PEOPLE | OTHER_ACTORS | OCCASIONS | THINGS
        found += [stem, "id"] if known else [word if len(word) < 4 else singular(word)]
    return found


CODE = r"[^\W\d_]{0,4}_?\d[\d_.]*[a-z]?|\w"  # Q8_7, v12, or a lone letter or number


def mentions(column: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(nouns(column))


def is_key(column: str) -> bool:
    bare = re.sub(r"\(.*\)|(?<=[ _:])\d+$|(?<=[iI][dD])\d+$", "", column)  # but NO2 is a gas
    parts = nouns(bare) or [""]
    return (
        parts[-1] in KEY_WORDS | CODES
        or parts[0] == "id"
        or parts in (["index"], ["unnamed"], ["row"])
        or (len(parts) == 1 and parts[0] in PEOPLE)
    )


def is_personal(column: str) -> bool:
    """Whether the name is that of a person's name or contact details."""
    parts = [part for part in nouns(column) if not part.isdigit()] or [""]
    if "name" in parts:
        others = set(parts) - {"name", "of", "the", "s"}
        return not others or bool(others & NAME_BEARERS and not others & NAMED_THINGS)
    if parts[-1] == "number":
        return not (PEOPLE | PERSONAL | {"employee"}).isdisjoint(parts[:-1])
    return parts[-1] in PERSONAL or parts in (["first"], ["last"])


def is_code(column: str) -> bool:
    return re.fullmatch(CODE, column) is not None


def is_outcome(column: str) -> bool:
    return mentions(column, OUTCOMES) or nouns(column) in (["label"], ["response"], ["default"])


def is_sensitive(column: str) -> bool:
    return mentions(column, SENSITIVE)


def is_kind(column: str) -> bool:
    return not KINDS.isdisjoint(nouns(column)[-1:])
