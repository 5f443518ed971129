"""A run stores what it took the data to mean; a refit, scoring and a request all go by that."""

import numpy as np
import pandas as pd
import pytest
import yaml

import segmentry
from segmentry import InputError
from tests.flows.test_review import form  # noqa: F401
from tests.meanings import orders, spend
from tests.support import load, saved, table_in

LOG = orders().assign(typ=lambda log: np.where(log.index % 3, "VYD", "POP"))
MARKED = (LOG.index % 5 == 0) & LOG.customer_id.duplicated()
WORDS = "columns: {typ: {label: kind of <b>payment, levels: {VYD: shopping, POP: fees}}}"


def totals(folder):
    return pd.read_csv(folder / "members.csv").set_index("entity").spend.round(2).to_dict()


def test_the_dictionary_outlives_its_file_and_reaches_every_command(segment, ask, tmp_path):
    (path := tmp_path / "dictionary.yaml").write_text(WORDS)
    data = saved(LOG.assign(is_deleted=MARKED).to_csv(index=False))
    first = segment(data, dictionary=path, k=2)
    path.unlink()
    assert totals(first.folder) == spend(LOG[~MARKED])
    assert first.input.rows_read == first.input.rows_used + sum(first.input.rows_set_aside.values())
    stored = yaml.safe_load((first.folder / "model/dictionary.yaml").read_text())
    assert stored["columns"]["typ"]["by"] == "dictionary"
    assert stored["columns"]["amount"] == {"role": "value", "by": "guess"}
    page = (first.folder / "report.html").read_text()
    assert page.index("marked as deleted") < page.index("The personas") and "<b>payment" not in page

    later = LOG.assign(is_deleted=np.where(LOG.index % 7 == 1, "Y", "N"))
    kept = later[later.is_deleted == "N"]
    scored = segmentry.score(first.folder, later, out=tmp_path / "scored")
    assert totals(scored.folder) == spend(kept)
    with pytest.raises(InputError, match=r"need the column.* 'is_deleted'"):
        segmentry.score(first.folder, LOG, out=tmp_path / "refused")

    refit = segment(later, previous=first.folder)
    assert totals(refit.folder) == spend(kept) and not any(q.open for q in refit.questions)
    assert "shopping" in (refit.folder / "model/dictionary.yaml").read_text()
    assert [p.name for p in refit.personas.values()] == [p.name for p in first.personas.values()]

    answer = ask("total amount for fees", data=data, run=first.folder)
    fees = LOG.amount[~MARKED & (LOG.typ == "POP")].sum()
    assert table_in(answer).iloc[0, -1] == pytest.approx(fees)


def test_an_open_question_is_a_form_once_and_a_warning_if_nobody_is_there(form, segment):  # noqa: F811
    data = saved(LOG.assign(is_archived=MARKED))
    unattended = segment(data, k=2)
    (question,) = unattended.questions
    assert question.open and question.sentence in unattended.warnings
    assert totals(unattended.folder) == spend(LOG)

    outcome, answer = form(data, k=2)
    assert f"{MARKED.sum()} rows" in answer(dictionary="they are left out")
    assert "How the data was read" in answer(action="approve")
    answered = outcome.result()
    assert totals(answered.folder) == spend(LOG[~MARKED]) and not answered.questions

    outcome, answer = form(data, previous=answered.folder)
    assert "Segments" in answer(action="approve")  # the first form is already the review
    assert totals(outcome.result().folder) == spend(LOG[~MARKED])
    assert "is_archived" in " ".join(load(outcome.result().folder, "result.json")["how_read"])
