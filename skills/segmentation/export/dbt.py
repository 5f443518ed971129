"""A run's query as a dbt model, with its docs and tests."""

import re
import secrets
from collections.abc import Mapping
from pathlib import Path

import yaml
from sqlglot import exp

from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.export.query import HEADING
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.storage.files import write_whole

MODEL = "segments"
_CALL = re.compile(r"""(ref|source)\( *(['"])[\w-]+\2 *(, *(['"])[\w-]+\4 *)?\)""")


def markers_for(sources: Mapping[str, str]) -> dict[str, tuple[exp.Table, str]]:
    """For each source that is ref('x') or source('a', 'b'), a table to stand in its place."""
    return {
        name: (exp.table_(f"dbt_{secrets.token_hex(8)}"), call)
        for name, call in sources.items()
        if _CALL.fullmatch(call)
    }


def _inert(text: str) -> str:
    """Jinja must take nothing of the data's for a command."""
    return text.replace("{", "{{ '{' }}")


def write_model(
    folder: Path, run: StoredRun, query: str, markers: Mapping[str, tuple[exp.Table, str]]
) -> list[Path]:
    """In a project's own folder, the files go under models/. Only ours are replaced."""
    query = _inert(query)
    for table, call in markers.values():
        query = query.replace(table.name, f"{{{{ {call} }}}}")
    folder = folder / "models" if (folder / "dbt_project.yml").exists() else folder
    docs = yaml.safe_dump(_docs(run), sort_keys=False, allow_unicode=True)
    files = {
        folder / f"{MODEL}.sql": query,
        folder / f"{MODEL}.yml": f"# {HEADING}.\n{docs}",
    }
    for path in files:
        if path.exists() and HEADING.encode() not in path.read_bytes()[:100]:
            raise InputError(f"{path} is not ours, and stays. Give --dbt another folder.")
    for path, text in files.items():
        write_whole(path, text.encode())
    return list(files)


def _docs(run: StoredRun) -> dict[str, object]:
    personas = "\n".join(f"- {n}, {p.name}: {p.description}" for n, p in run.personas.items())
    known = {"accepted_values": {"arguments": {"values": list(run.personas), "quote": False}}}
    columns = [
        ("entity", "The id, as text.", ["unique", "not_null"]),
        (
            "segment",
            f"The segment's number, which a refit keeps.\n\n{personas}",
            ["not_null", known],
        ),
        ("persona", "The segment's name.", ["not_null"]),
    ]
    about = f"The segment of each of the {run.result['entities']}, by the run {run.folder.name}."
    model = {
        "name": MODEL,
        "description": _inert(f"{about} {run.result['verdict']}"),
        "config": {"materialized": "table"},
        "columns": [
            {"name": name, "description": _inert(text), "data_tests": tests}
            for name, text, tests in columns
        ],
    }
    return {"version": 2, "models": [model]}
