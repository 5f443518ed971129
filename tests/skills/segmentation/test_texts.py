"""Topics in texts whose themes are known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from benchmarks.cases import THEMES, tickets
from segmentry import InputError, Segmenter
from segmentry.skills.segmentation.texts.cleaning import masked, words_in
from segmentry.skills.segmentation.texts.languages import mixed_languages
from tests.support import find_segments, read, roles_of

FOOTER = " This message is confidential, and meant for its addressee alone. Sent from my phone."


def labels(found):
    return found.assigned.segment.rename(int).sort_index().to_numpy()


def test_a_table_of_nothing_but_text_is_segmented_and_named_by_counted_words():
    table, truth = tickets(500, 0)
    found = find_segments(table)
    assert adjusted_rand_score(truth, labels(found)) > 0.97 and found.verdict.structure == "natural"
    for segment, persona in found.personas.items():
        own = labels(found) == segment
        assert {*words_in(persona.name)} <= {*THEMES[truth[own].mode()[0]].split()}
        word = persona.words[0]
        uses = table.message.str.contains(rf"(?i)\b{word.word}\b")
        assert (word.writers, word.of) == (uses[own].sum(), own.sum())
        assert f"{word.writers} of {word.of}" in persona.traits[0]
    assert "refund" not in found.plan.model_dump_json(exclude={"texts": {0: {"axes", "terms"}}})


def test_copies_boilerplate_blanks_and_length_are_not_what_is_found():
    table, truth = tickets(500, 1)
    texts = table.message.where(table.index % 3 > 0, table.message + FOOTER)
    texts = texts.where(table.index % 5 > 0, (texts + " ") * 6)
    copies = [f"Automatic notice number {n}: your request was received" for n in range(1000, 1300)]
    everything = pd.DataFrame({"message": [*texts, *copies, *[None, " ", "???", "12345"] * 25]})
    found = find_segments(everything.assign(ticket_id=range(1, 901)), text_column="message")
    assert len(found.personas) == 4 and adjusted_rand_score(truth, labels(found)[:500]) > 0.97
    assert (labels(found)[800:] == -1).all() and "have no usable word" in " ".join(found.warnings)
    named = {word for persona in found.personas.values() for word in words_in(persona.name)}
    assert named <= {*" ".join(THEMES.values()).split()}


def test_words_drawn_at_random_have_no_natural_topics():
    rng = np.random.default_rng(0)
    words = " ".join(tickets(300, 0)[0].message).replace(".", "").split()
    found = find_segments(pd.DataFrame({"m": [" ".join(rng.choice(words, 7)) for _ in range(600)]}))
    assert found.verdict.structure != "natural" and "says nothing of" in " ".join(found.warnings)


@pytest.mark.system
def test_axes_fitted_to_random_words_do_not_make_them_coherent():
    from sentence_transformers import SentenceTransformer

    name, rng = "sentence-transformers/all-MiniLM-L6-v2", np.random.default_rng(0)
    words = SentenceTransformer(name, device="cpu").tokenizer.convert_ids_to_tokens(
        range(2000, 3500)
    )
    table = pd.DataFrame({"m": [" ".join(rng.choice(words, 12)) for _ in range(400)]})
    with pytest.warns(UserWarning, match="says nothing of"):
        Segmenter(text_column="m", embedding=name).fit(table)


def test_sentences_of_one_length_are_not_cut_at_their_spaces():
    lines = [" ".join(text.split()[:4]) for text in tickets(50, 0)[0].message]
    assert read("\n".join(["message", *lines]))[1].message.tolist() == lines


def test_a_script_with_no_spaces():
    rng = np.random.default_rng(0)
    themes = [
        "退款 发票 价格 付款 账单 收费",
        "快递 包裹 物流 送货 仓库 延误",
        "密码 登录 账户 验证 锁定 重置",
    ]
    truth = rng.integers(0, 3, 300)
    texts = ["".join(rng.choice(themes[n].split(), 6)) for n in truth]
    found = find_segments(pd.DataFrame({"m": texts}), text_column="m")
    assert adjusted_rand_score(truth, labels(found)) > 0.97
    assert all(p.words[0].word in " ".join(themes) for p in found.personas.values())


def helpdesk(people=200):
    table, truth = tickets(5 * people, 2)
    rng = np.random.default_rng(0)
    own = rng.integers(0, people // 4, len(table))
    opened = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, len(table)), "D")
    return table.assign(customer_id=truth + own.astype(str), opened=opened)


def test_people_are_segmented_by_all_that_they_wrote_and_score_alike():
    log = helpdesk()
    model = Segmenter(text_column="message", must_have="refunds").fit(log)
    theme = model.labels_.index.str.rstrip("0123456789")
    assert adjusted_rand_score(theme, model.labels_) == 1 and model.structure_ == "natural"
    assert model.personas_[model.labels_["billing1"]].must_haves == ["refunds"]
    assert model.predict(log[["customer_id", "message", "opened"]]).equals(model.labels_)
    assert Segmenter(text_column="message", k=3).fit(log).labels_.nunique() == 3


def test_an_open_answer_is_one_view_among_the_columns(blobs):
    table, truth = tickets(len(blobs), 3)
    survey = blobs.assign(comment=table.message)
    roles = roles_of(survey)
    assert roles.text is None and "--text-column" in roles.reasons["text"]
    found = find_segments(survey, text_column="comment")
    assert adjusted_rand_score(truth, found.assigned.segment.sort_index()) > 0.9
    assert ("attributes", 3) in [(each.view, each.groups) for each in found.fit.alternatives]

    few = find_segments(survey.assign(comment=table.message[::3]), text_column="comment")
    assert sorted(few.assigned.segment.value_counts()) == [30, 50, 70]
    assert "do not follow 'comment'" in " ".join(few.warnings)


def test_an_outcome_that_only_the_text_foretells():
    table, truth = tickets(600, 4)
    left = np.random.default_rng(0).random(600) < np.where(truth == "billing", 0.7, 0.1)
    found = find_segments(table.assign(left=left), text_column="message", outcome="left")
    assert found.outcomes.outcome.related
    worst = max(found.personas, key=lambda n: left[labels(found) == n].mean())
    assert {*words_in(found.personas[worst].name)} <= {*THEMES["billing"].split()}


def test_what_cannot_be_used_is_named(blobs):
    with pytest.raises(InputError, match="Name it with --text-column"):
        find_segments(blobs, embedding="any/model")
    with pytest.raises(InputError, match="--category-column"):
        find_segments(blobs.assign(why=["too dear", "too slow"] * 75), text_column="why")
    with pytest.raises(InputError, match="Say which of"):
        find_segments(tickets(90, 0)[0].assign(reply=tickets(90, 1)[0].message))


@given(
    user=st.from_regex(r"[a-zé][a-z0-9.+_-]{0,12}", fullmatch=True),
    phone=st.from_regex(r"\+?\(?[0-9]{2,3}\)?[ .-]?[0-9]{3}[ .-]?[0-9]{2,4}", fullmatch=True),
)
def test_contact_details_are_masked(user, phone):
    text = f"Write to {user}@example.co.uk, or ring {phone}. It cost 1,250 in 2024."
    assert masked(text) == "Write to [e-mail], or ring [number]. It cost 1,250 in 2024."


def test_texts_in_two_languages_are_pointed_out():
    english = [
        f"My parcel number {n} has not arrived and nobody answers the phone" for n in range(60)
    ]
    german = [f"Mein Paket mit der Nummer {n} ist noch immer nicht angekommen" for n in range(40)]
    (warning,) = mixed_languages(english + german, "message", None)
    assert "en (60%) and de (40%)" in warning
    assert not mixed_languages(english, "message", None)
