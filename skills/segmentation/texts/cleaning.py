"""What is kept of a text: no contact details, no long numbers, and no boilerplate."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Sequence

MAX_CHARACTERS = 4_000  # of a text; the rest is not read
BOILERPLATE_WORDS, BOILERPLATE_SHARE, BOILERPLATE_TEXTS = 3, 0.02, 10

_EMAIL = re.compile(r"(?<![\w.%+'-])[\w.%+'-]+@[\w-]+(\.[\w-]+)+")
_PHONE = re.compile(r"[+(]{0,2}\d(?:[ ./()\u00a0\u2013-]{0,3}\d){6,}")  # also cards and accounts
_CAPITALISED = r"[A-ZÀ-Þ][\w'’-]*"
_NAME = re.compile(
    r"\b(?i:mrs?|ms|miss|dr|herr|frau|mme|my name is|regards|sincerely|signed)\b[.,:]? "
    rf"(?P<own>{_CAPITALISED}(?: {_CAPITALISED}){{0,2}})"
)
_ADDRESS = re.compile(
    rf"\b\d+\w? (?:{_CAPITALISED} ){{1,3}}"
    r"(?i:street|st|road|rd|avenue|ave|lane|drive|close|court|way|place|square|boulevard|terrace)\b"
)
_NOISE = re.compile(r"\[(e-mail|number)\]|https?://\S+|</?[a-zA-Z][^<>]{0,200}>|\d{3,}")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\s*\n\s*")
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese
# Python takes a combining mark, such as an Indic vowel, for no part of a word.
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+)")


def masked(text: str) -> str:
    return _PHONE.sub("[number]", _EMAIL.sub("[e-mail]", text[: 2 * MAX_CHARACTERS]))[
        :MAX_CHARACTERS
    ]


def without_names(text: str, own: Collection[str]) -> str:
    """Less any street address, the name after a title or a greeting, and the writer's `own` words.

    Only what is shown or named loses them: a stored run must place a text as it did.
    """
    text = _NAME.sub(lambda found: found[0].removesuffix(found["own"]) + "…", text)
    text = _ADDRESS.sub("…", text)
    return _WORD.sub(lambda word: "…" if word[0].lower() in own else word[0], text) if own else text


def words_in(text: str) -> list[str]:
    """In lower case. A script with no spaces gives each pair of neighbouring characters."""
    found = []
    for run, word in _WORD.findall(text.lower()):
        found += [word] if word else [run[at : at + 2] for at in range(max(1, len(run) - 1))]
    return found


def _key(sentence: str) -> str | None:
    words = words_in(sentence)
    digest = hashlib.sha256(" ".join(words).encode()).hexdigest()[:12]
    return digest if len(words) >= BOILERPLATE_WORDS else None


def boilerplate_in(texts: Sequence[str]) -> list[str]:
    """The digests of the sentences that many otherwise different texts share."""
    distinct = {frozenset(map(_key, _SENTENCE_END.split(masked(text)))) for text in texts}
    counts = Counter(key for keys in distinct for key in keys if key)
    least = max(BOILERPLATE_TEXTS, BOILERPLATE_SHARE * len(distinct))
    return sorted(key for key, count in counts.items() if count >= least)


def shown(text: str, boilerplate: Collection[str]) -> str:
    """As a person may see it. A text that is all boilerplate stays whole."""
    text = masked(text)
    if boilerplate:
        own = " ".join(s for s in _SENTENCE_END.split(text) if _key(s) not in boilerplate)
        text = own if _WORD.search(own) else text
    return " ".join(text.split())


def meaning_of(text: str) -> str:
    """A `shown` text, less what says nothing of its topic. Empty if no word is left."""
    text = " ".join(_NOISE.sub(" ", text).split())
    return text if _WORD.search(text) else ""
