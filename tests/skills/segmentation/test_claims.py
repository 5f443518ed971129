"""Typed claims, held against segments whose facts are known because they were planted."""

import numpy as np
import pandas as pd
import pytest

from segmentry.skills.segmentation.personas.claims import Draft
from segmentry.skills.segmentation.personas.facts import SIZE, Facts
from segmentry.skills.segmentation.personas.persona import Writer
from segmentry.skills.segmentation.personas.profiles import profile_segments
from segmentry.skills.segmentation.texts.words import Corpus
from tests.scripted import claim
from tests.support import features_of

TOP, DEALS, PLAIN = range(3)


@pytest.fixture(scope="module")
def facts():
    rng, segments = np.random.default_rng(0), np.repeat([TOP, DEALS, PLAIN], [100, 150, 250])

    def around(*middles):
        return (np.take(middles, segments) * rng.lognormal(0, 0.1, 500)).round(2)

    returns = rng.random(500) < np.take([0.4, 0.05, 0.05], segments)
    table = pd.DataFrame(
        {
            "spend": around(370, 80, 100),
            "spend_on_postage": around(2, 5, 5),
            "units_per_line": around(3, 8, 9),
            "units": around(300, 90, 100),
            "price": around(9, 2, 6),
            "discount": around(1, 9, 2),
            "days_idle": around(8, 60, 50),
            "returned": returns * rng.uniform(0.1, 0.3, 500).round(2),
        }
    )
    plan, built = features_of(table)
    segments = segments[built.features.index.astype(int) - 1]
    said = ["my phone was stolen", "I was charged twice", "where is my card"]
    corpus = Corpus(pd.Series(np.take(said, segments), built.features.index))
    profiles = profile_segments(plan, built.features, segments)
    return Facts(
        Writer(plan, built.features, segments, profiles, list(table), "easy", [], corpus=corpus)
    )


def objection(facts, segment, text, claims, cites=()):
    parts = {"name": text, "tagline": "", "description": ""}
    draft = Draft(segment=segment, **parts, claims={text: claims}, cites={text: list(cites)})
    return facts.objection(draft, text)


@pytest.mark.parametrize(
    "segment, text, claims",
    [
        (TOP, "They spend the most", [claim("spend", "highest")]),
        (TOP, "They spend over three times as much", [claim("spend", "times", 3)]),
        (TOP, "They return more on average", [claim("returned", "higher")]),
        (DEALS, "Budget Deal Seekers", [claim("price", "low"), claim("discount", "high")]),
        (TOP, "Lost Phone or Card", [claim(["lost", "stole"], "writes"), claim("phone", "writes")]),
        (DEALS, "They were charged twice", [claim(["charged twice"], "writes")]),
        (TOP, "Most never return a thing", [claim("returned", "at_most", 0, members=0.5)]),
        (TOP, "All spend more than others", [claim("spend", "higher", members=1)]),
        (PLAIN, "Half of everyone", [claim(SIZE, "about", 0.5)]),
    ],
)
def test_true_words_stand(facts, segment, text, claims):
    assert objection(facts, segment, text, claims) is None


@pytest.mark.parametrize(
    "segment, text, claims, why",
    [
        (TOP, "Serial Returners", [claim("returned", "high")], "typically 0"),
        (
            TOP,
            "They send back nearly everything",
            [claim("returned", "at_least", 0.8)],
            "not borne",
        ),
        (TOP, "Wholesale Stockists", [claim("units_per_line", "high")], "not borne"),
        (TOP, "They have stopped ordering", [claim("days_idle", "high")], "not borne"),
        (
            DEALS,
            "Idle, and with a rival",
            [claim("days_idle", "higher"), claim([], "high")],
            "nothing in",
        ),
        (DEALS, "They spend the most", [claim("spend", "highest")], "not borne"),
        (TOP, "They spend ten times as much", [claim("spend", "times", 10)], "not borne"),
        (TOP, "They spend 40% more", [claim("spend", "high")], "states a figure"),
        (PLAIN, "Theft victims", [claim(["stolen", "theft"], "writes")], "only 0%"),
        (PLAIN, "None returns a thing", [claim("returned", "at_most", 0, members=1)], "only 9"),
        (PLAIN, "The comfortable crowd", [], "nothing that can be checked"),
    ],
)
def test_false_words_do_not(facts, segment, text, claims, why):
    assert why in objection(facts, segment, text, claims)


def test_a_flattering_citation_does_not_outweigh_evidence_against(facts):
    both = [claim(["units_per_line", "units"], "high")]
    assert "units_per_line" in objection(facts, TOP, "Wholesale Stockists", both, ["units"])
