"""Gaps among the scaled features, filled in SQL as `Preprocessor.filled` does it."""

from itertools import combinations_with_replacement

import numpy as np

from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.export.chain import Chain
from segmentry.skills.segmentation.features.plan import ENTITY
from segmentry.skills.segmentation.features.preprocessing import SWEEPS, Factors, Preprocessor
from segmentry.skills.segmentation.models.sql import number, total, weighted


def add_filled(chain: Chain, preprocessor: Preprocessor, scaled: str, gaps: list[int]) -> str:
    """Return a query for the table `scaled` with no blank. Only the columns `gaps` may have any."""
    z = [f"z{n}" for n in range(len(preprocessor.scalers))]
    if preprocessor.factors:
        return _by_factors(chain, preprocessor.factors, scaled, z, gaps)
    if chain.dialect == "databricks":
        raise InputError(
            "This run is of an earlier release, and fills gaps by a recursion that Databricks "
            "cannot run. Refit it with --previous, or use 'segmentry score'."
        )
    return _by_sweeps(chain, np.array(preprocessor.covariance), scaled, z, gaps)


def _by_factors(chain: Chain, factors: Factors, table: str, z: list[str], gaps: list[int]) -> str:
    """Each entity's factor scores solve a small symmetric system, a b. Each step eliminates one
    unknown from all the other equations."""
    loadings = np.array(factors.loadings)
    weights, size = loadings / np.array(factors.noise)[:, None], loadings.shape[1]
    known = [f"coalesce({cell}, 0)" if n in gaps else cell for n, cell in enumerate(z)]
    blank = [f"CASE WHEN z{n} IS NULL THEN 1 ELSE 0 END" for n in gaps]
    whole = np.eye(size) + loadings.T @ weights
    cells = {f"b{i}": f"CAST({weighted(weights[:, i], known)} AS DOUBLE)" for i in range(size)}
    for i, j in combinations_with_replacement(range(size), 2):
        lost = weighted(-weights[gaps, i] * loadings[gaps, j], blank)
        cells[f"a{i}_{j}"] = f"CAST({number(whole[i, j])} + ({lost}) AS DOUBLE)"
    for k in range(size + 1):
        listed = ", ".join(f"{cell} AS {name}" for name, cell in cells.items())
        query = f"SELECT {ENTITY}, {', '.join(z)}, {listed} FROM {table}"
        table, cells = chain.add(f"solving_{k}", query, kept=True), {}
        for i in range(size if k < size else 0):
            times = f"a{min(i, k)}_{max(i, k)}"
            for j in range(max(i, k + 1), size + 1):
                own, pivots = (f"b{n}" if j == size else f"a{n}_{j}" for n in (i, k))
                above = pivots if i == k else f"{own} * a{k}_{k} - {times} * {pivots}"
                cells[own] = f"({above}) / a{k}_{k}"
    scores = [f"b{i}" for i in range(size)]
    filled = (
        f"coalesce({cell}, {weighted(loadings[n], scores)}) AS {cell}" if n in gaps else cell
        for n, cell in enumerate(z)
    )
    return f"SELECT {ENTITY}, {', '.join(filled)} FROM {table}"


def _by_sweeps(
    chain: Chain, covariance: np.ndarray, table: str, z: list[str], gaps: list[int]
) -> str:
    """Each turn of the recursion is one step of Gauss-Seidel, on an entity's next gap."""
    chain.recursive = True
    precision = np.linalg.inv(covariance)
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
        f"SELECT {ENTITY}, {', '.join(start)} FROM {table} UNION ALL "
        f"SELECT {ENTITY}, {', '.join(step)} FROM filling WHERE turns > 0",
    )
    return f"SELECT {ENTITY}, {', '.join(z)} FROM filling WHERE turns = 0"
