"""Read a request's filters. Each is read whole, or is left for `finish` to refuse."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from segmentry.skills.errors import NotUnderstood, nearest
from segmentry.skills.reading import names
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.meanings import LENGTHS, ORDERS, key_of, length_in, main_times
from segmentry.skills.team.analysis.question import Comparison, Selection, passing
from segmentry.skills.team.requests import subjects
from segmentry.skills.team.requests.comparisons import DATE, NUMBER, OP, VALUE, bounds, value_for
from segmentry.skills.team.requests.grouping import AGGREGATE, PERIOD, only_time
from segmentry.skills.team.requests.ledger import Ledger
from segmentry.skills.team.requests.lexicon import CALENDAR, KEYWORDS
from segmentry.skills.team.requests.phrase import ANY, COLUMN, CONDITION, LEVEL, NOUN, Found, Phrase
from segmentry.skills.team.requests.tagging import Token

_IS = r"(?: (?:is|are|was|were|of|(?:does|do|did)(?= not)))?(?P<not> not)?"
_NOT = r"(?P<not>(?:not|non|no|except(?: for)?|excluding|outside(?: of)?|other than|without) )?"
_BLANK = r"(?:missing|null|blank|empty)"
_ANSWERS = {"yes": True, "true": True, "no": False, "false": False}
_UNIT = rf"(?<=\d )(?P<unit>{'|'.join(LENGTHS)})s?"
_WORD = r"[^\s,|@?]+"
_HAS = r"(?:who|that|with|have|has|had|are|is|did|do|does|were|use[sd]?)"
_OWNS = r"with|have|has|had|bought"
_LACKS = r"(?:with|have|has|had) no|without(?: any)?|never had"
_VIA = r"in|from|on|with|(?<=not )have|us(?:e|ed|ing)|via|through|(?<!not )shipped to"
_COLUMN = rf"(?P<column>{COLUMN})"
_FIGURE = (
    rf"(?P<figure>(?:(?:{AGGREGATE}) )?@n\d+(?: / @n\d+)?|@f\d+ rate|@t\d+"
    rf"|number of (?:{NOUN}|@c\d+))"
)
_BOUNDS = (
    rf"(?P<op>{OP}) (?P<value>{VALUE})(?: (?:and|but) (?P<op2>{OP}) (?P<value2>{VALUE})(?! [@#]))?"
)
_SPAN = rf"(?:between |from |(?=\S+ to))(?P<low>{VALUE}) (?:and|to|through) (?P<high>{VALUE})"
_EQUALS = (
    rf"{_COLUMN}(?P<verb> (?:is|are|was|==?|equals?(?: to)?|!=|<>|in|of))?(?P<not> not)?"
    r"(?: in| either| one of)?"
)
_TIME = rf"(?:{DATE}|{'|'.join(CALENDAR)})"
_TIMES = rf"(?:in|on|during|for|of) (?P<times>{_TIME}(?: (?:or|and|,) {_TIME})*)"
_COUNTED = rf"(?:different |distinct )?({NOUN}|@c\d+)"
_THING = rf"((?:(?:{AGGREGATE}) )?@n\d+(?: / @n\d+)?|(?:different |distinct )?(?:{NOUN}|@c\d+))"
# Other orders of words, put into the one that the rules read.
_REWORDED = {
    rf"({NUMBER}) or (?:more|higher|above|over|older)": r"at least \1",
    rf"({NUMBER}) or (?:less|fewer|lower|below|under|younger)": r"at most \1",
    rf"({_OWNS}) (?:only |just )?({NUMBER}|one|zero) {_THING}": r"\1 \3 = \2",
    rf"(?:{_LACKS}) (@n\d+)(?! with| (?:in|since|after) \d)": r"with \1 = 0",
    rf"({OP}) ({VALUE}|one)(?: in)? {_THING}": r"\3 \1 \2",
    rf"negative {_THING}|{_THING} (?:is|was|are) negative": r"\1\2 < 0",
    rf"positive {_THING}|{_THING} (?:is|was|are) positive": r"\1\2 > 0",
    rf"({_OWNS}|and)(?: from| in)? {_COUNTED} ({OP})": r"\1 number of \2 \3",
    rf"({OP}) one": r"\1 1",
    rf"(?:in both|(?<=bought )in) ({DATE} and {DATE})": r"both in \1",
    r"(@n\d+) as percentage of (@n\d+)": r"\1 / \2",
    rf"((?:{AGGREGATE}) .*)each {NOUN} ((?:first|last) {NOUN})": r"\1 \2",
    r"bought (number of|@n\d+)": r"have \1",
    r"last (@t\d+)(?! is)": r"max \1",
    r"first (@t\d+)(?! is)": r"min \1",
    r"(?:no|without|neither|not have(?: either)?) (@f\d+) n?or (@f\d+)": r"no \1 and no \2",
    r"both (@f\d+ and @f\d+)|either (.+ or)": r"\1\2",
    rf"(?:in )?neither ({LEVEL}) nor ({LEVEL})": r"not \1 or \2",
    r"(@f\d+) (?:percentage|share)": r"\1 rate",
}

_UNCLEAR = {
    rf"@n\d+(?: is)? (?:{OP}) (?:average|mean|median) [@#]\w+": "takes two questions.",
    rf"{PERIOD} of(?: {NOUN})? (?:first|last) {NOUN}": "is a cohort. Write it in SQL.",
    rf"{NOUN} by {NOUN} (?:with|who)": "could group or filter. Say 'for each', or 'of'.",
}


class Filters(Ledger):
    """Replaces each condition in the phrase with `?n`, and keeps what it selects."""

    def __init__(self, phrase: Phrase) -> None:
        super().__init__(phrase)
        self._name_the_age()
        phrase.rewrite(rf"(@n\d+) ((?:{OP}) {NUMBER}) or ((?:{OP}) {NUMBER})", r"\1 \2 or \1 \3")
        for pattern, why in _UNCLEAR.items():
            if found := phrase.has(pattern):
                raise NotUnderstood(f"{phrase.spoken(found[0])!r} {why}")
        compared = rf"{_FIGURE}{_IS} (?:{_BOUNDS}|{_SPAN})(?: (?:dollars|euros|pounds|{_UNIT}))?"
        self._read(
            (rf"{_COLUMN}{_IS} {_BLANK}", self._blank),
            (rf"(?:(?<=with )|(?P<not>not |non )){_BLANK} {_COLUMN}", self._blank),
            (r"(?P<lead>with|have|has)(?P<not> no) (?P<column>@n\d+)", self._present),
            (compared, self._compared),
        )
        for said, plain in _REWORDED.items():
            phrase.rewrite(said, plain)
        self._read(
            (compared, self._compared),
            (rf"{_COLUMN}{_IS} (?P<how>contains?|starts? with|ends? with) ({ANY})", self._like),
            (rf"(?P<column>@t\d+){_IS} {_TIMES}", self._during),
            (rf"{_EQUALS} (?P<values>{_WORD}(?: (?:, or|or|,) {_WORD})+)", self._among),
            (rf"{_EQUALS} (?P<values>{_WORD})", self._among),
            (_SPAN, self._dated),
            (rf"(?P<op>since|until|before|after) (?P<value>{DATE})", self._dated),
            (rf"{_NOT}{_TIMES}", self._during),
            (rf"(?P<not>excluding|except) (?P<times>{_TIME})", self._during),
            (rf"(?<!top )(?<!first )(?P<times>{DATE})(?= [@#$]|$| by)", self._during),
            *((said, partial(read, self)) for said, read in subjects.RULES.items()),
            (
                rf"{_NOT}(?:(?:{_VIA}) )?(?P<values>{LEVEL}(?: (?:, or|, and|or|and|,) "
                rf"(?:(?:in|from) )?{LEVEL})*)(?: (?P<column>@[cf]\d+))?",
                self._levels,
            ),
            (rf"(?P<not>)(?P<values>{LEVEL})(?P<column>)(?! @c)", self._levels),
            (rf"(?<!by )(?P<lead>)(?P<not>)(?P<column>@c\d+)(?= {NOUN})", self._present),
            (rf"(?P<lead>{_OWNS}) (?P<column>@n\d+)", self._some),
            (rf"(?P<kept>{NOUN}) (?P<code>[a-z]+-?\d[\w-]*|\d+-[a-z][\w-]*)", self._identified),
            (
                r"(?P<lead>with|have|has|without|(?:and|or)(?= no))(?P<not> no)? "
                r"(?P<column>@[cti]\d+)",
                self._present,
            ),
            (rf"(?P<lead>(?:{_HAS} )*){_NOT}(?:have |use |on )?(?P<column>@f\d+)", self._flag),
        )
        if key_of(phrase.columns, ORDERS):  # every row is a purchase
            phrase.rewrite("bought", "have")
        # After "have" or "with", "only" would also say what a thing has not.
        phrase.rewrite(r"only|just", lambda found: None if subjects.owns(phrase, found) else " ")

    def _read(self, *rules: tuple[str, Callable[[Found], Selection | None]]) -> None:
        for pattern, read in rules:
            self.phrase.rewrite(pattern, partial(self._keep, read=read))

    def _keep(self, found: Found, read: Callable[[Found], Selection | None]) -> str | None:
        if (condition := read(found)) is None:
            return None
        self.conditions.append(condition)
        before, parts = found.string[: found.start()], found.groupdict()
        grouped = re.search(r"(?<!filter )(?<!filtered )\b(by|per|each) $", before, re.I)
        key = found[0].split()[0] if grouped and found[0].startswith("@") else ""
        verb = "who" if re.search(r"@f\d+$", found[0]) and self._is_verb(parts["column"]) else ""
        lead = parts.get("lead") or verb
        lead = lead if re.fullmatch(rf"((?!use){_HAS} ?|or)*", lead, re.I) else "have"
        # "By date in 2024" still groups by the date.
        return f"{key} {lead} ?{len(self.conditions) - 1} {parts.get('kept') or ''}"

    def _name_the_age(self) -> None:
        phrase = self.phrase
        ages = [c for c in phrase.columns if c.type == "number" and "age" in names.nouns(c.name)]
        who = rf"(?:{NOUN}|{LEVEL})(?: who)?(?: are)?"
        if len(ages) == 1 and phrase.has(
            rf"\w+er than \d+|or older|aged|years? old|{who} (?:ov|und)er \d+"
        ):
            age = phrase.symbol("@", Token("age", ages[0]))
            phrase.rewrite(r"aged", age)
            phrase.rewrite(rf"({who}) ((?:over|under) \d+(?! [@#])|\d+ or older)", rf"\1 {age} \2")
            phrase.rewrite(
                rf"(?:{age} )?((?:older|younger) than \d+|(?:{OP}) \d+(?= years? old))",
                lambda m: (
                    None if re.search(r"@t\d+( \w+)? $", m.string[: m.start()]) else f"{age} {m[1]}"
                ),
            )
            phrase.rewrite(rf"({age} (?:{OP}) \d+) years?(?: old)?", r"\1")

    def _one(self, found: Found, **fields: Any) -> Selection:
        """A comparison of the column that was found, negated if a 'not' was."""
        fields = {"negated": bool(found.groupdict().get("not"))} | fields
        return passing(Comparison(column=self.phrase.column(found["column"]).name, **fields))

    def _blank(self, found: Found) -> Selection:
        return self._one(found, sign="blank")

    def _identified(self, found: Found) -> Selection | None:
        """'Customer C042'."""
        key = self.phrase[found["kept"]].column
        return passing(Comparison(column=key.name, values=[found["code"]])) if key else None

    def _some(self, found: Found) -> Selection | None:
        """'Orders with a discount'."""
        has_subject = re.search(rf"{NOUN}(?: who| that)? $", found.string[: found.start()])
        is_amount = self.phrase.column(found["column"]).min == 0
        return self._one(found, sign=">", values=["0"]) if has_subject and is_amount else None

    def _present(self, found: Found) -> Selection | None:
        """'With no internet service' is its level No, if it has one, and else a gap."""
        lacks = bool(found["not"]) or found["lead"].lower() == "without"
        column = self.phrase.column(found["column"])
        if isinstance(column.min, float) and not (column.min > 0 and column.missing):
            return None  # none of a number is 0, unless the table leaves that blank
        if none := [level for level in column.levels if level.lower() in ("no", "none")]:
            return self._one(found, values=none, negated=not lacks)
        return self._one(found, sign="blank", negated=False) if lacks else None

    def _compared(self, found: Found) -> Selection | None:
        figure, phrase = found["figure"], self.phrase
        column = phrase[figure].column  # if it stands alone
        if not (column and column.type == "time") and self._is_calendar(found, column):
            return None  # "sales after 2016"
        if not (column and column.type == "time") and (groups := subjects.measured(phrase, found)):
            per, measure = groups
            own = phrase.column(re.findall(COLUMN, figure)[0]) if "@n" in figure else None
            is_share = bool(measure.over) or measure.aggregate == "rate"
            tests = bounds(found, own, is_share)
            return subjects.having(per, measure, *tests) if tests and not found["unit"] else None
        if column is None or not (tests := bounds(found, column)):
            return None
        if found["unit"]:
            if not (factor := length_in(column, found["unit"].lower())):
                raise NotUnderstood(
                    f"Nothing says that {column.name} counts {found[0].split()[-1]!r}. Give the "
                    "number alone, in the column's own unit."
                )
            phrase.readings.append(
                f"One {found['unit']} was taken to be {factor} of {column.name}."
            )
            tests = [t | {"values": [f"{float(v) * factor:g}" for v in t["values"]]} for t in tests]
        return passing(*(Comparison(column=column.name, **test) for test in tests))

    def _is_calendar(self, found: Found, column: Column | None = None) -> bool:
        """Whether the numbers found are years, of the table's dates and not of this column."""
        years = [int(year) for year in re.findall(r"(?<!\S)([12]\d{3})(?![\d.,k])", found[0])]
        if not years or (column and isinstance(column.min, float) and 1800 < column.min < 2200):
            return False
        ends = [
            int(str(end)[:4])
            for c in self.phrase.columns
            for end in (c.min, c.max)
            if c.type == "time" and end
        ]
        op = (found.groupdict().get("op") or "").lower()
        if op in ("since", "until", "before", "after"):
            return True
        return bool(ends) and not op and min(ends) - 2 <= min(years) and max(years) <= max(ends) + 2

    def _time(self, found: Found) -> Column:
        """In 'ordered in 2016 but shipped in 2017', the first date is not the one that is named."""
        is_main = re.search(r"bought (both )?$", found.string[: found.start()])
        return only_time(self.phrase, main_times(self.phrase.columns) if is_main else None)

    def _dated(self, found: Found) -> Selection | None:
        if not any(column.type == "time" for column in self.phrase.columns):
            return None
        if not re.fullmatch(DATE, found[0].split()[-1]):
            return None
        time = self._time(found)
        tests = bounds(found, time)
        return passing(Comparison(column=time.name, **tests[0])) if tests else None

    def _during(self, found: Found) -> Selection | None:
        parts, words = found.groupdict(), re.findall(rf"\b{_TIME}\b", found["times"], re.I)
        is_bare = found[0] == found["times"]
        if not any(c.type == "time" for c in self.phrase.columns) or (
            is_bare and not self._is_calendar(found)
        ):
            return None
        time = self.phrase.column(parts["column"]) if "column" in parts else self._time(found)
        units = [CALENDAR.get(word.lower(), (None, [word])) for word in words]
        if len({part for part, _ in units}) > 1:
            return None
        values = [value for _, own in units for value in own]
        fields: Any = {"part": units[0][0], "values": values, "negated": bool(parts.get("not"))}
        return passing(Comparison(column=time.name, **fields))

    def _like(self, found: Found) -> Selection | None:
        value = self.phrase[found[0].split()[-1]].raw
        sign = {"c": "contains", "s": "starts with", "e": "ends with"}[found["how"][0].lower()]
        return None if re.search(r"[%_\\]", value) else self._one(found, sign=sign, values=[value])

    def _among(self, found: Found) -> Selection | None:
        column, verb = self.phrase.column(found["column"]), (found["verb"] or "").strip().lower()
        symbols = [word for word in found["values"].split() if word.lower() not in (",", "or")]
        negated = bool(found["not"]) != (verb in ("!=", "<>"))
        if column.yes and (word := self.phrase[found["values"]].raw.lower()) in _ANSWERS:
            return self._one(found, values=[column.yes], negated=negated == _ANSWERS[word])
        values = [self._equal(column, symbol, verb) for symbol in symbols]
        stated = verb not in ("", "in", "of")
        is_when = (
            column.type == "number" and " in " in found[0] and self._is_calendar(found, column)
        )
        if is_when or not values or (values[0] is None and " in $" in found[0]):
            return None  # "profit was in 2017", "states are in the West"
        if values[0] is None and stated and column.all_levels and _is_value(symbols[0]):
            value = self.phrase[symbols[0]].raw
            raise NotUnderstood(
                f"{column.name} has no value {value!r}. {nearest(value, column.levels)}"
            )
        return None if None in values else self._one(found, values=values, negated=negated)

    def _equal(self, column: Column, symbol: str, verb: str) -> str | None:
        token, stated = self.phrase[symbol], verb not in ("", "in", "of")
        if column.min is not None:
            is_number = verb == "of" and column.type == "number" and not re.match(DATE, symbol)
            return value_for(column, token.raw) if stated or is_number else None
        own = [level for owner, level in token.levels if owner.name == column.name]
        if stated or symbol[0].isdigit():
            own += [level for level in column.levels if level.lower() == token.raw.lower()]
        is_code = not verb and re.search(r"^\w*\d", symbol)  # but "by region in 2024" is a time
        is_meant = _is_value(symbol) and (stated or is_code or symbol[0] == "'")
        return own[0] if own else token.raw if is_meant and not column.all_levels else None

    def _levels(self, found: Found) -> Selection | None:
        test = self.levels(found["values"], found["column"])
        return passing(test.but(negated=bool(found["not"]))) if test else None

    def _is_verb(self, flag: str) -> bool:
        raw = self.phrase[flag].raw.lower()
        return bool(re.search("(ed|ers)$", raw)) and raw != self.phrase.column(flag).name.lower()

    def _flag(self, found: Found) -> Selection | None:
        """'Customers with a partner' filters. 'A report with churn' and 'by churn' do not."""
        before, after = found.string[: found.start()], found.string[found.end() :]
        if re.search(r"\b(by|per|each) $", before, re.I) or re.match(" rates?\\b", after, re.I):
            return None
        if found["not"] and re.match(r" (and|,) @f\d+(?! rate)", after):
            raise NotUnderstood("Repeat the 'no' for each, as in: no partner and no dependents.")
        subject = (
            rf"{NOUN}|{LEVEL}|{CONDITION}(?: and| or| but| ,| , and)?|those|them|many|number of"
            r"|for|among|percentage|only|(?:@n\d+|rate) of"
        )
        has_subject = re.search(rf"(?<!\S)(?:{subject}) $", before, re.I)
        has_subject = has_subject or re.match(rf" ({NOUN}|@f\d+ rate|count)", after)
        is_subject = before.lower().endswith(" of ") and re.match(rf" ({_HAS}\b|[@?])", after)
        is_verb = self._is_verb(found["column"]) or re.match("who|without", found[0], re.I)
        if not (has_subject or is_subject or is_verb):
            return None
        return self._one(found, values=[self.phrase.column(found["column"]).yes])


def _is_value(symbol: str) -> bool:
    return symbol[0] in "$'" or (symbol.isalnum() and symbol.lower() not in KEYWORDS)
