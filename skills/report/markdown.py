"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

_SPECIAL = re.compile(r"[\\`*_\[\]|~#!]|(?<=\w)[:@](?=\S*[a-zA-Z/])|(?<=www)\.")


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
