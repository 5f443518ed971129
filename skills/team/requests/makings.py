"""Read which columns a request wants made for a model."""

import re
from typing import Any

from segmentry.skills.team.analysis.engineering import USUAL_BINS, Making
from segmentry.skills.team.requests.grouping import PERIOD, only_time, period_of
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.symbols import AND, COLUMN

_NUMBERS = rf"@n\d+(?: {AND} @n\d+)*"
_OF = r"(?:[ -]transform\w*)?(?: (?:of|to|on|for))?"
_POWERS = {
    "sqrt": "square roots?|sqrt",
    "square": "squares?",
    "log": "(?:natural )?log(?:arithm)?s?|ln",
}
_BINS = r"(?:bins?|buckets?|bands?|groups?|quantiles)"
_NAMED_BINS = {"terciles": 3, "quartiles": 4, "quintiles": 5, "deciles": 10}
_BINNING = r"bin|binned|bucket|bucketi[sz]e|discreti[sz]e"
_PARTS = rf"{PERIOD}(?: {AND} {PERIOD})*"
_DATE_PARTS = r"date (?:parts|features|components)|parts of(?: dates?)?"
MAKING = (
    rf"(?:{'|'.join(_POWERS.values())}){_OF} @n\d+|@n\d+ squared|(?:{_BINNING}) @n\d+|interactions?"
    rf"|@n\d+ into(?: \S+){{0,3}} (?:{_BINS}|{'|'.join(_NAMED_BINS)})|{_DATE_PARTS}"
    rf"|(?:extract|derive|add|create|make)(?: \S+){{0,2}} {_PARTS}(?: \w+)? (?:of|from) @t\d+"
    rf"|(?:add|create|make)(?: \S+)* (?:@n\d+ {_BINS}|bins (?:of|for) @n\d+)"
)


def take_makings(phrase: Phrase) -> list[Making]:
    makings: list[Making] = []

    def add(columns: str, **fields: Any) -> None:
        makings.extend(Making(columns=[name], **fields) for name in phrase.names_in(columns))

    pair = rf"({COLUMN}) (?:and|x|\*|by|with|times) ({COLUMN})"
    named = r"interactions?(?: terms?| features?)?"
    for found in phrase.take_all(rf"{named}(?: (?:of|between|for))? {pair}|{pair} {named}"):
        makings.append(Making(kind="interaction", columns=phrase.names_in(found[0])))
    phrase.rewrite(r"(@n\d+) squared", r"square \1")
    # In "log of income and age bins", the last column is no longer the logarithm's.
    for kind, said in _POWERS.items():
        for found in phrase.take_all(rf"(?:{said}){_OF} ({_NUMBERS})(?! {_BINS}| into)"):
            add(found[1], kind=kind)
    phrase.rewrite(rf"(?:{_BINNING}|bins (?:of|for)) (@n\d+)", r"bin \1")
    phrase.rewrite(rf"(?:(?:cut|split|group) )?(?<!bin )(@n\d+)( into| {_BINS})", _as_bins)
    how = r"(?P<how> equal[ -](?:width|sized?|frequency))?"
    into = rf" into (?:(?P<n>[2-9]|[1-9]\d))?{how} ?(?P<named>{_BINS}|{'|'.join(_NAMED_BINS)})"
    at = rf" at (?P<edges>-?[\d.]+(?: {AND} -?[\d.]+)*)"
    for found in phrase.take_all(rf"bin (?P<columns>{_NUMBERS})(?:{into}|{at})?"):
        add(
            found["columns"],
            kind="bins",
            bins=found["n"] or _NAMED_BINS.get((found["named"] or "").lower(), USUAL_BINS),
            equal_width="width" in (found["how"] or ""),
            edges=re.findall(r"-?[\d.]+", found["edges"] or ""),
        )
    for found in phrase.take_all(
        rf"(?P<parts>{_PARTS})(?: columns?| features?)? (?:of|from) @t\d+"
    ):
        for part in re.findall(PERIOD, found["parts"], re.I):
            add(found[0], kind="part", part=period_of(part))
    if phrase.discard(_DATE_PARTS):
        for name in phrase.names_in(" ".join(m[0] for m in phrase.take_all(r"@t\d+"))) or [
            only_time(phrase).name
        ]:
            parts: Any = ("year", "month", "day", "weekday")
            makings += [Making(kind="part", columns=[name], part=part) for part in parts]
    return makings


def _as_bins(found: re.Match[str]) -> str:
    return f"bin {found[1]}" + " into" * (found[2].lower() == " into")
