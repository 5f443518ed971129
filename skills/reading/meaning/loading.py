"""All that --dictionary was given, as one dictionary; and whether its names are the data's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from segmentry.skills.errors import InputError, listing, nearest
from segmentry.skills.reading import sources, sql
from segmentry.skills.reading.choices import is_line
from segmentry.skills.reading.dictionary.entries import Dictionary, fits, layered
from segmentry.skills.reading.dictionary.files import MAX_BYTES, parse_codebook, parse_yaml
from segmentry.skills.reading.table import Hints
from segmentry.skills.stores import downloaded


@dataclass(frozen=True)
class Part:
    dictionary: Dictionary
    origin: str
    exact: bool  # a codebook or a dbt file may also list what this export leaves out


@dataclass
class Given:
    parts: list[Part] = field(default_factory=list)  # each overrules those before it
    inherited: Dictionary = field(default_factory=Dictionary)
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.dictionary = layered([self.inherited, *(part.dictionary for part in self.parts)])

    def of_table(self, names: Sequence[str], columns: Sequence[str]) -> Dictionary:
        """Each part by itself, so that a later one overrules however it spells a name."""
        parts = [self.inherited, *(part.dictionary for part in self.parts)]
        return layered(part.of_table(names, columns) for part in parts)

    def check(self, tables: Collection[str], columns: Collection[str], unread: list[str]) -> None:
        """`columns` has every spelling of every column. The `unread` tables may have any."""
        spellings = {name.casefold() for name in columns}
        known = {name.casefold() for name in tables}
        unknowable = tuple(f"{name.casefold()}." for name in unread)
        for part in self.parts:
            for name in (name for name in part.dictionary.tables if name.casefold() not in known):
                raise InputError(
                    f"{part.origin} speaks of a table {name!r}, and there is none. "
                    f"{nearest(name, sorted(tables))} The one that you give is always 'data'."
                )
            absent = [
                name
                for name in part.dictionary.columns
                if name.strip().casefold() not in spellings
                and not ("*" in name and any(fits(name.casefold(), own) for own in spellings))
                and not name.casefold().startswith(unknowable)
            ]
            if absent and (part.exact or len(absent) == len(part.dictionary.columns)):
                like = sorted(n for n in columns if ("." in n) == ("." in absent[0]))
                raise InputError(
                    f"{part.origin} speaks of {listing(absent, 3)}, which the data lacks. "
                    f"{nearest(absent[0], like or sorted(columns))}"
                )
            own = [n for n in absent if "." not in n or n.partition(".")[0].casefold() in known]
            if own:
                self.warnings.append(
                    f"{part.origin} lists {listing(own, 4)}, which the data lacks."
                )


def load(db: sql.Connection, entries: Sequence[str], inherited: Dictionary, folder: Path) -> Given:
    """A file takes the place of what the previous run was told. A line only adds to it."""
    parts = [_part(db, entry, folder) for entry in entries if entry != "none"]
    return Given(parts, inherited if all(map(is_line, entries)) else Dictionary())


def _part(db: sql.Connection, entry: str, folder: Path) -> Part:
    if is_line(entry):
        return Part(parse_yaml(entry, "--dictionary")[0], "--dictionary", exact=True)
    path = downloaded(entry)
    if not path.is_file():
        raise InputError(
            f"--dictionary {entry} was not found. Give a file, or YAML in braces. 'segmentry "
            "inspect DATA --draft FILE' writes one to start from."
        )
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over the limit of {MAX_BYTES:,} bytes for a dictionary.")
    if path.suffix.lower() not in sources.DATA_SUFFIXES | {".xls", ".ods"}:
        dictionary, is_dbt = parse_yaml(path.read_bytes(), path.name)
        return Part(dictionary, path.name, exact=not is_dbt)
    raw = sources.open_files(db, [path], Hints(), Path(mkdtemp(dir=folder)), False)
    rows = db.execute(f"FROM {raw.relation}").fetchall()
    return Part(parse_codebook(raw.header, rows, path.name), path.name, exact=False)
