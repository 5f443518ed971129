"""The words that part a segment from its siblings, and its typical texts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.texts.cleaning import meaning_of, words_in

# A word of fewer members is no trait, and may be someone's name. In a small segment half will do.
MIN_WRITERS, ENOUGH_WRITERS, ENOUGH_SHARE = 5, 10, 0.02
MIN_LIFT, MIN_Z = 2, 3
WORDS, MARKING_WORDS = 8, 25
PHRASE = 0.6  # of a word's writers: if so many use it in one phrase, that stands for it
RARE = 0.1  # of the first word's writers: a word with fewer says too little beside it
STEM = 4
QUOTES, QUOTE_CHARACTERS = 3, 220


class Word(Frozen):
    word: str
    writers: int  # members who use it
    of: int  # the members who were read
    others: float  # the share of everyone else who does


@dataclass(frozen=True)
class Topic:
    words: list[Word]  # the most telling first
    effect: float  # how well its words pick the members out, as Cliff's delta
    precision: float  # of "uses any of the first three"
    recall: float


def _terms(text: str) -> Iterator[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    words = words_in(text)
    told = [
        len(word) > 2 - (not word.isascii()) and word not in ENGLISH_STOP_WORDS for word in words
    ]
    yield from (word for word, kept in zip(words, told, strict=True) if kept)
    pairs = zip(pairwise(words), pairwise(told), strict=True)
    yield from (f"{a} {b}" for (a, b), kept in pairs if all(kept) and a.isascii() == b.isascii())


@dataclass(frozen=True)
class Corpus:
    texts: pd.Series  # as shown, by entity, which may repeat

    @cached_property
    def _used(self) -> tuple[pd.Index, Any, np.ndarray]:
        """The writers, which terms each uses, and the terms. Copies of a text count once."""
        from sklearn.feature_extraction.text import CountVectorizer

        by_writer = self.texts.map(meaning_of).groupby(level=0, sort=False).agg(tuple)
        by_writer = by_writer[~by_writer.duplicated()] if self._is_varied else by_writer
        counter = CountVectorizer(
            analyzer=lambda texts: ["", *(t for text in texts for t in _terms(text))], binary=True
        )
        used = counter.fit_transform(by_writer)
        return by_writer.index, used, counter.get_feature_names_out()

    @property
    def _is_varied(self) -> bool:
        """Short answers repeat because people agree, and then each one counts."""
        return bool(self.texts.str.count(" ").median() >= 4)

    def topics(self, segments: pd.Series) -> dict[int, Topic]:
        from scipy.stats import rankdata

        writers, used, terms = self._used
        labels = segments.reindex(writers, fill_value=-1).to_numpy()
        used, labels = used[labels >= 0], labels[labels >= 0]
        common = np.flatnonzero(np.ravel(used.sum(axis=0)) >= MIN_WRITERS)
        used, terms, numbers = used[:, common].tocsc(), terms[common], np.unique(labels)
        members = labels == numbers[:, None]
        counts, sizes = np.asarray(members.astype(float) @ used), members.sum(axis=1)
        shares, topics = counts / sizes[:, None], {}
        for n, number in enumerate(numbers.tolist() if len(numbers) > 1 else []):
            others = (counts.sum(axis=0) - counts[n]) / (len(labels) - sizes[n])
            rival = (others + np.delete(shares, n, axis=0).max(axis=0)) / 2 + 1 / len(labels)
            overall = counts.sum(axis=0) / len(labels)
            z = (shares[n] - overall) / np.sqrt(overall * (1 - overall) / sizes[n] + 1e-12)
            z /= np.sqrt(1 - sizes[n] / len(labels))
            enough = max(min(ENOUGH_WRITERS, sizes[n] / 2), ENOUGH_SHARE * sizes[n], MIN_WRITERS)
            sound = (counts[n] >= enough) & (shares[n] >= MIN_LIFT * others) & (z >= MIN_Z)
            # The root keeps the small words of any language behind rarer, surer ones.
            merit = np.sqrt(shares[n]) * np.log1p(shares[n] / rival) * sound
            best = [
                at for at in np.argsort(-merit, kind="stable")[: 4 * MARKING_WORDS] if sound[at]
            ]
            best = [at for at in best if counts[n, at] >= RARE * counts[n, best[0]]]
            chosen = _distinct(best, terms, counts[n])
            ranks = rankdata(np.ravel(used[:, chosen[:MARKING_WORDS]].sum(axis=1)))
            picked = np.ravel(used[:, chosen[:3]].sum(axis=1)) > 0
            hits = (picked & members[n]).sum()
            topics[number] = Topic(
                words=[
                    Word(
                        word=terms[at],
                        writers=counts[n, at],
                        of=sizes[n],
                        others=round(others[at], 4),
                    )
                    for at in chosen[:WORDS]
                ],
                effect=(2 * ranks[members[n]].mean() - sizes[n] - 1) / (len(labels) - sizes[n]) - 1,
                precision=round(hits / max(1, picked.sum()), 3),
                recall=round(hits / sizes[n], 3),
            )
        return topics

    def share_using(self, words: Sequence[str], members: pd.Index) -> float:
        """The share of these entities who write any of the words, or one that begins with it."""
        texts = self.texts[self.texts.index.isin(members)]
        starts = tuple(f" {' '.join(own)}" for word in words if (own := words_in(word)))
        uses = texts.map(lambda text: any(s in f" {' '.join(words_in(text))}" for s in starts))
        return float(uses.groupby(level=0).any().mean()) if len(texts) else 0

    def typical(self, members: pd.DataFrame, words: list[Word]) -> list[str]:
        """From the members nearest the centre of their points, the text with most of the words."""
        members = members[members.index.isin(self.texts.index)]
        nearest = (members @ members.mean()).nlargest(10 * QUOTES).index
        wanted, quotes = {word.word for word in words}, dict[str, None]()
        for entity in nearest:
            text = max(self.texts.loc[[entity]], key=lambda text: len(wanted & {*_terms(text)}))
            quotes[text[:QUOTE_CHARACTERS] + "…" * (len(text) > QUOTE_CHARACTERS)] = None
        return list(quotes)[:QUOTES]


def _distinct(best: list[int], terms: np.ndarray, counts: np.ndarray) -> list[int]:
    """A phrase stands in for its words where they mostly come as one. No stem comes twice."""
    chosen: list[int] = []
    for at in best:
        if " " in terms[at]:
            continue
        phrases = (p for p in best if terms[at] in terms[p].split() and " " in terms[p])
        at = next((p for p in phrases if counts[p] >= PHRASE * counts[at]), at)
        said = [word for other in chosen for word in terms[other].split()]
        if not any(_akin(word, other) for word in terms[at].split() for other in said):
            chosen.append(at)
    return chosen


def _akin(one: str, other: str) -> bool:
    shorter = min(len(one), len(other))
    stem = min(shorter, max(STEM, shorter - 2))
    return one[:stem] == other[:stem]
