"""What a reader must know of a fit before acting on it."""

import numpy as np
import pandas as pd

from segmentry.skills.errors import listing
from segmentry.skills.reading import names
from segmentry.skills.segmentation.evidence.verdict import Verdict
from segmentry.skills.segmentation.features.matrix import reliability_weights
from segmentry.skills.segmentation.features.preprocessing import fit_scalers, scale
from segmentry.skills.segmentation.features.select import SAMPLE
from segmentry.skills.segmentation.fit.inputs import FitInputs
from segmentry.skills.segmentation.fit.rules import rule_warnings
from segmentry.skills.segmentation.fit.segments import Fit
from segmentry.skills.segmentation.goal import Subjects
from segmentry.skills.segmentation.models.discriminant import explained
from segmentry.skills.words import percent

# Shares of a variance that lie between the segments.
HARDLY = 0.1  # under this, they do not differ in what they were to be cut on
REPEATED = 0.5  # over this, they stand in for a column


def cautions(inputs: FitInputs, fit: Fit, verdict: Verdict, segments: pd.Series) -> list[str]:
    by_name, finding = inputs.plan.by_name, inputs.choice.finding
    found_by = fit.assigner.unruled().forming()  # what a rule reads, a person has chosen
    columns = dict.fromkeys(by_name[name].column or "" for name in found_by)
    warnings = [*finding.warnings] if finding else []
    warnings += _on_text(inputs, fit)
    warnings += [
        f"{listing(found)} helped to form the segments, and looks like {kind}. If it should only "
        "describe them, give it to --describe-only."
        for kind, looks in (
            ("an outcome", names.is_outcome),
            ("a sensitive attribute", names.is_sensitive),
        )
        if (found := [column for column in columns if looks(column)])
    ]
    warnings += _proxies(inputs, segments)
    warnings += [
        f"The segments hardly differ in {subject}, which they were to be cut on: they explain "
        f"{percent(share)} of its variation. --view {subject!r} divides by it alone."
        for subject, share in explained_subjects(inputs, segments).items()
        if share < HARDLY
    ]
    if shaky := [
        str(segment) for segment, evidence in verdict.segments.items() if not evidence.trusted
    ]:
        warnings.append(
            f"Do not trust segment(s) {', '.join(shaky)}: they dissolve when the data is resampled."
        )
    return warnings + fit.not_carved + rule_warnings(inputs, fit.assigner)


def explained_subjects(inputs: FitInputs, segments: pd.Series) -> dict[str, float]:
    """For each view, column or feature that was asked for, the share of its variance that lies
    between the segments. As in the search, its features are scaled, and count by their reliability.
    """
    plan, sample, shares = inputs.plan, inputs.features[:SAMPLE], {}
    for kind, wanted in inputs.goal.cut_on:
        for name in sorted(wanted):
            subject = Subjects(**{kind: {name}})
            own = [f for f in plan.forming if subject.covers(f, plan.roles)]
            # A column has many features. Those that were cut on say best what was meant.
            own = [f for f in own if f.name in inputs.choice.focus] or own
            if own:
                weights = reliability_weights(inputs.reliability, (f.name for f in own))
                points = np.nan_to_num(scale(fit_scalers(own, sample), sample)) * weights
                shares[name] = round(explained(points, segments.to_numpy()[:SAMPLE]), 3)
    return shares


def _proxies(inputs: FitInputs, segments: pd.Series) -> list[str]:
    """Leaving out gender is no use if shoe size brings it back."""
    plan, left_out = inputs.plan, inputs.goal.left_out(inputs.plan)
    strongest: dict[str, float] = {}
    ruled = {name for rule in inputs.goal.rules for name in rule.condition.features}
    for feature in (feature for feature in plan.features if feature.name not in ruled):
        barred = feature.column in plan.describe_only or feature.name in left_out
        if not barred or feature.is_text or feature.name in inputs.choice.withheld:
            continue
        ranks = inputs.features[feature.name][:SAMPLE].dropna().rank()
        labels = segments[ranks.index].to_numpy()
        free = len(ranks) - len(set(labels))
        if ranks.nunique() > 1 and free > 0:
            # Adjusted, since a few entities in as many segments would always seem explained.
            share = 1 - (1 - explained(ranks.to_numpy()[:, None], labels)) * (len(ranks) - 1) / free
            name = feature.column or feature.label
            strongest[name] = max(share, strongest.get(name, 0))
    return [
        f"The segments largely repeat {name!r}, though it may not form them: they explain "
        f"{percent(share)} of its variation, through other columns that go with it. To treat them "
        "differently is to treat people differently by it. Leave out those columns too."
        for name, share in strongest.items()
        if share > REPEATED
    ]


def _on_text(inputs: FitInputs, fit: Fit) -> list[str]:
    plan, space = inputs.plan, inputs.plan.text
    if space is None or inputs.has_target or not plan.by_name[space.names[0]].view:
        return []
    if not any(plan.by_name[name].is_text for name in fit.assigner.forming()):
        wrote = percent(inputs.features[space.names[0]].notna().mean())
        return [
            f"The segments do not follow {space.column!r}, which {wrote} of the {plan.roles.noun} "
            "filled: it only describes them. --view text divides by it."
        ]
    mixed = (
        f"One half of what an entity wrote in {space.column!r} says nothing of the other half, so "
        "they have no topics of their own."
    )
    return [mixed] * (inputs.reliability[space.names[0]] == 0)
