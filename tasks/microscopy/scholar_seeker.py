"""ScholarSeeker: answer with the papers' own words and pages, or say that they do not tell."""

import re
from pathlib import Path

from pydantic import Field

from segmentry.skills.display.markdown import escape, paragraphs
from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.microscopy.crystals.library import formulas_in, read_cif
from segmentry.skills.microscopy.papers.core import search_core
from segmentry.skills.microscopy.papers.index import FORMULA, VERSION, open_index, terms_of
from segmentry.skills.words import counted
from segmentry.tasks.agent import agent
from segmentry.tasks.decide import propose
from segmentry.tasks.supervision.work import AgentContext, Slots, Step, Work, finished
from segmentry.tasks.workspace import cache_root, digest

_THE_CRYSTAL = r"\b(its?|(this|that|the) (crystal|material|compound|structure|match|phase))\b"


class Rewording(Frozen):
    queries: list[str] = Field(max_length=3, description="A few keywords each.")


@agent("ScholarSeeker", "Searching the papers")
def seek(context: AgentContext, step: Step, slots: Slots) -> Work:
    settings, question = context.settings, _question(step.task, slots)
    if not (settings.papers or settings.core):
        raise InputError(
            "Missing input: papers. Give --papers a folder of PDFs, or --core to search online."
        )
    required = re.findall(FORMULA, question)
    required += [
        word for word in question.split() if formulas_in(word) and word.strip("?.,") not in required
    ]
    terms, found, notes, count = terms_of(question), [], list[str](), 0
    if settings.papers:
        folder = Path(settings.papers).expanduser().resolve()
        path = cache_root(settings.work_dir) / f"papers-{digest(VERSION, folder)}.sqlite"
        with open_index(path) as index:
            count, notes = index.update(folder)
            found = index.search(terms, required)
            ask = "These words find nothing in the papers. How might a paper word the same thing?"
            evidence = {"question": question}
            other = None if found else propose(context, Rewording, ask, evidence, lambda _: None)
            for query in other.queries if other else ():
                found = found or index.search(terms_of(" ".join([query, *required])), required)
    if settings.core:
        works = search_core(settings.core_url, terms)
        with open_index(None) as index:
            for citation, text in works.items():
                index.add(citation, [(None, text)])
            found += index.search(terms, required)
        count += len(works)
    slots, searched = slots.having(question=question), ", ".join(terms)
    if not found:
        notes.append("The search is by words, so other words may find more.")
        done = f"The papers do not tell: no passage of {counted(count, 'paper')} has {searched}."
        return finished(slots, None, done, notes=notes, empty=True)
    cited = [f"{q.source}, page {q.page}" if q.page else q.source for q in found]
    passages = zip(found, cited, strict=True)
    quoted = paragraphs(*(f"> {escape(q.text)}\n>\n> ({escape(place)})" for q, place in passages))
    done = f"Found {counted(len(found), 'passage')} on {searched} in {counted(count, 'paper')}."
    return finished(slots, None, done, quoted, notes=notes, statistics=quoted, sources=cited)


def _question(task: str, slots: Slots) -> str:
    """'Its band gap' is that of the thread's crystal, and 'search again' is its last question."""
    if slots.cif and re.search(_THE_CRYSTAL, task, re.I) and not formulas_in(task):
        task = f"{task} {formula_of(slots.cif)}"
    question = task if terms_of(task) else slots.question
    if question is None:
        raise InputError(
            "Missing input: question. Ask, as in: what do the papers say about strain?"
        )
    return question


def formula_of(cif: Path) -> str:
    """A match is saved under its usual formula, in which ase would put Ti before Sr."""
    return cif.stem if formulas_in(cif.stem) == [cif.stem] else read_cif(cif).formula
