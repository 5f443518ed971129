"""A request, with the data's own words turned into symbols that patterns can take.

"Average monthly charges by contract for women" becomes `Average @n0 by @c1 for $2`. A rule takes
the parts that it understands.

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
from collections.abc import Callable, Iterator
from typing import Self

from segmentry.skills.errors import NotUnderstood
from segmentry.skills.reading.table import Column
from segmentry.skills.team.analysis.derived import Derived
from segmentry.skills.team.requests.tagging import Token

COLUMN, LEVEL, NOUN, PATH, ANY = r"@\w+", r"\$\d+", r"#\d+", r"~\d+", r"[^\s,|]+"
CONDITION = r"\?\d+"
Found = re.Match[str]
AND = r"(?:, and|and|,)"
COLUMNS = rf"{COLUMN}(?: {AND} {COLUMN})*"


class Symbols:
    def __init__(self) -> None:
        self.text, self.tokens = "", list[Token]()
        self.readings: list[str] = []  # words that were taken for a column of another name

    def piece(self, text: str) -> Self:
        """Some of its symbols, to be read apart."""
        piece = copy.copy(self)
        piece.text = text
        return piece

    def __getitem__(self, symbol: str) -> Token:
        """A word that is no symbol stands for itself."""
        found = re.fullmatch(r"(?:@[a-z]|[$#'~])(\d+)", symbol)
        return self.tokens[int(found[1])] if found else Token(symbol)

    def symbol(self, mark: str, token: Token) -> str:
        if mark == "@" and token.column:
            self.explain(token.column)
            kinds = {"number": "n", "category": "c", "time": "t"}
            mark += "f" if token.column.yes else kinds.get(token.column.type, "i")
        self.tokens.append(token)
        return f"{mark}{len(self.tokens) - 1}"

    def explain(self, column: Column) -> None:
        """Tell the user of a column that is used, if it is not as their file has it."""
        notes = [column.reading] if isinstance(column, Derived) else []
        if column.looked_up:
            notes.append(f"{column.name} is looked up in {column.looked_up}, for each row.")
        if column.filled:
            notes.append(f"{column.filled:,} value(s) of {column.name} are the cleaner's fillings.")
        self.readings += [note for note in notes if note not in self.readings]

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


def _whole(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:{pattern})(?!\S)", re.I)
