"""The levels around the segments: families above many of them, and pieces inside a few."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from math import ceil

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.clustering.algorithms import NOISE, join_by_ward
from segmentry.skills.segmentation.clustering.cuts import HANDFUL, USEFUL_SHARE
from segmentry.skills.segmentation.fit.segments import Fit, Material, split
from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.segmentation.personas.naming import name_segments
from segmentry.skills.segmentation.personas.persona import Persona
from segmentry.skills.segmentation.personas.profiles import RANKED_ENTITIES, profile_segments
from segmentry.skills.segmentation.runs.result import Family, Piece
from segmentry.skills.segmentation.settings import Parameters

MANY = 8  # more segments than these are gathered
FAMILY_SIZE = 3  # segments, on average, until there is a handful of families
FEW = 3  # up to this many are offered a finer level
DIVISIBLE = 100  # members


def gather(material: Material, fit: Fit, personas: Mapping[int, Persona]) -> list[Family]:
    """Largest first. A family of one has its segment's name."""
    if len(personas) <= MANY:
        return []
    assigner, features = fit.assigner, material.features
    segments = assigner.assign(features).segment
    points = pd.DataFrame(assigner.space.points(features, assigner.forming()))
    centres = points.groupby(segments.to_numpy()).mean()
    sizes = {segment: persona.n_entities for segment, persona in personas.items()}
    count = min(HANDFUL, ceil(len(personas) / FAMILY_SIZE))
    families = join_by_ward({n: centres.loc[n].to_numpy() for n in sizes}, sizes, count)
    family_of = {segment: n for n, members in enumerate(families) for segment in members}
    labels = segments[:RANKED_ENTITIES].map(family_of).fillna(NOISE).to_numpy(dtype=int)
    alone = {n: personas[own[0]].name for n, own in enumerate(families) if len(own) == 1}
    names = _names(material, fit, labels, alone)
    return [
        Family(
            name=names.get(n, personas[members[0]].name),
            segments=members,
            share=round(sum(sizes[segment] for segment in members) / material.entities, 4),
        )
        for n, members in enumerate(families)
    ]


def finer_level(material: Material, fit: Fit, personas: Mapping[int, Persona]) -> list[Piece]:
    """What a reviewer would get by splitting each segment in two, where both pieces are of use.

    Nothing is offered to someone who has chosen the number of segments, or merged some, or
    cut them for an outcome, where no more would tell more.
    """
    if len(personas) > FEW or fit.outcome or material.goal.of("counts", "merge"):
        return []
    plain = replace(material, goal=Goal(), parameters=Parameters())
    features, noun = material.features[:RANKED_ENTITIES], material.plan.roles.noun
    least = max(USEFUL_SHARE, material.goal.size("min_size", material.entities) or 0)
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
    names = _names(material, fit, labels, whole)
    return [
        Piece(
            parent=parent,
            name=names[n],
            share=round((labels == n).mean(), 4),
            stability=stability[n],
        )
        for n, parent in parents.items()
    ]


def _names(
    material: Material, fit: Fit, labels: np.ndarray, kept: Mapping[int, str]
) -> dict[int, str]:
    """The names that personas would get by rule, for these labels of the first entities."""
    plan, features = material.plan, material.told[: len(labels)]
    profiles = profile_segments(plan, features, labels)
    fixed = {n: name for n, name in kept.items() if n in profiles}
    forming, corpus = fit.assigner.forming(), material.corpus
    by_words = corpus and plan.are_text(forming)
    topics = corpus.topics(pd.Series(labels, features.index)) if corpus and by_words else None
    return name_segments(profiles, plan, forming, fixed, topics)
