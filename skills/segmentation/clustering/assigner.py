"""The saved rule that gives any entity its segment, whichever algorithm found the segments.

A fitted run labels its own entities with it too, so scoring the same data repeats the labels.
"""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import softmax

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.clustering.algorithms import NOISE, Proposer
from segmentry.skills.segmentation.clustering.cloud import Cloud
from segmentry.skills.segmentation.clustering.conditions import CarveStep
from segmentry.skills.segmentation.clustering.discriminant import centres_of, fit_discriminant
from segmentry.skills.segmentation.features.taming import Space
from segmentry.skills.segmentation.mixtures.step import ClassStep
from segmentry.skills.segmentation.outcomes.tree import RuleStep, shortest
from segmentry.skills.segmentation.personas.rules import Condition

ROOT = 0  # the part that holds everyone
OUTCOME = "outcome"  # the strategy of segments that were cut to differ in one
TOPICS = "topics"  # and of those that follow a text
FAITHFUL = 0.99  # a simpler form of rule is taken if it repeats this share of the labels
PROTOTYPES = 300
FAR = 4  # twice the usual reach makes the variance 2**FAR times as wide
EXTREME_BLUR = 50  # of an entity whose features were clipped, and so hide how far out it lies
CHUNK = 20_000
DIGITS = 8

Matrix = list[list[float]]


class Step(Frozen):
    """Divides one part of the entities: project them, and the nearest prototype's owner wins."""

    parent: int
    features: list[str]
    projection: Matrix
    prototypes: Matrix
    owners: list[int]  # the part that each prototype stands for
    bias: list[float]  # added to the squared distance
    variance: float  # of entities about their prototype, which turns distance into confidence
    # For DBSCAN: an entity farther than the radius from every core point is noise.
    cores: Matrix = []  # noqa: RUF012
    radius: float = 0
    shapes: list[Matrix] = []  # noqa: RUF012 (of a Gaussian mixture: each makes its bell round)
    reach: float | None = None  # the squared distance within which nearly all lay of a prototype

    @property
    def parts(self) -> list[int]:
        return sorted(set(self.owners))

    def project(self, points: np.ndarray, names: list[str]) -> np.ndarray:
        return points[:, [names.index(name) for name in self.features]] @ np.array(self.projection)

    def squares(self, projected: np.ndarray) -> np.ndarray:
        """Each entity's squared distance from each prototype."""
        if not self.shapes:
            return cdist(projected, self.prototypes, "sqeuclidean")
        offsets = projected - np.array(self.prototypes)[:, None]
        return ((offsets @ np.array(self.shapes)) ** 2).sum(axis=2).T

    def chances(self, projected: np.ndarray, blur: np.ndarray | float = 1) -> np.ndarray:
        """Each entity's chance of each of `parts`. `blur` widens the variance."""
        squares, owners = self.squares(projected), np.array(self.owners)
        costs = squares + self.bias
        nearest = np.column_stack([costs[:, owners == part].min(axis=1) for part in self.parts])
        if self.reach:  # far from everyone, the nearest prototype says little
            nearest -= nearest.min(axis=1, keepdims=True)
            blur = blur * (squares.min(axis=1) / self.reach).clip(1) ** FAR
        return softmax(-(nearest.T / blur).T / (2 * self.variance), axis=1)


class Occasions(Frozen):
    """The features of an entity seen on fewer occasions than usual are that much noisier."""

    feature: str
    usual: float


class Assigner(Frozen):
    space: Space
    steps: list[Step | ClassStep | RuleStep | CarveStep]
    segments: dict[int, int]  # from final part to segment; a merge gives two parts one segment
    strategy: str = ""  # the mixture that made the first step, if one did; or OUTCOME
    occasions: Occasions | None = None
    required: str | None = None  # a feature without which an entity has no segment

    def assign(self, features: pd.DataFrame) -> pd.DataFrame:
        """Return each entity's part, segment, confidence, and whether it is an outlier."""
        starts = range(0, len(features), CHUNK)
        return pd.concat(self._assign(features[start : start + CHUNK]) for start in starts)

    def _assign(self, features: pd.DataFrame) -> pd.DataFrame:
        points = self.space.points(features)
        part = np.full(len(points), ROOT)
        placed = features[self.required].notna().to_numpy() if self.required else part == ROOT
        part[~placed] = NOISE
        chance = {ROOT: np.ones(len(points))}
        for step in self.steps:
            if isinstance(step, CarveStep):
                part, chance = step.moved(features, part, chance)
                continue
            chances, chosen = self._divided(step, features, points)
            part = np.where(part == step.parent, chosen, part)
            whole = chance.pop(step.parent)
            chance |= {child: whole * chances[:, n] for n, child in enumerate(step.parts)}
        segment = pd.Series(part).map(self.segments).fillna(NOISE).to_numpy(dtype=int)
        confidence = sum(chances * (segment == self.segments[n]) for n, chances in chance.items())
        columns = {
            "part": part,
            "segment": segment,
            "confidence": np.round(confidence, 4),
            "outlier": self.space.extreme(features) | (part == NOISE) & placed,
        }
        return pd.DataFrame(columns, features.index)

    def _divided(
        self, step: Step | ClassStep | RuleStep, features: pd.DataFrame, points: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each entity's chances of the step's parts, and its part."""
        if not isinstance(step, Step):
            chances = step.chances(features)
            return chances, np.array(step.parts)[chances.argmax(axis=1)]
        seen, blur = self.occasions, np.ones(len(points))
        if seen:
            blur = (seen.usual / features[seen.feature].to_numpy().clip(1)).clip(1)
        if step.reach:
            beyond = [t.extreme(features) for t in self.space.tamings if t.feature in step.features]
            blur = np.where(np.any(beyond, axis=0), EXTREME_BLUR, blur)
        projected = step.project(points, self.space.features)
        chances = step.chances(projected, blur)
        chosen = np.array(step.parts)[chances.argmax(axis=1)]
        if step.cores:
            chosen[KDTree(step.cores).query(projected)[0] > step.radius] = NOISE
        return chances, chosen

    def forming(self) -> list[str]:
        return list(dict.fromkeys(name for step in self.steps for name in step.features))

    @property
    def carves(self) -> dict[str, CarveStep]:
        return {step.wanted: step for step in self.steps if isinstance(step, CarveStep)}

    @property
    def asked_for(self) -> dict[str, int]:
        """The segment of each must-have that was carved, and neither merged nor split since."""
        numbers = list(self.segments.values())
        own = {part: n for part, n in self.segments.items() if numbers.count(n) == 1}
        return {wanted: own[c.part] for wanted, c in self.carves.items() if c.part in own}

    @property
    def rules(self) -> dict[int, list[Condition]]:
        """The exact rule of each segment that is one part, and was made by rules alone."""
        paths: dict[int, list[Condition]] = {ROOT: []}
        for step in self.steps:
            if isinstance(step, CarveStep):
                return {}
            if isinstance(step, RuleStep) and step.parent in paths:
                for part, rule in zip(step.owners, step.rules, strict=True):
                    paths[part] = shortest(paths[step.parent] + rule)
        numbers = list(self.segments.values())
        whole = {part: n for part, n in self.segments.items() if numbers.count(n) == 1}
        return {n: paths[part] for part, n in whole.items() if part in paths}

    def uncarved(self) -> "Assigner":
        """The segments as they were found, with everyone who was carved out put back."""
        steps, gone = [], set[int]()
        for step in self.steps:
            if isinstance(step, CarveStep) or step.parent in gone:
                gone |= set(step.parts)
            else:
                steps.append(step)
        segments = {part: n for part, n in self.segments.items() if part not in gone}
        return self.but(steps=steps, segments=segments)


def fit_step(
    cloud: Cloud,
    columns: np.ndarray,
    labels: np.ndarray,
    parent: int,
    parts: list[int],
    seed: int,
    straight: bool = False,
) -> Step:
    """Fit the simplest rule that repeats `labels`; with `straight`, a discriminant regardless."""
    points = cloud.points[: len(labels), columns]
    projection, prototypes = np.eye(len(columns)), centres_of(points, labels)
    owners, bias = np.arange(len(parts)), np.zeros(len(parts))
    if straight or (cdist(points, prototypes).argmin(axis=1) == labels).mean() < FAITHFUL:
        fitted = fit_discriminant(points, labels)
        if straight or (fitted.predict(points) == labels).mean() >= FAITHFUL:
            projection, prototypes, bias = fitted.projection, fitted.centres, fitted.bias
        else:
            prototypes, owners = _prototypes(points, labels, seed)
            bias = np.zeros(len(owners))
    # Only spread towards another group's prototype can mislead, so that is what is measured.
    projected = points @ projection
    distances = cdist(projected, prototypes)
    is_own = owners == labels[:, None]
    own = prototypes[np.where(is_own, distances, np.inf).argmin(axis=1)]
    towards = prototypes[np.where(is_own, np.inf, distances).argmin(axis=1)] - own
    squares = (towards**2).sum(axis=1).clip(1e-12)
    variance = (((projected - own) * towards).sum(axis=1) ** 2 / squares).mean()
    return Step(
        parent=parent,
        features=[cloud.names[column] for column in columns],
        projection=(cloud.weights[columns, None] * projection).round(DIGITS).tolist(),
        prototypes=prototypes.round(DIGITS).tolist(),
        owners=[parts[owner] for owner in owners],
        bias=bias.round(DIGITS).tolist(),
        variance=round(float(max(variance, 0.01 * squares.min(), 1e-6)), DIGITS),
        reach=round(
            float(np.quantile(distances.min(axis=1) ** 2, 0.99) + 0.01 * squares.min()), DIGITS
        ),
    )


def with_density(step: Step, cloud: Cloud) -> Step:
    """Add DBSCAN's notion of noise, at the radius that makes 95% of the entities core points."""
    projected = step.project(cloud.points / cloud.weights, cloud.names)
    reach = Proposer(projected, 0).neighbours[0][:, -1]
    radius = round(float(np.quantile(reach, 0.95)), DIGITS) + 1e-3
    cores = np.unique(projected[reach <= radius].round(4), axis=0)
    return step.model_copy(update={"cores": cores.tolist(), "radius": radius})


def _prototypes(points: np.ndarray, labels: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Tile each group with small clusters, whose centres trace its shape."""
    tiles = []
    for label in range(labels.max() + 1):
        group = points[labels == label]
        count = max(3, round(PROTOTYPES * len(group) / len(points)))
        tiles.append(centres_of(group, Proposer(group, seed, 1).propose("kmeans", count)))
    return np.vstack(tiles), np.repeat(np.arange(len(tiles)), [len(tile) for tile in tiles])
