"""Find the files that a request names."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path

import pandas as pd

from segmentry.skills.errors import InputError
from segmentry.skills.reading.choices import MICROSCOPY_ENDING
from segmentry.skills.reading.sources import DATA_SUFFIXES
from segmentry.skills.stores import is_database

_TABLE_ENDING = "csv|tsv|txt|parquet|pq|jsonl?|ndjson|xlsx?|xlsm|ods|gz|zip|bz2|xz|z?sav|dta"
FILE = rf"(?:{_TABLE_ENDING}|pdf|{MICROSCOPY_ENDING})"
LISTED_SUFFIXES = DATA_SUFFIXES | {".xls", ".ods", ".json", ".zip"}
MAX_LISTED = 2_000
_QUOTED = re.compile(r"""(?<!\w)["'`]([^"'`]+)["'`](?!\w)""")
_NOT_DATA = {"node_modules", "venv", "outputs", "site-packages"}


def paths_in(text: str, data: str | None = None) -> list[str]:
    """Words that name a file or a folder: here, or beside the data. A missing file is kept too."""
    quoted = _QUOTED.findall(text)
    bare = [word.strip(",;:?!()").rstrip(".") for word in _QUOTED.sub(" ", text).split()]
    folders = re.findall(r"(\S+) (?:folder|directory)\b", text, re.I)
    homes = [Path(), home_of(data)]
    found = []
    for word in filter(None, [*quoted, *bare]):
        is_file = re.search(rf"[^.]\.{FILE}$", word, re.I)
        if (is_file or re.search(r"\w/|/\w", word) or word in folders) and len(word) < 250:
            places = (home / os.path.expanduser(word) for home in homes)  # noqa: PTH111
            place = next((str(p) for p in places if p.exists()), word if is_file else None)
            found += [place] if place else []
    return list(dict.fromkeys(found))


def home_of(data: str | None) -> Path:
    if data is None or is_database(data):
        return Path()
    return Path(data) if Path(data).is_dir() else Path(data).parent


def data_files(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(f for f in set(folders) - _NOT_DATA if not f.startswith((".", "_")))
        paths = (Path(parent, name) for name in sorted(files) if not name.startswith("."))
        yield from (p for p in paths if p.suffix.lower() in LISTED_SUFFIXES and p.is_file())


def listing_of(folder: Path, words: list[str]) -> pd.DataFrame:
    """The data files under a folder whose paths hold all of `words`."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name one, or give it as --data.")
    named = ((path.relative_to(folder).as_posix(), path) for path in data_files(folder))
    fitting = (
        (name, p.stat()) for name, p in named if all(w.lower() in name.lower() for w in words)
    )
    rows = [
        (name, round(stat.st_size / 1e6, 3), datetime.fromtimestamp(int(stat.st_mtime)))
        for name, stat in islice(fitting, MAX_LISTED)
    ]
    return pd.DataFrame(rows, columns=["file", "megabytes", "modified"])


def origin_of(source: str) -> str:
    """Changes when a file does. Empty for anything but one file."""
    path = Path(source).expanduser()
    stat = path.stat() if path.is_file() else None
    return f"{path.name} {stat.st_size} {stat.st_mtime_ns}" if stat else ""
