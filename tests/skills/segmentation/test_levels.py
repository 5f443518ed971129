"""Families above many segments, and a finer level inside a few."""

import numpy as np
import pandas as pd
import pytest

from segmentry.skills.segmentation.fit import whole
from segmentry.skills.segmentation.fit.edits import split
from segmentry.skills.segmentation.fit.levels import finer_level, gather
from segmentry.skills.segmentation.fit.segments import fit_segments
from tests.support import agreement, find_segments


@pytest.fixture
def fitted(monkeypatch):
    """The material, the fit and the personas of a table."""
    materials = []
    monkeypatch.setattr(whole, "fit_segments", lambda m: materials.append(m) or fit_segments(m))

    def fit(table, **options):
        found = find_segments(table, **options)
        return materials[-1], found.fit, found.personas

    return fit


def two_streaks(each):
    """Two groups far apart in income, within which age varies smoothly."""
    rng = np.random.default_rng(0)
    income = rng.normal(np.repeat([30, 90], each), 3)
    return pd.DataFrame({"income": income, "age": rng.uniform(20, 70, 2 * each)}).round(2)


def test_many_segments_are_gathered_with_their_neighbours(fitted):
    corners = np.repeat([[100, 100], [200, 100], [150, 200]], 3, axis=0)
    centres = np.repeat(corners + np.tile([[0, 0], [20, 0], [10, 20]], (3, 1)), 40, axis=0)
    points = np.random.default_rng(0).normal(centres, 1.5).round(2)
    material, fit, personas = fitted(pd.DataFrame(points, columns=["income", "savings"]), k=9)
    families = gather(material, fit, personas)
    assert sorted(n for family in families for n in family.segments) == sorted(personas)
    assert len({family.name for family in families}) == 3
    assert [family.share for family in families] == [0.3333] * 3
    family_of = {n: family.name for family in families for n in family.segments}
    found = fit.assigner.assign(material.features).segment.map(family_of)
    corner = (material.features / 50).round().astype(str).sum(axis=1)
    assert agreement(corner, found) == 1
    assert finer_level(material, fit, personas) == []


def test_a_coarse_result_offers_what_a_split_then_gives(fitted):
    material, fit, personas = fitted(two_streaks(300))
    pieces = finer_level(material, fit, personas)
    assert [piece.parent for piece in pieces] == [0, 0, 1, 1]
    assert len({piece.name for piece in pieces}) == 4
    for segment, persona in personas.items():
        offered = [piece.share for piece in pieces if piece.parent == segment]
        assert sum(offered) == pytest.approx(persona.pct_total, abs=1e-3)
        made = split(material, fit, segment, 2).assigner.assign(material.features).segment
        assert offered == [round((made == n).mean(), 4) for n in (segment, fit.next_number)]
    assert gather(material, fit, personas) == []


@pytest.mark.parametrize(
    "each, options",
    [
        (60, {}),
        (300, {"k": 2}),
        (300, {"k_max": 3}),
        (300, {"constraints": "no segment under 30%"}),
    ],
)
def test_no_finer_level_for_few_entities_or_against_a_limit(fitted, each, options):
    material, fit, personas = fitted(two_streaks(each), **options)
    assert len(personas) == 2 and finer_level(material, fit, personas) == []
