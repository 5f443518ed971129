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
from dataclasses import dataclass

from segmentry.skills.asking import lexicon
from segmentry.skills.errors import NotUnderstood, listing
from segmentry.skills.sheets.sheet import Variable
from segmentry.skills.tables import names
from segmentry.skills.words import plural, singular, words

COLUMN, LEVEL, NOUN, PATH, ANY = r"@\w+", r"\$\d+", r"#\d+", r"~\d+", r"[^\s,|]+"
AND = r"(?:, and|and|,)"
COLUMNS = rf"{COLUMN}(?: {AND} {COLUMN})*"
FILE = (
    r"(?:csv|tsv|txt|parquet|pq|jsonl?|ndjson|xlsx?|xlsm|ods|gz|zip|bz2|xz"
    r"|cif|tiff?|png|jpe?g|dm3|dm4|ser|emd|pdf)"
)
_PATH = re.compile(
    rf"(?<!\S)(?:[^\s,;]+\.{FILE}|(?:~|\.\.?)?/[^\s,;?]*[\w/*]|[\w.-]+(?:/[\w.-]+)*/)(?![\w/])",
    re.I,
)
_QUOTED = re.compile(r"""(?<!\w)(?:"([^"]+)"|'([^']+)'|`([^`]+)`|“([^”]+)”)(?!\w)""")
_TOKEN = re.compile(
    r"\d{4}-\d\d(?:-\d\d)?\b|(?<!\w)-?\d+(?:,\d{3})*(?:\.\d+)?[k%]?(?![\w-])"
    r"|[<>!=]=|<>|\w+(?:-\w+)*|[^\s?!.:;\"'`$€£@#~|]",
    re.I,
)
# Whole phrases of ours, inside which a column called Model, Order or Value is not meant.
_RESERVED = re.compile(
    r"\b(?:(?:group|order|sort|rank)(?:ed)? by|number of|over time|(?:missing|null|unique) values?"
    r"|values? of|value counts|(?:train|build|fit|make|register|log) (?:an?|the) "
    r"(?:\w+ ){0,2}?model"
    r"|(?:bar|line|pie|box|scatter) (?:chart|plot|graph)|day of (?:the )?week|data types?"
    r"|(?:ascending|descending) order|as the target)\b",
    re.I,
)
_GRAMMAR = frozenset("an i in on of to by for and or is as at it the no not with from all".split())
_SUBJECTS = (names.PEOPLE | names.OTHER_ACTORS, names.OCCASIONS - {"row", "index", "log"})


@dataclass(frozen=True)
class Token:
    raw: str
    column: Variable | None = None
    levels: tuple[tuple[Variable, str], ...] = ()  # each column that has this level


Span = tuple[int, int, str, Token]


class Phrase:
    def __init__(self, request: str, columns: Sequence[Variable] = (), table: str = "") -> None:
        asked, background = re.fullmatch(r"(.*?)(?: \[([^\]]+ [^\]]+)\])?", request, re.S).groups()  # type: ignore[union-attr]
        if background and Phrase(background, columns, table)._may_narrow():
            asked = f"{asked.rstrip('.?!')}, {background}"  # it is read, or else refused
        request = asked
        self.columns, self.tokens = list(columns), list[Token]()
        self.readings: list[str] = []  # words that were taken for a column of another name
        self.request = request = " ".join(request.replace("’", "'").split())
        self._own_nouns = lexicon.ROWS | {singular(word) for word in words(table)[-1:]}
        parts, at = [], 0
        for start, end, mark, token in sorted(self._spans(request), key=lambda span: span[0]):
            parts += [*_plain(request[at:start]), self.symbol(mark, token)]
            at = end
        self.text = " ".join(self._name_the_rest([*parts, *_plain(request[at:])]))

    def _may_narrow(self) -> bool:
        cues = rf"{LEVEL}|only|just|except|exclud\w+|ignor\w+|focus\w*|interested|care|target"
        return bool(
            self.has(cues)
            or (self.has(COLUMN) and self.has(r"\d\S*"))
            or self.has(rf"@f\d+ {NOUN}")
        )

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

    def column(self, symbol: str) -> Variable:
        if (column := self[symbol].column) is None:
            raise NotUnderstood(f"No column holds the ids of {self[symbol].raw!r}.")
        return column

    def columns_in(self, text: str | None) -> list[Variable]:
        found = (self.column(symbol) for symbol in re.findall(COLUMN, text or ""))
        return list({column.name: column for column in found}.values())

    def has(self, pattern: str) -> re.Match[str] | None:
        return _whole(pattern).search(self.text)

    def take(self, pattern: str, leaving: str = "|") -> re.Match[str] | None:
        """Find whole words, and remove them. `|` keeps their neighbours from becoming a phrase."""
        if found := self.has(pattern):
            self.text = (
                self.text[: found.start()] + found.expand(leaving) + self.text[found.end() :]
            )
            self.text = " ".join(self.text.split())
        return found

    def take_all(self, pattern: str) -> Iterator[re.Match[str]]:
        while found := self.take(pattern):
            yield found

    def rewrite(self, pattern: str, change: Callable[[re.Match[str]], str | None]) -> None:
        """Replace each match, unless `change` declines it with None."""
        self.text = _whole(pattern).sub(lambda found: change(found) or found[0], self.text)

    def spoken(self, text: str) -> str:
        return " ".join(self[word].raw for word in text.split() if word != "|")

    def finish(self, allowed: Collection[str] = ()) -> None:
        """Refuse the request if any word with a meaning is still unread."""
        known = lexicon.FILLER | set(allowed)
        self._refuse([w for w in self.text.split() if w.lower() not in known and w[0] != "#"])

    def finish_leniently(self) -> list[str]:
        """Refuse only what might be a filter, a column or a number. Return the other words."""
        text, doubtful, unused, narrowing = self.text.split(), [], [], False
        for word, following in zip(text, [*text[1:], ""], strict=True):
            folded = word.lower()
            narrowing = folded in lexicon.NARROWING or (narrowing and word != ",")
            if word[0] == "#" or word in "()-/" or folded in lexicon.KEYWORDS - lexicon.RISKY:
                continue
            plain = word.replace("-", "").isalpha() and folded not in lexicon.RISKY
            if plain and not (narrowing or following.startswith("#") or self._partly(word)):
                unused.append(word)
            else:
                doubtful.append(word)
        self._refuse(doubtful)
        return unused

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

    def _spans(self, text: str) -> list[Span]:
        """The longest names win, and a column beats a level of the same length."""
        fixed: list[Span] = []
        by_name = {column.name.casefold(): column for column in self.columns}
        for found in _QUOTED.finditer(text):
            inner = found[0][1:-1]
            column = by_name.get(inner.casefold())
            mark = "@" if column else "~" if re.search(rf"\.{FILE}$|/$", inner, re.I) else "'"
            fixed.append((*found.span(), mark, Token(inner, column, self._levels(inner))))
        fixed += [(*m.span(), "~", Token(m[0])) for m in _PATH.finditer(text)]
        loose: list[Span] = [(*m.span(), "", Token(m[0])) for m in _RESERVED.finditer(text)]
        for exact in (True, False):
            loose += [
                (*found.span(), "@", Token(found[0], column))
                for column in self.columns
                for found in re.finditer(_column_pattern(column, exact), text, re.I)
                if not _is_ours(found, text)
            ]
        loose += self._level_spans(text)
        chosen: list[Span] = []
        for span in [*fixed, *sorted(loose, key=lambda span: span[0] - span[1])]:
            if all(span[1] <= start or end <= span[0] for start, end, _, _ in chosen):
                chosen.append(span)
        before_columns = {start for start, _, mark, _ in chosen if mark == "@"}
        return [  # in "total quantity", a column called Total is not meant
            (start, end, mark, token)
            for start, end, mark, token in chosen
            if mark
            and not (
                token.raw.lower() in lexicon.AGGREGATE_OF
                and {end + 1, end + 4} & before_columns
                and re.match(" (of )?(?!by |vs |and )", text[end:])
            )
        ]

    def _levels(self, text: str) -> tuple[tuple[Variable, str], ...]:
        owners = {
            column.name: (column, level)
            for column in self.columns
            for level in column.levels
            if _loosely(level) == _loosely(text)
        }
        return tuple(owners.values())

    def _level_spans(self, text: str) -> Iterator[Span]:
        folded, seen = text.lower(), set()
        for column in self.columns:
            sexes = {level.lower() for level in column.levels} <= {"m", "f"}
            for level in column.levels:
                key = _loosely(level)
                alias = {"m": "male", "f": "female"}.get(key, key) if sexes else key
                if alias in lexicon.SAME_LEVEL:
                    pattern = lexicon.SAME_LEVEL[alias]
                elif len(key) < 2 or key in lexicon.KEYWORDS or not re.search(r"[^\W\d]", key):
                    continue
                elif key.split()[0] in folded:
                    pattern = r"[\s_-]*".join(map(re.escape, key.split())) + "s?"
                else:
                    continue
                if key not in seen:
                    seen.add(key)
                    for found in re.finditer(rf"(?<!\w)(?:{pattern})(?!\w)", text, re.I):
                        yield (*found.span(), "$", Token(found[0], None, self._levels(level)))

    def _name_the_rest(self, parts: list[str]) -> Iterator[str]:
        """Nouns for the rows; and words that are a part of just one column's name."""
        last = None
        for n, word in enumerate(parts):
            noun, folded = singular(word.lower()), word.lower()
            around = " ".join(parts[max(0, n - 1) : n + 2])
            is_noun = noun in lexicon.ROWS or (noun == "order" and not _RESERVED.search(around))
            if not word.isalpha() or (folded in lexicon.KEYWORDS and not is_noun):
                last = None
                yield word
                continue
            ids = [column for column in self.columns if _is_id_of(column, noun)]
            matches = self._partly(word) or self._by_sense(noun)
            if ids or (
                self._names_rows(noun) and (noun in names.PEOPLE | lexicon.ROWS or not matches)
            ):
                last = None
                yield (
                    word
                    if folded in ("one", "line")
                    else self.symbol(
                        "#", Token(word, min(ids, key=lambda c: c.type != "id", default=None))
                    )
                )
            elif last and last in matches:  # "spending score"
                continue
            elif len(matches) == 1:
                last = matches[0]
                self.readings.append(f"{word!r} was read as the column {last.name}.")
                yield self.symbol("@", Token(word, last))
            else:
                last = None
                yield word

    def _partly(self, word: str) -> list[Variable]:
        noun = singular(word.lower())
        forms = {noun, re.sub("(?<=....)(er|ing)$", "", noun)}  # spend, spender, spending
        return [c for c in self.columns if len(noun) > 1 and forms & set(names.nouns(c.name))]

    def _by_sense(self, noun: str) -> list[Variable]:
        money = (names.TOTALS - {"total", "paid"}) | {"spending"}
        same = next(
            (group for group in (money, frozenset({"sex", "gender"})) if noun in group), None
        )
        return [column for column in self.columns if same and names.mentions(column.name, same)]

    def _names_rows(self, noun: str) -> bool:
        """In a table of customers, "clients" are its rows, and "orders" are not."""
        keys = [column.name for column in self.columns if column.type == "id" and column.unique]
        told = [kind for kind in _SUBJECTS if any(names.mentions(key, kind) for key in keys)]
        return noun in self._own_nouns or any(noun in kind for kind in told or _SUBJECTS)


def _whole(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:{pattern})(?!\S)", re.I)


def _loosely(level: str) -> str:
    return " ".join(re.split(r"[\s_]+|(?<=\w)-(?=\w)", level.lower())).strip()


def _plain(text: str) -> list[str]:
    for pattern, replacement in lexicon.SPELLINGS.items():
        text = re.sub(pattern, replacement, text, flags=re.I)
    for number, month in enumerate(lexicon.MONTHS, start=1):
        name = rf"\b(?:{month}|{month[:3]})\.?"
        text = re.sub(
            rf"{name} (\d\d?),? (\d{{4}})\b",
            lambda m, n=number: f"{m[2]}-{n:02}-{m[1]:0>2}",
            text,
            flags=re.I,
        )  # type: ignore[misc]
        text = re.sub(
            rf"\b(\d\d?) {name},? (\d{{4}})\b",
            lambda m, n=number: f"{m[2]}-{n:02}-{m[1]:0>2}",
            text,
            flags=re.I,
        )  # type: ignore[misc]
        text = re.sub(rf"{name},? (\d{{4}})\b", rf"\1-{number:02}", text, flags=re.I)
    found = (word for word in _TOKEN.findall(text) if word not in ("a", "an", "the", "The"))
    return [str(lexicon.NUMERALS.get(word.lower(), word)) for word in found]


def _column_pattern(column: Variable, exact: bool) -> str:
    bare = re.sub(r"\s*[(\[].*", "", column.name) if not exact else ""
    parts = words(bare)
    if exact or not parts:
        return rf"(?<!\w){re.escape(column.name)}(?!\w)"
    if column.yes and len(parts) > 1 and parts[0] in ("is", "has"):
        parts = parts[1:]
    last = parts[-1]
    endings = {last, singular(last), plural(last)} if len(last) > 2 else {last}
    if column.yes and len(stem := re.sub("e?d?$", "", last)) > 3:  # churn, churned, churners
        endings |= {stem + ending for ending in ("", "e", "ed", "er", "ers", "ing")}
    spelled = r"[\s_./-]*".join(
        [*map(re.escape, parts[:-1]), f"(?:{'|'.join(map(re.escape, sorted(endings)))})"]
    )
    return rf"(?<!\w){spelled}(?!\w)"


def _is_ours(found: re.Match[str], text: str) -> bool:
    """Whether a column's name stands here as a word of the request's own."""
    word, before, after = found[0].lower(), text[: found.start()].lower(), text[found.end() :]
    if word == "a":
        return not re.match(r" ?($|[,<>=]|(against|vs|by|and|is|from)\b)", after)
    opens = re.search(r"(^|\b(please|you|now|also|to|and|let's) )$", before)
    takes_object = re.match(r" (the|th[eo]se|this|them|it|my|our|all)\b", after)
    commands = (
        opens
        and word in lexicon.COMMANDS
        and (takes_object or not (before or re.match(" (by|vs|against|is) ", after)))
    )
    return bool(commands) or word in _GRAMMAR or word.isdecimal()


def _is_id_of(column: Variable, noun: str) -> bool:
    nouns = ["customer" if part == "cust" else part for part in names.nouns(column.name)]
    return len(nouns) == 2 and nouns[0] == noun and nouns[1] in names.KEY_WORDS | {"name"}
