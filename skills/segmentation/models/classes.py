"""Latent classes: the likeliest owner of an entity's counts wins."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import gammaln

from segmentry.skills.reading import sql
from segmentry.skills.segmentation.features.matrix import Entities, FeatureMatrix
from segmentry.skills.segmentation.features.plan import ENTITY
from segmentry.skills.segmentation.mixtures.counts import Block
from segmentry.skills.segmentation.mixtures.latent import Classes, Counts, settle
from segmentry.skills.segmentation.models.base import SegmentModel
from segmentry.skills.segmentation.models.discriminant import centres_of, renumbered
from segmentry.skills.segmentation.models.sql import Warehouse, chosen, number, total

TELLING = 0.1  # of the variance that the classes explain in the feature that they explain best
# ln Gamma(x) less ln(2 pi) / 2, which no warehouse has: Stirling's series, six steps further up.
_LOG_GAMMA = (
    "(x + 5.5) * ln(x + 6) - (x + 6) + 1 / (12 * (x + 6)) - 1 / (360 * power(x + 6, 3)) "
    "+ 1 / (1260 * power(x + 6, 5)) - ln(x * (x + 1) * (x + 2) * (x + 3) * (x + 4) * (x + 5))"
)
# To one decimal, with a half going to the even side, as NumPy does it.
_ROUNDED = "CASE WHEN n - floor(n) = 0.5 THEN 2 * round(n / 2) ELSE round(n) END / 10"


class LatentClasses(SegmentModel):
    is_mixture: ClassVar[bool] = True

    kind: str = "latent classes"
    blocks: list[Block]
    weights: list[float]  # one for each owner
    level_chances: list[list[float]]
    concentrations: list[float]

    @property
    def needs(self) -> list[str]:
        return [name for block in self.blocks for name in block.needs]

    @property
    def classes(self) -> Classes:
        return Classes(*map(np.array, (self.weights, self.level_chances, self.concentrations)))

    def predict_proba(self, entities: Entities) -> np.ndarray:
        return self.by_part(self.classes.posterior(counts_of(self.blocks, entities.table)))

    def refit(self, matrix: FeatureMatrix, labels: np.ndarray) -> "LatentClasses":
        """EM goes on from the classes as they are. Those of a part with no member are dropped."""
        counts, classes = counts_of(self.blocks, matrix.table), self.classes
        kept = np.isin(self.owners, self.predict(matrix))
        moved = settle(counts, classes.posterior(counts)[:, kept], classes.concentrations)
        model = latent_classes(self.blocks, moved, matrix.table, counts)
        return model.but(owners=renumbered(np.array(self.owners)[kept]).tolist())

    def to_sql(self, warehouse: Warehouse) -> str:
        """It works on a row for each entity, level and class."""
        by_block = [list(_counts_sql(block)) for block in self.blocks]
        concentrations = np.repeat(self.concentrations, [len(levels) for levels in by_block])
        # One more level, seen once, adds the logarithm of each class's weight.
        counts = [*(count for levels in by_block for count in levels), "1"]
        alphas = np.column_stack([np.array(self.level_chances) * concentrations, self.weights])
        bases = gammaln(alphas) - np.log(2 * np.pi) / 2
        rows = ", ".join(
            f"({level}, {k}, {self.owners[k]}, {number(alpha)}, {number(bases[k, level])})"
            for (k, level), alpha in np.ndenumerate(alphas)
        )
        model = f"SELECT * FROM (VALUES {rows}) AS t(slot, k, part, alpha, base)"
        model = warehouse.add("model", model)
        cases = " ".join(f"WHEN {level} THEN {count}" for level, count in enumerate(counts))
        tenths = f"""SELECT {ENTITY}, slot, 10 * CAST(CASE slot {cases} END AS DOUBLE) AS n
            FROM {warehouse.features} CROSS JOIN (SELECT slot FROM {model} WHERE k = 0) AS slots"""
        tenths = warehouse.add("tenths", tenths)
        seen = f"SELECT {ENTITY}, slot, {_ROUNDED} AS n FROM {tenths} WHERE n > 0"
        terms = f"""SELECT {ENTITY}, k, part, base, alpha + n AS x
            FROM ({seen}) AS seen JOIN {model} AS model ON model.slot = seen.slot"""
        fits = f"""SELECT {ENTITY}, part, sum({_LOG_GAMMA} - base) AS fit
            FROM {warehouse.add("terms", terms)} GROUP BY {ENTITY}, k, part"""
        behind = f"""SELECT *, fit - max(fit) OVER (PARTITION BY {ENTITY}) AS behind
            FROM {warehouse.add("fits", fits)}"""
        chances = f"""SELECT {ENTITY}, part, sum(exp(greatest(behind, -700))) AS chance
            FROM ({behind}) AS t GROUP BY {ENTITY}, part"""
        place = f"row_number() OVER (PARTITION BY {ENTITY} ORDER BY chance DESC, part)"
        ranked = f"SELECT *, {place} AS place FROM ({chances}) AS t"
        return chosen("part", f"({ranked}) AS t WHERE place = 1")


def counts_of(blocks: list[Block], table: pd.DataFrame) -> Counts:
    return Counts([block.counts(table) for block in blocks])


def latent_classes(
    blocks: list[Block], classes: Classes, table: pd.DataFrame, counts: Counts
) -> LatentClasses:
    """Its `features` are those in which the classes differ, among these entities."""
    names = [name for block in blocks for name in block.features]
    labels, values = renumbered(classes.posterior(counts).argmax(axis=1)), table[names]
    filled = values.fillna(values.mean()).fillna(0).to_numpy()
    between = centres_of(filled, labels)[labels].var(axis=0) / filled.var(axis=0).clip(1e-12)
    return LatentClasses(
        features=[names[n] for n in np.flatnonzero(between >= TELLING * between.max())],
        blocks=blocks,
        weights=classes.weights.tolist(),
        level_chances=classes.chances.tolist(),
        concentrations=classes.concentrations.tolist(),
        owners=list(range(classes.k)),
    )


def _counts_sql(block: Block) -> Iterator[str]:
    """As `Block.counts`, with NULL for none."""
    shares = cells = [sql.name(feature) for feature in block.features]
    known = [f"{cells[0]} IS NOT NULL"]  # the levels of one column are blank together
    known += [f"coalesce({sql.name(flag)}, 0) <> 1" for flag in block.blank_when]
    if block.edges:
        level = total(f"CAST({cells[0]} >= {number(edge)} AS INTEGER)" for edge in block.edges)
        shares = [f"CAST({level} = {n} AS INTEGER)" for n in range(len(block.edges))]
    other = f"round(greatest(1 - ({total(shares)}), 0) * 1e6) / 1e6"
    trials = f" * {sql.name(block.trials)}" if block.trials else ""
    for share in (*shares, other):
        yield f"CASE WHEN {' AND '.join(known)} THEN {share}{trials} END"
