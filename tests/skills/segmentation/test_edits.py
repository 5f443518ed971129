"""Edits to stored runs, held against the data that they were fitted on."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from segmentry import InputError
from segmentry.skills.segmentation.conditions import predicate_of
from segmentry.skills.segmentation.decision import Decision, decisions_in
from segmentry.skills.segmentation.edit_options import Edits
from segmentry.skills.segmentation.explorer.workbench import Workbench
from segmentry.skills.segmentation.runs.stored import open_run
from tests.meanings import understood
from tests.support import ROOT

FORMATS = ROOT / "tests/formats"
DATA = pd.read_parquet(FORMATS / "3-revised/data.parquet").query("not is_deleted")
DATA = DATA.set_index("member_id")


@pytest.fixture(scope="module")
def bench():
    """Four groups. A rule replaces the third, 'Savers', and another defines 'Paying rich'."""
    return Workbench(open_run(FORMATS / "3-revised/run"))


def after(bench, *rounds):
    edits = [each for options in rounds for each in decisions_in(Edits.parse(options), "command")]
    preview = bench.preview(edits)
    names = {n: persona.name for n, persona in preview.personas.items()}
    return preview, preview.segments.map(names).fillna("none")


def members(named, name):
    return set(named.index[named == name])


def meeting(query):
    return set(DATA.query(query).index)


def test_a_rule_holds_exactly_those_who_meet_it_and_no_earlier_one(bench):
    preview, named = after(bench, {"rule": {"Poor": "income < 28", "Low": "income < 33"}})
    assert members(named, "Poor") == meeting("income < 28")
    assert members(named, "Low") == meeting("28 <= income < 33")
    assert members(named, "Paying rich") == meeting("plan != 'F' and income > 92")
    assert any("'Low' and an earlier one" in warning for warning in preview.warnings)


def test_a_border_is_moved_and_those_left_over_join_the_nearest_segment(bench):
    preview, named = after(bench, {"rule": "savers=savings > 83 and income < 80"})
    assert members(named, "savers") == meeting("savings > 83 and income < 80")
    assert preview.personas.keys() == bench.run.personas.keys() and "none" not in set(named)
    others = DATA[["income", "savings"]].groupby(named).mean().drop(["savers", "Paying rich"])
    left = DATA.query("60 < savings <= 83 and income < 80")[["income", "savings"]]
    assert len(left) > 20 and set(named[left.index]) <= set(others.index)
    assert not preview.verdict.segments[2].natural


def test_dropping_the_rules_gives_back_the_groups(bench):
    preview, _ = after(bench, {"rule": ["Savers=", "Paying rich="]})
    truth = np.repeat([0, 1, 2, 3], [70, 60, 50, 40])[DATA.index.str[1:].astype(int)]
    assert (preview.segments[DATA.index] == truth).all()
    assert all(segment.natural for segment in preview.verdict.segments.values())


def test_where_only_rules_are_left_whoever_meets_none_has_no_segment(bench):
    preview, named = after(bench, {"rule": {"Low": "income < 70", "High": "income >= 70"}})
    assert set(named) == {"Low", "High", "Savers", "Paying rich"}
    blank = bench.run.held[:1].assign(income=np.nan)
    assert preview.fit.assigner.assign(blank).segment.tolist() == [-1]
    assert preview.fit.assigner.predict_proba(blank)[-1].tolist() == [1]


def test_a_rules_members_can_be_merged_into_a_group_which_can_still_be_split(bench):
    before = bench.preview([]).segments
    merged = after(bench, {"merge": [4, 0]})[0].segments
    assert merged.equals(before.replace(4, 0))
    halves = after(bench, {"merge": [4, 0]}, {"split": 0})[0].segments
    assert (halves[before == 4] == 0).all() and set(halves[before == 0]) == {0, 5}


ROUNDS = st.sampled_from(
    [
        {"merge": [0, 1]},
        {"merge": [2, 4]},
        {"merge": [3, 2]},
        {"split": "0=3"},
        {"split": 1},
        {"solution": 1},
        {"rule": "Poor=income < 30"},
        {"rule": "Savers="},
        {"rule": "Most=savings < 60"},
        {"rename": {1: "Earners"}},
    ]
)


@settings(max_examples=8)
@given(st.lists(ROUNDS, min_size=2, max_size=4))
def test_any_edits_are_refused_or_leave_everyone_in_one_named_segment(bench, rounds):
    done = []
    for options in rounds:
        try:
            preview, named = after(bench, *done, options)
        except InputError:
            continue
        done.append(options)
        assigner = preview.fit.assigner
        assert "none" not in set(named) and named.nunique() == len(preview.personas) > 1
        assert set(assigner.segments.values()) == set(preview.personas)
        assert max(preview.personas) < preview.fit.next_number
        np.testing.assert_allclose(assigner.predict_proba(bench.run.held).sum(axis=1), 1)
        taken = np.full(len(named), False)
        for rule in preview.goal.rules:
            met = rule.condition.met(bench.run.held)
            assert (preview.segments[met & ~taken] == rule.segment).all()
            taken |= met


@pytest.mark.parametrize(
    "options, said",
    [
        ({"rule": "A=incme > 5"}, "Did you mean 'income'"),
        ({"rule": "income >= 5"}, "a name"),
        ({"rule": "A=income + 5"}, "not true or false"),
        ({"rule": "A=income > 5000"}, "None of the"),
        ({"rule": "A=income > 100 and plan = 'basic'"}, "Earlier rules take all"),
        ({"rule": "A=income > avg(income)"}, "many rows"),
        ({"rule": "A=income > (select 1)"}, "not allowed"),
        ({"rule": "A=1 = 1"}, "names no feature"),
        ({"rule": "A=plan = 'gold'"}, "no feature for plan being 'gold'"),
        ({"rule": "A=plan like 'b%'"}, "is a category"),
        ({"rule": "A=income > 'high'"}, "holds numbers"),
        ({"rule": ["A=income < 30", "a=income < 40"]}, "two rules"),
        ({"rule": "A=income > 80.000"}, "two numbers"),
        ({"merge": [1, 7]}, "no segment 7"),
        ({"rename": ["0=A", "0=B"]}, "two names"),
        ({"rule": "Nobody="}, "No rule defines"),
        ({"split": 4}, "narrower rules"),
        ({"solution": 9}, "olution"),
        ({"merge": "1"}, "two segments"),
        ({"merge": "1 x"}, "segment's number"),
        ({"rename": "Regulars"}, "segment's number"),
        ({"k": 3, "rule": "A=income < 30"}, "nothing else can be asked"),
    ],
)
def test_a_mistake_is_named(bench, options, said):
    with pytest.raises(InputError, match=said):
        after(bench, options)


@pytest.mark.parametrize(
    "name", ["1", "2-outcome", "2-must-have", "2-dbscan", "2-survey", "2-counts"]
)
def test_a_run_of_an_earlier_release_can_be_edited(name):
    bench = Workbench(run := open_run(FORMATS / name / "run"))
    feature = max(run.assigner.forming(), key=lambda name: run.held[name].nunique())
    edge = run.held[feature].quantile(0.9, "lower")
    edits = [
        Decision(action="split", by="command", segment=0),
        Decision(action="rule", by="command", rules=[f'Top="{feature}" >= {edge}']),
    ]
    segments, top = bench.preview(edits).segments, run.held[feature] >= edge
    assert segments[top].nunique() == 1 and not segments[~top].isin(segments[top]).any()
    was = run.segments[segments.index]
    kept = ~top & (was != 0) & was.isin(segments)
    assert (segments[kept] == was[kept]).all()


@pytest.fixture(scope="module")
def answers():
    rng, n = np.random.default_rng(0), 200
    table = pd.DataFrame(
        {
            "person_id": [f"p{i}" for i in range(n)],
            "Home town": rng.choice(["Bern", "O'Hara", "Zug", None], n),
            "contract": rng.choice(["Monthly", "Yearly"], n),
            "sex": rng.choice([1, 2], n),
            "senior": rng.choice([0, 1], n),
            "mood": rng.choice(["Disagree", "Neutral", "Agree"], n),
        }
    )
    read = understood(table)
    return read, table.set_index("person_id").loc[read.features.index]


@pytest.mark.parametrize(
    "condition, query",
    [
        ("\"home town\" = 'o''hara'", '`Home town` == "O\'Hara"'),
        ("\"Home town\" NOT IN ('Bern', 'Zug')", '`Home town` == "O\'Hara"'),
        ("\"Home town\" <> 'Zug'", "`Home town` != 'Zug' and `Home town`.notna()"),
        ('"Home town" IS NULL', "`Home town`.isna()"),
        ("contract = 'Monthly' OR senior = 1", "contract == 'Monthly' or senior == 1"),
        ("'Yearly' = contract AND senior = 'no'", "contract == 'Yearly' and senior == 0"),
        ("sex = 2", "sex == 2"),
        ("mood >= 'Neutral'", "mood != 'Disagree'"),
    ],
)
def test_a_condition_speaks_of_the_datas_own_levels(answers, condition, query):
    read, table = answers
    met = predicate_of(condition, read.plan, "--rule").met(read.features)
    assert met.tolist() == table.eval(query, engine="python").tolist()


def test_a_code_that_no_feature_stands_for_is_refused_and_not_misread(answers):
    with pytest.raises(InputError, match="sex being '1'"):
        predicate_of("sex = 1", answers[0].plan, "--rule")
