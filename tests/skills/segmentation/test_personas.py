from typing import get_args

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from segmentry.skills.display.markdown import escape
from segmentry.skills.segmentation.personas.naming import name_key, name_segments
from segmentry.skills.segmentation.personas.persona import Draft, Tone, Writer
from segmentry.skills.segmentation.personas.profiles import profile_segments
from segmentry.skills.segmentation.personas.rules import segments_sql
from segmentry.skills.segmentation.personas.separability import (
    MODELS,
    cross_validate,
    stratified_sample,
)
from tests.scripted import draft
from tests.support import features_of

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


def written(writer, *drafts):
    return writer.write([Draft(**d) for d in drafts], {})


def test_rule_names_say_what_was_planted(writer):
    names = {segment: persona.name.lower() for segment, persona in written(writer()).items()}
    assert "morning" in names[GROCERS] or "early" in names[GROCERS]
    assert "weekend" in names[WEEKENDERS]
    assert "top spenders" in names[WINE_LOVERS]


def test_the_rules_own_names_pass_the_claim_check(writer):
    writing = writer()
    for segment, persona in written(writing).items():
        assert writing.reader.objection(persona.name, writing.profiles[segment]) is None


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


def test_a_lying_draft_is_repaired_and_logged(writer):
    writing = writer()
    lie = draft(
        GROCERS,
        "Big spenders",
        [("sum_amount", "high"), ("pct_count_channel_online", "high"), ("pct_morning", "high")],
        "Night owls who love wine",
        "They shop in the morning. They spend 40% more. They rarely buy grocery.",
    )
    persona = written(writing, lie)[GROCERS]
    assert persona.named_by == "rule" and "wine" not in persona.tagline
    assert persona.description == "They shop in the morning."
    claims = {trait.feature: trait.direction for trait in persona.evidence}
    assert claims["sum_amount"] == "low" and "pct_count_channel_online" not in claims
    assert len(writing.corrections) == 6


@pytest.mark.parametrize(
    "text, segment, stands",
    [
        ("Frequent big spenders", WINE_LOVERS, True),
        ("Frequent light spenders", WINE_LOVERS, False),
        ("Light spenders on grocery", GROCERS, True),
        ("They rarely come on weekends", WEEKENDERS, False),
        ("They rarely come on weekends", GROCERS, True),
        ("Not big spenders", GROCERS, True),
        ("VIP club", GROCERS, False),
        ("Young families", GROCERS, False),  # the data holds no age
        ("The comfortable crowd", GROCERS, True),
    ],
)
def test_claims_in_words(writer, text, segment, stands):
    writing = writer()
    assert (writing.reader.objection(text, writing.profiles[segment]) is None) == stands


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
        name[-1].isdigit() for name in names
    )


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
