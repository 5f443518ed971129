"""An assigner in SQL, over the table of features."""

from collections.abc import Iterator

import numpy as np

from segmentry.skills.errors import InputError
from segmentry.skills.reading import sql
from segmentry.skills.segmentation.clustering.assigner import ROOT, Assigner, Step
from segmentry.skills.segmentation.clustering.conditions import CarveStep
from segmentry.skills.segmentation.export.chain import Chain, number, total, weighted
from segmentry.skills.segmentation.export.classes import add_classes
from segmentry.skills.segmentation.export.features import FEATURES
from segmentry.skills.segmentation.features.compile import absent_value
from segmentry.skills.segmentation.features.plan import ENTITY, Plan
from segmentry.skills.segmentation.features.taming import SWEEPS, Space, Taming
from segmentry.skills.segmentation.mixtures.step import ClassStep
from segmentry.skills.segmentation.outcomes.tree import RuleStep


def add_assigner(chain: Chain, assigner: Assigner, plan: Plan) -> str:
    """Return a table of each entity's `segment`."""
    space, parts = assigner.space, FEATURES
    if any(isinstance(step, Step) for step in assigner.steps):
        _add_points(chain, space, plan)
    for n, step in enumerate(assigner.steps):
        before, source = ("p.part" if n else str(ROOT)), FEATURES
        if isinstance(step, CarveStep):
            met = " AND ".join(
                f"{sql.name(c.feature)} {'>' if c.above else '<'} {number(c.edge)}"
                for c in step.conditions
            )
            moves = f"{before} IN ({', '.join(map(str, step.sources))}) AND {met}"
            chosen = str(step.part)
        elif isinstance(step, RuleStep):
            moves, chosen = f"{before} = {step.parent}", _by_rules(step)
        else:
            moves, chosen = f"{before} = {step.parent}", "s.chosen"
            if isinstance(step, ClassStep):
                source = add_classes(chain, f"step_{n}", step)
            else:
                source = _add_nearest(chain, f"step_{n}", step, space)
        tables = f"{source} AS s" + f" JOIN {parts} AS p ON p.{ENTITY} = s.{ENTITY}" * bool(n)
        part = f"CASE WHEN {moves} THEN {chosen} ELSE {before} END"
        parts = chain.add(f"parts_{n}", f"SELECT s.{ENTITY}, {part} AS part FROM {tables}", True)
    cases = " ".join(f"WHEN {part} THEN {segment}" for part, segment in assigner.segments.items())
    segment = f"CASE {'part' if assigner.steps else ROOT} {cases} END"
    return chain.add("assigned", f"SELECT {ENTITY}, {segment} AS segment FROM {parts}")


def _by_rules(step: RuleStep) -> str:
    cases = (
        f"WHEN {' AND '.join(c.sql for c in rule) or 'TRUE'} THEN {part}"
        for rule, part in zip(step.rules, step.owners, strict=True)
    )
    return f"CASE {' '.join(cases)} END"


def _tamed(taming: Taming) -> str:
    cell, shift = sql.name(taming.feature), number(taming.shift)
    bent = {
        "none": cell,
        "sqrt": f"sqrt(greatest({cell}, 0))",
        "log": f"ln(greatest({cell}, 0) + {shift})",
        "asinh": f"asinh({cell} / {shift})",
    }[taming.curve]
    clipped = f"least(greatest({bent}, {number(taming.low)}), {number(taming.high)})"
    scaled = f"({clipped} - {number(taming.centre)}) / {number(taming.scale)}"
    return f"CASE WHEN {cell} IS NOT NULL THEN {scaled} END"


def _add_points(chain: Chain, space: Space, plan: Plan) -> None:
    """The table `points`, with the columns z0, z1 and so on, as `Space.points` gives them.

    Each turn of the recursion is one step of Gauss-Seidel, on an entity's next gap.
    """
    z = [f"z{n}" for n in range(len(space.tamings))]
    tamed = ", ".join(f"{_tamed(t)} AS {cell}" for t, cell in zip(space.tamings, z, strict=True))
    query = f"SELECT {ENTITY}, {tamed} FROM {FEATURES}"
    gaps = [n for n, f in enumerate(space.features) if absent_value(plan, plan.by_name[f]) is None]
    if not gaps:
        chain.add("points", query, kept=True)
        return
    chain.add("tamed", query, kept=True)
    chain.recursive = True
    precision = np.linalg.inv(np.array(space.covariance))
    weights = np.eye(len(z)) - precision / precision.diagonal()[:, None]
    count = total(f"CASE WHEN z{n} IS NULL THEN 1 ELSE 0 END" for n in gaps)
    first = f"CASE {' '.join(f'WHEN z{n} IS NULL THEN {n}' for n in gaps)} END"
    onward = " ".join(f"WHEN gap{n} AND turn < {n} THEN {n}" for n in gaps)
    start = [f"CAST({SWEEPS} * ({count}) AS BIGINT) AS turns", f"{first} AS turn"]
    start += [f"{first} AS first_gap", *(f"z{n} IS NULL AS gap{n}" for n in gaps)]
    start += [f"CAST(coalesce({cell}, 0) AS DOUBLE) AS {cell}" for cell in z]
    step = ["turns - 1", f"CASE {onward} ELSE first_gap END", "first_gap"]
    step += [f"gap{n}" for n in gaps] + [
        f"CASE WHEN turn = {n} THEN {weighted(weights[n], z)} ELSE z{n} END" if n in gaps else z[n]
        for n in range(len(z))
    ]
    chain.add(
        "filling",
        f"SELECT {ENTITY}, {', '.join(start)} FROM tamed UNION ALL "
        f"SELECT {ENTITY}, {', '.join(step)} FROM filling WHERE turns > 0",
    )
    chain.add("points", f"SELECT {ENTITY}, {', '.join(z)} FROM filling WHERE turns = 0", kept=True)


def _add_nearest(chain: Chain, name: str, step: Step, space: Space) -> str:
    if step.cores:
        raise InputError(
            "DBSCAN's segments are defined by every core point, which is too much for one query. "
            "Use 'segmentry score', or refit with another --algorithm."
        )
    z = [f"z{space.features.index(feature)}" for feature in step.features]
    costs = list(_costs(step, z))
    cells = []
    for part in step.parts:
        own = [cost for cost, owner in zip(costs, step.owners, strict=True) if owner == part]
        cells.append(f"{_least(own)} AS cost{part}")
    chain.add(f"{name}_costs", f"SELECT {ENTITY}, {', '.join(cells)} FROM points", kept=True)
    cases = " ".join(f"WHEN cost{part} THEN {part}" for part in step.parts)
    chosen = f"CASE {_least([f'cost{part}' for part in step.parts])} {cases} END"
    return chain.add(name, f"SELECT {ENTITY}, {chosen} AS chosen FROM {name}_costs")


def _least(cells: list[str]) -> str:
    return f"least({', '.join(cells)})" if cells[1:] else cells[0]


def _costs(step: Step, z: list[str]) -> Iterator[str]:
    """Squared distances. Without shapes, the square that all of them share is left out."""
    projection = np.array(step.projection)
    for n, (centre, bias) in enumerate(zip(np.array(step.prototypes), step.bias, strict=True)):
        if step.shapes:
            axes = np.array(step.shapes[n]).T
            offsets = (weighted(projection @ axis, z, -centre @ axis) for axis in axes)
            yield total([*(f"power({offset}, 2)" for offset in offsets), number(bias)])
        else:
            yield weighted(-2 * projection @ centre, z, centre @ centre + bias)
