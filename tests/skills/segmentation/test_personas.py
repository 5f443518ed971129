from dataclasses import replace
from typing import get_args

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from segmentry.skills.display.markdown import escape
from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.features.statistics import STATISTICS
from segmentry.skills.segmentation.personas.claims import Draft
from segmentry.skills.segmentation.personas.facts import Facts
from segmentry.skills.segmentation.personas.naming import name_key, name_segments
from segmentry.skills.segmentation.personas.persona import Tone, Writer
from segmentry.skills.segmentation.personas.profiles import profile_segments
from segmentry.skills.segmentation.personas.rules import segments_sql
from segmentry.skills.segmentation.personas.separability import (
    MODELS,
    cross_validate,
    stratified_sample,
)
from segmentry.skills.segmentation.settings import FitSettings
from segmentry.skills.words import spoken
from tests.support import features_of, find_segments

GROCERS, WEEKENDERS, WINE_LOVERS = 0, 1, 2


@pytest.fixture(scope="module")
def writer(shop):
    plan, built = features_of(shop[0])
    segments = shop[1].loc[built.features.index].to_numpy()
    profiles = profile_segments(plan, built.features, segments)
    forming = [feature.name for feature in plan.forming]
    return lambda tone="easy", must_haves=(): Writer(
        plan, built.features, segments, profiles, forming, tone, must_haves
    )


def draft(segment, name, description=""):
    return Draft(segment=segment, name=name, tagline="", description=description)


def written(writer, *drafts):
    return writer.write(drafts, {})


def test_rule_names_say_what_was_planted(writer):
    names = {segment: persona.name.lower() for segment, persona in written(writer()).items()}
    assert "morning" in names[GROCERS] or "early" in names[GROCERS]
    assert "weekend" in names[WEEKENDERS]
    assert "top spenders" in names[WINE_LOVERS]


def test_the_rules_own_names_pass_the_claim_check(writer):
    writing = writer()
    for segment, persona in written(writing).items():
        assert writing.reader.contradiction(persona.name, writing.profiles[segment]) is None


def test_every_traits_numbers_are_the_datas(writer):
    writing = writer()
    for segment, persona in written(writing).items():
        for trait in persona.evidence:
            values = writing.features[trait.feature]
            own = values[writing.segments == segment]
            figures = [(own.median(), values.median()), (own.mean(), values.mean())]
            assert any((trait.value, trait.overall) == pytest.approx(pair) for pair in figures)
            assert trait.direction == "middle" or (trait.value > trait.overall) == (
                trait.direction == "high"
            )


def test_names_differ_in_more_than_case(writer):
    personas = written(
        writer(), draft(0, "Happy Crowd"), draft(1, "happy crowd!"), draft(2, "Cluster 2")
    )
    assert [persona.named_by for persona in personas.values()] == ["model", "rule", "rule"]


def test_must_haves_are_found_only_where_the_profile_bears_them_out(writer):
    writing = writer(must_haves=["VIP", "weekend shoppers", "astronauts", "vegan big spenders"])
    assert list(writing.fits.values()) == [WINE_LOVERS, WEEKENDERS, None, None]
    persona = written(writing, draft(0, "The astronauts", description="Astronauts at heart."))[0]
    assert "astronaut" not in (persona.name + persona.description).lower()


def test_each_tone_reads_differently(writer):
    assert len({written(writer(tone))[0].description for tone in get_args(Tone)}) == 4


def test_rules_score_in_sql_what_they_say(writer):
    writing = writer()
    personas, db = written(writing), duckdb.connect()
    db.register("features", writing.features.assign(truth=writing.segments).reset_index())
    for segment, persona in personas.items():
        picked = db.sql(f"SELECT truth FROM features WHERE {persona.rule.sql}").df().truth
        assert (picked == segment).mean() == pytest.approx(persona.rule.precision, abs=1e-3)
        assert (picked == segment).sum() / persona.n_entities == pytest.approx(
            persona.rule.recall, abs=1e-3
        )
    rules = {
        segment: ("a name\n; DROP TABLE x", persona.rule) for segment, persona in personas.items()
    }
    query = segments_sql(rules, writing.features, pd.Series(writing.segments))
    agreed = (db.sql(query).df().segment.fillna(-1) == writing.segments).mean()
    assert agreed > 0.9 and f"{agreed:.1%} of entities" in query


@given(st.integers(0, 100), st.integers(2, 12))
def test_even_random_segments_get_different_unnumbered_names(writer, seed, k):
    writing = writer()
    few = writing.plan.only(["sum_amount", "pct_weekend", "days_since_last"])
    segments = np.random.default_rng(seed).integers(0, k, len(writing.features))
    profiles = profile_segments(few, writing.features[list(few.by_name)], segments)
    names = name_segments(profiles, few, list(few.by_name), {}).values()
    assert len(set(map(name_key, names))) == len(profiles) and not any(
        name[-1].isdigit() or len(name.split()) > 6 for name in names
    )


def writer_of(table, segments, plan=None, **choices):
    """`segments` are in the order of the entities' ids, which count from 1."""
    made, built = features_of(table, **choices)
    plan, features = plan(made) if plan else made, built.features
    segments = np.asarray(segments)[features.index.astype(int) - 1]
    profiles = profile_segments(plan, features, segments)
    return Writer(plan, features, segments, profiles, [f.name for f in plan.forming], "easy", ())


def cards(*args, **options):
    personas = written(writer_of(*args, **options)).values()
    return [f"{p.name} | {p.tagline} {p.description}" for p in personas]


def names_of(*args, **options):
    return [card.split(" | ")[0] for card in cards(*args, **options)]


def log_of(days, **columns):
    """`days` holds, for each customer, the days of the year on which they came."""
    log = pd.DataFrame({"customer_id": range(1, len(days) + 1), "date": days}).explode("date")
    log["date"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(log.date.astype(int), "D")
    return log.reset_index(drop=True).assign(**columns)


HALVES = np.repeat([0, 1], 100)


@pytest.mark.parametrize("once", [65, 89, 90, 100])
def test_one_time_is_said_only_of_nine_in_ten(once):
    days = [[100 + n] for n in range(once)] + [[100, 200]] * (100 - once)
    log = log_of(days + [list(range(n % 9, 365, 20)) for n in range(100)])
    card = cards(log, HALVES)[0].lower()
    assert ("one-time" in card) == ("only once" in card) == (once >= 90)


def test_two_days_in_a_year_are_no_difference():
    days = [
        [start, *range(20, 365, step)] for start, step in [(2, 60), (0, 10)] for _ in range(100)
    ]
    writing = writer_of(log_of(days), HALVES)
    persona = written(writing)[0]
    assert writing.profiles[0].contrasts["days_since_first"].effect == -1
    assert "first" not in persona.model_dump_json(exclude={"rule"})
    assert "new" not in persona.name.lower()


@pytest.mark.parametrize("groceries, skips", [(12, False), (0, True)])
def test_nobody_skips_what_they_mostly_buy(groceries, skips):
    baskets = [["grocery"] * n + ["produce"] * (20 - n) for n in (groceries, 19)]
    log = log_of([list(range(20))] * 200, department=np.repeat(baskets, 100, axis=0).ravel())
    card = cards(log, HALVES)[0].lower()
    assert "produce" in card.split(" | ")[0] and "department" not in card
    assert ("skip" in card) == skips and ("mainly for produce" in card) == skips


@given(st.integers(0, 1000), st.floats(0.3, 4))
def test_a_grade_is_true_of_most_members(incomes, seed, shift):
    rng = np.random.default_rng(seed)
    segments = rng.choice(3, 300, p=[0.5, 0.3, 0.2])
    income = pd.Series(np.exp(rng.normal(shift * segments)))
    profiles = profile_segments(incomes, income.to_frame("income"), segments)
    truths = {
        "very high": income > income.quantile(0.79),
        "high ": income > income.quantile(0.49),
        "low ": income < income.quantile(0.51),
        "mid-range": income.between(*income.quantile([0.2, 0.81])),
    }
    names = name_segments(profiles, incomes, ["income"], {})
    for segment, name in names.items():
        for word, true in truths.items():
            assert word not in name.lower() or true[segments == segment].mean() >= 0.8
    assert shift < 3 or "high income" in names[2].lower()


@pytest.fixture(scope="module")
def incomes():
    return features_of(pd.DataFrame({"income": np.arange(50) % 40 * 1.5}))[0]


def test_a_models_word_must_be_true_of_most_members_too():
    income = np.r_[np.linspace(1, 9, 35), np.linspace(80, 90, 65), np.linspace(10, 60, 100)]
    writing = writer_of(pd.DataFrame({"income": income}), HALVES)
    assert writing.profiles[0].contrasts["income"].direction == "high"
    assert Facts(writing).fact("income", 0).ranks == {"higher", "highest"}
    assert written(writing, draft(1, "A name that goes on for too long"))[1].named_by == "rule"


def test_a_name_says_what_parts_it_from_its_twin():
    rng, segments = np.random.default_rng(0), np.repeat([0, 1, 2], [50, 50, 200])
    table = pd.DataFrame(
        {name: rng.normal(np.where(segments < 2, 90, 20)) for name in ("income", "rent", "savings")}
    )
    table["HasGarden"] = np.where(
        (segments == 0) | (np.arange(300) % 2 & segments // 2), "Yes", "No"
    )
    first, second, _ = (name.lower() for name in names_of(table, segments))
    assert "garden" in first and "no garden" not in first and "no garden" in second


def test_answers_are_put_in_words_that_a_refit_reads_back():
    segments = np.repeat([0, 1, 2], 60)
    table = pd.DataFrame({"TechSupport": np.take(["Yes", "No", "No internet service"], segments)})
    writing = writer_of(table.assign(noise=np.arange(180) % 7), segments)
    personas = written(writing)
    endings = ["tech support", "no tech support", "no internet service"]
    for (segment, persona), ending in zip(personas.items(), endings, strict=True):
        assert persona.name.lower().removeprefix("records with ") == ending
        assert not {"Yes", "No"} & set(f"{persona.traits[0]} {persona.rule.text}".split()[1:])
        assert writing.reader.contradiction(persona.name, writing.profiles[segment]) is None


def test_long_columns_give_short_names_that_keep_what_differs():
    rng, segments = np.random.default_rng(0), np.repeat([0, 1, 2], 60)
    things = ["coffee", "tea", "juice"]
    table = pd.DataFrame(
        {
            f"How much {thing} do you usually drink on a working day?": rng.normal(
                2 + 6 * (segments == n), 0.3
            )
            for n, thing in enumerate(things)
        }
    )
    for thing, name in zip(things, names_of(table, segments), strict=True):
        assert thing in name and len(name.split()) <= 6


def test_choices_are_named_as_chosen():
    rng, extras = np.random.default_rng(0), ["post", "chat", "app", "text"]
    picks = [
        ";".join(rng.permutation([["email", "phone"][half], rng.choice(extras)])) for half in HALVES
    ]
    first, second = names_of(pd.DataFrame({"contact": picks, "age": np.arange(200) % 50}), HALVES)
    assert "chose email" in first.lower() and "chose phone" in second.lower()


@pytest.mark.parametrize(
    "answers, expected",
    [
        (
            "strongly disagree|disagree|neutral|agree|strongly agree",
            ["Disagree on price", "Agree on price"],
        ),
        ("very poor|poor|fair|good|excellent", ["“Poor” on price", "“Good or excellent” on price"]),
    ],
)
def test_a_scale_is_told_in_its_own_words(monkeypatch, answers, expected):
    monkeypatch.setitem(
        STATISTICS, "scale", STATISTICS.get("scale") or replace(STATISTICS["attribute"])
    )

    def worded(plan):
        return plan.but(features=[plan.by_name["price"].but(statistic="scale", level=answers)])

    writing = writer_of(
        pd.DataFrame({"price": 1 + 3 * HALVES + np.arange(200) % 2}), HALVES, worded
    )
    personas = list(written(writing).values())
    assert [persona.name for persona in personas] == expected
    for persona in personas:
        assert not any(char.isdigit() for char in persona.rule.text + persona.traits[0])


def test_profiles_stored_without_bounds_are_named_alike(writer):
    writing = writer()
    stored = {
        segment: p.but(contrasts={n: c.but(bounds=None) for n, c in p.contrasts.items()})
        for segment, p in writing.profiles.items()
    }
    assert written(replace(writing, profiles=stored)) == written(writing)


@pytest.mark.parametrize(
    "column, plain",
    [
        ("MntWines", "amount of wines"),
        ("num_calls_month", "number of calls per month"),
        ("AVG_TRX_AMT", "average transaction amount"),
        ("dt_signup", "signup date"),
        ("CO(GT)", "CO(GT)"),
    ],
)
def test_abbreviations_are_spelt_out(column, plain):
    assert spoken(column) == plain


def test_a_label_is_used_throughout_and_inherited():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x1": rng.normal(10 + 30 * HALVES), "x2": rng.normal(50 - 30 * HALVES)})
    labels = {"X1": "spend on wine", "x2": "free time"}
    for persona in find_segments(table, label=labels, k=2).personas.values():
        for text in (persona.name, persona.tagline, *persona.traits, persona.rule.text):
            assert any(label in text.lower() for label in labels.values())
    earlier = FitSettings(label=labels).model_dump(mode="json")
    assert FitSettings().continuing(earlier).labels == labels
    with pytest.raises(InputError, match=r"no column 'x11' \(--label\).*x1"):
        find_segments(table, label="x11=wine")
    with pytest.raises(InputError, match="COLUMN=WORDS"):
        FitSettings.parse({"label": "x1"})


@pytest.mark.parametrize("model", MODELS)
def test_classifiers_learn_real_segments_and_not_random_ones(model):
    rng = np.random.default_rng(0)
    points, names = rng.normal(size=(150, 2)), ["<signal>", "[noise]"]
    real = cross_validate(points, np.where(points[:, 0] > 0, 7, 3), names, model, 0)
    assert real.cv_f1_macro > 0.9 and next(iter(real.feature_importances)) == "<signal>"
    assert cross_validate(points, rng.choice([3, 7], 150), names, model, 0).cv_f1_macro < 0.7


def test_sampling_keeps_a_small_segment_and_drops_noise():
    segments = np.repeat([0, 1, -1], [100_000, 40, 500])
    assert np.bincount(segments[stratified_sample(segments)]).tolist() == [1999, 40]


@given(st.text("ab <>&*_`[]()!#|~:/@.\\\n", min_size=1))
def test_escaped_text_is_only_text_in_markdown(text):
    tokens = MarkdownIt().parseInline("x " + escape(text))[0].children
    assert {token.type for token in tokens} == {"text"}
    assert "".join(token.content for token in tokens).split() == f"x {text}".split()
