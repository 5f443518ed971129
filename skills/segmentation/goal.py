"""What the user wants, typed. Options, words and each round of feedback add wishes to it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Literal

from pydantic import field_serializer

from segmentry.skills.frozen import Frozen
from segmentry.skills.reading.roles import Roles
from segmentry.skills.segmentation.choices import MAX_K, Algorithm
from segmentry.skills.segmentation.conditions import SegmentRule
from segmentry.skills.segmentation.features.plan import Feature, Plan
from segmentry.skills.words import joined, percent

FEEDBACK = "feedback"
IN_WORDS = ("purpose", "constraints", FEEDBACK)  # the sources that are free text
CAN_SAY = (
    "The rules can divide by or ignore a column or a view, and limit the segments' number and "
    "sizes. To keep only some rows, name a column's level, or give --where."
)
OVERRULED = ", but the choice of an outcome overrules this"
Wants = Literal[
    "cut_on",  # unless there are natural groups that bear on it
    "only_on",
    "differ_in",  # an outcome: one column, or a forecast
    "treatment",  # a column, whose `level` is the control: differ in its effect on the outcome
    "leave_out",
    "keep",
    "rows",  # they were filtered as they were read
    "counts",
    "max_size",
    "min_size",
    "algorithm",
    "must_have",
    "merge",
    "split",
    "rules",
    "unknown",
]


class Subjects(Frozen):
    """What a wish speaks of, in terms that hold for next month's features too."""

    views: set[str] = set()  # noqa: RUF012
    columns: set[str] = set()  # noqa: RUF012
    features: set[str] = set()  # noqa: RUF012

    @field_serializer("views", "columns", "features")
    def _in_order(self, names: set[str]) -> list[str]:
        return sorted(names)

    def __bool__(self) -> bool:
        return bool(self.views or self.columns or self.features)

    def __or__(self, other: "Subjects") -> "Subjects":
        return Subjects(**{kind: names | getattr(other, kind) for kind, names in self})

    def __sub__(self, other: "Subjects") -> "Subjects":
        return Subjects(**{kind: names - getattr(other, kind) for kind, names in self})

    def __str__(self) -> str:
        return joined([name for _, names in self for name in sorted(names)])

    def covers(self, feature: Feature, roles: Roles) -> bool:
        named = feature.view in self.views or feature.name in self.features
        return named or not self.columns.isdisjoint(feature.columns(roles))


class Wish(Frozen):
    wants: Wants
    source: str = FEEDBACK  # or the setting that it came from
    said: str = ""
    round: int = 0  # a later round overrules an earlier one
    subjects: Subjects = Subjects()
    numbers: list[int] = []  # noqa: RUF012 (the counts allowed; or the segments to merge or split)
    size: float = 0  # a share below 1, else a number of entities; for a split, the pieces
    algorithm: Algorithm | None = None
    by_model: bool = False
    picked: bool = False  # a view or column chosen by its name, and not read from words
    level: str = ""  # of an outcome's column; for rows, the condition
    forecast: str = ""
    rules: list[SegmentRule] = []  # noqa: RUF012 (all that stand from then on)

    def in_words(self) -> str | None:
        size = percent(self.size) if self.size < 1 else f"{self.size:,.0f} members"
        numbers = [str(number) for number in self.numbers]
        return {
            "cut_on": f"cut on {self.subjects}, unless there are natural groups",
            "only_on": f"divide by {self.subjects}",
            "differ_in": f"differ in the outcome {self.subjects}, which forms no segment",
            "leave_out": f"leave out {self.subjects}",
            "keep": f"keep {self.subjects} in",
            "rows": f"keep the rows where {self.level}",
            "counts": f"{_span(self.numbers)} segments",
            "max_size": f"no segment over {size}",
            "min_size": f"no segment under {size}",
            "algorithm": f"use {self.algorithm}",
            "merge": f"merge segments {joined(numbers)}",
            "split": f"split a segment in {self.size:.0f}",
        }.get(self.wants)

    def share(self, entities: int) -> float:
        return self.size if self.size < 1 else self.size / entities

    def broken_by(self, sizes: Collection[int]) -> str | None:
        """What segments of these sizes have instead, if they break this limit."""
        total = sum(sizes)
        if self.wants == "counts" and len(sizes) not in self.numbers:
            return f"there are {len(sizes)}"
        if self.wants == "max_size" and max(sizes) / total > self.share(total):
            return f"the largest has {max(sizes):,} ({percent(max(sizes) / total)})"
        if self.wants == "min_size" and min(sizes) / total < self.share(total):
            return f"the smallest has {min(sizes):,} ({percent(min(sizes) / total)})"
        return None


def _span(counts: Sequence[int]) -> str:
    if len(counts) > 2 and counts[-1] - counts[0] == len(counts) - 1:
        return f"at least {counts[0]}" if counts[-1] == MAX_K else f"{counts[0]} to {counts[-1]}"
    return " or ".join(map(str, counts))


class ClauseReading(Frozen):
    """How one clause was read."""

    source: str
    said: str
    read_as: str | None  # None if it was not understood
    # For what it asks to cut on: the share of each one's variance that lies between the segments.
    explained: dict[str, float] = {}  # noqa: RUF012


class Goal(Frozen):
    wishes: list[Wish] = []  # noqa: RUF012

    @property
    def next_round(self) -> int:
        return max((wish.round for wish in self.wishes), default=0) + 1

    def amended(self, wishes: Iterable[Wish]) -> "Goal":
        """With a new round of wishes."""
        return Goal(wishes=self.wishes + [wish.but(round=self.next_round) for wish in wishes])

    def within(self, least: int, most: int) -> "Goal":
        """With so many segments, if the user's own limits allow it."""
        allowed = [*range(least, most + 1)]
        if self.counts and {*self.counts}.isdisjoint(allowed):
            return self
        fewer = [
            wish.but(numbers=[k for k in wish.numbers if k in allowed] or wish.numbers)
            if wish.wants == "counts"
            else wish
            for wish in self.wishes
        ]
        # In the earliest round, so that a reviewer's merge or split overrules it.
        return Goal(wishes=[Wish(wants="counts", numbers=allowed, round=-1), *fewer])

    def without(self, *wants: Wants) -> "Goal":
        return Goal(wishes=[wish for wish in self.wishes if wish.wants not in wants])

    def only(self, *wants: Wants) -> "Goal":
        return Goal(wishes=self.of(*wants))

    def of(self, *wants: Wants) -> list[Wish]:
        return sorted((w for w in self.wishes if w.wants in wants), key=lambda wish: wish.round)

    def latest(self, *wants: Wants) -> list[Wish]:
        """The wishes of these kinds that no later round has overruled."""
        wishes = self.of(*wants)
        return [wish for wish in wishes if wish.round == wishes[-1].round]

    @property
    def binding(self) -> bool:
        """Whether only `cut_on` may form segments."""
        return any(wish.wants == "only_on" for wish in self.latest("cut_on", "only_on"))

    @property
    def picked(self) -> bool:
        """Whether one view's own groups are asked for, which are then not cut for being large."""
        return any(wish.picked for wish in self.latest("cut_on", "only_on"))

    @property
    def cut_on(self) -> Subjects:
        wishes = self.latest("only_on" if self.binding else "cut_on")
        wishes = [wish for wish in wishes if wish.picked] or wishes
        return reduce(or_, (wish.subjects for wish in wishes), Subjects())

    def left_out(self, plan: Plan) -> list[str]:
        """An exclusion holds until it is taken back by name."""
        out = Subjects()
        for wish in sorted(self.of("keep", "leave_out"), key=lambda w: (w.round, w.wants)):
            out = out | wish.subjects if wish.wants == "leave_out" else out - wish.subjects
        for aim in filter(None, [self.outcome, self.treatment]):
            out |= aim.subjects
        return [feature.name for feature in plan.forming if out.covers(feature, plan.roles)]

    @property
    def outcome(self) -> Wish | None:
        """The latest. One with neither a column nor a forecast takes the earlier ones back."""
        last = next(reversed(self.of("differ_in")), None)
        return last if last and (last.subjects or last.forecast) else None

    @property
    def treatment(self) -> Wish | None:
        return next(reversed(self.of("treatment")), None)

    def _overruled(self, wish: Wish) -> bool:
        if wish.wants == "differ_in":
            return self.outcome is None or wish.subjects != self.outcome.subjects
        return self.outcome is not None and wish.wants in ("cut_on", "algorithm")

    @property
    def counts(self) -> list[int]:
        """The numbers of segments that are allowed; none if any is."""
        allowed: list[int] = []
        for wish in self.latest("counts"):
            allowed = [k for k in wish.numbers if k in allowed] or wish.numbers
        return allowed

    @property
    def k(self) -> int | None:
        return self.counts[0] if len(self.counts) == 1 else None

    def size(self, wants: Literal["max_size", "min_size"], entities: int) -> float | None:
        shares = [wish.share(entities) for wish in self.latest(wants)]
        return (min if wants == "max_size" else max)(shares) if shares else None

    @property
    def algorithm(self) -> Algorithm | None:
        return next((wish.algorithm for wish in reversed(self.of("algorithm"))), None)

    @property
    def must_haves(self) -> list[str]:
        return [wish.said for wish in self.of("must_have")]

    @property
    def rules(self) -> list[SegmentRule]:
        return [rule for wish in self.latest("rules") for rule in wish.rules]

    def holds(self, wish: Wish) -> bool:
        """Whether a limit is still in force. A reviewer's edit overrules those it can break."""
        edits: dict[Wants, tuple[Wants, ...]] = {
            "counts": ("merge", "split"),
            "max_size": ("merge",),
            "min_size": ("split",),
        }
        return wish.round == self.of(wish.wants, *edits[wish.wants])[-1].round

    def readings(self, explained: Mapping[str, float]) -> list[ClauseReading]:
        return [
            ClauseReading(
                source=w.source,
                said=w.said,
                read_as=read
                and read + " (a model's reading)" * w.by_model + OVERRULED * self._overruled(w),
                explained={
                    name: explained[name]
                    for _, names in w.subjects
                    for name in sorted(names & explained.keys())
                    if w.wants in ("cut_on", "only_on")
                },
            )
            for w in self.wishes
            if w.source in IN_WORDS and w.said
            for read in [w.in_words()]
        ]

    def audit(self, plan: Plan, sizes: Collection[int]) -> tuple[list[str], list[str]]:
        """Hold the final segments against every wish.

        Return what bars an automatic approval, and what is only worth a warning.
        """
        unmet, warnings = list[str](), list[str]()
        for wish in self.of("unknown"):
            (unmet if wish.source == "constraints" else warnings).append(
                f"Not understood in the {wish.source}, and not applied: {wish.said!r}. {CAN_SAY}"
            )
        for wish in self.of("counts", "max_size", "min_size"):
            if instead := wish.broken_by(sizes):
                asked = f"{wish.in_words()} ({wish.source.replace('_', '-')}), but {instead}"
                if self.holds(wish) and not self.rules:  # limits bind the segments beneath
                    unmet.append(f"Not met: {asked}.")
                elif not wish.picked:  # that number came with a solution
                    warnings.append(f"Overruled since: {asked}.")
        if self.outcome and self.algorithm:
            warnings.append(f"{self.algorithm} is used only if nothing foretells the outcome.")
        out = self.left_out(plan)
        usable = [feature for feature in plan.forming if feature.name not in out]
        for wish in self.latest("only_on", "cut_on") + self.latest("keep"):
            if not any(wish.subjects.covers(feature, plan.roles) for feature in usable):
                (warnings if wish.wants == "cut_on" else unmet).append(
                    f"Not met: {wish.in_words()}. It is left out, only describes, or is an id or "
                    "free text."
                )
        return unmet, warnings
