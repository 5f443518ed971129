"""Must-haves that no segment bears out are carved out of a continuum."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.decision import Decision
from segmentry.skills.segmentation.fit import whole
from segmentry.skills.segmentation.fit.edits import edited, split
from segmentry.skills.segmentation.fit.segments import fit_segments
from segmentry.skills.segmentation.models.carve import outer_third
from segmentry.skills.segmentation.precedent import Decisions, Precedent
from segmentry.skills.segmentation.settings import FitSettings
from tests.support import agreement, find_segments, saved, scratch

WANTED = "high income and low savings"


def members(seed=0, size=1200):
    """One smooth cloud, in which savings follow income."""
    rng = np.random.default_rng(seed)
    values = rng.multivariate_normal([100, 100], [[100, 55], [55, 100]], size)
    ids = [f"m{seed}-{n:04}" for n in range(size)]
    return pd.DataFrame(values, columns=["income", "savings"]).assign(member_id=ids)


def meeting(table):
    rich, poor = table.income.rank(pct=True) > 2 / 3, table.savings.rank(pct=True) <= 1 / 3
    return set(table.member_id[rich & poor])


def carved(found):
    (segment,) = (n for n, persona in found.personas.items() if persona.asked_for)
    return segment, set(found.assigned.index[found.assigned.segment == segment])


def fitted(table, before=None, **options):
    """A fit and its material. `before` stands for a stored run: an earlier pair of them."""
    precedent, seen = Precedent(FitSettings.parse({"data": saved(table), **options}), None), []
    if before:
        found, material = before
        was = found.fit.assigner.assign(material.features).segment
        precedent._run = SimpleNamespace(
            plan=found.plan,
            assigner=found.fit.assigner,
            held=material.features,
            columns=[],
            found_segments_of=lambda entities: was[was.index.isin(entities)],
            personas=found.personas,
            result={
                "settings": material.precedent.settings.model_dump(mode="json"),
                "algorithm": found.fit.algorithm,
                "n_entities": len(material.features),
            },
        )
        precedent._decisions = Decisions.model_construct(
            goal=material.goal,
            parameters=material.parameters,
            choice=material.choice,
            next_number=found.fit.next_number,
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(whole, "fit_segments", lambda m: seen.append(m) or fit_segments(m))
        return whole.fit_source(precedent, scratch()), seen[-1]


@pytest.fixture(scope="module")
def first():
    return fitted(members(), must_have=WANTED)


def test_those_who_meet_every_word_are_carved_out_and_the_rest_stay(first):
    found, _ = first
    segment, own = carved(found)
    assert own == meeting(members())
    rest = find_segments(members()).assigned.segment.drop(list(own))
    assert agreement(rest, found.assigned.segment) == 1
    persona, evidence = found.personas[segment], found.verdict.segments[segment]
    assert (persona.name, persona.must_haves) == ("High income and low savings", [WANTED])
    assert "you asked for it" in persona.description
    assert sum("asked for" in part.reason for part in found.fit.lineage.values()) == 1
    assert not evidence.natural
    assert 0.6 < evidence.stability < 1
    assert not any("ust-have" in warning for warning in found.warnings)


def test_the_saved_rule_repeats_the_labels_in_any_batch(first):
    found, material = first
    assigner = Assigner.model_validate_json(found.fit.assigner.model_dump_json())
    pd.testing.assert_frame_equal(assigner.assign(material.features), found.assigned)
    segment, own = carved(found)
    assert set(assigner.assign(material.features.loc[sorted(own)]).segment) == {segment}


def test_a_refit_keeps_the_number_and_the_name(first):
    later = members(seed=1, size=1500)
    again, _ = fitted(later, first, must_have=WANTED)
    assert carved(again) == (carved(first[0])[0], meeting(later))
    assert {n: p.name for n, p in again.personas.items()} == {
        n: p.name for n, p in first[0].personas.items()
    }


def test_a_reviewer_can_split_it_or_merge_it_for_good(first):
    found, material = first
    segment, own = carved(found)
    halves = split(material, found.fit, segment, 2).assigner
    pieces = halves.assign(material.features).segment
    assert set(pieces.index[pieces.isin([segment, found.fit.next_number])]) == own
    assert halves.uncarved() == found.fit.assigner.uncarved()
    merge = Decision(action="merge", by="command", segment=segment, merge_with=0)
    merged = SimpleNamespace(**vars(found) | {"fit": edited(material, found.fit, {}, merge).fit})
    again, _ = fitted(members(), (merged, material), must_have=WANTED)
    assert set(again.assigned.segment[sorted(own)]) == {0}


def test_it_counts_among_a_requested_number():
    found = find_segments(members(), must_have=WANTED, k=3)
    assert (len(found.personas), carved(found)[1]) == (3, meeting(members()))
    found = find_segments(members(), must_have=WANTED, k=2)
    assert any(warning.startswith("Not met: 2 segments") for warning in found.warnings)


def test_too_few_are_counted_and_not_carved():
    table = members(size=300)
    found = find_segments(table, must_have=WANTED)
    said = " ".join(found.warnings)
    assert not found.fit.assigner.carves
    assert "Must-have not found" in said
    assert f"every word holds for {len(meeting(table))} members" in said


def test_natural_groups_stay_whole():
    table = members().assign(age=np.random.default_rng(1).normal(np.repeat([25, 70], 600), 2))
    found = find_segments(table, must_have=WANTED, k=2)
    assert agreement(table.set_index("member_id").age > 50, found.assigned.segment) == 1
    assert any("stay whole" in warning for warning in found.warnings)


def test_a_column_that_only_describes_carves_nothing():
    table = members().assign(age=np.random.default_rng(1).normal(40, 5, 1200))
    found = find_segments(table, must_have="high age", describe_only="age")
    assert not found.fit.assigner.carves
    assert any("nothing that may form segments" in warning for warning in found.warnings)


@pytest.mark.parametrize(
    "values, above, met",
    [
        ([0, 1, 1, 1, None], True, [0, 1, 1, 1, 0]),
        ([0, 0, 0, 0, 5], True, [0, 0, 0, 0, 1]),
        ([1, 1, 1, 2, 3], False, [1, 1, 1, 0, 0]),
        ([4, 4, 4], False, [0, 0, 0]),
        ([None, None], True, [0, 0]),
    ],
)
def test_ties_and_blanks(values, above, met):
    table = pd.DataFrame({"x": values}, dtype=float)
    assert outer_third(table, "x", above).met(table).tolist() == met
