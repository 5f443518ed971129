"""The six questions that `segmentry run` asks on a terminal. Nothing else is ever read from."""

import sys
from typing import Any

from rich.prompt import Prompt

from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.choices import MAX_K

VAGUE_BELOW = 20  # characters of a purpose


def on_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


def ask(question: str, default: object = None, choices: list[str] | None = None) -> str:
    from rich.text import Text

    answer = Prompt.ask(
        Text(question), default=str(default or ""), show_default=bool(default), choices=choices
    )
    return answer.strip()


def interview(given: dict[str, Any]) -> dict[str, Any]:
    """Fill in the user's intent. What options or a YAML file gave is offered as the default."""
    answers = dict(given)
    try:
        answers["entity"] = ask(
            "1/6 What are you segmenting (customers, devices, ...)?", given.get("entity")
        )
        purpose = ask("2/6 What will the segments be used for?", given.get("purpose"))
        if len(purpose) < VAGUE_BELOW:
            more = ask("    Can you say more? Which decision will they change?")
            purpose = ": ".join(filter(None, [purpose, more]))
        answers["purpose"] = purpose
        while not answers.get("data"):
            answers["data"] = ask(
                "3/6 Where is the data (a file, a folder or a database URL)?"
            ).strip("'\"")
        answers["constraints"] = ask(
            "4/6 Any constraints, such as 'ignore gender'?", given.get("constraints")
        )
        while True:
            k = ask("5/6 How many segments? (Enter: as the data shows)", given.get("k"))
            if not k or (k.isdecimal() and 2 <= int(k) <= MAX_K):
                break
            print(f"    Give a whole number from 2 to {MAX_K}, or nothing.")
        answers["k"] = int(k) if k else None
        wanted = ask("6/6 Must any kinds of segment appear? (Commas between; Enter: none)")
        answers["must_have"] = [
            kind.strip() for kind in wanted.split(",") if kind.strip()
        ] or given.get("must_have")
    except EOFError:
        if not answers.get("data"):
            raise InputError("No data was given. Run: segmentry run DATA") from None
    return {name: value for name, value in answers.items() if value not in ("", None)}
