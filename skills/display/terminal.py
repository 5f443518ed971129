"""The terminal. Users' text is never read as markup or as control codes."""

import re

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def plain(text: object, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", str(text)), style)


def say(text: object, style: str = "", error: bool = False) -> None:
    """Print one line, unbroken, so that paths can be copied and messages searched."""
    Console(stderr=error).print(plain(text, style), soft_wrap=True)


def grid(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table
