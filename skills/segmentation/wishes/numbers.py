"""Clauses about how many segments there are, and how large."""

import re
from collections.abc import Mapping

from segmentry.skills.reading import names
from segmentry.skills.segmentation.choices import MAX_K
from segmentry.skills.segmentation.goal import Wish
from segmentry.skills.segmentation.wishes.clauses import Clause
from segmentry.skills.words import singular, vocabulary

TINY, HUGE = 0.05, 0.4  # what "no tiny segments" and "no huge segments" are taken for
SEGMENT = vocabulary("segment group cluster persona k")
_IDLE = vocabulary(
    "i d we would like want need prefer please give me us make find try use keep have has get "
    "there is are be should must can may could it this that these them the a an of in into to for "
    "with about around roughly exactly just only total all any each every per single hold contain "
    "number size share split divide cut go with way much far bit little slightly still = do"
)
_ABOVE = r"(?:(?:more|larger|bigger|greater) than|over|above|exceeds?|>)"
_BELOW = r"(?:(?:fewer|less|smaller) than|under|below|<)"
_NO = r"(?:no|not|never|none|avoid|without)"
_LEAST = rf"(?:at least|min|minimum|≥|{_NO} {_BELOW})"
_MOST = rf"(?:at most|max|maximum|up|≤|{_NO} {_ABOVE})"
_FRACTIONS = {"half": "50 %", "third": "33.4 %", "quarter": "25 %", "fifth": "20 %"}
FEWER = rf"fewer|less|coarser|simpler|bigger|larger|too many|{_NO} (?:so|as) many"
MORE = r"more|finer|smaller|too few|not enough|more detail(?:ed)?"


def is_about_segments(clause: Clause) -> bool:
    return any(singular(word) in SEGMENT for word in clause.words)


def is_counting(clause: Clause) -> bool:
    return bool(re.search(r"\d (?:\S+ )?(?:segment|group|cluster|persona)s\b", str(clause)))


def _gist(clause: Clause, nouns: str) -> str:
    """The words that matter, with one word for any kind of entity."""
    entities = names.PEOPLE | {singular(nouns), "entity", "row"}
    kept = [w for w in clause.words if w not in _IDLE and singular(w) not in SEGMENT]
    return " ".join("members" if singular(w) in entities else _FRACTIONS.get(w, w) for w in kept)


def read_count(clause: Clause, nouns: str) -> Wish | None:
    gist, bounds = _gist(clause, nouns).removeprefix("members "), None
    if re.search(r"(?:segment|group|cluster|persona) \d", str(clause)):  # "I like segment 3"
        return None
    if is_counting(clause):  # "4 segments of customers", "4 customer segments"
        gist = gist.removesuffix(" members")
    if found := re.fullmatch(r"(?:between |from )?(\d+)(?:(?: and)? (\d+))?", gist):
        bounds = int(found[1]), int(found[2] or found[1])
    elif re.fullmatch(r"(?:either )?\d+(?: or \d+)+", gist):
        return _counts(sorted(map(int, re.findall(r"\d+", gist))))
    for pattern, low, high in (
        (rf"{_MOST} (\d+)|(\d+) (?:{_MOST}|or fewer|or less)", None, 0),
        (rf"{_LEAST} (\d+)|(\d+) (?:{_LEAST}|or more)", 0, None),
        (rf"{_BELOW} (\d+)", None, -1),
        (rf"{_ABOVE} (\d+)", 1, None),
    ):
        if found := re.fullmatch(pattern, gist):
            k = int(found[found.lastindex or 0])
            bounds = 2 if low is None else k + low, MAX_K if high is None else k + high
    return _counts(list(range(bounds[0], min(bounds[1], MAX_K) + 1))) if bounds else None


def _counts(counts: list[int]) -> Wish | None:
    possible = [k for k in counts if 2 <= k <= MAX_K]
    return Wish(wants="counts", numbers=possible) if possible else None


def read_size(clause: Clause, nouns: str) -> Wish | None:
    gist = _gist(clause, nouns)
    if re.fullmatch(rf"{_NO} (?:too |very )?(?:tiny|small)", gist):
        return Wish(wants="min_size", size=TINY)
    if re.fullmatch(rf"{_NO} (?:too |very )?(?:huge|big|large|giant|dominant)", gist):
        return Wish(wants="max_size", size=HUGE)
    found = re.fullmatch(r"(.*) (\d+(?:\.\d+)?) (%|members)(?: members)?", gist)
    size = float(found[2]) / (100 if found[3] == "%" else 1) if found else 0
    if not found or not size or (found[3] == "%") != (size < 1):
        return None
    if re.fullmatch(f"{_MOST}|{_BELOW}", found[1]):
        return Wish(wants="max_size", size=size)
    return (
        Wish(wants="min_size", size=size) if re.fullmatch(f"{_LEAST}|{_ABOVE}", found[1]) else None
    )


def read_change(clause: Clause, nouns: str, count: int) -> Wish | None:
    """'Fewer' or 'more' than the present count. Fewer than two is a wish that cannot be met."""
    gist = _gist(clause, nouns)
    step = -1 if re.fullmatch(FEWER, gist) else 1 if re.fullmatch(MORE, gist) else 0
    return Wish(wants="counts", numbers=[count + step]) if step else None


def read_edit(clause: Clause, sizes: Mapping[int, int], it: int | None) -> Wish | None:
    """A split or a merge of present segments. `it` is the one that was last spoken of."""
    largest = str(max(sizes, key=sizes.__getitem__))
    said = {"largest": largest, "biggest": largest, "it": "it" if it is None else str(it)}
    idle = vocabulary("please the is far much way i would like to up") | SEGMENT
    gist = " ".join(said.get(w, w) for w in clause.words if singular(w) not in idle)
    if found := re.fullmatch(r"(?:merge|combine|join) (\d+) (?:and|with|into) (\d+)", gist):
        return Wish(wants="merge", numbers=[int(found[1]), int(found[2])])
    found = re.fullmatch(
        r"(?:split|divide|break) (\d+)(?: in(?:to)? (\d+)(?: parts| pieces)?| in half)?"
        r"|(\d+) too (?:big|large|broad)",
        gist,
    )
    if found:
        return Wish(wants="split", numbers=[int(found[1] or found[3])], size=int(found[2] or 2))
    return None
