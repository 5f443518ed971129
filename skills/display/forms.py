"""Lay out the JSON schema of some settings, from which Prefect draws a deployment's form."""

import re
from typing import Any

# What people fill in comes first. A group that is not named here comes last.
LEADING = ("request", "data")
GROUPS = (
    "Audience",
    "Intent",
    "Data",
    "Request",
    "Edits",
    "Columns",
    "Review",
    "Output",
    "Reading",
    "Method",
)
_FLAG = re.compile(r"\bsegmentry [a-z]+ (?:[^.\n]|\.(?=\S))*|(?<![\w-])--([a-z][a-z0-9-]*)")


def lay_out(schema: dict[str, Any]) -> None:
    """The form has no headings, so each title names its group. Names and types stay as they are."""
    fields: dict[str, dict[str, Any]] = schema["properties"]
    groups = list(dict.fromkeys([*GROUPS, *(field.get("group") for field in fields.values())]))

    def rank(name: str) -> tuple[int, int]:
        if name in LEADING:
            return 0, LEADING.index(name)
        return 1, groups.index(fields[name].get("group"))

    schema["properties"] = {name: fields[name] for name in sorted(fields, key=rank)}
    for position, (name, field) in enumerate(schema["properties"].items()):
        field["position"], field["title"] = position, _title(name)
        if name not in LEADING and "group" in field:
            field["title"] = f"{field['group']} · {field['title']}"
        field["description"] = with_fields(field.get("description", ""))
        if field.get("default", ...) is None:  # or the form hides the box behind a tab, "None"
            del field["default"]


def with_fields(text: str) -> str:
    """With each flag as the title of its field. A command that is quoted whole keeps its flags."""
    return _FLAG.sub(lambda found: f"“{_title(found[1])}”" if found[1] else found[0], text)


def require_unless(schema: dict[str, Any], usual: str, instead: str) -> None:
    """Give the form two tabs: on the first, `usual` is not marked optional.

    The second requires nothing, so that a deployment's defaults, which have neither, are valid.
    """
    fields = schema["properties"]
    others = {name: field for name, field in fields.items() if name not in (usual, instead)}

    def tab(name: str) -> dict[str, Any]:
        properties = {name: fields[name] | {"title": _title(name), "position": -1}, **others}
        return {"title": _title(name), "type": "object", "properties": properties}

    schema["anyOf"] = [tab(usual) | {"required": [usual]}, tab(instead)]


def _title(name: str) -> str:
    return re.sub("[_-]", " ", name).capitalize()
