import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.stats import dirichlet_multinomial
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import MultinomialNB

from benchmarks.cases import AGREEMENT, SHORT, SURVEYS, TABLES
from benchmarks.peers import latent_classes
from segmentry.skills.reading.scales import in_order
from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.mixtures.latent import Counts
from segmentry.skills.segmentation.simulate import Kind, simulate_log
from tests.support import agreement, find_segments


def by_row(truth):
    return truth.set_axis([str(n + 1) for n in range(len(truth))])


def share_right(truth, found):
    pairs = pd.crosstab(truth, found.loc[truth.index]).to_numpy()
    return pairs[linear_sum_assignment(-pairs)].sum() / pairs.sum()


@pytest.fixture(scope="module")
def short():
    log, truth = SHORT["tastes, 5 events"](1_500, 0)
    return log, truth, find_segments(log)


@given(st.integers(0, 2**16), st.floats(0.5, 200))
def test_the_likelihood_is_scipys_up_to_a_constant(seed, concentration):
    rng = np.random.default_rng(seed)
    counts, chances = rng.integers(0, 6, (8, 4)), rng.dirichlet([2] * 4, 2)
    counts[:, 0] += 1
    ours = Counts([counts]).log_likelihoods(chances, np.array([concentration]))
    a, b = (
        dirichlet_multinomial.logpmf(counts, c * concentration, counts.sum(axis=1)) for c in chances
    )
    assert ours[:, 0] - ours[:, 1] == pytest.approx(a - b)


def test_five_events_each_give_nearly_what_a_classifier_shown_the_truth_gets(short):
    log, truth, found = short
    counts = pd.crosstab(log.customer_id, log.department).loc[truth.index]
    taught = pd.Series(cross_val_predict(MultinomialNB(), counts, truth), truth.index)
    assert agreement(truth, found.assigned.segment) > 0.9 * agreement(truth, taught)
    assert found.fit.algorithm == "latent_classes"
    assert "few customers lie between" not in found.verdict.sentence


def test_confidence_is_the_chance_of_being_right(short):
    log, truth, found = short
    confidence, events = found.assigned.confidence, log.groupby("customer_id").size()
    for some in (events.index[events <= 2], events.index[events >= 8]):
        right = share_right(truth[some], found.assigned.segment)
        assert confidence[some].mean() == pytest.approx(right, abs=0.08)


def test_a_saved_mixture_has_all_that_scoring_needs(short):
    assigner = short[2].fit.assigner
    assert Assigner.model_validate_json(assigner.model_dump_json()) == assigner
    assert {*assigner.steps[0].needs, *assigner.forming()} <= set(assigner.preprocessor.features)


def test_a_view_that_is_left_out_forms_no_classes(short):
    found = find_segments(short[0], constraints="ignore department")
    assert agreement(short[1], found.assigned.segment) < 0.05


@pytest.mark.parametrize("name", ["five kinds, a fifth skipped", "three kinds, worded scales"])
def test_a_surveys_kinds_are_found(name):
    answers, truth = SURVEYS[name](900, 0)
    found = find_segments(answers)
    plain = adjusted_rand_score(truth, latent_classes(answers))
    assert agreement(by_row(truth), found.assigned.segment) > max(0.7, plain - 0.03)
    assert (found.verdict.structure, len(found.personas)) == ("natural", truth.nunique())


def test_a_column_and_its_dependants_are_no_discovery():
    rng = np.random.default_rng(0)
    online = rng.random(800) < 0.6
    table = pd.DataFrame(rng.choice(["yes", "no"], (800, 6))).add_prefix("extra ")
    table.loc[~online] = "not online"
    table["line"] = np.where(online, rng.choice(["copper", "fibre"], 800), "offline")
    table[["pays", "region", "plan"]] = rng.choice(list("abc"), (800, 3))
    assert find_segments(table).verdict.structure != "natural"


def test_long_groups_that_lie_side_by_side():
    table, truth = TABLES["tilted"](600, 0)
    found = find_segments(table)
    assert agreement(by_row(truth), found.assigned.segment) > 0.85
    right = share_right(by_row(truth), found.assigned.segment)
    assert found.assigned.confidence.mean() == pytest.approx(right, abs=0.04)


def test_two_unrelated_cuts_are_both_offered():
    kinds = [Kind(1, favourites=(n % 2,), hour=7 + 6.5 * (n // 2)) for n in range(6)]
    offered = find_segments(simulate_log(kinds, 600, 45_000)[0]).fit.alternatives
    assert [(a.view, a.groups) for a in offered[:2]] == [("timing", 3), ("department mix", 2)]


def test_someone_far_from_everyone_or_seen_once_is_placed_with_little_confidence():
    log = simulate_log([Kind(1)], 500, 15_000)[0]
    whale = log[:1].assign(customer_id="whale", amount=80_000.0)
    confidence = find_segments(pd.concat([log, whale])).assigned.confidence
    assert confidence["whale"] < 0.5 < 0.75 < confidence.median()


@given(st.permutations(AGREEMENT))
def test_a_worded_scale_is_put_in_order(levels):
    assert in_order([*levels, "Don't know"]) == [level.lower() for level in AGREEMENT]
    assert in_order([*levels, "Blue"]) is None


def test_a_very_wide_survey_keeps_every_answer_and_only_the_selected_numbers():
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.integers(0, 3, 600))
    yes = rng.random((600, 200)) < rng.uniform(0.25, 0.75, (3, 200))[truth]
    answers = pd.DataFrame(np.where(yes, "yes", "no")).add_prefix("question_")
    numbers = pd.DataFrame(rng.normal(size=(600, 90)).round(3)).add_prefix("m")
    found = find_segments(answers.join(numbers))
    assert agreement(by_row(truth), found.assigned.segment) > 0.8
    worded = [block.worded for block in found.fit.assigner.steps[0].blocks]
    assert sum(worded) == 200 and len(worded) < 290
