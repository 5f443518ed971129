"""What every strategy is given, and what it returns."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from segmentry.skills.segmentation.choices import Algorithm
from segmentry.skills.segmentation.features.matrix import FeatureMatrix
from segmentry.skills.segmentation.features.plan import Feature
from segmentry.skills.segmentation.features.statistics import ALL, TEXT
from segmentry.skills.segmentation.features.weighting import representative
from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.segmentation.mixtures.counts import Block
from segmentry.skills.segmentation.models.base import SegmentModel

POOL_ROWS = 2_000  # for strategies that fit many models
HANDFUL = 5  # the number of segments that a team can act on, where the data suggests none
MIN_GROUP, MIN_SHARE = 8, 0.01  # no smaller group is looked for; fewer cannot show a valley
USEFUL_SHARE, OVERSIZED = 0.02, 0.4  # a cut's segments should lie between these
LARGE = 1_000  # entities, of which two segments are too few to act on
SURVEY = 0.4  # of the columns are answers in words

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class Task(Enum):
    """What kind of segments the goal calls for. Each has its own way to rank candidates."""

    EXPLORE = auto()  # a table, with nothing asked of it
    ACT = auto()  # a log, or any data with a purpose
    TOPICS = auto()
    OUTCOME = auto()
    SILHOUETTE = auto()


class Declined(Exception):
    """Raised by a strategy that does not suit the problem, with the reason."""


@dataclass(frozen=True)
class Target:
    """An outcome, as an unsegmented model predicts it. The Series are by entity."""

    label: str
    expected: pd.Series  # on a scale where equal steps are equally easy to tell
    seen: pd.Series  # the outcome itself; blank where it is unknown, held out or still to come
    features: list[Feature]  # the matrix's
    least_share: float  # that leaves a segment enough held-out entities to be measured on
    effects: pd.DataFrame | None = None  # of each arm of a treatment, if that is what is expected


@dataclass(frozen=True)
class Start:
    """The previous run's first model, where the same is asked of this run."""

    model: SegmentModel
    strategy: str
    algorithm: str
    labels: pd.Series  # the part that it gives each of today's entities
    counterparts: np.ndarray  # for each of that run's entities, the sample's row most like it
    shrunk: bool  # one of its segments has lost most of its share


@dataclass(frozen=True)
class Division:
    """A fitted candidate."""

    model: SegmentModel
    algorithm: str
    reason: str  # why they are divided so, for the lineage
    split_by: Sequence[str] = ()  # the views that set each part apart, if not simply the model's
    natural: bool = False  # its search has shown already that gaps part them all


SeparationTest = Callable[["Problem", Any, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to divide the entities, which can be fitted to any sample of them."""

    method: str  # candidates of one method are no witnesses for each other
    fit: Callable[["Problem"], Division | None]  # None if it finds nothing in that sample
    k: int | None = None  # None where a test or a likelihood decides how many there are
    view: str = ""  # the only one that it looks at
    strategy: str = ""  # these are filled in from the table of strategies
    separated: SeparationTest | None = None
    continued: bool = False  # it is the previous run's model
    weighs: bool = False  # its test heeds `Problem.weight`

    @property
    def key(self) -> str:
        return "/".join([self.strategy, self.method, self.view, str(self.k or "")])


@dataclass(frozen=True, eq=False)
class Problem:
    sample: FeatureMatrix  # the entities on which candidates are compared
    rows: np.ndarray  # those of them that may be fitted to
    goal: Goal
    task: Task
    algorithms: list[Algorithm]  # the recommended one first
    focus: np.ndarray  # the columns on which a continuum is cut
    has_purpose: bool  # someone asked for that focus
    is_log: bool
    k_range: Sequence[int]
    seed: int
    held: pd.DataFrame  # the features of many entities, of which the sample is a part
    entities: int  # in all
    blocks: list[Block]  # the categories or questions that may form segments
    before: pd.DataFrame | None = None  # the sample's parts and segments, by the previous run
    start: Start | None = None
    target: Target | None = None
    on_text: bool = False  # the focus is what was written
    coherent: bool = True  # and its words go together
    whole: "Problem | None" = None  # if this is a half of one
    weight: float = 1  # what each entity counts for in a test
    weights_of: Callable[[pd.DataFrame], np.ndarray | None] = lambda _: None  # a survey's
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @cached_property
    def matrix(self) -> FeatureMatrix:
        return self.sample.of(self.rows)

    @cached_property
    def pooled(self) -> FeatureMatrix:
        """Its first entities, for a strategy that fits many models."""
        return self.matrix.of(slice(POOL_ROWS // 2 if self.whole else POOL_ROWS))

    @cached_property
    def sample_weight(self) -> np.ndarray:
        weights = self.weights_of(self.sample.table)
        return np.ones(len(self.sample)) if weights is None else weights.clip(1e-12)

    @cached_property
    def representative(self) -> "Problem":
        """The same, with each row about as often as its weight says, for a cut to be fitted to.

        A test for groups gets each row once: a copy is no more evidence.
        """
        weights = self.sample_weight[self.rows]
        if not np.ptp(weights):
            return self
        return self.of(self.rows[representative(weights, len(weights), self.seed)])

    def cached(
        self,
        function: Callable[Concatenate["Problem", Arguments], Value],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Value:
        """For work that several candidates share."""
        if (key := (function, args, *kwargs.items())) not in self._cache:
            self._cache[key] = function(self, *args, **kwargs)
        value: Value = self._cache[key]
        return value

    def of(self, rows: np.ndarray) -> "Problem":
        """The same, to be fitted to these rows of the sample."""
        return replace(self, rows=rows)

    @property
    def smallest(self) -> int:
        return max(round(MIN_GROUP / self.weight), round(MIN_SHARE * len(self.rows)))

    @property
    def is_survey(self) -> bool:
        """Whether this is a table with so many answers in words that distances mean little."""
        worded = sum(block.worded for block in self.blocks)
        return not self.is_log and worded > 2 and worded >= SURVEY * len(self.blocks)

    @property
    def views(self) -> list[str]:
        """Those that could be followed alone, if there are several."""
        views = [view for view in self.sample.views if view != ALL]
        return views if len({*views, *([TEXT] if self.on_text else [])}) > 1 else []

    def views_of(self, model: SegmentModel) -> list[str]:
        own = self.sample.columns(model.features)
        views = self.sample.views.items()
        return [view for view, columns in views if view != ALL and np.isin(own, columns).any()]

    @cached_property
    def ks(self) -> list[int]:
        """The numbers of segments to try."""
        wanted = self.goal.counts
        if len(wanted) > len(self.k_range):
            wanted = [k for k in wanted if k == wanted[0] or k in self.k_range]
        distinct = len(np.unique(self.sample.points[:POOL_ROWS, self.focus], axis=0))
        most = max(2, min(distinct, len(self.sample) // HANDFUL))
        return [k for k in wanted or self.k_range if k <= most] or [most]

    @property
    def size_limits(self) -> tuple[float | None, float | None]:
        """The least and the most of the entities that the user lets a segment hold."""
        return self.goal.size("min_size", self.entities), self.goal.size("max_size", self.entities)

    @property
    def useful_sizes(self) -> tuple[float, float]:
        """The shares that a cut's segments should keep between."""
        least, most = self.size_limits
        if self.target:  # with a margin, since the sample's shares are not quite everyone's
            usual = min(max(1.25 * USEFUL_SHARE, self.target.least_share), 0.5 / min(self.ks))
            return max(usual, 1.1 * (least or 0)), most or 1
        return least or USEFUL_SHARE, most or OVERSIZED

    @property
    def cutter(self) -> Algorithm:
        """K-means cuts a continuum most steadily; another does it only if it alone is allowed."""
        return "kmeans" if "kmeans" in self.algorithms else self.algorithms[0]

    @cached_property
    def places(self) -> np.ndarray:
        """The sample, as it should be summed up: by the focus, or by what bears on an outcome.

        Two entities may be equally likely to leave for different reasons. So each is placed by what
        is expected of it, and by each column's part in that, by a linear model.
        """
        if self.target is None:
            return self.sample.points[:, self.focus]
        if self.target.effects is not None:
            return np.asarray(self.target.effects)
        from sklearn.linear_model import RidgeCV

        points, expected = self.sample.points, self.target.expected.to_numpy()
        ridge = RidgeCV(np.logspace(-2, 0, 3) * len(self.rows))
        slopes = ridge.fit(points[self.rows], expected[self.rows]).coef_
        columns = [feature.column or feature.name for feature in self.target.features]
        by_column = pd.DataFrame((points * slopes).T).groupby(columns).sum()
        return np.column_stack([expected, by_column.to_numpy().T])
