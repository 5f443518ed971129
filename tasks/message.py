"""What every agent tells the orchestrator, the log and the Prefect UI."""

from typing import Any, Literal

from segmentry.skills.display.markdown import bullets, escape, table
from segmentry.skills.frozen import Frozen

Status = Literal["success", "warning", "blocked"]
Recommendation = Literal["proceed", "retry", "reselect_features", "recluster", "escalate"]


class Message(Frozen):
    status: Status = "success"
    what_was_done: str
    what_was_not_done: str = ""
    doubts: str = ""
    issues: list[str] = []  # noqa: RUF012
    metrics: dict[str, Any] = {}  # noqa: RUF012
    recommendation: Recommendation = "proceed"
    # The agent's wrapper fills these in.
    agent: str = ""
    decided_by: str = "rule"
    seconds: float = 0
    reused: bool = False  # finished by an earlier run that was interrupted

    def markdown(self) -> str:
        parts = [f"## {self.agent}: {self.status}", escape(self.what_was_done)]
        notes = {"Not done": self.what_was_not_done, "Doubts": self.doubts}
        parts += [f"**{title}.** {escape(text)}" for title, text in notes.items() if text]
        if self.issues:
            parts += ["**Issues**", bullets(self.issues)]
        if self.metrics:
            rows = [(name, _plain(value)) for name, value in self.metrics.items()]
            parts.append(table(["Metric", "Value"], rows))
        parts.append(
            f"Recommends: **{escape(self.recommendation)}**. Decided by: {escape(self.decided_by)}."
        )
        return "\n\n".join(parts)


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_plain(item)}" for key, item in value.items())
    return ", ".join(map(_plain, value)) if isinstance(value, list | tuple) else str(value)


class Result(Frozen):
    """The base of what an agent returns."""

    message: Message

    @property
    def blocked(self) -> bool:
        return self.message.status == "blocked"
