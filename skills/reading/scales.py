"""Worded answers that have an order, such as 'disagree' to 'strongly agree'."""

from collections.abc import Collection

from segmentry.skills.reading.vocabulary import VOCABULARY, known
from segmentry.skills.words import words


def are_graded(answers: Collection[str]) -> bool:
    """Whether answers that are listed in an order read as steps, such as 'little' and 'much'."""
    graded = [any(w.isdigit() or w in known("grades") for w in words(text)) for text in answers]
    return 2 * sum(graded) >= len(graded) or bool(in_order(answers))


def in_order(levels: Collection[str]) -> list[str] | None:
    """The levels in lower case, lowest first, if three or more make a scale. Others are gaps."""
    answers = {level.lower() for level in levels} - known("no answer")
    if len(answers) < 3:
        return None
    for ladder in VOCABULARY["ladders"]:
        if answers <= set(ladder):
            return sorted(answers, key=ladder.index)
    for poles in VOCABULARY["poles"]:
        places = {
            answer: place for answer in answers if (place := _place(answer, *poles)) is not None
        }
        if len(set(places.values())) == len(answers):
            return sorted(answers, key=places.__getitem__)
    return None


def _place(answer: str, low: str, high: str) -> float | None:
    said = set(words(answer))
    if said & known("middle"):
        return 0
    if not said & {low, high}:
        return None
    strengths = VOCABULARY["strength"]
    strength = next((float(strengths[word]) for word in sorted(said) if word in strengths), 1)
    if "not" in said:  # "not at all likely" lies below "not very likely"
        return -2 if "all" in said else -1 / strength
    return -strength if low in said else strength
