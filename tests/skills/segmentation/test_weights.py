"""A survey's weights, against NumPy, statsmodels, and a table in which rows really are repeated."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

from segmentry import InputError
from segmentry.skills.segmentation.outcomes.evaluation import measure
from segmentry.skills.segmentation.personas.profiles import profile_segments
from tests.meanings import survey
from tests.support import agreement, find_segments


def test_shares_profiles_and_described_figures_are_weighted():
    table, kinds = survey()
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 80, len(table))
    weights = np.take([6, 3, 1], kinds) * age / 50
    fitted = find_segments(table.assign(age=age, w=weights), weight_column="w", describe_only="age")
    segments = fitted.assigned.segment[kinds.index].to_numpy()
    assert agreement(kinds, fitted.assigned.segment) > 0.95
    (ages,) = fitted.outcomes.described
    for segment, persona in fitted.personas.items():
        own = segments == segment
        share, mean = weights[own].sum() / weights.sum(), np.average(age[own], weights=weights[own])
        assert persona.n_entities == own.sum() and persona.pct_total == pytest.approx(
            share, abs=1e-4
        )
        assert fitted.verdict.segments[segment].share == pytest.approx(share, abs=1e-4)
        assert ages.by_segment[segment].rate == pytest.approx(mean, rel=1e-5)
        assert "w" not in [trait.feature for trait in persona.evidence]
    profiles = profile_segments(fitted.plan, fitted.features, fitted.assigned.segment.to_numpy())
    typical = np.quantile(age, 0.5, weights=weights, method="inverted_cdf")
    assert profiles[0].contrasts["age"].overall == pytest.approx(typical, abs=0.5)
    assert typical > np.median(age) + 5


@pytest.mark.parametrize("seed", range(3))
def test_a_cut_lies_where_it_would_in_the_population(seed):
    """The population is flat from 0 to 1, and so is cut at a half. The sample piles up near 0."""
    rng = np.random.default_rng(seed)
    x = np.exp(rng.uniform(0, np.log(11), 1500)) / 10 - 0.1
    table = pd.DataFrame({"a": x, "b": x + rng.normal(0, 0.02, len(x)), "w": x + 0.1})

    def border(**options):
        fitted = find_segments(table, k=2, algorithm="kmeans", **options)
        return fitted.features.a.groupby(fitted.assigned.segment).max().min()

    assert abs(border(weight_column="w") - 0.5) < 0.04 < 0.5 - border(exclude="w")


def test_an_interval_rests_on_the_effective_number():
    weights, y = np.tile([1.0, 9.0], 100), np.tile([0.0, 0, 0, 1], 50)
    found = measure("y", y, np.zeros(200, dtype=int), "flag", weights).overall
    effective = 1000**2 / 8200
    low, high = proportion_confint(0.45 * effective, effective, method="wilson")
    assert (found.n, found.rate, found.low, found.high) == pytest.approx(
        (200, 0.45, low, high), 1e-5
    )


@pytest.mark.parametrize(
    "column, said", [("w", "none may be negative"), ("ww", "Did you mean 'w'")]
)
def test_unusable_weights_are_refused(column, said):
    table, _ = survey()
    with pytest.raises(InputError, match=said):
        find_segments(table.assign(w=np.linspace(-1, 2, len(table))), weight_column=column)
