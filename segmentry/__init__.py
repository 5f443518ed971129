"""Turn an event log or a table into named, checked segments.

The public interface is the names in `__all__`, the `segmentry` command and the flows' parameters.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from segmentry.api import (
        ask,
        campaign,
        erase,
        explore,
        export,
        measure,
        prune,
        revise,
        rollback,
        score,
        segment,
    )
    from segmentry.estimator import Segmenter
    from segmentry.skills.errors import InputError
    from segmentry.tasks.settings import Settings

__all__ = [
    "InputError",
    "Segmenter",
    "Settings",
    "ask",
    "campaign",
    "erase",
    "explore",
    "export",
    "measure",
    "prune",
    "revise",
    "rollback",
    "score",
    "segment",
]
_HOMES = {
    "InputError": "skills.errors",
    "Segmenter": "estimator",
    "Settings": "tasks.settings",
    "ask": "api",
    "campaign": "api",
    "erase": "api",
    "prune": "api",
    "explore": "api",
    "measure": "api",
    "export": "api",
    "revise": "api",
    "rollback": "api",
    "score": "api",
    "segment": "api",
}


def __getattr__(name: str) -> Any:
    """Import on first use: the libraries behind these take seconds to load."""
    if name not in _HOMES:
        raise AttributeError(f"module 'segmentry' has no attribute {name!r}")
    return getattr(import_module(f"segmentry.{_HOMES[name]}"), name)
