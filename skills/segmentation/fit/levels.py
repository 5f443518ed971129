"""The levels around the segments: families above many of them, and pieces inside a few."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from math import ceil

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.features.weighting import shares_of
from segmentry.skills.segmentation.fit.edits import split
from segmentry.skills.segmentation.fit.inputs import FitInputs
from segmentry.skills.segmentation.fit.segments import Fit
from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.segmentation.models.base import NOISE
from segmentry.skills.segmentation.personas.naming import name_segments
from segmentry.skills.segmentation.personas.persona import Persona
from segmentry.skills.segmentation.personas.profiles import RANKED_ENTITIES, profile_segments
from segmentry.skills.segmentation.problem import HANDFUL, USEFUL_SHARE
from segmentry.skills.segmentation.runs.result import Family, Subsegment
from segmentry.skills.segmentation.settings import Parameters
from segmentry.skills.segmentation.strategies.algorithms import join_by_ward

MANY = 8  # more segments than these are gathered
FAMILY_SIZE = 3  # segments, on average, until there is a handful of families
FEW = 3  # up to this many are offered a finer level
DIVISIBLE = 100  # members


def gather(inputs: FitInputs, fit: Fit, personas: Mapping[int, Persona]) -> list[Family]:
    """Largest first. A family of one has its segment's name."""
    if len(personas) <= MANY:
        return []
    assigner, features = fit.assigner, inputs.features
    segments = assigner.assign(features).segment
    points = pd.DataFrame(assigner.preprocessor.points(features, assigner.forming()))
    centres = points.groupby(segments.to_numpy()).mean()
    sizes = {segment: persona.n_entities for segment, persona in personas.items()}
    count = min(HANDFUL, ceil(len(personas) / FAMILY_SIZE))
    families = join_by_ward({n: centres.loc[n].to_numpy() for n in sizes}, sizes, count)
    family_of = {segment: n for n, members in enumerate(families) for segment in members}
    labels = segments[:RANKED_ENTITIES].map(family_of).fillna(NOISE).to_numpy(dtype=int)
    alone = {n: personas[own[0]].name for n, own in enumerate(families) if len(own) == 1}
    names = _names(inputs, fit, labels, alone)
    return [
        Family(
            name=names.get(n, personas[members[0]].name),
            segments=members,
            share=round(sum(personas[segment].pct_total for segment in members), 4),
        )
        for n, members in enumerate(families)
    ]


def finer_level(inputs: FitInputs, fit: Fit, personas: Mapping[int, Persona]) -> list[Subsegment]:
    """What a reviewer would get by splitting each segment in two, where both pieces are of use.

    Nothing is offered to someone who has chosen the number of segments, merged some or written
    rules, or who cut them for an outcome, where no more would tell more.
    """
    if len(personas) > FEW or fit.outcome or inputs.goal.of("counts", "merge", "rules"):
        return []
    plain = replace(inputs, goal=Goal(), parameters=Parameters())
    features, noun = inputs.features[:RANKED_ENTITIES], inputs.plan.roles.noun
    least = max(USEFUL_SHARE, inputs.goal.size("min_size", inputs.entities) or 0)
    parents: dict[int, int] = {}
    stability: dict[int, float] = {}
    for segment in (n for n, persona in personas.items() if persona.n_entities >= DIVISIBLE):
        with suppress(InputError):  # its members are all alike
            finer, own = split(plain, fit, segment, 2), (segment, fit.next_number)
            assigned = finer.assigner.assign(features)
            evidence = finer.verdict(assigned, noun).segments
            if all((assigned.segment == n).mean() >= least and evidence[n].trusted for n in own):
                fit = finer
                parents |= dict.fromkeys(own, segment)
                stability |= {n: evidence[n].stability for n in own}
    if not parents:
        return []
    whole = {n: persona.name for n, persona in personas.items() if n not in parents}
    labels = fit.assigner.assign(features).segment.to_numpy()
    names = _names(inputs, fit, labels, whole)
    for n, parent in parents.items():  # or it would seem not to be divided at all
        names[n] += " (the rest)" if names[n] == personas[parent].name else ""
    return [
        Subsegment(
            parent=parent,
            name=names[n],
            share=round(shares_of(labels, inputs.plan.weights(features))[n], 4),
            stability=stability[n],
        )
        for n, parent in parents.items()
    ]


def _names(
    inputs: FitInputs, fit: Fit, labels: np.ndarray, kept: Mapping[int, str]
) -> dict[int, str]:
    """The names that personas would get by rule, for these labels of the first entities."""
    plan, features = inputs.plan, inputs.described[: len(labels)]
    profiles = profile_segments(plan, features, labels)
    fixed = {n: name for n, name in kept.items() if n in profiles}
    forming, corpus = fit.assigner.forming(), inputs.corpus
    by_words = corpus and plan.are_text(forming)
    topics = corpus.topics(pd.Series(labels, features.index)) if corpus and by_words else None
    return name_segments(profiles, plan, forming, fixed, topics)
