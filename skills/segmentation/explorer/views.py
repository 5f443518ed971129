"""What the explorer shows of the segments as a whole, as JSON."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError, listing, nearest
from segmentry.skills.segmentation.conditions import as_name
from segmentry.skills.segmentation.decision import Decision
from segmentry.skills.segmentation.explorer.workbench import Preview, Workbench
from segmentry.skills.segmentation.features.variables import Variable
from segmentry.skills.segmentation.features.weighting import shares_of
from segmentry.skills.segmentation.models.base import NOISE
from segmentry.skills.segmentation.outcomes.crosstab import Crosser, Line
from segmentry.skills.segmentation.outcomes.evaluation import measure
from segmentry.skills.segmentation.personas.measures import SegmentMeasure
from segmentry.skills.segmentation.personas.persona import Persona
from segmentry.skills.segmentation.report.charts import colour
from segmentry.skills.segmentation.report.summary import HEADLINES, standing_of
from segmentry.skills.segmentation.runs.population import leading_variables
from segmentry.skills.segmentation.runs.timeline import (
    MONTHLY,
    NOT_FOLLOWED,
    timeline_notes,
    timeline_of,
)
from segmentry.skills.words import counted, figure, percent, sentence_case

Json = dict[str, Any]
NO_SEGMENT = "In no segment"


def name_of(personas: Mapping[int, Persona], segment: int) -> str:
    return personas[segment].name if segment != NOISE else NO_SEGMENT


def variable_named(bench: Workbench, name: str) -> Variable:
    if name not in bench.variables:
        raise InputError(f"There is no variable {name!r}. {nearest(name, [*bench.variables])}")
    return bench.variables[name]


def overview(bench: Workbench, preview: Preview) -> Json:
    result, plan, assigner = bench.run.summary, bench.run.plan, preview.fit.assigner
    segments = bench.population.assigned(assigner).segment
    sizes = segments.value_counts().to_dict()
    shares = shares_of(segments.to_numpy(), bench.population.weights)
    rules = {rule.segment: rule.condition.said for rule in preview.goal.rules}
    listed = [
        {"segment": n, "name": name_of(preview.personas, n), "colour": colour(n)}
        | {"size": sizes[n], "share": shares[n], "rule": rules.get(n)}
        | {"only_rule": n in assigner.by_rule}
        | (_persona(preview, n) if n != NOISE else {})
        for n in sorted(sizes, key=lambda n: (n == NOISE, n))
    ]
    forming, leading = {*assigner.forming()}, leading_variables(plan, preview.personas)
    return {
        "run": bench.run.folder.name,
        "title": f"{len(preview.personas)} segments of {result.n_entities:,} {result.entities}",
        "entities": result.entities,
        "status": result.status,
        "standing": " ".join([standing_of(result), *result.held_back]),
        "verdict": f"{HEADLINES[preview.verdict.structure]}. {preview.verdict.sentence}",
        "warnings": preview.warnings,
        "weighted": plan.weight is not None,
        "has_timeline": bool(result.timeline),
        "segments": listed,
        "variables": [
            {"name": v.name, "label": v.label, "kind": v.kind, "group": _group(bench, v, forming)}
            | {"typed": _typed(v)}
            for v in bench.variables.values()
        ],
        "example": _example(bench, leading),
        "leading": [variable.name for variable in leading],
    }


def _persona(preview: Preview, segment: int) -> Json:
    persona, evidence = preview.personas[segment], preview.verdict.segments[segment]
    told = {"tagline": persona.tagline, "traits": persona.traits, "short_rule": persona.rule.text}
    told["named_by"] = persona.named_by
    return told | evidence.model_dump(include={"stability", "natural", "trusted"})


def _typed(variable: Variable) -> list[tuple[str, str]]:
    """How a condition names it, and what that is."""
    if variable.kind in ("category", "choices"):
        levels = [*variable.levels, *[variable.rest] * bool(variable.rest_code)]
        return [(as_name(variable.name), f"{variable.label}: {listing(levels, 12)}")]
    return [(as_name(f.name), sentence_case(f.label)) for f in variable.features]


def _example(bench: Workbench, leading: list[Variable]) -> str:
    for variable in (v for v in (*leading, *bench.variables.values()) if v.kind == "number"):
        if not np.isnan(high := bench.run.held[variable.name].quantile(0.9, "lower")):
            return f"{as_name(variable.name)} >= {float(f'{high:.2g}'):.15g}"
    return "region = 'North'"


def _group(bench: Workbench, variable: Variable, forming: set[str]) -> str:
    if variable.first.column in bench.run.plan.describe_only:
        return "Only describes"
    forms = any(feature.name in forming for feature in variable.features)
    return "Forms the segments" if forms else "Other features"


def cross(bench: Workbench, preview: Preview, name: str) -> Json:
    bench.population.read_ahead(variable := variable_named(bench, name))
    table = bench.population.crosser(preview.fit.assigner).cross(variable)
    return table.model_dump(exclude={"mean", "lines"}) | {
        "kind": bench.variables[name].kind,
        "mean": table.mean and _line(table.mean),
        "lines": [_line(line) for line in table.lines],
    }


def _line(line: Line) -> Json:
    def cell(own: Any) -> Json:
        interval = f"{line.shown(own.low)} to {line.shown(own.high)}"
        return dict(own) | {"text": line.shown(own.rate), "interval": interval}

    cells = {n: cell(own) for n, own in line.by_segment.items()}
    return dict(line) | {"overall": cell(line.overall), "by_segment": cells}


def solution(bench: Workbench, place: int) -> Preview:
    chosen = Decision(action="solution", by="explorer", solution=place)
    return bench.preview([chosen] * bool(place))


def compare(bench: Workbench, by: str | None) -> Json:
    """`by` is a variable. Without one, the run's own outcome is compared, if it has one."""
    result, listed, label = bench.run.summary, [], ""
    for place, each in enumerate(result.solutions):
        try:
            preview = solution(bench, place)
        except InputError as error:
            listed.append(each.model_dump(include={"view"}) | {"problem": str(error)})
            continue
        label, rates, explained = _outcome(bench, preview, by)
        segments = [
            {"segment": n, "name": persona.name, "colour": colour(n), "rate": rates.get(n)}
            | {"share": preview.verdict.segments[n].share}
            for n, persona in preview.personas.items()
        ]
        listed.append(
            each.model_dump(include={"view", "why"})
            | preview.verdict.model_dump(include={"structure", "stability"})
            | {"segments": segments, "explained": explained}
        )
    return {"solutions": listed, "outcome": label}


def _outcome(
    bench: Workbench, preview: Preview, by: str | None
) -> tuple[str, dict[int, str], float | None]:
    """What is compared, each segment's figure, and the share of its variance that they explain."""
    inputs, plan = bench.inputs, bench.run.plan
    is_forecast = inputs.goal.outcome is not None and bool(inputs.goal.outcome.forecast)
    labelled = inputs.labelled if inputs.past or not is_forecast else None
    if by is None and (labelled or inputs.past):
        if labelled:
            table, y = labelled.features[labelled.held_out], labelled.y[labelled.held_out]
            label, yes_no = f"{labelled.label}, among held-out {plan.roles.noun}", labelled.yes_no
        elif past := inputs.past:
            table, y, yes_no = past.features, past.spent.notna().to_numpy(float), True
            label = f"came back in the {counted(past.days, 'day')} after {past.cut_off.date()}"
        segments = preview.fit.assigner.assign(table).segment.to_numpy()
        found = measure(label, y, segments, "flag" if yes_no else "number", plan.weights(table))
        return sentence_case(label), _rates(found), _explained(y, segments)
    leading = leading_variables(plan, bench.run.personas)
    if by is None and not leading:
        return "", {}, None
    variable, held = variable_named(bench, by) if by else leading[0], bench.run.held
    crosser = Crosser(preview.segments.to_numpy(), lambda n: held[n].to_numpy(), plan.weights(held))
    if not (lines := crosser.cross(variable).all_lines):
        return variable.label, {}, None
    said = "mean" if variable.kind == "number" else lines[0].label
    return f"{variable.label}: {said}", _rates(lines[0]), lines[0].explained


def _rates(found: SegmentMeasure | Line) -> dict[int, str]:
    return {
        n: (percent if found.is_share else figure)(own.rate) for n, own in found.by_segment.items()
    }


def _explained(y: np.ndarray, segments: np.ndarray) -> float:
    means = pd.Series(y).groupby(segments).transform("mean")
    return round(float(means.var() / y.var(ddof=1)), 4) if np.ptp(y) else 0


def moves(bench: Workbench, first: int, second: int) -> Json:
    """Who goes where from one solution to another."""
    one, other = solution(bench, first), solution(bench, second)
    scale = bench.run.summary.n_entities / len(one.segments)
    counts = one.segments.groupby([one.segments, other.segments]).size()

    def side(preview: Preview) -> list[Json]:
        return [
            {"segment": n, "name": name_of(preview.personas, n), "colour": colour(n)}
            for n in sorted(preview.segments.unique().tolist())
        ]

    links = [[int(was), int(now), round(n * scale)] for (was, now), n in counts.items()]
    return {"from": side(one), "to": side(other), "links": links, "estimated": scale > 1}


def timeline(bench: Workbench, preview: Preview) -> Json:
    run, assigner = bench.run, preview.fit.assigner
    sizes = bench.population.assigned(assigner).segment.value_counts().to_dict()
    months = timeline_of(run.folder / MONTHLY, run.plan, assigner, preview.segments, sizes)
    return {
        "months": [month.model_dump(mode="json") for month in months],
        "notes": timeline_notes(months, run.plan, assigner) if months else [NOT_FOLLOWED],
    }
