"""Every clause is obeyed, or named as not understood."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs

from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.segmentation.simulate import Kind, simulate_log
from segmentry.skills.segmentation.wishes.read import WishReader
from tests.support import features_of, find_segments

SIZES = {0: 50, 1: 30, 2: 10, 3: 9}
SOFT = ", unless there are natural groups"


@pytest.fixture(scope="module")
def log():
    """No groups at all, so only the words decide the cut."""
    rows = simulate_log([Kind(1)], entities=300, events=9_000, seed=4)[0]
    return rows.assign(age=rows.customer_id.cat.codes % 50 + 20)


@pytest.fixture(scope="module")
def plan(log):
    return features_of(log)[0]


def read(plan, source, text):
    wishes = WishReader(plan, source, SIZES if source == "feedback" else {}).read(text)
    return " | ".join(wish.in_words() or f"? {wish.said}" for wish in wishes)


CONSTRAINTS = {
    "only UK customers, leave out postage and cancelled invoices, 5 to 7 segments": (
        "? only UK customers | ? leave out postage and cancelled invoices | 5 to 7 segments"
    ),
    "do not ignore age": "keep age in",
    "No tiny segments, value matters most": "no segment under 5% | divide by value",
    "Do not use age. Channel matters.": "leave out age | keep channel in",
    "don’t use age or channel": "leave out age | leave out channel",
    "age doesn't matter": "leave out age",
    "ignore age, find loyal customers": "leave out age | ? find loyal customers",
    "ignore age and focus on department": "leave out age | divide by department",
    "ignore everything but age": "divide by age",
    "ignore VisitMinutes": "leave out visit_minutes",
    "between 3 and 5 segments without age": "3 to 5 segments | leave out age",
    "4-6 clusters by timing": "4 to 6 segments | divide by timing",
    "I don't want more than five segments": "2 to 5 segments",
    "4 customer segments": "4 segments",
    "no segment over 30%": "no segment over 30%",
    "each segment should have at least 20 customers": "no segment under 20 members",
    "use gmm": "use gmm",
    # Each of these names something in the data, and asks for some of the rows.
    "exclude lapsed customers": "? exclude lapsed customers",
    "only customers with age over 30": "? only customers with age over 30",
    "exclude weekends": "? exclude weekends",
    "not only age": "? not only age",
    "1 segment": "? 1 segment",
}
PURPOSES = {
    "Segment by what households buy, not how much": "divide by department | leave out value",
    "by when they shop rather than what they buy": "divide by timing | leave out department",
    "Win back lapsing customers": "cut on life cycle" + SOFT,
    "Find customers who are not loyal": "cut on value" + SOFT,
    "I want 4 segments for a loyalty programme": "4 segments | cut on value" + SOFT,
    "Plan staffing for evenings": "cut on timing" + SOFT,
    "Just curious": "? Just curious",
    "only UK customers with high value": "? only UK customers with high value",
}
FEEDBACK = {
    "There are too many segments, I would like three": "3 segments",
    "two please, too many segments": "2 segments",
    "fewer": "3 segments",
    "Segment 1 is too big, split it into 2 groups": "split a segment in 2",
    "split into 6 groups": "6 segments",
    "merge segments 0 and 2": "merge segments 0 and 2",
    "I like segment 3": "? I like segment 3",
    "Looks good, thanks": "",
}


@pytest.mark.parametrize(
    "source, text, reading",
    [
        (source, *case)
        for source, cases in {
            "constraints": CONSTRAINTS,
            "purpose": PURPOSES,
            "feedback": FEEDBACK,
        }.items()
        for case in cases.items()
    ],
)
def test_how_words_are_read(plan, source, text, reading):
    assert read(plan, source, text) == reading


@given(st.lists(st.sampled_from(sorted(CONSTRAINTS)), min_size=2, max_size=4))
def test_no_sentence_changes_how_another_is_read(plan, sentences):
    alone = " | ".join(CONSTRAINTS[sentence] for sentence in sentences)
    assert read(plan, "constraints", ". ".join(sentences)) == alone


@given(st.text(max_size=40), st.sampled_from(["purpose", "constraints", "feedback"]))
def test_a_strange_word_is_never_lost(plan, text, source):
    assert "zzyzx" in read(plan, source, f"{text}. ignore zzyzx")


def test_a_name_that_holds_a_cue_stays_whole():
    table = pd.DataFrame(np.random.default_rng(0).random((30, 3)))
    plan = features_of(
        table.set_axis(["No of visits", "Food and drink", "Annual Income (k$)"], axis=1)
    )[0]
    assert read(plan, "constraints", "by no of visits, ignore food and drink and income") == (
        "divide by No of visits | leave out Food and drink | leave out Annual Income (k$)"
    )


def test_an_exclusion_holds_until_it_is_taken_back_by_name(plan):
    goal = Goal()
    for text, out in (
        ("ignore age", ["age"]),
        ("focus on attributes", ["age"]),
        ("use age again", []),
    ):
        goal = goal.amended(WishReader(plan, "feedback").read(text))
        assert goal.left_out(plan) == out


@pytest.mark.parametrize(
    "options, views",
    [
        ({"purpose": "Segment by what they buy, not how much"}, {"department mix"}),
        ({"purpose": "Staffing: when do they shop?", "k": 3}, {"timing"}),
        ({"constraints": "No tiny segments, value matters most"}, {"value"}),
    ],
)
def test_the_cut_follows_the_words(log, options, views):
    found = find_segments(log, **options)
    assert {found.plan.by_name[name].view for name in found.fit.assigner.forming()} == views


def test_a_named_column_is_cut_on_though_natural_groups_lie_elsewhere(blobs):
    table = blobs.assign(Age=np.random.default_rng(0).integers(18, 80, 150))
    assert find_segments(table, purpose="cut by Age").fit.assigner.forming() == ["Age"]
    assert "Not met: divide by Age" in " ".join(
        find_segments(table, purpose="cut by Age", describe_only="Age").warnings
    )


@pytest.mark.parametrize(
    "options, counts",
    [
        ({"constraints": "5 to 7 segments"}, [5]),
        ({"k_max": 2}, [2]),
        ({"k_min": 2, "k_max": 6}, [3]),
        ({"k_range": [4, 8]}, [4]),
        ({"constraints": "no segment under 25%"}, [2]),
    ],
)
def test_natural_groups_are_brought_within_the_limits(blobs, options, counts):
    found = find_segments(blobs, **options)
    assert found.assigned.segment.nunique() in counts
    assert all(text.startswith("Do not trust") for text in found.warnings)  # of a round blob's cut


def test_a_number_and_a_size_hold_together_or_the_conflict_is_named():
    points, _ = make_blobs([300, 60, 40], centers=[[0, 0], [15, 15], [15, 25]], random_state=0)
    table = pd.DataFrame(points).add_prefix("m")
    shares = find_segments(table, k=4, max_share=0.3).assigned.segment.value_counts(normalize=True)
    assert len(shares) == 4 and shares.max() <= 0.3
    assert "Not met: no segment over 30%" in find_segments(table, k=2, max_share=0.3).warnings[0]
