"""What a reader must know of a fit before acting on it."""

import numpy as np
import pandas as pd

from segmentry.skills.errors import listing
from segmentry.skills.reading import names
from segmentry.skills.segmentation.clustering.discriminant import explained
from segmentry.skills.segmentation.clustering.verdict import Verdict
from segmentry.skills.segmentation.features.select import SAMPLE
from segmentry.skills.segmentation.features.taming import fit_tamings, tamed
from segmentry.skills.segmentation.fit.segments import Fit, Material
from segmentry.skills.segmentation.goal import Subjects
from segmentry.skills.words import percent

# Shares of a variance that lie between the segments.
HARDLY = 0.1  # under this, they do not differ in what they were to be cut on
REPEATED = 0.5  # over this, they stand in for a column


def cautions(material: Material, fit: Fit, verdict: Verdict, segments: pd.Series) -> list[str]:
    by_name, finding = material.plan.by_name, material.choice.finding
    columns = dict.fromkeys(by_name[name].column or "" for name in fit.assigner.forming())
    warnings = [*finding.warnings] if finding else []
    warnings += _on_text(material, fit)
    warnings += [
        f"{listing(found)} helped to form the segments, and looks like {kind}. If it should only "
        "describe them, give it to --describe-only."
        for kind, looks in (
            ("an outcome", names.is_outcome),
            ("a sensitive attribute", names.is_sensitive),
        )
        if (found := [column for column in columns if looks(column)])
    ]
    warnings += _proxies(material, segments)
    warnings += [
        f"The segments hardly differ in {subject}, which they were to be cut on: they explain "
        f"{percent(share)} of its variation. --view {subject!r} divides by it alone."
        for subject, share in explained_subjects(material, segments).items()
        if share < HARDLY
    ]
    if shaky := [
        str(segment) for segment, evidence in verdict.segments.items() if not evidence.trusted
    ]:
        warnings.append(
            f"Do not trust segment(s) {', '.join(shaky)}: they dissolve when the data is resampled."
        )
    return warnings + fit.not_carved


def explained_subjects(material: Material, segments: pd.Series) -> dict[str, float]:
    """For each view, column or feature that was asked for, the share of its variance that lies
    between the segments. As in the search, its features are tamed, and count by their reliability.
    """
    plan, sample, shares = material.plan, material.features[:SAMPLE], {}
    for kind, wanted in material.goal.cut_on:
        for name in sorted(wanted):
            subject = Subjects(**{kind: {name}})
            own = [f for f in plan.forming if subject.covers(f, plan.roles)]
            # A column has many features. Those that were cut on say best what was meant.
            own = [f for f in own if f.name in material.choice.focus] or own
            if own:
                weights = [max(material.reliability[feature.name], 0.1) for feature in own]
                points = np.nan_to_num(tamed(fit_tamings(own, sample), sample)) * weights
                shares[name] = round(explained(points, segments.to_numpy()[:SAMPLE]), 3)
    return shares


def _proxies(material: Material, segments: pd.Series) -> list[str]:
    """Leaving out gender is no use if shoe size brings it back."""
    plan, left_out = material.plan, material.goal.left_out(material.plan)
    strongest: dict[str, float] = {}
    for feature in plan.features:
        barred = feature.column in plan.describe_only or feature.name in left_out
        if not barred or feature.is_text or feature.name in material.choice.withheld:
            continue
        ranks = material.features[feature.name][:SAMPLE].dropna().rank()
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


def _on_text(material: Material, fit: Fit) -> list[str]:
    plan, space = material.plan, material.plan.text
    if space is None or material.aimed or not plan.by_name[space.names[0]].view:
        return []
    if not any(plan.by_name[name].is_text for name in fit.assigner.forming()):
        wrote = percent(material.features[space.names[0]].notna().mean())
        return [
            f"The segments do not follow {space.column!r}, which {wrote} of the {plan.roles.noun} "
            "filled: it only describes them. --view text divides by it."
        ]
    mixed = (
        f"One half of what an entity wrote in {space.column!r} says nothing of the other half, so "
        "they have no topics of their own."
    )
    return [mixed] * (material.reliability[space.names[0]] == 0)
