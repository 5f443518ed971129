"""Read a dictionary from YAML, a dbt schema.yml or a codebook; and write one as YAML."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args

import yaml
from pydantic import ValidationError

from segmentry.skills.errors import InputError, listing, nearest
from segmentry.skills.reading import names
from segmentry.skills.reading.dictionary.entries import (
    FILE,
    ColumnEntry,
    Dictionary,
    Entry,
    Role,
    TableEntry,
    number_in,
)
from segmentry.skills.reading.vocabulary import VOCABULARY

MAX_BYTES = 5_000_000
LONGEST_LABEL = 120
_DBT = ("models", "seeds", "snapshots", "sources")
_CODE = r"(?:^|[,;|(\n:.]\s*|\s+)(-?\d+|[A-Z]\w{0,9})\s*=\s*|(?:^|[;|\n]\s*)(-?\d+)\s*[:,.)]?\s+"


class _Loader(yaml.BaseLoader):
    """Every value is text, so that the level `no` and the country `NO` stay what they are."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = Counter(key.value for key, _ in node.value if isinstance(key.value, str))
        if twice := [key for key, count in keys.items() if count > 1]:
            raise yaml.YAMLError(f"{listing(twice)} stands twice. Join the two entries")
        found = super().construct_mapping(node, deep)
        return {key: value for key, value in found.items() if value not in ("", "~", "null")}


def parse_yaml(content: str | bytes, origin: str) -> tuple[Dictionary, bool]:
    """Also return whether it is a dbt file, which may speak of other tables too."""
    try:
        found = yaml.load(content, _Loader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(
            f"{origin} is not valid YAML in UTF-8: {' '.join(str(error).split())}."
        ) from None
    if not isinstance(found, dict):
        raise InputError(f"{origin} must have the keys 'tables' and 'columns', or be a dbt file.")
    if is_dbt := any(kind in found for kind in _DBT):
        try:
            found = {"columns": dict(_dbt_columns(found))}
        except (AttributeError, KeyError, TypeError):
            raise InputError(f"{origin} is no valid dbt file. Check it with 'dbt parse'.") from None
    return _validated(found, origin), is_dbt


def _validated(found: Mapping[str, Any], origin: str) -> Dictionary:
    try:
        return Dictionary.model_validate(found).said_by(FILE)
    except ValidationError as error:
        problems = []
        for problem in error.errors()[:5]:
            *path, key = map(str, problem["loc"])
            models: dict[str, Any] = {"tables": TableEntry, "columns": ColumnEntry}
            model = models[path[0]] if path else Dictionary
            where = f"{origin}, under {': '.join(path)}" if path else origin
            if problem["type"] == "extra_forbidden":
                problems.append(f"{where}: no key {key!r}. {nearest(key, [*model.model_fields])}")
            elif key == "role":
                role = str(problem["input"])[:60]
                problems.append(f"{where}: no role {role!r}. {nearest(role, get_args(Role))}")
            else:
                wrong = "Give keys and values, as in {label: age}" if path else problem["msg"]
                wrong = wrong if problem["type"] == "model_type" else problem["msg"]
                problems.append(f"{where}: {key}: {wrong}.")
        raise InputError(" ".join(problems)) from None


def _dbt_columns(schema: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """A column's description, and any keys under its `meta: segmentry`."""
    for node in (node for kind in _DBT for node in schema.get(kind, [])):
        for table in node.get("tables", [node]):
            for column in table.get("columns", []):
                meta = column.get("meta", {}) | column.get("config", {}).get("meta", {})
                text = column.get("description", "")
                described = {} if "{{" in text else from_description(text).said
                yield f"{table['name']}.{column['name']}", described | meta.get("segmentry", {})


def from_description(text: str) -> ColumnEntry:
    """'Marital status: 1 = single, 2 = married' has a label and two levels."""
    before, levels = _levels_in(text)
    first = re.split(r"(?<=[a-z)])[.;:]\s|\n\s*\n", before.strip())[0].strip(" .:;(-")
    label = textwrap.shorten(first, LONGEST_LABEL, placeholder="")
    label = re.sub(r"^(The|An?) (?=\w)", "", label)
    if label[1:2].islower() and label[0] != "I":
        label = label[0].lower() + label[1:]
    return ColumnEntry(label=label or None, levels=levels or None)


def _levels_in(text: str) -> tuple[str, dict[str, str]]:
    before, *rest = re.split(_CODE, text)
    codes = [one or other for one, other in zip(rest[::3], rest[1::3], strict=True)]
    said = [words.strip(" ,;.)'\"\n") for words in rest[2::3]]
    return (before, dict(zip(codes, said, strict=True))) if codes[1:] and all(said) else (text, {})


def parse_codebook(header: Sequence[str], rows: Sequence[Sequence[Any]], origin: str) -> Dictionary:
    """It has a row for each column, or one for each code."""
    headings, parts = [" ".join(names.nouns(heading)) for heading in header], VOCABULARY["codebook"]
    at = {
        part: next((headings.index(word) for word in known if word in headings), None)
        for part, known in parts.items()
    }
    if at["words"] is None and at["code"] is not None:
        repeats = at["column"] is not None and len({r[at["column"]] for r in rows}) < len(rows)
        if repeats:  # the only label is then the code's
            at["words"], at["label"] = at["label"], None
    if at["code"] is None or at["words"] is None:
        at["code"] = at["words"] = None
    else:
        at["levels"] = None
    if at["column"] is None or {*at.values()} == {None, at["column"]}:
        raise InputError(
            f"{origin} is no codebook: its headings are {listing(header)}. It needs 'column', and "
            "'label' or 'levels', or both 'code' and 'meaning'. A dictionary's name ends in .yaml."
        )
    columns: dict[str, dict[str, Any]] = {}
    name = ""
    for row in rows:
        cells = {part: str(row[n] or "").strip() for part, n in at.items() if n is not None}
        if cells["column"]:  # a sheet leaves it blank below a column's first code
            name = ".".join(filter(None, [cells.get("table"), cells["column"]]))
        entry = columns.setdefault(name, {})
        entry |= from_description(cells.get("label", "")).said | entry
        entry |= {key: cells[key] for key in ("unit", "role") if cells.get(key)}
        levels = _levels_in(cells.get("levels", ""))[1]
        if cells.get("code") and cells.get("words"):
            levels = {cells["code"]: cells["words"]}
        if levels:
            entry["levels"] = entry.get("levels", {}) | levels
        if cells.get("missing"):
            entry["missing"] = re.split(r"\s*[,;|]\s*", cells["missing"])
    columns.pop("", None)
    return _validated({"columns": columns}, origin)


def line_of(dictionary: Dictionary) -> str:
    """All of it on one line, which `--dictionary` takes as it takes a file."""
    parts = _parts(dictionary).items()
    return _flow({part: {n: e.said for n, e in own.items()} for part, own in parts if own})


def _parts(dictionary: Dictionary) -> dict[str, Mapping[str, Entry]]:
    return {"tables": dictionary.tables, "columns": dictionary.columns}


def as_yaml(dictionary: Dictionary, heading: Sequence[str], notes: Mapping[str, str]) -> str:
    """A line for each entry. `heading` and the `notes` on columns become comments."""
    lines = [f"# {line}".rstrip() for text in heading for line in text.splitlines() or [""]]
    for part, entries in _parts(dictionary).items():
        lines.append(f"{part}:")
        for name, entry in entries.items():
            said = entry.said | ({"by": entry.by} if entry.by and entry.said else {})
            note = " ".join(notes.get(name, "").split()) if part == "columns" else ""
            lines.append(f"  {_flow(name)}: {_flow(said)}" + (f"  # {note}" if note else ""))
    return "\n".join(lines) + "\n"


def _flow(value: Any) -> str:
    """YAML that any parser reads as text, with no more quotes than that takes."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_flow(k)}: {_flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, tuple | list):
        return _flow(value[0]) if len(value) == 1 else f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, str) and re.fullmatch(r"-?\w[\w .]*(?<! )", value):
        is_number = number_in(value) is not None and str(yaml.safe_load(value)) == value
        if is_number or isinstance(yaml.safe_load(value), str):
            return value
    return json.dumps(value, ensure_ascii=False)
