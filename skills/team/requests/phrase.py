"""A request, with the data's own words turned into symbols that patterns can take.

"Average monthly charges by contract for women" becomes `Average @n0 by @c1 for $2`. A rule takes
the parts that it understands. What is left at the end must be filler, or the request is refused.

| Symbol | Stands for |
|---|---|
| `@n` `@c` `@f` `@t` `@i` | A column: number, category, yes-or-no flag, time, id or text |
| `$` | A level of a category |
| `#` | A noun for the rows, such as "customers"; it has a column if their id is in the table |
| `'` `~` | Quoted text; a file's path |
| `?` | A condition that has been read |
"""

import copy
import re
from collections.abc import Callable, Collection, Iterator, Sequence

from segmentry.skills.errors import NotUnderstood, listing
from segmentry.skills.reading import names
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis import meanings
from segmentry.skills.team.analysis.sheet import table_name
from segmentry.skills.team.requests import lexicon
from segmentry.skills.team.requests.tagging import RESERVED, Token, plain_words, spans
from segmentry.skills.words import singular, words

COLUMN, LEVEL, NOUN, PATH, ANY = r"@\w+", r"\$\d+", r"#\d+", r"~\d+", r"[^\s,|]+"
CONDITION = r"\?\d+"
Found = re.Match[str]
AND = r"(?:, and|and|,)"
COLUMNS = rf"{COLUMN}(?: {AND} {COLUMN})*"
_WHEN = r"(?:in|on|during|before|after|since|between|by|per|each) (?:q?\d|year|quarter|month|week)"
_SUBJECTS = (names.PEOPLE | names.OTHER_ACTORS, names.OCCASIONS - {"row", "index", "log"})


class Phrase:
    def __init__(self, request: str, columns: Sequence[Column] = (), table: str = "") -> None:
        if told := re.search(r" \[([^\]]+ [^\]]+)\]$", request):
            request = request[: told.start()]
            if Phrase(told[1], columns, table)._may_narrow():
                request = f"{request.rstrip('.?!')}, {told[1]}"  # it is read, or else refused
        self.columns, self.tokens = list(columns), list[Token]()
        self.readings: list[str] = []  # words that were taken for a column of another name
        self.passed: list[str] = []  # words that a lenient reading made nothing of
        self.request = request = " ".join(request.replace("’", "'").split())
        self._own_nouns = lexicon.ROWS | {singular(word) for word in words(table)[-1:]}
        request, parts, at = self._in_the_tables_terms(request), [], 0
        for start, end, mark, token in sorted(spans(request, columns), key=lambda span: span[0]):
            is_own_file = mark == "~" and table_name(token.raw) == table
            parts += plain_words(request[at:start])
            parts.append("data" if is_own_file else self.symbol(mark, token))
            at = end
        self.text = " ".join(self._name_the_rest([*parts, *plain_words(request[at:])]))
        self._opening = "".join(lexicon.OPENING.findall(self.text)[:1]).split()
        self.rewrite(r"(@n\d+|distinct|unique|different) (?:amounts?|values?|figures)", r"\1")
        self.rewrite(rf"ordered by ({LEVEL})", r"bought \1")
        self.rewrite(rf"(?P<verb>[a-z]{{3,}}) (?:(?:by|via|with|using) )?({LEVEL})", self._echo)
        if any(t.column and names.mentions(t.column.name, names.QUANTITIES) for t in self.tokens):
            self.rewrite(r"sold(?! (?:most|fewest|least))", "|")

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

    def piece(self, text: str) -> "Phrase":
        """Some of its symbols, to be read apart."""
        piece = copy.copy(self)
        piece.text = text
        return piece

    def _may_narrow(self) -> bool:
        cues = rf"{LEVEL}|only|just|except|exclud\w+|ignor\w+|focus\w*|interested|care|target"
        compares = self.has(COLUMN) and self.has(r"\d\S*")
        return bool(self.has(cues) or compares or self.has(rf"@f\d+ {NOUN}"))

    def __getitem__(self, symbol: str) -> Token:
        """A word that is no symbol stands for itself."""
        found = re.fullmatch(r"(?:@[a-z]|[$#'~])(\d+)", symbol)
        return self.tokens[int(found[1])] if found else Token(symbol)

    def symbol(self, mark: str, token: Token) -> str:
        if mark == "@" and token.column:
            kinds = {"number": "n", "category": "c", "time": "t"}
            mark += "f" if token.column.yes else kinds.get(token.column.type, "i")
        self.tokens.append(token)
        return f"{mark}{len(self.tokens) - 1}"

    def column(self, symbol: str) -> Column:
        if (column := self[symbol].column) is None:
            raise NotUnderstood(f"No column holds the ids of {self[symbol].raw!r}.")
        return column

    def names_in(self, text: str | None) -> list[str]:
        """The columns that a piece of the phrase names, each once."""
        return list(dict.fromkeys(self.column(s).name for s in re.findall(COLUMN, text or "")))

    def has(self, pattern: str) -> re.Match[str] | None:
        return _whole(pattern).search(self.text)

    def take(self, pattern: str, leaving: str = "|") -> re.Match[str] | None:
        """Find whole words, and remove them. `|` keeps their neighbours from becoming a phrase."""
        if found := self.has(pattern):
            before, after = self.text[: found.start()], self.text[found.end() :]
            self.text = " ".join((before + found.expand(leaving) + after).split())
        return found

    def take_all(self, pattern: str) -> Iterator[re.Match[str]]:
        while found := self.take(pattern):
            yield found

    def discard(self, pattern: str) -> bool:
        """Take every match, and tell whether there was one."""
        return bool(list(self.take_all(pattern)))

    def take_names(self, after: str = "") -> list[str]:
        """Take the columns listed `after` some words, but no filter on one; else every column."""
        pattern = rf"{after} ({COLUMNS})(?! (?:{NOUN}|is|[<>=]))" if after else f"({COLUMN})"
        return [name for found in self.take_all(pattern) for name in self.names_in(found[1])]

    def rewrite(self, pattern: str, change: str | Callable[[Found], str | None]) -> None:
        """Replace each match in turn, unless `change` declines it with None."""
        at = 0
        while found := _whole(pattern).search(self.text, at):
            new = found.expand(change) if isinstance(change, str) else change(found)
            if new is None:
                at = found.start() + 1
                continue
            head = " ".join((self.text[: found.start()] + new).split())
            self.text, at = (head + self.text[found.end() :]).strip(), len(head)

    def spoken(self, text: str) -> str:
        return " ".join(self[word].raw for word in text.split() if word != "|")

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
            if plain and not (narrowing or following.startswith("#") or self._partly(word)):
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
            if len(rivals := self._partly(word)) > 1:
                choices = listing(column.name for column in rivals)
                raise NotUnderstood(f"{word!r} could mean {choices}. Name one.")
        raise NotUnderstood(
            f"In {self.request!r}, the rules cannot read {listing(self[w].raw for w in unread)}, "
            f"and do not guess. The columns are {listing((c.name for c in self.columns), 25)}."
        )

    def _name_the_rest(self, parts: list[str]) -> Iterator[str]:
        """Nouns for the rows; and words that are a part of just one column's name."""
        last = None
        for n, word in enumerate(parts):
            noun, folded = singular(word.lower()), word.lower()
            around = " ".join(parts[max(0, n - 1) : n + 2])
            is_noun = noun in lexicon.ROWS or (noun == "order" and not RESERVED.search(around))
            if not word.isalpha() or (folded in lexicon.KEYWORDS and not is_noun):
                last = None
                yield word
                continue
            kin = next((kin for kin in (names.PEOPLE, meanings.ORDERS) if noun in kin), frozenset())
            key = meanings.key_of(self.columns, frozenset({noun}))
            matches = self._partly(word) or self._by_sense(noun)
            if folded.endswith("ed") and re.match(_WHEN, " ".join(parts[n + 1 : n + 3]), re.I):
                matches = [column for column in self._partly(word, "ed") if column.type == "time"]
            elif matches[1:] and "".join(parts[n + 1 : n + 2]) in lexicon.PERIOD_OF:
                matches = [column for column in matches if column.type == "time"]  # "ship year"
            elif noun in meanings.LENGTHS and parts[n - 1][0].isdigit():  # "tenure under 3 months"
                matches = [c for c in matches if all(token.column != c for token in self.tokens)]
            is_amount = noun == "item" and matches and parts[n - 1] != "line"
            prefers_rows = (noun in names.PEOPLE | lexicon.ROWS and not is_amount) or not matches
            if key or (self._names_rows(noun) and prefers_rows):
                last, key = None, key or meanings.key_of(self.columns, kin)
                yield word if folded in ("one", "line") else self.symbol("#", Token(word, key))
            elif last and last in matches:  # "spending score"
                continue
            elif len(matches) == 1:
                last = matches[0]
                self.readings.append(f"{word!r} was read as the column {last.name}.")
                yield self.symbol("@", Token(word, last))
            else:
                last = None
                yield word

    def _partly(self, word: str, endings: str = "er|ing") -> list[Column]:
        noun = singular(word.lower())
        stem = re.sub(f"(?<=....)({endings})$", "", noun)  # spend, spender, spending
        forms = {noun, stem} | ({stem[:-1], stem + "e", stem + "y"} if endings == "ed" else set())
        return [c for c in self.columns if len(noun) > 1 and forms & set(names.nouns(c.name))]

    def _by_sense(self, noun: str) -> list[Column]:
        money = (names.TOTALS - {"total", "paid"}) | {"spending"}
        kins = (money, frozenset({"sex", "gender"}), names.QUANTITIES | {"item"})
        same = next((kin - {"item"} for kin in kins if noun in kin), None)
        return [column for column in self.columns if same and names.mentions(column.name, same)]

    def _names_rows(self, noun: str) -> bool:
        """In a table of customers, "clients" are its rows, and "orders" are not."""
        keys = [column.name for column in self.columns if column.type == "id" and column.unique]
        told = [kind for kind in _SUBJECTS if any(names.mentions(key, kind) for key in keys)]
        return noun in self._own_nouns or any(noun in kind for kind in told or _SUBJECTS)


def _whole(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:{pattern})(?!\S)", re.I)
