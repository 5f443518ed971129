"""Errors that the user can cure, as opposed to faults of ours."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib.util import find_spec


class InputError(ValueError):
    """The data, an option or a request cannot be used. The message names the cause and the cure."""


class UnclearInput(InputError):
    """An input error that one setting settles, so that a person can be asked for its value."""

    def __init__(self, message: str, setting: str = "", candidates: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.setting = setting
        self.candidates = list(candidates)


class NoRows(InputError):
    """A source is empty, which a related table may be."""


class StoreError(InputError):
    """A bucket failed us. The work that was done is worth keeping for the next try."""


class NotUnderstood(InputError):
    """A request that the rules cannot read. A language model may still be able to."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Say how to install an optional part, without importing it."""
    if not all(map(find_spec, modules)):
        raise InputError(
            f"{purpose} needs the extra {extra!r}. In Segmentry's folder: pip install '.[{extra}]'"
        )


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote a few names for a message."""
    quoted = [repr(str(name)[:60]) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def nearest(wanted: str, known: Sequence[str]) -> str:
    """Return a sentence that offers the known names most like `wanted`."""
    by_folded = {name.casefold(): name for name in known}
    close = [
        by_folded[name] for name in get_close_matches(wanted.casefold(), by_folded, cutoff=0.5)
    ]
    return f"Did you mean {listing(close)}?" if close else f"Choose from {listing(known, 20)}."
