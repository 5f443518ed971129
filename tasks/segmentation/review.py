"""A reviewer's decision. The form, the terminal and automatic approval all give this one object."""

from collections.abc import Mapping
from typing import Literal

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.choices import MAX_K
from segmentry.skills.segmentation.personas.naming import name_key

Action = Literal[
    "approve", "rename", "merge", "split", "change_k", "recluster", "reselect_features", "reject"
]
Reviewer = Literal["auto", "terminal", "form", "command"]
MAX_NAME = 80


class Refused(InputError):
    """A decision that cannot be carried out. The candidate stays as it was."""


class Decision(Frozen):
    action: Action
    by: Reviewer
    feedback: str = ""
    segment: int | None = None
    merge_with: int | None = None
    name: str = ""
    k: int | None = None

    def problem(self, names: Mapping[int, str], entities: int, algorithm: str | None) -> str | None:
        """Why this cannot be carried out on these segments, or None."""
        numbers = ", ".join(map(str, names))
        if self.action in ("rename", "merge") and self.segment not in names:
            return f"To {self.action}, choose a segment: {numbers}."
        if self.action == "merge" and (
            self.merge_with not in names or self.merge_with == self.segment
        ):
            return f"Choose a second, different segment to merge with: {numbers}."
        if self.action == "merge" and len(names) == 2:
            return "Merging the last two segments would leave one. Reject the run instead."
        if self.action == "rename" and not self.name.strip():
            return "To rename, give the new name."
        if self.action in ("rename", "merge") and self.name.strip():
            edited = {self.segment, self.merge_with if self.action == "merge" else None}
            others = {name_key(name) for segment, name in names.items() if segment not in edited}
            if name_key(self.name) in others or len(self.name) > MAX_NAME:
                return f"Give a name of up to {MAX_NAME} characters that no other persona has."
        most = min(MAX_K, entities // 2)
        if self.action == "change_k" and not (2 <= (self.k or 0) <= most and self.k != len(names)):
            return f"Give a k from 2 to {most}, other than the present {len(names)}."
        if self.action == "change_k" and algorithm == "dbscan":
            return "DBSCAN finds its own number of segments. Merge two, or recluster."
        # Approving would silently lose an edit that was filled in beside it.
        if self.action == "approve" and (
            self.name.strip() or self.k or self.merge_with is not None
        ):
            return (
                "An edit was filled in, but the action is approve. Choose the edit's action first."
            )
        return None

    def in_words(self) -> str:
        details = {
            "rename": f" segment {self.segment} to {self.name!r}",
            "merge": f" segments {self.segment} and {self.merge_with}",
            "change_k": f" to {self.k}",
        }
        feedback = f" Feedback: {self.feedback}" if self.feedback else ""
        return f"{self.action.replace('_', ' ')}{details.get(self.action, '')}.{feedback}"
