"""The English words behind the reader's guesses, which are all in vocabulary.yaml."""

from functools import cache
from importlib.resources import files
from typing import Any

import yaml

VOCABULARY: dict[str, Any] = yaml.load(
    files(__package__).joinpath("vocabulary.yaml").read_bytes(), yaml.BaseLoader
)


@cache
def known(entry: str) -> frozenset[str]:
    """An entry's words, or its phrases if it is a list."""
    found = VOCABULARY[entry]
    return frozenset(found.split() if isinstance(found, str) else found)
