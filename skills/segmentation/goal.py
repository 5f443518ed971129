"""What the user wants, typed. Options, words and a model's reply each add wishes to it."""

from collections.abc import Iterable
from typing import Literal

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.features.plan import Feature, Plan


class Subjects(Frozen):
    """What a wish speaks of, in terms that hold for next month's features too."""

    views: list[str] = []  # noqa: RUF012
    columns: list[str] = []  # noqa: RUF012
    features: list[str] = []  # noqa: RUF012

    def __bool__(self) -> bool:
        return bool(self.views or self.columns or self.features)

    def __contains__(self, f: Feature) -> bool:
        return f.view in self.views or f.column in self.columns or f.name in self.features


class Wish(Frozen):
    source: str  # the setting that it came from, or "feedback"
    said: str
    wants: Literal["cut_on", "leave_out", "counts", "max_share", "must_have"]
    subjects: Subjects = Subjects()
    counts: list[int] = []  # noqa: RUF012
    share: float | None = None


class Reading(Frozen):
    """How one clause was read."""

    source: str
    said: str
    read_as: str | None  # None if it was not understood


class Goal(Frozen):
    """Wishes in the order in which they were made. Where two conflict, the later holds."""

    wishes: list[Wish] = []  # noqa: RUF012

    def amended(self, wishes: Iterable[Wish]) -> "Goal":
        return Goal(wishes=[*self.wishes, *wishes])

    def _all(self, wants: str) -> list[Wish]:
        return [wish for wish in self.wishes if wish.wants == wants]

    @property
    def cut_on(self) -> Subjects:
        return next((wish.subjects for wish in reversed(self._all("cut_on"))), Subjects())

    def left_out(self, plan: Plan) -> list[str]:
        wishes = self._all("leave_out")
        return [f.name for f in plan.forming if any(f in wish.subjects for wish in wishes)]

    @property
    def k(self) -> int | None:
        return next((wish.counts[0] for wish in reversed(self._all("counts"))), None)

    @property
    def max_share(self) -> float | None:
        return next((wish.share for wish in reversed(self._all("max_share"))), None)

    @property
    def must_haves(self) -> list[str]:
        return [wish.said for wish in self._all("must_have")]
