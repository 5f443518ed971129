"""The verdict and the words claim no more than was measured."""

import numpy as np
import pandas as pd
import pytest

import segmentry
from segmentry.flows.review import review
from segmentry.flows.segment import segment as segment_flow
from segmentry.skills.segmentation.decision import Decision
from segmentry.skills.segmentation.evidence.verdict import Part, judge
from segmentry.skills.segmentation.report.summary import change_sentences, reading_sentences
from tests.support import fading_log, find_segments, saved, scratch, segments_in


def verdict_on(*stabilities, outcome=""):
    parts = {
        n: Part(parent=0, depth=0, natural=True, split_by="", reason="", stability=stability)
        for n, stability in enumerate(stabilities, 1)
    }
    shares = dict.fromkeys(parts, 1 / len(parts))
    return judge(parts, {n: n for n in parts}, shares, len(parts), "users", outcome=outcome)


def test_groups_that_another_sample_does_not_find_are_not_natural_or_trusted():
    shaky = verdict_on(0.9, 0.3, 0.1)
    assert shaky.structure == "constructive" and "67%" in shaky.instability
    assert [(e.natural, e.trusted) for e in shaky.segments.values()][1:] == [(False, False)] * 2
    mostly = verdict_on(0.95, 0.95, 0.95, 0.5)
    assert mostly.sentence.startswith("3 of these 4") and mostly.instability is None
    assert not verdict_on(0.9, 0.1, outcome="churn").segments[2].trusted


@pytest.fixture(scope="module")
def ball():
    """Its first axis is longer, so a cut in two comes out again, and finer ones do not."""
    points = np.random.default_rng(0).normal(size=(600, 1)) * 0.75
    return pd.DataFrame(points + np.random.default_rng(1).normal(size=(600, 8))).add_prefix("m")


def test_unstable_segments_are_tried_again_with_fewer(segment, ball):
    result = segment(ball, k_range=[2, 12], purpose="divide by m0, m1, m2, m3, m4, m5, m6 and m7")
    first, *_, last = result.run_history
    assert first["blocked_by"] == "Clusterer" and "unstable" in " ".join(first["issues"])
    assert last["n_segments"] < first["n_segments"] and last["stability"] >= 0.6
    again = segment(ball, previous=result.folder)
    assert len(again.run_history) == 1 and again.personas.keys() == result.personas.keys()


def test_segments_that_stay_unstable_are_a_best_effort(segment, ball, tmp_path):
    result = segment(ball, k=9)
    assert (result.status, result.n_segments) == ("best_effort", 9)
    assert "unstable" in " ".join(result.warnings) and not (tmp_path / "outputs/latest").exists()


def test_it_says_how_far_the_segments_differ_in_what_was_asked_for(segment, blobs):
    table = blobs.assign(visits=np.random.default_rng(0).normal(20, 4, len(blobs)).round(1))
    result = segment(table, purpose="Plan staffing around visits")
    segments, visits = segments_in(result.folder), table.set_index("member_id").visits
    share = visits.groupby(segments).transform("mean").var() / visits.var()
    (said,) = [reading.explained for reading in result.readings if reading.explained]
    assert said["visits"] == pytest.approx(share, abs=0.02)
    assert "of the variation in visits" in " ".join(reading_sentences(result))
    assert ("hardly differ in visits" in " ".join(result.warnings)) == (share < 0.1)


def test_a_segment_is_named_by_where_most_are_and_not_by_where_none_is():
    rng = np.random.default_rng(0)
    west = rng.choice(["Yukon", "Nunavut", "Quebec"], 300, p=[0.72, 0.14, 0.14])
    table = pd.DataFrame({"province": [*west, *["Alberta"] * 300]})
    found = find_segments(table, k=2, constraints="use kmeans")
    names = " ".join(persona.name for persona in found.personas.values()).lower()
    assert "not alberta" not in names and "yukon" in names


def test_a_name_that_is_no_longer_true_stays_with_a_warning(segment):
    rng = np.random.default_rng(0)
    who = np.r_[np.arange(400), np.repeat(np.arange(400, 600), 25)]
    log = pd.DataFrame(
        {
            "customer_id": [f"C{n}" for n in who],
            "date": pd.Timestamp("2025-01-01")
            + pd.to_timedelta(rng.integers(0, 360, len(who)), "D"),
        }
    )
    first = segment(log, k=2)
    assert "one-time" in first.personas[0].name.lower()
    assert not [text for text in segment(log, previous="latest").warnings if "keeps the" in text]
    returned = log[:144].assign(date=log.date[:144] - pd.Timedelta(days=1))
    refit = segment(pd.concat([log, returned]), previous="latest")
    (warning,) = [text for text in refit.warnings if "keeps the name" in text]
    assert refit.personas[0].name == first.personas[0].name and "'one time'" in warning
    assert warning in refit.changes.material


def test_after_a_split_the_old_share_stays_with_the_old_name(segment, blobs, tmp_path):
    first = segment(blobs)
    waiting = {"checkpoint": "form", "review_timeout": 1, "out": tmp_path / "next"}
    segment_flow(segmentry.Settings(data=saved(blobs), previous=first.folder, **waiting))
    split = review(str(tmp_path / "next"), [Decision(action="split", segment=0, by="command")])
    old, new = first.personas[0].name, split.personas[0].name
    assert old != new and not split.changes.renamed
    assert f"was {old!r}, with 47%. It is now {new!r}" in " ".join(change_sentences(split))


def test_as_much_is_at_stake_however_the_same_customers_are_cut():
    log = fading_log(1500)
    cuts = [find_segments(log), find_segments(log, view="timing", k=3)]
    one, other = (sum(cut.outcomes.at_risk.by_segment.values()) for cut in cuts)
    assert one == pytest.approx(other, rel=1e-4)
    assert cuts[0].outcomes.at_risk.unit == "units of amount per 90 days"


@pytest.fixture(scope="module")
def coin_tosses():
    """Orders, and tables that were brought up to date after chance had decided who leaves."""
    rng, people = np.random.default_rng(0), 600
    start, left, ids = (
        pd.Timestamp("2024-01-01"),
        rng.random(people) < 0.4,
        np.arange(people) + 1000,
    )

    def days(low, high, n=people):
        return start + pd.to_timedelta(rng.integers(low, high, n), "D")

    who = np.repeat(np.arange(people), 40)
    orders = pd.DataFrame({"customer_id": ids[who], "ordered_at": days(0, 360, len(who))})
    orders = orders.assign(amount=rng.lognormal(3, 0.5, len(who)).round(2))
    orders = orders[~(left[who] & (orders.ordered_at > start + pd.Timedelta(days=268)))]
    knows = left & (rng.random(people) < 0.6)  # too few to look like a leak by its strength
    plans = pd.DataFrame({"customer_id": ids, "state": np.where(knows, "ended", "running")})
    terms = pd.DataFrame(
        {"customer_id": ids, "valid_from": days(0, 100), "valid_to": days(280, 350)}
    )
    terms = terms.assign(valid_to=terms.valid_to.where(knows), is_current=~knows, tier="gold")
    later = terms[knows].assign(valid_from=terms.valid_to, valid_to=pd.NaT, is_current=True)
    touched = np.where(left, days(280, 350), days(0, 200))
    return orders, {
        "state": pd.concat([plans.assign(created_at=days(0, 100)) for _ in range(2)]),
        "tier": pd.concat([terms, later.assign(tier="free")]),
        "profiles": pd.concat([pd.DataFrame({"customer_id": ids, "updated_at": touched})] * 2),
    }


def forecast(orders, name, table, **options):
    table.to_csv(path := scratch() / f"{name}.csv", index=False)
    return find_segments(orders, related=path, forecast="lapse", horizon=90, **options)


@pytest.mark.parametrize("leak", ["state", "tier", "profiles"])
def test_a_forecast_uses_nothing_that_was_written_after_its_cut_off(coin_tosses, leak):
    found = forecast(coin_tosses[0], "profiles", coin_tosses[1][leak])
    assert found.outcomes.outcome.held_out < 0.62 and found.outcomes.outcome.unsegmented < 0.62
    assert any(leak in text and "cut-off" in text for text in found.warnings)


def test_a_column_that_the_user_vouches_for_enters_the_forecast(coin_tosses):
    found = forecast(coin_tosses[0], "plans", coin_tosses[1]["state"], constraints="keep state")
    assert found.outcomes.outcome.held_out > 0.7 and found.outcomes.backtests[0].undated == [
        "state"
    ]


@pytest.mark.parametrize("barred", [{"describe_only": "gender"}, {"constraints": "ignore gender"}])
def test_segments_that_repeat_a_barred_column_say_so(barred):
    rng = np.random.default_rng(0)
    man = rng.random(400) < 0.5
    table = pd.DataFrame(
        {"shoes": rng.normal(38 + 6 * man, 0.9), "height": rng.normal(163 + 16 * man, 3)}
    )
    for gender, repeated in ((man, True), (rng.permutation(man), False)):
        found = find_segments(table.assign(gender=np.where(gender, "M", "F")), **barred)
        assert ("largely repeat 'gender'" in " ".join(found.warnings)) == repeated


def test_score_returns_the_members_that_it_would_write(shop, shop_run, tmp_path):
    members = segmentry.score(shop_run.folder, shop[0]).members
    spend = shop[0].groupby("customer_id").amount.sum()
    assert members.set_index("entity").spend.to_dict() == pytest.approx(spend.to_dict())
    segmentry.score(shop_run.folder, shop[0], out=tmp_path / "scored")
    assert list(members) == list(pd.read_csv(tmp_path / "scored/members.csv"))
