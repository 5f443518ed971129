"""A mixture of counts in SQL: a row for each entity, level and class."""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from segmentry.skills.reading import sql
from segmentry.skills.segmentation.export.chain import Chain, number, total
from segmentry.skills.segmentation.export.features import FEATURES
from segmentry.skills.segmentation.features.plan import ENTITY
from segmentry.skills.segmentation.mixtures.counts import Block
from segmentry.skills.segmentation.mixtures.step import ClassStep

# ln Gamma(x) less ln(2 pi) / 2, which no warehouse has: Stirling's series, six steps further up.
_LOG_GAMMA = (
    "(x + 5.5) * ln(x + 6) - (x + 6) + 1 / (12 * (x + 6)) - 1 / (360 * power(x + 6, 3)) "
    "+ 1 / (1260 * power(x + 6, 5)) - ln(x * (x + 1) * (x + 2) * (x + 3) * (x + 4) * (x + 5))"
)
# To one decimal, with a half going to the even side, as NumPy does it.
_ROUNDED = "CASE WHEN n - floor(n) = 0.5 THEN 2 * round(n / 2) ELSE round(n) END / 10"


def add_classes(chain: Chain, name: str, step: ClassStep) -> str:
    """Return a table of the part that is `chosen` for each entity."""
    by_block = [list(_counts(block)) for block in step.blocks]
    concentrations = np.repeat(step.concentrations, [len(levels) for levels in by_block])
    # One more level, seen once, adds the logarithm of each class's weight.
    counts = [*(count for levels in by_block for count in levels), "1"]
    alphas = np.column_stack([np.array(step.level_chances) * concentrations, step.weights])
    bases = gammaln(alphas) - np.log(2 * np.pi) / 2
    rows = ", ".join(
        f"({level}, {k}, {step.owners[k]}, {number(alpha)}, {number(bases[k, level])})"
        for (k, level), alpha in np.ndenumerate(alphas)
    )
    model = chain.add(
        f"{name}_model", f"SELECT * FROM (VALUES {rows}) AS t(slot, k, part, alpha, base)"
    )
    cases = " ".join(f"WHEN {level} THEN {count}" for level, count in enumerate(counts))
    tenths = f"""SELECT {ENTITY}, slot, 10 * CAST(CASE slot {cases} END AS DOUBLE) AS n
        FROM {FEATURES} CROSS JOIN (SELECT slot FROM {model} WHERE k = 0) AS slots"""
    chain.add(f"{name}_tenths", tenths, kept=True)
    seen = f"SELECT {ENTITY}, slot, {_ROUNDED} AS n FROM {name}_tenths WHERE n > 0"
    terms = f"""SELECT {ENTITY}, k, part, base, alpha + n AS x
        FROM ({seen}) AS seen JOIN {model} AS model ON model.slot = seen.slot"""
    chain.add(f"{name}_terms", terms, kept=True)
    chain.add(
        f"{name}_fits",
        f"SELECT {ENTITY}, part, sum({_LOG_GAMMA} - base) AS fit FROM {name}_terms "
        f"GROUP BY {ENTITY}, k, part",
    )
    behind = f"SELECT *, fit - max(fit) OVER (PARTITION BY {ENTITY}) AS behind FROM {name}_fits"
    chances = f"""SELECT {ENTITY}, part, sum(exp(greatest(behind, -700))) AS chance
        FROM ({behind}) AS t GROUP BY {ENTITY}, part"""
    place = f"row_number() OVER (PARTITION BY {ENTITY} ORDER BY chance DESC, part)"
    ranked = f"SELECT *, {place} AS place FROM ({chances}) AS t"
    return chain.add(name, f"SELECT {ENTITY}, part AS chosen FROM ({ranked}) AS t WHERE place = 1")


def _counts(block: Block) -> Iterator[str]:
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
