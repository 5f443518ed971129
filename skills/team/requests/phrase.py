"""A request, with the data's own words turned into symbols that patterns can take.

"Average monthly charges by contract for women" becomes `Average @n0 by @c1 for $2`. A rule takes
the parts that it understands. What is left at the end must be filler, or the request is refused.

| Symbol | Stands for |
|---|---|
| `@n` `@c` `@f` `@t` `@i` | A column: number, category, yes-or-no flag, time, id or text |
| `$` | A level of a category |
| `#` | A noun for the rows, such as "customers"; it has a column if their id is in the table |
| `'` `~` | Quoted text; a file's path |
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence

from segmentry.skills.errors import NotUnderstood, listing
from segmentry.skills.reading import names
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.sheet import table_name
from segmentry.skills.team.requests import lexicon
from segmentry.skills.team.requests.tagging import RESERVED, Token, plain_words, spans
from segmentry.skills.words import singular, words

COLUMN, LEVEL, NOUN, PATH, ANY = r"@\w+", r"\$\d+", r"#\d+", r"~\d+", r"[^\s,|]+"
AND = r"(?:, and|and|,)"
COLUMNS = rf"{COLUMN}(?: {AND} {COLUMN})*"
_SUBJECTS = (names.PEOPLE | names.OTHER_ACTORS, names.OCCASIONS - {"row", "index", "log"})


class Phrase:
    def __init__(self, request: str, columns: Sequence[Column] = (), table: str = "") -> None:
        if told := re.search(r" \[([^\]]+ [^\]]+)\]$", request):
            request = request[: told.start()]
            if Phrase(told[1], columns, table)._may_narrow():
                request = f"{request.rstrip('.?!')}, {told[1]}"  # it is read, or else refused
        self.columns, self.tokens = list(columns), list[Token]()
        self.readings: list[str] = []  # words that were taken for a column of another name
        self.request = request = " ".join(request.replace("’", "'").split())
        self._own_nouns = lexicon.ROWS | {singular(word) for word in words(table)[-1:]}
        parts, at = [], 0
        for start, end, mark, token in sorted(spans(request, columns), key=lambda span: span[0]):
            is_own_file = mark == "~" and table_name(token.raw) == table
            parts += plain_words(request[at:start])
            parts.append("data" if is_own_file else self.symbol(mark, token))
            at = end
        self.text = " ".join(self._name_the_rest([*parts, *plain_words(request[at:])]))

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

    def rewrite(self, pattern: str, change: Callable[[re.Match[str]], str | None]) -> None:
        """Replace each match, unless `change` declines it with None."""
        self.text = _whole(pattern).sub(lambda found: change(found) or found[0], self.text)

    def spoken(self, text: str) -> str:
        return " ".join(self[word].raw for word in text.split() if word != "|")

    def finish(self, allowed: Collection[str] = ()) -> None:
        """Refuse the request if any word with a meaning is still unread."""
        known = lexicon.FILLER | set(allowed)
        unread = (w for w in self.text.split() if w[0] != "#")
        self._refuse([w for w in unread if w.lower() not in known or self._is_level(w)])

    def finish_leniently(self) -> list[str]:
        """Refuse only what might be a filter, a column or a number. Return the other words."""
        text, doubtful, unused, narrowing = self.text.split(), [], [], False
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
            ids = [column for column in self.columns if _is_id_of(column, noun)]
            matches = self._partly(word) or self._by_sense(noun)
            prefers_rows = noun in names.PEOPLE | lexicon.ROWS or not matches
            if ids or (self._names_rows(noun) and prefers_rows):
                last, key = None, min(ids, key=lambda c: c.type != "id", default=None)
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

    def _partly(self, word: str) -> list[Column]:
        noun = singular(word.lower())
        forms = {noun, re.sub("(?<=....)(er|ing)$", "", noun)}  # spend, spender, spending
        return [c for c in self.columns if len(noun) > 1 and forms & set(names.nouns(c.name))]

    def _by_sense(self, noun: str) -> list[Column]:
        money = (names.TOTALS - {"total", "paid"}) | {"spending"}
        same = next((kin for kin in (money, frozenset({"sex", "gender"})) if noun in kin), None)
        return [column for column in self.columns if same and names.mentions(column.name, same)]

    def _names_rows(self, noun: str) -> bool:
        """In a table of customers, "clients" are its rows, and "orders" are not."""
        keys = [column.name for column in self.columns if column.type == "id" and column.unique]
        told = [kind for kind in _SUBJECTS if any(names.mentions(key, kind) for key in keys)]
        return noun in self._own_nouns or any(noun in kind for kind in told or _SUBJECTS)


def _whole(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:{pattern})(?!\S)", re.I)


def _is_id_of(column: Column, noun: str) -> bool:
    nouns = ["customer" if part == "cust" else part for part in names.nouns(column.name)]
    return len(nouns) == 2 and nouns[0] == noun and nouns[1] in names.KEY_WORDS | {"name"}
