"""An answer's answer.json."""

from pathlib import Path
from typing import Any, Literal

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.storage.files import read_json

FORMAT_VERSION = 1
ANSWER = "answer.json"
Status = Literal["answered", "empty", "capped", "stopped"]


class Answer(Frozen):
    """The content of answer.json, and the folder that it is in."""

    format_version: int = FORMAT_VERSION
    folder: Path
    request: str
    status: Status
    answer: str  # Markdown
    route: list[str]
    artifacts: dict[str, str]  # paths in the folder
    metrics: dict[str, Any]
    warnings: list[str]
    steps: list[dict[str, Any]]  # the trace of decisions, which is also what a replay repeats
    sources: dict[str, Any]
    continues_thread: bool
    llm_usage: dict[str, Any]


def open_answer(folder: Path) -> Answer:
    try:
        stored = read_json(folder / ANSWER)
        if stored["format_version"] <= FORMAT_VERSION:
            return Answer.model_validate(stored | {"folder": folder})
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} has no readable {ANSWER}. Give an answer's folder.") from error
    raise InputError(f"{folder} was written by a later Segmentry. Upgrade it.")
