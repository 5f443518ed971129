"""The entities themselves: the map, a selection of them, one's own page, and a rule for them."""

from functools import lru_cache
from io import StringIO
from typing import Annotated, Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from matplotlib.path import Path
from pydantic import Field
from sqlglot import exp

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading.expressions import written
from segmentry.skills.segmentation.conditions import as_name, predicate_of
from segmentry.skills.segmentation.explorer.views import Json, name_of, variable_named
from segmentry.skills.segmentation.explorer.workbench import Preview, Workbench
from segmentry.skills.segmentation.features.plan import ENTITY, Plan
from segmentry.skills.segmentation.features.population import chunks_of
from segmentry.skills.segmentation.features.variables import Variable
from segmentry.skills.segmentation.personas.profiles import RANKED_ENTITIES, profile_segments
from segmentry.skills.segmentation.personas.rules import Condition, find_rule
from segmentry.skills.segmentation.personas.traits import shown
from segmentry.skills.segmentation.report.charts import colour, lay_out
from segmentry.skills.segmentation.runs.explain import why
from segmentry.skills.segmentation.runs.members import MEMBERS, PREVIOUS
from segmentry.skills.segmentation.runs.timeline import MONTHLY, segments_by_month
from segmentry.skills.storage.files import write_csv
from segmentry.skills.words import percent

DOTS, PAGE = 5_000, 50


class Selection(Frozen):
    """Those who meet all of it, and how to list them."""

    segment: int | None = None
    where: str = ""
    search: str = ""
    lasso: Annotated[list[tuple[float, float]], Field(max_length=5_000)] = []  # noqa: RUF012
    columns: Annotated[list[str], Field(max_length=30)] = []  # noqa: RUF012
    sort: str | None = None
    descending: bool = True
    offset: Annotated[int, Field(ge=0)] = 0


@lru_cache(maxsize=2)
def _places(bench: Workbench) -> tuple[np.ndarray, list[str]]:
    """Everyone's place on the stored run's map, which edits leave as it is. And its directions."""
    run = bench.run
    sample, found = run.held[:DOTS], run.assigner.unruled()
    segments, natural = found.assign(sample).segment.to_numpy(), run.summary.structure == "natural"
    layout, directions = lay_out(run.plan, found, sample, segments, natural)
    chunks = chunks_of(bench.population.path, found.preprocessor.features)
    return np.vstack([layout(chunk) for chunk in chunks]), directions


def dots(bench: Workbench, preview: Preview, coloured_by: str | None) -> Json:
    places, directions = _places(bench)
    rows = np.flatnonzero(~np.isnan(places[:DOTS, 0]))
    found = {
        "rows": rows.tolist(),
        "ids": bench.population.ids.take(rows).to_pylist(),
        "x": places[rows, 0].round(4).tolist(),
        "y": places[rows, 1].round(4).tolist(),
        "segments": preview.segments.to_numpy()[rows].tolist(),
        "directions": directions,
        "everyone": len(places),
    }
    if coloured_by:
        variable = variable_named(bench, coloured_by)
        values = bench.population.values(variable, rows)
        found["words"] = _in_words(variable, values)
        if variable.kind == "number":  # by rank, or one whale would take the whole scale
            found["ranks"] = values.rank(pct=True).round(3).fillna(-1).tolist()
    return found


def _in_words(variable: Variable, values: pd.Series) -> list[str]:
    if variable.kind != "number":
        return values.fillna("").tolist()
    return ["" if pd.isna(value) else shown(variable.first, value) for value in values]


def selected(bench: Workbench, preview: Preview, selection: Selection) -> np.ndarray:
    population = bench.population
    chosen = np.full(len(population), True)
    if selection.segment is not None:
        chosen &= population.assigned(preview.fit.assigner).segment.to_numpy() == selection.segment
    if selection.where.strip():
        predicate = predicate_of(selection.where, bench.run.plan, "the filter")
        chosen &= predicate.met(population.table(predicate.features))
    if wanted := selection.search.strip():
        found = pc.match_substring(population.ids, wanted, ignore_case=True).to_numpy()
        if bench.corpus:
            texts = bench.corpus.texts
            writers = texts.index[texts.str.contains(wanted, case=False, regex=False)]
            found = found | pd.Index(population.ids.to_pandas()).isin(writers)
        chosen &= found
    if len(selection.lasso) > 2:
        places, corners = _places(bench)[0], np.array(selection.lasso)
        chosen &= ((places >= corners.min(axis=0)) & (places <= corners.max(axis=0))).all(axis=1)
        chosen[chosen] = Path(corners).contains_points(places[chosen])
    return chosen


def _ordered(
    bench: Workbench, preview: Preview, selection: Selection, chosen: np.ndarray, first: int
) -> np.ndarray:
    """The `first` rows that are chosen. Unsorted, they are a random sample of them."""
    rows, assigned = np.flatnonzero(chosen), bench.population.assigned(preview.fit.assigner)
    if selection.sort is None:
        return rows[:first]
    if selection.sort in ("segment", "confidence"):
        keys = assigned[selection.sort].to_numpy(dtype=float)[rows]
    else:
        keys = bench.population.column(variable_named(bench, selection.sort).first.name)[rows]
    keys = np.nan_to_num(-keys if selection.descending else keys, nan=np.inf)
    if first < len(rows):
        within = keys <= np.partition(keys, first)[first]
        rows, keys = rows[within], keys[within]
    return rows[np.argsort(keys, kind="stable")[:first]]


def _table(bench: Workbench, preview: Preview, rows: np.ndarray, names: list[str]) -> pd.DataFrame:
    population = bench.population
    assigned = population.assigned(preview.fit.assigner).iloc[rows].reset_index(drop=True)
    personas = {n: name_of(preview.personas, n) for n in assigned.segment.unique()}
    table = {
        ENTITY: population.ids.take(rows).to_pandas(),
        "segment": assigned.segment,
        "persona": assigned.segment.map(personas),
        "confidence": assigned.confidence,
    }
    own = [population.values(variable_named(bench, name), rows).rename(name) for name in names]
    return pd.concat([pd.DataFrame(table), *own], axis=1)


def _texts(bench: Workbench, entity: str) -> list[str]:
    texts = bench.corpus.texts if bench.corpus else pd.Series()
    return texts[texts.index == entity].tolist()


def page(bench: Workbench, preview: Preview, selection: Selection) -> Json:
    chosen = selected(bench, preview, selection)
    rows = _ordered(bench, preview, selection, chosen, selection.offset + PAGE)[selection.offset :]
    table = _table(bench, preview, rows, selection.columns)
    variables = [bench.variables[name] for name in selection.columns]
    cells = [_in_words(v, table.iloc[:, 4 + n]) for n, v in enumerate(variables)]
    own = table.iloc[:, :4].itertuples(index=False)
    members = [
        {"id": entity, "segment": segment, "colour": colour(segment), "persona": persona}
        | {"confidence": percent(confidence), "cells": [column[n] for column in cells]}
        | {"text": next(iter(_texts(bench, entity)), "")}
        for n, (entity, segment, persona, confidence) in enumerate(own)
    ]
    return {
        "count": int(chosen.sum()),
        "members": members,
        "has_text": bench.corpus is not None,
        "dots": np.flatnonzero(chosen[:DOTS]).tolist(),
    }


def download(bench: Workbench, preview: Preview, selection: Selection) -> bytes:
    chosen, sheet = selected(bench, preview, selection), StringIO()
    rows = _ordered(bench, preview, selection, chosen, len(chosen))
    write_csv(sheet, _table(bench, preview, rows, selection.columns))
    return sheet.getvalue().encode("utf-8-sig")


def rule_for(bench: Workbench, preview: Preview, selection: Selection) -> Json:
    """A filter alone is a rule already. Any other selection gets the short rule nearest to it."""
    chosen, plan = selected(bench, preview, selection), bench.run.plan
    if selection.but(where="") == selection.but(where="", segment=None, search="", lasso=[]):
        condition = selection.where.strip()
    else:
        table = bench.inputs.described[:RANKED_ENTITIES]
        members = chosen[: len(table)]
        if members.all() or not members.any():
            raise InputError("A rule needs a selection of some, and not of all or of very few.")
        profile = profile_segments(plan, table, members.astype(int))[1]
        forming = [name for name in preview.fit.assigner.forming() if name in table]
        rules = (find_rule(table, members, profile, plan, own) for own in (forming, [*table]))
        rule = max(rules, key=lambda r: round(r.precision * r.recall, 1) * bool(r.conditions))
        condition = " AND ".join(_as_typed(each, plan) for each in rule.conditions)
    if not condition:
        raise InputError(
            "No rule on the features describes this selection. Draw or filter another."
        )
    met = selected(bench, preview, Selection(where=condition))
    hits = (met & chosen).sum()
    return {
        "condition": condition,
        "met": int(met.sum()),
        "precision": percent(hits / max(met.sum(), 1)),
        "recall": percent(hits / max(chosen.sum(), 1)),
    }


def _as_typed(condition: Condition, plan: Plan) -> str:
    feature, at_least = plan.by_name[condition.feature], condition.operator == ">="
    if feature.statistic in ("is_level", "has_choice", "flag"):
        level = written(exp.convert(feature.level))
        return f"{as_name(str(feature.column))} {'=' if at_least else '<>'} {level}"
    return f"{as_name(feature.name)} {condition.operator} {condition.threshold:.15g}"


def entity_page(bench: Workbench, preview: Preview, entity: str) -> Json:
    run, population = bench.run, bench.population
    if (row := pc.index(population.ids, entity).as_py()) < 0:
        raise InputError(f"The run has no {entity!r}.")
    explanation = why(run, entity)
    then, now = (population.assigned(a).segment[row] for a in (run.assigner, preview.fit.assigner))
    months = segments_by_month(run.folder / MONTHLY, preview.fit.assigner, entity)
    before = [(str(day), int(segment)) for (day, _), segment in months.items()]
    figures: list[list[Any]] = []
    for variable in bench.variables.values():
        if not variable.first.window:
            words = _in_words(variable, population.values(variable, np.array([row])))[0]
            figures.append([variable.label + " (largest)" * (variable.kind == "mix"), words])
    edited = f"After your edits it is in segment {now} ({name_of(preview.personas, now)})."
    return {
        "id": entity,
        "sentences": explanation.sentences + [edited] * bool(now != then),
        "columns": [*explanation.table.columns],
        "rows": explanation.table.astype(str).to_numpy().tolist(),
        "previous": _previous(bench, entity),
        "months": [
            {"as_of": day, "segment": n, "colour": colour(n), "name": name_of(preview.personas, n)}
            for day, n in before
        ],
        "texts": _texts(bench, entity),
        "figures": figures,
    }


def _previous(bench: Workbench, entity: str) -> str:
    changes, path = bench.run.summary.changes, bench.run.folder / MEMBERS
    if not (changes and bench.run.plan.roles.entity and path.exists()):
        return ""
    members = pd.read_csv(
        path, usecols=[ENTITY, PREVIOUS], dtype={ENTITY: str}, na_values=[""], keep_default_na=False
    )
    was = members[PREVIOUS][members[ENTITY].isin([entity, f"'{entity}"])].dropna()
    if was.empty:
        return "It was not in the previous run."
    name = changes.previous_names.get(segment := int(was.iloc[0]))
    return (
        f"In the previous run it was in {f'segment {segment} ({name})' if name else 'no segment'}."
    )
