"""Scores, control groups and effects, against simulations whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from statsmodels.stats.power import NormalIndPower

from segmentry import InputError
from segmentry.skills.segmentation.campaigns.audience import controls, counted_controls, lots
from segmentry.skills.segmentation.campaigns.measurement import measured
from segmentry.skills.segmentation.outcomes.effects import detectable
from segmentry.skills.segmentation.outcomes.labelled import LabelledSplit
from segmentry.skills.segmentation.outcomes.propensity import Propensity, fit_propensity
from tests.meanings import understood
from tests.support import find_segments

NOBODY = pd.Series(dtype=object)
LOT = 0xE6779A24B486F353 / 2**64  # from sha256sum


@pytest.mark.parametrize("kind, lift", [("rate", 0), ("rate", 0.1), ("spend", 0), ("spend", 4)])
def test_the_intervals_cover_the_truth_95_times_in_100(kind, lift):
    rng, n, covered, narrowed = np.random.default_rng(0), 600, [], []
    for _ in range(250):
        known, segment = rng.normal(size=(n, 3)), rng.integers(0, 3, n)
        treated, truth = rng.random(n) < 0.7, lift * np.array([1, 0, -0.5])
        level = 0.1 + 0.7 * expit(2 * known[:, 0]) + (kind == "rate") * truth[segment] * treated
        y = 1.0 * (rng.random(n) < level)
        if kind == "spend":
            y = y * rng.gamma(2, 15, n) + truth[segment] * treated
        audience = pd.DataFrame(
            {"segment": segment, "group": np.where(treated, "contact", "control")}
        )
        found = measured("y", pd.Series(y), audience, known)
        effects = [found.overall, *found.by_segment.values()]
        covered += [
            e.low <= t <= e.high for e, t in zip(effects, [truth.mean(), *truth], strict=True)
        ]
        narrowed.append(found.narrowed)
    assert 0.93 <= np.mean(covered) <= 0.97 and np.mean(narrowed) > 0.03


def test_the_smallest_effect_is_what_a_power_analysis_gives():
    wanted = NormalIndPower().solve_power(nobs1=900, alpha=0.05, power=0.8, ratio=1 / 9)
    assert detectable(1, 900, 100) == pytest.approx(wanted, rel=1e-3)


def test_a_lot_is_the_same_in_every_release_and_nobody_changes_group():
    assert lots(pd.Index(["C1"]), "spring").iloc[0] == pytest.approx(LOT, abs=1e-12)
    segments = pd.Series(np.arange(3000) % 3, [f"C{n}" for n in range(3000)])
    held = controls(segments, "spring", 0.2, NOBODY)
    assert held.groupby(segments).mean().between(0.16, 0.24).all()
    assert controls(segments[::-7] * 0, "spring", 0.2, NOBODY).equals(held[::-7])
    first = counted_controls(segments[:600], "spring", 120, NOBODY)
    assert first.groupby(segments).sum().tolist() == [40, 40, 40]
    later = counted_controls(segments[300:900], "spring", 120, first.astype(object))
    assert later[:300].equals(first[300:]) and later.sum() == 120


def people(n, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"customer_id": [f"C{i}" for i in range(n)]}).assign(
        age=rng.integers(18, 80, n), plan=rng.choice(["Basic", "Pro"], n), visits=rng.poisson(4, n)
    )
    return table, rng


@pytest.mark.parametrize("yes_no", [True, False])
def test_a_score_is_calibrated_finds_an_interaction_and_gives_its_reasons(yes_no):
    table, rng = people(5000)
    read = understood(table)
    table = table.set_index("customer_id").loc[read.features.index]
    marked = ((table.age < 35) & (table.plan == "Basic")).to_numpy()
    truth = 0.1 + 0.6 * marked
    y = 1.0 * (rng.random(len(truth)) < truth) if yes_no else rng.exponential(100 * truth)
    labelled = LabelledSplit("y", yes_no, read.features[:3000], y[:3000])
    model, _ = fit_propensity(read.plan, labelled, [*read.features], 0)
    scores = Propensity.model_validate_json(model.model_dump_json()).scores(
        read.plan, read.features[3000:]
    )
    means = scores.score.groupby(marked[3000:]).mean() / (1 if yes_no else 100)
    assert means.tolist() == pytest.approx([0.1, 0.7], rel=0.15)
    entity = scores.score.idxmax()
    assert scores.reasons[entity].startswith("Higher for")
    assert {f"age: {table.age[entity]}", "plan: Basic"} <= {
        *scores.reasons[entity][11:].split("; ")
    }


def test_the_runs_own_rows_are_scored_by_models_that_never_saw_them():
    rng = np.random.default_rng(0)
    read = understood(pd.DataFrame(rng.normal(size=(200, 40))).add_prefix("noise_"))
    y = 1.0 * (rng.random(200) < 0.5)
    model, own = fit_propensity(
        read.plan, LabelledSplit("y", True, read.features, y), [*read.features], 0
    )
    assert roc_auc_score(y, own.score) < 0.62 < roc_auc_score(y, model.parts(read.features)[0])


def experiment(effects, n=9000, chance=lambda table: 1 / 3):
    """`effects` gives those of a letter and of a call."""
    table, rng = people(n)
    draw, share = rng.random(n), chance(table)
    arm = np.select([draw < share, draw < (1 + share) / 2], ["none", "letter"], "call")
    letter, call = effects(table)
    rate = 0.15 + 0.003 * table.age + (arm == "letter") * letter + (arm == "call") * call
    opened = (arm == "letter") & (rng.random(n) < 0.5)
    return table.assign(offer=arm, opened=1 * opened, bought=1 * (rng.random(n) < rate))


def test_segments_differ_in_the_effect_and_each_gets_its_best_action():
    def effects(table):
        pro = table.plan == "Pro"
        return 0.25 * ~pro * (table.age < 45), 0.25 * pro

    table = experiment(effects).set_index("customer_id", drop=False)
    found = find_segments(
        table.reset_index(drop=True), treatment="offer=None", outcome="bought", cost=0.1
    )
    uplift, segments = found.outcomes.uplift, found.assigned.segment[table.index]
    assert uplift.differs and uplift.randomised and uplift.held_out
    assert "opened" not in found.fit.assigner.preprocessor.features
    assert any("'opened'" in warning for warning in found.warnings)
    letter, call = effects(table)
    best = np.select([letter > 0, call > 0], ["letter", "call"], "none")
    assert (segments.map(uplift.actions) == best).mean() > 0.85
    for n, own in uplift.by_segment.items():
        assert (
            abs(own.effects["call"].effect - call[segments == n].mean())
            < 3 * own.effects["call"].error
        )
        assert found.personas[n].rule.precision == found.personas[n].rule.recall == 1
    ideal = np.maximum(letter, call).sub(0.1).clip(0).mean()
    assert uplift.policy["none"].low < ideal < uplift.policy["none"].high + 0.01


def test_one_effect_for_all_is_said_to_be_and_less_churn_is_better():
    table = experiment(lambda _: (-0.15, 0), 1500).drop(columns="opened")
    found = find_segments(
        table.rename(columns={"bought": "churn"}), treatment="offer=none", outcome="churn"
    )
    uplift = found.outcomes.uplift
    assert not uplift.differs and set(uplift.actions.values()) == {"letter"}


def test_either_of_two_numbered_arms_can_be_the_control():
    table = experiment(lambda _: (0.2, 0.2), 800).drop(columns="opened")
    table["offer"] = np.where(table.offer == "none", 1, 2)
    for control in "12":
        found = find_segments(table, treatment=f"offer={control}", outcome="bought")
        assert set(found.outcomes.uplift.actions.values()) == {"2"}
    with pytest.raises(InputError, match="no level '7'"):
        find_segments(table, treatment="offer=7", outcome="bought")


def test_a_treatment_that_was_not_random_is_flagged():
    table = experiment(lambda _: (0, 0), 2000, lambda table: table.age / 100)
    found = find_segments(table, treatment="offer=none", outcome="bought")
    assert not found.outcomes.uplift.randomised and "age" not in found.fit.assigner.forming()
    assert any("does not look random" in w and "'age'" in w for w in found.warnings)


@pytest.mark.parametrize(
    "options, said",
    [
        ({"treatment": "offer=nothing", "outcome": "bought"}, "no level 'nothing'"),
        ({"treatment": "offer", "outcome": "bought"}, "COLUMN=CONTROL"),
        ({"treatment": "opened=7", "outcome": "bought"}, "no level '7'"),
        ({"treatment": "age=18", "outcome": "bought"}, "over 8 arms"),
        ({"treatment": "ofer=none", "outcome": "bought"}, "Did you mean 'offer'"),
        ({"treatment": "offer=none"}, "needs --outcome"),
        ({"outcome": "bought", "cost": 2}, "need --treatment"),
    ],
)
def test_a_mistake_is_named(options, said):
    with pytest.raises(InputError, match=said):
        find_segments(experiment(lambda _: (0, 0), 400), **options)
