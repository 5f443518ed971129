"""Cut a text into clauses, so that a negation reaches no further than its own."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from segmentry.skills.words import singular, vocabulary

_TOKEN = re.compile(
    r"\d+(?:,\d{3})+|\d+\.\d+|n['’]t\b|[^\W_]+?(?=n['’]t\b)|[^\W_]+|[,;:!?\n%<>=≤≥&]|\.(?!\w)"
    r"|(?<=\d) ?[-–] ?(?=\d)| [-–—] ",
    re.IGNORECASE,
)
_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty".split()
)
_SPELLINGS = {"n't": "not", "n’t": "not", "dont": "not", "&": "and", "percent": "%"}
_SPELLINGS |= {word: str(number) for number, word in enumerate(_NUMBERS)}
LONGEST_NAME = 12  # words
_LISTING = vocabulary(", and or nor plus")
_ENDING = vocabulary(". ; : ! ? - but then so however") | {"\n"}
_OPENING = vocabulary(
    "not without ignore ignoring exclude excluding except regardless rather instead focus"
)
# After one of these, an opening word goes on with the clause: "age does not matter".
_CARRYING = vocabulary(
    "do does did is are was were be has have had should must will would can ca wo need who to not "
    "never please everything all"
)
_ALL = ("everything", "all", "nothing")
_AFTER_NUMBER = r"\d+|fewer|less|more|segment"


@dataclass(frozen=True)
class Clause:
    words: list[str]  # a name of several words is one
    start: int
    end: int
    listed: bool  # a comma or 'and' joins it to the one before

    def __str__(self) -> str:
        return " ".join(self.words)


def squashed(name: str) -> str:
    """A name, whatever its case, spacing and number."""
    return singular(re.sub(r"[\W_]", "", name.lower()))


def _tokens(text: str, names: Collection[str]) -> Iterator[tuple[str, int, int]]:
    found, at = list(_TOKEN.finditer(text)), 0
    while at < len(found):
        word, start, length = found[at][0].lower().strip(" "), found[at].start(), 1
        for n in range(2, min(LONGEST_NAME, len(found) - at) + 1):
            if not found[at + n - 1][0][0].isalnum() or not word[0].isalnum():
                break
            if squashed(text[start : found[at + n - 1].end()]) in names:
                length = n
        end = found[at + length - 1].end()
        if length > 1:
            word = squashed(text[start:end])
        elif word in "-–—":
            word = "to" if text[:start][-1:].isdigit() and text[end : end + 1].isdigit() else "-"
        yield _SPELLINGS.get(word, word.replace(",", "") or word), start, end
        at += length


def clauses_of(text: str, names: Collection[str]) -> list[Clause]:
    """`names` are squashed, and are never cut apart, whatever words they hold."""
    tokens, clauses = list(_tokens(text, names)), list[Clause]()
    own: list[tuple[str, int, int]] = []
    listed = False
    for at, token in enumerate([*tokens, (".", 0, 0)]):
        word, last = token[0], own[-1][0] if own else ""
        following = tokens[at + 1][0] if at + 1 < len(tokens) else ""
        # "between 3 and 5", "4 or fewer", "everything but age"
        joins = word in ("and", "or") and last.isdigit() and re.fullmatch(_AFTER_NUMBER, following)
        parts = word in _LISTING | _ENDING and not (joins or (word == "but" and last in _ALL))
        opens = (word in _OPENING and last not in _CARRYING) or (
            word in ("by", "with", "based", "using", "for", "that", "which")
            and any(w.isdigit() for w, _, _ in own)
            and not following.isdigit()
            and own[0][0] not in ("merge", "combine", "join")
        )
        if (parts or opens) and own:
            clauses.append(Clause([w for w, _, _ in own], own[0][1], own[-1][2], listed))
            own, listed = [], word in _LISTING
        elif parts:
            listed &= word in _LISTING
        own += [] if parts else [token]
    return clauses
