"""Write the SQL that changes a table's shape: unpivots, new and renamed columns, and joins."""

import re
from collections.abc import Mapping

from segmentry.skills.errors import NotUnderstood, listing
from segmentry.skills.reading import sql
from segmentry.skills.team.analysis.sandbox import DATA, NUMBERED
from segmentry.skills.team.analysis.sheet import Sheet
from segmentry.skills.team.requests.comparisons import NUMBER
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.symbols import AND, ANY, COLUMN, COLUMNS, NOUN, PATH

JOINING = r"join(?:ed)?|merge|combine|enrich"


def unpivoted(phrase: Phrase) -> str | None:
    if not phrase.take(r"unpivot|melt"):
        return None
    phrase.take(r"(?:in)?to long(?: format| form)?")
    found = phrase.take(COLUMNS)
    if not found:
        raise NotUnderstood("Name the columns to unpivot, as in: unpivot jan, feb and mar.")
    melted = ", ".join(map(sql.name, phrase.names_in(found[0])))
    return f'SELECT * FROM {DATA} UNPIVOT INCLUDE NULLS ("value" FOR "variable" IN ({melted}))'


def renamed(phrase: Phrase) -> str | None:
    if not phrase.take("rename"):
        return None
    pairs = [
        f"{sql.name(phrase.column(found[1]).name)} AS {sql.name(phrase[found[2]].raw)}"
        for found in phrase.take_all(rf"({COLUMN})(?: column)? (?:to|as) ({ANY})")
    ]
    if not pairs:
        raise NotUnderstood("Name a column and its new name, as in: rename amt to amount.")
    return f"SELECT * RENAME ({', '.join(pairs)}) FROM {DATA}"


def with_new_column(phrase: Phrase) -> str | None:
    signs = dict.fromkeys(["times", "x", "multiplied by"], "*")
    signs |= {"plus": "+", "minus": "-"}
    term = rf"(?:\( )*(?:@[nf]\d+|{NUMBER})(?: \))*"
    formula = rf"{term}(?: (?:[-+*/]|{'|'.join(signs)}) {term})+"
    found = phrase.take(
        r"(?:add|create|make|compute|derive)(?: new)?(?: column)?(?: called| named)? "
        rf"(?P<name>{ANY})"
        rf"(?: column)? (?:=|as|equal to|that is|which is) (?P<formula>{formula})"
    )
    if found is None:
        return None
    spelled = "|".join(rf"\b{word}\b" for word in signs)
    text = re.sub(spelled, lambda m: signs[m[0]], found["formula"].lower())
    if re.search(r"\d[k%,]", text):
        raise NotUnderstood("Write the formula's numbers in plain digits.")
    text = re.sub(COLUMN, lambda m: sql.name(phrase.column(m[0]).name), text)
    name = phrase[found["name"]].raw
    if "/" in text:  # a division by zero gives a gap
        text = f"CASE WHEN isfinite({text}) THEN {text} END"
    if name.casefold() in {column.name.casefold() for column in phrase.columns}:
        raise NotUnderstood(f"There is a column {name!r} already. Give the new one another name.")
    return f"SELECT *, {text} AS {sql.name(name)} FROM {DATA}"


def joined(phrase: Phrase, sheet: Sheet, others: Mapping[str, Sheet]) -> str:
    spoken = phrase.request.lower()
    rivals = {name: other for name, other in others.items() if name != sheet.name}
    named = {name: other for name, other in rivals.items() if name.lower() in spoken} or rivals
    if len(named) != 1:
        raise NotUnderstood("Name the file to join, as in: join with regions.csv on region.")
    ((name, other),) = named.items()
    theirs = {column.casefold(): column for column in other.names}
    inner = phrase.take("inner")
    phrase.discard(rf"{JOINING}|left|{PATH}|{re.escape(name)}|together|tables|files|both|2")
    on = phrase.take(rf"(?:on|by|using) ((?:{COLUMN}|{NOUN})(?: {AND} (?:{COLUMN}|{NOUN}))*)")
    phrase.finish()
    shared = [column for column in sheet.names if column.casefold() in theirs]
    keys = [phrase.column(s).name for s in re.findall(rf"{COLUMN}|{NOUN}", on[1])] if on else shared
    if not keys or not set(keys) <= set(shared) or (not on and len(keys) > 1):
        raise NotUnderstood(
            f"Say which column joins the tables; they share {listing(shared) or 'none'}. For "
            f"columns with different names, write the SQL: the tables are {DATA} and {name}."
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
    kind, matching = "INNER" if inner else "LEFT", " AND ".join(tests)
    other_side = f"{kind} JOIN {sql.name(name)} AS other ON {matching}"
    return f"SELECT {cells} FROM {NUMBERED} {other_side} ORDER BY _row"
