"""Worded answers that have an order, such as 'disagree' to 'strongly agree'."""

from segmentry.skills.words import words

_STRENGTH = {
    **dict.fromkeys("strongly very extremely completely totally definitely".split(), 2.0),
    **dict.fromkeys("somewhat slightly fairly rather mostly tend probably".split(), 0.5),
}
_POLES = [
    ("disagree", "agree"),
    ("dissatisfied", "satisfied"),
    ("unsatisfied", "satisfied"),
    ("unlikely", "likely"),
    ("unimportant", "important"),
    ("unhappy", "happy"),
    ("dislike", "like"),
    ("difficult", "easy"),
]
_MIDDLE = {"neutral", "neither", "undecided"}
_LADDERS = [
    "never|rarely|seldom|occasionally|sometimes|often|frequently|very often|usually|always",
    "never|yearly|once a year|every three months|monthly|once a month|weekly|once a week|daily",
    "very poor|terrible|poor|bad|fair|average|good|very good|excellent",
    "none|very low|low|medium|moderate|high|very high",
    "not at all|slightly|a little|somewhat|moderately|quite|very|extremely",
]
_NO_ANSWER = {"don't know", "dont know", "not applicable", "prefer not to say", "no opinion"}


def in_order(levels: list[str]) -> list[str] | None:
    """The levels in lower case, lowest first, if three or more make a scale. Others are gaps."""
    answers = {level.lower() for level in levels} - _NO_ANSWER
    if len(answers) < 3:
        return None
    for ladder in (rungs.split("|") for rungs in _LADDERS):
        if answers <= set(ladder):
            return sorted(answers, key=ladder.index)
    for poles in _POLES:
        places = {
            answer: place for answer in answers if (place := _place(answer, *poles)) is not None
        }
        if len(set(places.values())) == len(answers):
            return sorted(answers, key=places.__getitem__)
    return None


def _place(answer: str, low: str, high: str) -> float | None:
    said = set(words(answer))
    if said & _MIDDLE:
        return 0
    if not said & {low, high}:
        return None
    strength = next((_STRENGTH[word] for word in sorted(said) if word in _STRENGTH), 1)
    if "not" in said:  # "not at all likely" lies below "not very likely"
        return -2 if "all" in said else -1 / strength
    return -strength if low in said else strength
