"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

# An underscore inside a word is no markup, and column names are full of them.
_SPECIAL = re.compile(
    r"[\\`*|~#]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])|(?<=\w)[:@](?=\S*[a-zA-Z/])|(?<=www)\."
)


def escape(text: object) -> str:
    """Disarm markup, HTML and automatic links, and keep to one line."""
    plain = (
        " ".join(str(text).split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    )
    return _SPECIAL.sub(lambda match: "\\" + match.group(), plain)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [[escape(cell) for cell in header], ["---"] * len(header)]
    lines += [[escape(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def code(text: str, language: str = "") -> str:
    """A block that nothing in it can end early."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {escape(line)}" for line in lines)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
