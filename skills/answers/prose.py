"""Checks on the words of a report: where its numbers come from, and what paths it shows."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_NUMBER = re.compile(r"(?<![\w.])[-−]?\d+(?:,\d{3})*(?:\.\d+)?(?:e-?\d+)?")
_IN_WORDS = re.compile(
    r"\b(two|three|four|five|six|seven|eight|nine|ten|\w+teen|twenty|thirty|forty|fifty|hundreds?"
    r"|thousands?|millions?|dozens?|twice|double|triple|half|third|quarter of)\b",
    re.I,
)
_PATH = re.compile(r"(?<![\w:/.])(?:sqlite:///)?~?(?:/[^\s/`'\",;|]+){2,}")


def untraceable(prose: str, facts: str) -> list[str]:
    """The numbers in `prose` that are neither in `facts` nor one of theirs rounded."""
    known = [_value(text) for text in _NUMBER.findall(facts)]
    stray = [word for word in _IN_WORDS.findall(prose) if word.lower() not in facts.lower()]
    for found in _NUMBER.finditer(prose):
        decimals = len(found[0].partition(".")[2])
        scales = (1, 100) if re.match(r" ?(%|percent)", prose[found.end() :]) else (1,)
        said, room = _value(found[0]), 0.5001 * 10**-decimals
        if not any(abs(fact * scale - said) <= room for fact in known for scale in scales):
            stray.append(found[0])
    return stray


def _value(text: str) -> float:
    return float(text.replace(",", "").replace("−", "-"))


def masked(text: str, given: Iterable[str] = ()) -> str:
    """Keep only the last part of each local path. A cell such as /shop/cart is none, and stays."""
    deep = (path for path in given if len(Path(path).parts) > 2)
    for path in sorted(deep, key=len, reverse=True):
        text = text.replace(path, Path(path).name)

    def shortened(found: re.Match[str]) -> str:
        path = Path(found[0].removeprefix("sqlite:///").replace("\\", ""))
        with suppress(OSError, RuntimeError):
            path, name = path.expanduser(), path.name.rstrip(".:)?!") or "?"
            if path.parent.is_dir() and path.with_name(name).exists():
                return found[0].rsplit("/", 1)[1]
        return found[0]

    return _PATH.sub(shortened, text)
