"""A request in symbols. What no rule has taken at the end must be filler, or it is refused."""

import re
from collections.abc import Collection, Iterator, Sequence

from segmentry.skills.errors import NotUnderstood, listing
from segmentry.skills.reading import names
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis import meanings
from segmentry.skills.team.analysis.derived import Derived, derived
from segmentry.skills.team.analysis.sheet import Sheet, table_name
from segmentry.skills.team.requests import lexicon
from segmentry.skills.team.requests.naming import Namer, is_spending
from segmentry.skills.team.requests.symbols import COLUMN, LEVEL, NOUN, Found, Symbols
from segmentry.skills.team.requests.tagging import RESERVED, Token, plain_words, spans
from segmentry.skills.words import plural, singular, words

_WHEN = r"(?:in|on|during|before|after|since|between|by|per|each) (?:q?\d|year|quarter|month|week)"
_PEOPLE = names.PEOPLE | names.OTHER_ACTORS | {"worker", "individual"}
_SUBJECTS = (_PEOPLE, names.OCCASIONS - {"row", "index", "log"})


class Phrase(Symbols):
    def __init__(
        self,
        request: str,
        columns: Sequence[Column] = (),
        table: str = "",
        row: str = "",
        stored_only: bool = False,
    ) -> None:
        if told := re.search(r" \[([^\]]+ [^\]]+)\]$", request):
            request = request[: told.start()]
            if Phrase(told[1], columns, table)._may_narrow():
                request = f"{request.rstrip('.?!')}, {told[1]}"  # it is read, or else refused
        super().__init__()
        self.columns = [*columns, *(c for c in derived(columns) if c.units or not stored_only)]
        self._namer = Namer(self.columns)
        named = [c for c in self.columns if not (isinstance(c, Derived) and c.units)]
        self.passed: list[str] = []  # words that a lenient reading made nothing of
        self.request = request = " ".join(request.replace("’", "'").split())
        self._own_nouns = lexicon.ROWS | {
            singular(w) for name in (table, row) for w in words(name)[-1:]
        }
        request, parts, at = self._in_the_tables_terms(request), [], 0
        for start, end, mark, token in sorted(spans(request, named), key=lambda span: span[0]):
            is_own_file = mark == "~" and table_name(token.raw) == table
            parts += plain_words(request[at:start])
            parts.append("data" if is_own_file else self.symbol(mark, token))
            at = end
        self.text = " ".join(self._name_the_rest([*parts, *plain_words(request[at:])]))
        self._opening = "".join(lexicon.OPENING.findall(self.text)[:1]).split()
        self.rewrite(r"(distinct|unique|different) (?:amounts?|values?|figures)", r"\1")
        self.rewrite(r"(?P<column>@[nc]\d+)(?P<unit> in)? (?P<word>[a-z]+)", self._restated)
        self.rewrite(r"(?P<word>[a-z]+)(?P<unit> on| of)? (?P<column>@n\d+)", self._restated)
        self.rewrite(r"(@n\d+) (@n\d+)", self._headed)
        self.rewrite(r"(@n\d+) of (@n\d+)", self._length_of)
        self.rewrite(rf"ordered by ({LEVEL})", r"bought \1")
        self.rewrite(rf"(?P<verb>[a-z]{{3,}}) (?:(?:by|via|with|using) )?({LEVEL})", self._echo)
        if any(t.column and names.mentions(t.column.name, names.QUANTITIES) for t in self.tokens):
            self.rewrite(r"sold(?! (?:most|fewest|least))", "|")

    @classmethod
    def about(cls, request: str, sheet: Sheet, stored_only: bool = False) -> "Phrase":
        """A step that changes or learns from a column takes no revenue that is worked out."""
        return cls(request, sheet.columns, sheet.name, sheet.row, stored_only)

    def _restated(self, found: Found) -> str | None:
        """In "clarity grades" and "wine spend", the other word only says what the column holds."""
        noun, column = singular(found["word"].lower()), self.column(found["column"])
        follows, link = found.start("word") > found.start("column"), (found["unit"] or "").strip()
        is_number = column.type == "number"
        is_head = follows and not link and noun in lexicon.HEADS[column.type]
        is_money = is_number and is_spending(noun) and link == ("" if follows else "on")
        units = lexicon.UNITS - lexicon.PERIOD_OF.keys()
        is_unit = is_number and noun in units and link in (("in",) if follows else ("", "of"))
        is_spare = is_head or is_money or (is_unit and self._is_in(column, noun))
        return found["column"] if is_spare else None

    def _is_in(self, column: Column, unit: str) -> bool:
        """Whether neither the dictionary nor the name gives another unit. A note says so."""
        stated = {*names.nouns(column.entry.unit or ""), *names.nouns(column.name)}
        has_unit = column.entry.unit or stated & (lexicon.UNITS | lexicon.ABBREVIATED_UNITS)
        if has_unit and unit not in stated:
            return False
        self.readings += [f"{column.name} was taken to be in {plural(unit)}."] * (
            unit not in stated
        )
        return True

    def _length_of(self, found: Found) -> str | None:
        """In 'months of inventory', the column called month is not meant."""
        said, column = self[found[1]].raw.lower(), self.column(found[2])
        is_length = said.endswith("s") and singular(said) in meanings.LENGTHS
        return found[2] if is_length and self._is_in(column, singular(said)) else None

    def _headed(self, found: Found) -> str | None:
        """'Sales volume' is the volume."""
        first, second = self[found[1]].raw, self.column(found[2])
        if singular(first.lower()) != "sale" or meanings.calendar_parts([second]):
            return None
        return self._read_as(f"{first} {self[found[2]].raw}", second)

    def _in_the_tables_terms(self, request: str) -> str:
        own = {" ".join(words(name)) for c in self.columns for name in (c.name, *c.levels)}
        for term, meaning in meanings.terms(self.columns).items():
            while found := re.search(rf"\b(?:{term})\b(?!”)", request, re.I):
                if any(re.search(rf"\b(?:{term})\b", name) for name in own) or words(found[0])[
                    0
                ] in own - {"profit"}:
                    break  # the table has a column or a level of that name
                said = found.expand(meaning)
                self.readings.append(f"{found[0]!r} was read as: {said}.")
                request = request[: found.start()] + said + request[found.end() :]
        return request

    def _echo(self, found: Found) -> str | None:
        """In "paying by cheque", the verb only names the level's column, Payment Method."""
        stem = found["verb"].lower().replace("paid", "pay")[:3]
        nouns = (noun for column, _ in self[found[2]].levels for noun in names.nouns(column.name))
        is_verb = re.search("(ed|ing|pays?|paid)$", found["verb"])
        return f"with {found[2]}" if is_verb and any(n.startswith(stem) for n in nouns) else None

    def _may_narrow(self) -> bool:
        cues = rf"{LEVEL}|only|just|except|exclud\w+|ignor\w+|focus\w*|interested|care|target"
        compares = self.has(COLUMN) and self.has(r"\d\S*")
        return bool(self.has(cues) or compares or self.has(rf"@f\d+ {NOUN}"))

    def finish(self, allowed: Collection[str] = ()) -> None:
        """Refuse the request if any word with a meaning is still unread."""
        known = lexicon.FILLER | set(allowed)
        unread = (w for w in self._plainly() if w[0] != "#")
        self._refuse([w for w in unread if w.lower() not in known or self._is_level(w)])

    def _plainly(self) -> list[str]:
        self.discard(lexicon.IDIOMS)
        left = self.text.split()
        for word in self._opening:
            if word in left:
                left.remove(word)
        return left

    def finish_leniently(self) -> list[str]:
        """Refuse only what might be a filter, a column or a number. Return the other words."""
        text, doubtful, unused, narrowing = self._plainly(), [], [], False
        for word, following in zip(text, [*text[1:], ""], strict=True):
            folded = word.lower()
            narrowing = folded in lexicon.NARROWING or (narrowing and word != ",")
            risky = folded in lexicon.RISKY or self._is_level(word, following)
            if word[0] == "#" or word in "()-/" or (folded in lexicon.KEYWORDS and not risky):
                continue
            plain = word.replace("-", "").isalpha() and not risky
            if plain and not (narrowing or following.startswith("#") or self._namer.partly(word)):
                unused.append(word)
            else:
                doubtful.append(word)
        self._refuse(doubtful)
        return unused

    def _is_level(self, word: str, following: str = "") -> bool:
        """A word of ours that the data has too, as in "new customers". "In" is no state."""
        forms = {word.lower(), singular(word.lower())}
        is_long = len(word) > 3 or (word.lower() == "new" and following.startswith("#"))
        return is_long and any(v.lower() in forms for column in self.columns for v in column.levels)

    def _refuse(self, unread: list[str]) -> None:
        if not unread:
            return
        for word in unread:
            if len(rivals := self._namer.partly(word)) > 1:
                choices = listing(column.name for column in rivals)
                raise NotUnderstood(f"{word!r} could mean {choices}. Name one.")
        # A word that is unknown keeps its neighbours from being read, and they are not to blame.
        unknown = [w for w in unread if w.isalpha() and w.lower() not in lexicon.KEYWORDS]
        own = (column.name for column in self.columns if not isinstance(column, Derived))
        cure = " A dictionary can give a column its label, and the rows their name." * bool(unknown)
        raise NotUnderstood(
            f"In {self.request!r}, the rules cannot read "
            f"{listing(self[word].raw for word in unknown or unread)}, and do not guess. The "
            f"columns are {listing(own, 25)}.{cure}"
        )

    def _name_the_rest(self, parts: list[str]) -> Iterator[str]:
        """Nouns for the rows; and words that are a part of just one column's name."""
        last, resume, namer = None, 0, self._namer
        for n, word in enumerate(parts):
            noun, folded = singular(word.lower()), word.lower()
            if n < resume:
                continue
            is_subject = noun != folded and self._names_rows(noun)
            opens = folded.endswith("ly") or folded not in lexicon.KEYWORDS
            if word.isalpha() and opens and not is_subject and (run := namer.run(parts[n:])):
                resume, last = n + run[0], run[1]
                yield self._read_as(" ".join(parts[n:resume]), last)
                continue
            around = " ".join(parts[max(0, n - 1) : n + 2])
            is_noun = noun in lexicon.ROWS or (noun == "order" and not RESERVED.search(around))
            if not word.isalpha() or (folded in lexicon.KEYWORDS and not is_noun):
                last = None
                yield word
                continue
            kin = next((kin for kin in (names.PEOPLE, meanings.ORDERS) if noun in kin), frozenset())
            key = meanings.key_of(self.columns, frozenset({noun}))
            matches = [c for c in namer.partly(word) if c.distinct != 1] or namer.by_sense(word)
            is_length = noun in meanings.LENGTHS and parts[n - 1][0].isdigit()
            if folded.endswith("ed") and re.match(_WHEN, " ".join(parts[n + 1 : n + 3]), re.I):
                matches = [column for column in namer.partly(word, "ed") if column.type == "time"]
            elif matches[1:] and "".join(parts[n + 1 : n + 2]) in lexicon.PERIOD_OF:
                matches = [column for column in matches if column.type == "time"]  # "ship year"
            elif is_length:  # "tenure under 3 months"
                matches = [c for c in matches if all(token.column != c for token in self.tokens)]
            is_number = [column.type for column in matches] == ["number"]
            if n and parts[n - 1][0].isdigit() and noun in lexicon.UNITS - lexicon.PERIOD_OF.keys():
                named = next((t.column for t in self.tokens if t.column in matches), None)
                if named and self._is_in(named, noun):
                    continue  # "a distance over 100 miles"
            is_amount = noun == "item" and matches and parts[n - 1] != "line"
            is_amount = is_amount or (
                noun == "person" and is_number and matches == namer.by_sense(noun)
            )
            prefers_rows = (noun in names.PEOPLE | lexicon.ROWS and not is_amount) or not matches
            if key or (self._names_rows(noun) and prefers_rows):
                last, key = None, key or meanings.key_of(self.columns, kin)
                yield word if folded in ("one", "line") else self.symbol("#", Token(word, key))
            elif last and last in matches:  # "spending score"
                continue
            elif len(matches := matches or ([] if is_length else namer.loosely(word))) == 1:
                last = matches[0]
                yield self._read_as(word, last)
            else:
                last = None
                yield word

    def _read_as(self, said: str, column: Column) -> str:
        self.readings.append(f"{said!r} was read as the column {column.name}.")
        return self.symbol("@", Token(said, column))

    def _names_rows(self, noun: str) -> bool:
        """In a table of customers, "clients" are its rows, and "orders" are not."""
        keys = [column.name for column in self.columns if column.type == "id" and column.unique]
        told = [kind for kind in _SUBJECTS if any(names.mentions(key, kind) for key in keys)]
        return noun in self._own_nouns or any(noun in kind for kind in told or _SUBJECTS)
