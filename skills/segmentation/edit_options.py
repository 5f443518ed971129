"""The edits that a person can ask of a run, as options."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from segmentry.skills.options import Names, Options, Text, option


def _as_pairs(value: Any) -> Any:
    """A mapping from Python or YAML, as KEY=VALUE."""
    if isinstance(value, Mapping):
        return [f"{key}={'' if own is None else own}" for key, own in value.items()]
    return value


def _as_groups(value: Any) -> Any:
    """Some numbers are one group, and several lists are a group each."""
    if not isinstance(value, list | tuple):
        return value
    groups = [value] if value and all(isinstance(n, int) for n in value) else value
    return [" ".join(map(str, own)) if isinstance(own, list | tuple) else own for own in groups]


Pairs = Annotated[Names, BeforeValidator(_as_pairs)]


class Edits(Options):
    solution: int | None = option(
        None, "Edits", "Take this one of the run's solutions. Its own is number 0.", ge=0
    )
    merge: Annotated[Names, BeforeValidator(_as_groups)] = option(
        [], "Edits", "The numbers of the segments to merge, as in 1 2."
    )
    split: Pairs = option([], "Edits", "Split segment N in two. N=3 splits it in three.")
    rule: Pairs = option(
        [], "Edits", "NAME=CONDITION: a segment of those who meet it. The first match wins."
    )
    rename: Pairs = option([], "Edits", "N=NAME: rename segment N.")
    k: int | None = option(None, "Edits", "Search again, for this many segments.")
    view: Text = option(None, "Edits", "Search again, in this view or column.")
    recluster: bool = option(False, "Edits", "Cluster again.")
    reselect: bool = option(False, "Edits", "Select features again.")
    feedback: Text = option(None, "Edits", "Why, or what to change.")
    approve: bool = option(False, "Edits", "Approve the result, even if it failed a check.")
