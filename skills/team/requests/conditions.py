"""Read a request's filters as SQL. Each is read whole, or is left for `finish` to refuse."""

import re
from collections.abc import Callable
from functools import partial

from segmentry.skills.errors import NotUnderstood, listing, nearest
from segmentry.skills.reading import names, sql
from segmentry.skills.reading.table import Column
from segmentry.skills.team.requests.comparisons import DATE, MIDDLE, NUMBER, OP, bound, sign_of
from segmentry.skills.team.requests.lexicon import KEYWORDS
from segmentry.skills.team.requests.phrase import ANY, COLUMN, LEVEL, NOUN, Phrase
from segmentry.skills.team.requests.tagging import Token

_VALUE = rf"(?:{DATE}|{NUMBER}|{MIDDLE})"
_IS = r"(?: (?:is|are|was|were|of|(?:does|do|did)(?= not)))?(?P<not> not)?"
_NOT = r"(?P<not>(?:not|non|no|except(?: for)?|excluding|outside(?: of)?|other than|without) )?"
_BLANK = r"(?:missing|null|blank|empty)"
_OR_MORE = r"or (?P<more>more|higher|above|over|older)|or (?:less|fewer|lower|below|under|younger)"
_WORD = r"[^\s,|@?]+"
_CONDITION = r"\?\d+"
_LINK = r"(?: (?:who|that|whose|where|with|have|has|are|is|in|from|on))*"
Found = re.Match[str]


class Filters:
    """Replaces each condition in the phrase with `?n`, and keeps its SQL."""

    def __init__(self, phrase: Phrase) -> None:
        self.phrase, self.conditions = phrase, list[str]()
        column = rf"(?P<column>{COLUMN})"
        bounds = (
            rf"(?P<op>{OP}) (?P<value>{_VALUE})(?: (?:and|but) (?P<op2>{OP}) (?P<value2>{_VALUE})"
            r"(?! @))?"
        )
        span = rf"(?:between|from) (?P<low>{_VALUE}) (?:and|to) (?P<high>{_VALUE})"
        equals = rf"{column}(?P<verb> (?:is|are|was|==?|equals?(?: to)?|!=|<>|in|of))?"
        equals += "(?P<not> not)?(?: in| either| one of)?"
        if phrase.has(
            rf"(?:older|younger) than \d+|aged|years? old|(?:{NOUN}|{LEVEL}|are) (?:over|under) \d+"
        ):
            self._name_the_age()
        rules: list[tuple[str, Callable[[Found], str | None]]] = [
            (rf"{column}{_IS} {_BLANK}", self._blank),
            (
                rf"(?<=with ){_BLANK} {column}|(?P<not>not |non ){_BLANK} (?P<other>{COLUMN})",
                self._blank,
            ),
            (rf"{column}{_IS} {span}", self._between),
            (rf"{column}{_IS} {bounds}(?: (?:dollars|euros|pounds))?", self._compared),
            (rf"(?P<op>{OP}) (?P<value>{_VALUE}) (?P<column>@n\d+)", self._compared),
            (rf"(?P<column>@n\d+){_IS} (?P<value>{NUMBER}) (?:{_OR_MORE})", self._or_more),
            (rf"(?P<value>{NUMBER}) (?:{_OR_MORE}) (?P<column>@n\d+)", self._or_more),
            (
                rf"{column}{_IS} (?P<how>contains?|starts? with|ends? with) (?P<value>{ANY})",
                self._like,
            ),
            (rf"(?P<column>@t\d+){_IS} (?:in|on|during) (?P<value>{DATE})", self._compared),
            (rf"{equals} (?P<values>{_WORD}(?: (?:, or|or|,) {_WORD})+)", self._among),
            (rf"{equals} (?P<values>{_WORD})", self._among),
            (
                rf"{_NOT}(?:(?:in|from|on|with) )?(?P<values>{LEVEL}(?: (?:, or|, and|or|and|,) "
                rf"(?:(?:in|from) )?{LEVEL})*)(?: (?P<column>@[cf]\d+))?",
                self._levels,
            ),
            (
                rf"(?:(?<=with )|(?<=have )|(?<=has ))(?P<value>{NUMBER}|no) (?P<column>@n\d+)",
                self._compared,
            ),
            (r"(?P<not>without|with no|(?:have|has) no) (?P<column>@[cti]\d+)", self._absent),
            (
                rf"(?P<lead>(?:(?:who|that|with|have|has|are|is|did|do|does|were) )*){_NOT}"
                r"(?:have )?(?P<column>@f\d+)",
                self._flag,
            ),
            (rf"{span}", self._dated(self._between)),
            (
                rf"(?:(?P<op>since|until|before|after)|in|during|for|on|of) (?P<value>{DATE})",
                self._dated(self._compared),
            ),
        ]
        for pattern, read in rules:
            phrase.rewrite(pattern, partial(self._keep, read=read))

    def take(self) -> str | None:
        """All the conditions as one. A mix of 'and' and 'or' has two readings, and is refused."""
        parts = []
        run = rf"{_CONDITION}(?:(?: {NOUN})? (?:, )?(?:and|or|but|,){_LINK} {_CONDITION})*"
        for found in self.phrase.take_all(run):
            members = [self.conditions[int(n)] for n in re.findall(r"\?(\d+)", found[0])]
            joints = set(re.findall(r"\b(?:and|or|but)\b", found[0].lower()))
            if "or" in joints and len(joints) > 1:
                raise NotUnderstood(
                    "The filter mixes 'and' with 'or'. Ask in two steps, or in SQL."
                )
            parts += [f"({' OR '.join(members)})"] if "or" in joints else members
        return " AND ".join(parts) or None

    def _keep(self, found: Found, read: Callable[[Found], str | None]) -> str | None:
        condition = read(found)
        if condition is None:
            return None
        self.conditions.append(condition)
        before = found.string[: found.start()]
        grouped = re.search(r"(?<!filter )(?<!filtered )\b(by|per|each) $", before, re.I)
        key = found[0].split()[0] + " " if grouped and found[0].startswith("@") else ""
        return f"{key}?{len(self.conditions) - 1}"  # "by date in 2024" still groups by the date

    def _name_the_age(self) -> None:
        ages = [
            c for c in self.phrase.columns if c.type == "number" and "age" in names.nouns(c.name)
        ]
        if len(ages) == 1:
            age = self.phrase.symbol("@", Token("age", ages[0]))
            self.phrase.rewrite(r"aged", lambda _: age)
            self.phrase.rewrite(
                rf"(?P<who>(?:{NOUN}|{LEVEL})(?: who)?(?: are)? )(?P<rest>(?:over|under) \d+"
                r"(?! @))",
                lambda m: f"{m['who']}{age} {m['rest']}",
            )
            self.phrase.rewrite(
                rf"(?:{age} )?((?:older|younger) than \d+|(?:{OP}) \d+(?= years? old))",
                lambda m: (
                    None if re.search(r"@t\d+( \w+)? $", m.string[: m.start()]) else f"{age} {m[1]}"
                ),
            )
            self.phrase.rewrite(rf"({age} (?:{OP}) \d+) years?(?: old)?", lambda m: m[1])

    def _column(self, found: Found) -> Column:
        groups = found.groupdict()
        if symbol := groups.get("column") or groups.get("other"):
            return self.phrase.column(symbol)
        return only_time(self.phrase)

    def _dated(self, read: Callable[[Found], str | None]) -> Callable[[Found], str | None]:
        has_time = any(column.type == "time" for column in self.phrase.columns)
        return lambda found: read(found) if has_time and re.search(rf" {DATE}$", found[0]) else None

    def _blank(self, found: Found) -> str:
        return f"{sql.name(self._column(found).name)} IS {'NOT ' * bool(found['not'])}NULL"

    def _absent(self, found: Found) -> str:
        return f"{sql.name(self._column(found).name)} IS NULL"

    def _between(self, found: Found) -> str | None:
        column = self._column(found)
        return _all([bound(column, ">=", found["low"]), bound(column, "<=", found["high"])], found)

    def _compared(self, found: Found) -> str | None:
        parts, column = found.groupdict(), self._column(found)
        pairs = [(parts.get("op") or "=", parts["value"]), (parts.get("op2"), parts.get("value2"))]
        of_time = column.type == "time"
        return _all([bound(column, sign_of(op, of_time), str(v)) for op, v in pairs if op], found)

    def _or_more(self, found: Found) -> str | None:
        sign = ">=" if found["more"] else "<="
        return _all([bound(self._column(found), sign, found["value"])], found)

    def _like(self, found: Found) -> str | None:
        cell = f"lower(CAST({sql.name(self._column(found).name)} AS VARCHAR))"
        value = self.phrase[found["value"]].raw.lower()
        if re.search(r"[%_\\]", value):
            return None
        pattern = {"c": "%{}%", "s": "{}%", "e": "%{}"}[found["how"][0].lower()].format(value)
        return _all([f"{cell} LIKE {sql.text(pattern)}"], found)

    def _among(self, found: Found) -> str | None:
        column, verb = self._column(found), (found["verb"] or "").strip().lower()
        stated = verb not in ("", "in", "of")
        symbols = [word for word in found["values"].split() if word.lower() not in (",", "or")]
        tests = []
        for symbol in symbols:
            if (test := self._equal(column, symbol, verb)) is None:
                break
            tests.append(test)
        if not tests and stated and column.all_levels and self._is_value(symbols[0]):
            value = self.phrase[symbols[0]].raw
            raise NotUnderstood(
                f"{column.name} has no value {value!r}. {nearest(value, column.levels)}"
            )
        if len(tests) < len(symbols):
            return None
        either = _any(tests)
        return f"NOT ({either})" if bool(found["not"]) != (verb in ("!=", "<>")) else either

    def _is_value(self, symbol: str) -> bool:
        return symbol[0] in "$'" or (symbol.isalnum() and symbol.lower() not in KEYWORDS)

    def _equal(self, column: Column, symbol: str, verb: str) -> str | None:
        token, stated = self.phrase[symbol], verb not in ("", "in", "of")
        own = [level for owner, level in token.levels if owner.name == column.name]
        word = token.raw.lower()
        if column.yes and word in ("yes", "true", "no", "false") and (stated or symbol[0] != "@"):
            return column.equals(column.yes) if word in ("yes", "true") else _no(column)
        if column.min is not None:
            is_equation = stated or (verb == "of" and column.type == "number")
            return bound(column, "=", token.raw) if is_equation else None
        if stated or symbol[0].isdigit():
            own += [level for level in column.levels if level.lower() == word]
        if own:
            return column.equals(own[0])
        is_code = not verb and re.search(r"^\w*\d", symbol)  # but "by region in 2024" is a time
        is_meant = self._is_value(symbol) and (stated or is_code or symbol[0] == "'")
        if column.all_levels or not is_meant:
            return None
        return f"lower(CAST({sql.name(column.name)} AS VARCHAR)) = {sql.text(word)}"

    def _levels(self, found: Found) -> str | None:
        tokens = [self.phrase[symbol] for symbol in re.findall(LEVEL, found["values"])]
        owners = set.intersection(*({column.name for column, _ in t.levels} for t in tokens))
        if found["column"]:
            owners &= {self._column(found).name}
        if len(owners) > 1:
            raise NotUnderstood(
                f"{tokens[0].raw!r} is a value of {listing(sorted(owners))}. Say which, as in: "
                f"where {min(owners)} is {tokens[0].raw}."
            )
        tests = [c.equals(level) for t in tokens for c, level in t.levels if c.name in owners]
        return _all([_any(tests)], found) if tests else None

    def _flag(self, found: Found) -> str | None:
        """'Customers with a partner' filters. 'A report with churn' and 'by churn' do not."""
        column, raw = self._column(found), self.phrase[found["column"]].raw.lower()
        before, after = found.string[: found.start()], found.string[found.end() :]
        if re.search(r"\b(by|per|each) $", before, re.I) or re.match(" rates?\\b", after, re.I):
            return None
        subject = (
            rf"{NOUN}|{LEVEL}|{_CONDITION}(?: and| or| but)?|those|them|many|number of|for|among"
            r"|only"
        )
        has_subject = re.search(rf"(?<!\S)(?:{subject}) $", before, re.I)
        has_subject = has_subject or re.match(rf" {NOUN}", after)
        inflected = re.search("(ed|ers)$", raw) and raw != column.name.lower()
        if not (has_subject or inflected or "who" in found["lead"].lower()):
            return None
        return _no(column) if found["not"] else column.equals(str(column.yes))


def only_time(phrase: Phrase) -> Column:
    times = [column for column in phrase.columns if column.type == "time"]
    times = [time for time in times if any(t.column == time for t in phrase.tokens)] or times
    if len(times) != 1:
        choice = f"Name one of {listing(c.name for c in times)}." if times else "Name a column."
        raise NotUnderstood(
            f"The request is about time, and {len(times)} columns hold dates. {choice}"
        )
    return times[0]


def _no(column: Column) -> str:
    return f"NOT ({column.equals(str(column.yes))})"


def _any(tests: list[str]) -> str:
    return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"


def _all(tests: list[str | None], found: Found) -> str | None:
    if None in tests:
        return None
    joined = " AND ".join(map(str, tests))
    if found.groupdict().get("not"):
        return f"NOT ({joined})"
    return f"({joined})" if len(tests) > 1 else joined
