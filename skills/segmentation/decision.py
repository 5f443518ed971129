"""A reviewer's decision. The form, the terminal and automatic approval all give this one object."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from segmentry.skills.errors import InputError, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.choices import MAX_K
from segmentry.skills.segmentation.edit_options import Edits
from segmentry.skills.segmentation.goal import Goal, Wish
from segmentry.skills.segmentation.personas.naming import name_key
from segmentry.skills.words import joined

Action = Literal[
    "approve",
    "rename",
    "merge",
    "split",
    "rule",
    "solution",
    "change_k",
    "switch",
    "recluster",
    "reselect_features",
    "reject",
]
Reviewer = Literal["auto", "terminal", "form", "command", "explorer"]
MAX_NAME = 80
NOT_CARRIED_OUT = "The reviewer's answer was not carried out."
SEARCHING = ("change_k", "switch", "recluster", "reselect_features")  # these find new segments
TAKES = {
    "rename": ("segment", "new name"),
    "merge": ("segment", "merge with", "new name"),
    "split": ("segment", "number of segments"),
    "rule": ("rule",),
    "solution": ("solution",),
    **dict.fromkeys(SEARCHING, ("number of segments",)),
    "switch": ("view", "number of segments"),
}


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
    view: str = ""
    rules: list[str] = []  # noqa: RUF012 (each NAME=CONDITION)
    solution: int | None = None

    @property
    def segments(self) -> list[int]:
        return [n for n in (self.segment, self.merge_with) if n is not None]

    def following(self, merged: Mapping[int | None, int]) -> "Decision":
        """With the numbers that its segments have had since they were `merged`."""
        pair = {"segment": self.segment, "merge_with": self.merge_with}
        return self.but(**{field: merged.get(n, n) for field, n in pair.items()})

    def with_edit(self, wishes: list[Wish]) -> "Decision":
        """The split or the merge that the feedback asks for, if it asks for one."""
        edit = next((wish for wish in wishes if wish.wants in ("split", "merge")), None)
        if edit is None or self.action == "reject":
            return self
        if self.action not in (*SEARCHING, edit.wants) or self.k or self.view or len(wishes) > 1:
            raise Refused(
                f"The feedback asks to {edit.wants}, and more is asked. Ask for one at a time."
            )
        first, *second = edit.numbers
        k = int(edit.size) or None
        return self.but(action=edit.wants, segment=first, merge_with=next(iter(second), None), k=k)

    def problem(
        self, names: Mapping[int, str], entities: int, goal: Goal, wishes: list[Wish]
    ) -> str | None:
        """The rule that this breaks on these segments, or None. `wishes` are its own."""
        action, numbers = self.action, ", ".join(map(str, names))
        filled = {"segment": self.segment is not None, "merge with": self.merge_with is not None}
        filled |= {"new name": bool(self.name.strip()), "number of segments": self.k is not None}
        filled |= {"view": bool(self.view), "rule": bool(self.rules)}
        filled["solution"] = self.solution is not None
        if unused := [f for f, given in filled.items() if given and f not in TAKES.get(action, ())]:
            return f"{action} takes no {joined(unused)}. Clear that, or choose the action for it."
        asked = [wish for wish in wishes if wish.wants not in ("unknown", action)]
        if asked and action not in (*SEARCHING, "reject"):
            return (
                f"The feedback asks for this: {asked[0].in_words()}. {action} would not do it; "
                "choose recluster, or clear the feedback."
            )
        if absent := [n for n in self.segments if n not in names]:
            return f"There is no segment {absent[0]}. To {action}, choose a segment: {numbers}."
        if "segment" in TAKES.get(action, ()) and self.segment not in names:
            return f"To {action}, choose a segment: {numbers}."
        if action == "merge" and self.merge_with not in names.keys() - {self.segment}:
            return f"Choose a second, different segment to merge with: {numbers}."
        if action == "merge" and len(names) == 2:
            return "Merging the last two segments would leave one. Reject the run instead."
        if action == "rename" and not self.name.strip():
            return "To rename, give the new name."
        if action == "rule" and not self.rules:
            return "Give the rule as a name and a condition, as in Whales=sum_amount > 5000."
        if action == "solution" and self.solution is None:
            return "Give the solution's number."
        if action == "switch" and not self.view:
            return "To switch, give the name of a view or a column."
        if len(self.name) > MAX_NAME:
            return f"A name has at most {MAX_NAME} characters, and this one has {len(self.name)}."
        for segment in names.keys() - {self.segment, self.merge_with}:
            if name_key(self.name) == name_key(names[segment]):
                taken = f"Segment {segment} is called {names[segment]!r}."
                return f"{taken} Give a name that no other persona has."
        most = min(MAX_K, entities // 2)
        if action == "split" and not 2 <= (self.k or 2) <= most - len(names) + 1:
            return f"A segment splits in 2 or more, up to {most} segments in all."
        counts = [wish.numbers for wish in wishes if wish.wants == "counts"]
        if action == "change_k" and not counts:
            return f"To change k, give a number of segments from 2 to {most}."
        if any(not 2 <= allowed[0] <= most for allowed in counts):
            return f"There can be 2 to {most} segments, and there are {len(names)} now."
        if counts and not set.intersection(*map(set, counts)):
            return "The number of segments and the feedback disagree. Clear one of them."
        if action == "change_k" and counts == [[len(names)]] and len(wishes) == 1:
            return f"There are {len(names)} segments already. Give another number."
        if counts and goal.amended(wishes).algorithm == "dbscan":
            return "DBSCAN finds its own number of segments. Merge two, or split one."
        return None

    def in_words(self) -> str:
        details = {
            "rename": f" segment {self.segment} to {self.name!r}",
            "merge": f" segments {self.segment} and {self.merge_with}",
            "split": f" segment {self.segment} in {self.k or 2}",
            "rule": f" {listing(self.rules)}",
            "solution": f" {self.solution}",
            **dict.fromkeys(SEARCHING, f" to {self.k} segments" if self.k else ""),
            "switch": f" to {self.view!r}" + (f", in {self.k} segments" if self.k else ""),
        }
        feedback = f" Feedback: {self.feedback}" if self.feedback else ""
        return f"{self.action.replace('_', ' ')}{details.get(self.action, '')}.{feedback}"


def decisions_in(edits: Edits, by: Reviewer) -> list[Decision]:
    """In the order in which they are carried out. Names are given last, unless a search is to
    carry them over."""
    given: list[dict[str, Any]] = []
    if edits.solution is not None:
        given.append({"action": "solution", "solution": edits.solution})
    for group in edits.merge:
        first, *others = (_number(n, "--merge", group, "1 2") for n in re.split(r"[\s,+]+", group))
        if not others:
            raise InputError(f"--merge {group!r} needs two segments' numbers, as in '1 2'.")
        given += [{"action": "merge", "segment": first, "merge_with": n} for n in others]
    for said in edits.split:
        segment, *pieces = (_number(n, "--split", said, "2=3") for n in said.split("=", 1))
        given.append({"action": "split", "segment": segment, "k": next(iter(pieces), edits.k)})
    given += [{"action": "rule", "rules": edits.rule}] * bool(edits.rule)
    names: list[dict[str, Any]] = [
        {"action": "rename", "name": name, "segment": _number(n, "--rename", said, "2=Regulars")}
        for said in edits.rename
        for n, _, name in [said.partition("=")]
    ]
    if len({each["segment"] for each in names}) < len(names):
        raise InputError("--rename gives one segment two names. Give each segment once.")
    searches = {"switch": edits.view, "recluster": edits.recluster}
    searches["reselect_features"] = edits.reselect
    asked = [action for action, wanted in searches.items() if wanted]
    asked = asked or ["change_k"] * (edits.k is not None and not edits.split)
    asked = asked or ["recluster"] * bool(edits.feedback and not (given or edits.approve))
    if len(asked) + bool(asked and given) > 1:
        raise InputError(
            "A search finds new segments, so nothing else can be asked of them yet. Give one of "
            "--k, --view, --recluster and --reselect, or else --solution, --merge, --split and "
            "--rule."
        )
    last: list[dict[str, Any]] = [
        {"action": action, "k": edits.k, "view": edits.view or ""} for action in asked
    ]
    last += [{"action": "approve"}] * edits.approve
    if edits.feedback:
        (last or given)[0]["feedback"] = edits.feedback
    return [Decision(by=by, **each) for each in (*given, *names, *last)]


def _number(text: str, option: str, said: str, example: str) -> int:
    if not text.strip().isdecimal():
        raise InputError(f"{option} {said!r} must give a segment's number, as in '{example}'.")
    return int(text)
