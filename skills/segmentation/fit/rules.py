"""A person's rules, which are always the last layer of an assigner.

Any other edit, and every refit, works on the segments beneath, and then lays the rules over them.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError, listing
from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.conditions import SegmentRule
from segmentry.skills.segmentation.evidence.verdict import SURE, Part
from segmentry.skills.segmentation.features.matrix import feature_matrix
from segmentry.skills.segmentation.features.preprocessing import fit_scalers
from segmentry.skills.segmentation.features.select import SAMPLE
from segmentry.skills.segmentation.fit.inputs import FitInputs
from segmentry.skills.segmentation.models.base import NOISE, ROOT, SegmentModel
from segmentry.skills.segmentation.models.by_rule import ByRule
from segmentry.skills.segmentation.models.prototypes import fit_prototypes
from segmentry.skills.words import counted, percent

Tree = tuple[Assigner, dict[int, Part]]


def without_rules(assigner: Assigner, parts: Mapping[int, Part]) -> Tree:
    found = {n: part.but(redrawn=False) for n, part in parts.items() if not part.by_rule}
    return assigner.unruled(), found


def with_rules(
    inputs: FitInputs, assigner: Assigner, parts: Mapping[int, Part], rules: Sequence[SegmentRule]
) -> Tree:
    """A rule that takes nobody today is left out. It stays in the goal, for the next refit."""
    features, parts = inputs.features, dict(parts)
    taken = _taken(inputs, rules)
    rules = [rule for rule, own in zip(rules, taken, strict=True) if own.any()]
    if not rules:
        return assigner, parts
    free, before = ~np.any(taken, axis=0), assigner.assign(features).part.to_numpy()
    replaced, left = {n for rule in rules for n in rule.replaces}, set(before[free].tolist())
    staying = {p: n for p, n in assigner.segments.items() if p in left and n not in replaced}
    dissolved = {part: n for part, n in assigner.segments.items() if part not in staying}
    steps, segments = [*assigner.steps], dict(staying)
    if dissolved and staying:
        rows = free & np.isin(before, [*staying])
        nearest = _nearest(inputs, assigner, features[rows], before[rows])
        steps += [nearest.but(parent=part) for part in dissolved]
    for rule in rules:
        part, read = len(parts) + 1, rule.condition.features
        sources = [NOISE, *assigner.segments]
        steps.append(ByRule(rule=rule, features=read, owners=[part], sources=sources))
        segments[part] = rule.segment
        parts[part] = Part(
            parent=ROOT,
            depth=0,
            natural=False,
            split_by=rule.condition.said,
            reason="a reviewer's rule defines it",
            stability=1,
            by_rule=True,
        )
    names = dict.fromkeys(name for rule in rules for name in rule.condition.features)
    scalers = fit_scalers([inputs.plan.by_name[name] for name in names], features[:SAMPLE])
    ruled = assigner.but(
        preprocessor=assigner.preprocessor.including(scalers),
        steps=steps,
        segments=segments,
        dissolved=dissolved,
    )
    after = ruled.assign(features).part.to_numpy()
    for part in staying:
        same, either = (before == part) & (after == part), (before == part) | (after == part)
        parts[part] = parts[part].but(redrawn=bool(same.sum() < SURE * either.sum()))
    return ruled, parts


def _taken(inputs: FitInputs, rules: Sequence[SegmentRule]) -> list[np.ndarray]:
    """Whom each rule takes: the first that an entity meets."""
    taken, free = [], np.full(len(inputs.features), True)
    for rule in rules:
        if lacking := [name for name in rule.condition.features if name not in inputs.features]:
            raise InputError(
                f"The rule of {rule.name!r} reads {listing(lacking)}, which this data does not "
                f"give. Restore its column, or drop the rule: segmentry revise RUN --rule "
                f"'{rule.name}='"
            )
        taken.append(rule.condition.met(inputs.features) & free)
        free = free & ~taken[-1]
    return taken


def _nearest(
    inputs: FitInputs, assigner: Assigner, table: pd.DataFrame, parts: np.ndarray
) -> SegmentModel:
    """A model that gives anyone the likeliest of these entities' parts."""
    owners, labels = np.unique(parts[:SAMPLE], return_inverse=True)
    space, forming = assigner.preprocessor, assigner.forming()
    sure = dict.fromkeys(space.features, 1.0) | inputs.reliability
    matrix = feature_matrix(inputs.plan, table[:SAMPLE], space, forming, sure, inputs.seed)
    model = fit_prototypes(matrix, matrix.columns(forming), labels)
    return model.but(owners=owners[model.owners].tolist())


def rule_warnings(inputs: FitInputs, assigner: Assigner) -> list[str]:
    """Where the rules do not simply give a segment to all who meet them."""
    rules, noun, warnings = inputs.goal.rules, inputs.plan.roles.noun, []
    held = f" of a random {len(inputs.features):,}" * (len(inputs.features) < inputs.entities)
    for rule, taken in zip(rules, _taken(inputs, rules), strict=True):
        met, whose = rule.condition.met(inputs.features).sum(), f"the rule of {rule.name!r}"
        if not taken.any():
            why = "an earlier rule takes all who meet" if met else "nobody meets"
            warnings.append(f"There is no segment {rule.segment} for now: {why} {whose}.")
        elif lost := int(met - taken.sum()):
            warnings.append(
                f"{counted(lost, noun)}{held} meet {whose} and an earlier one, which takes them."
            )
    if rules:
        before, now = (a.assign(inputs.features).segment for a in (assigner.unruled(), assigner))
        kept = (before == now).groupby(before).mean()
        warnings += [
            f"Rules have taken {percent(1 - share)} of segment {n}. Its stability was measured "
            "before that, and says little of those who are left."
            for n, share in kept.items()
            if share < 0.5 and n in assigner.segments.values() and n not in assigner.by_rule
        ]
    if assigner.dissolved and not assigner.segments.keys() & assigner.unruled().segments.keys():
        warnings.append("Only rules are left, so whoever meets none is in no segment.")
    return warnings
