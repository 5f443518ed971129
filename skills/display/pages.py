"""What every HTML page shares: escaping, the style sheet, colours and inline pictures."""

from base64 import b64encode
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

COLOURS = (
    "#2f6fb5 #d9731a #2e8b57 #c2413b #7d5bb5 #8a5a44 #c9569b #5f6b76 #8f8f12 #1497a6 #1b3a6b "
    "#a04a00"
).split()


@cache
def templates(folder: Path) -> Environment:
    """The templates in `folder`. They can include page.css."""
    return Environment(
        loader=FileSystemLoader([folder, Path(__file__).parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def data_uri(picture: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{b64encode(picture).decode()}"
