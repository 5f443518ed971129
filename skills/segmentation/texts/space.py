"""A fitted way from a text to a point: TF-IDF or an embedding, then a projection."""

import base64
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.texts.cleaning import boilerplate_in, meaning_of, shown, words_in
from segmentry.skills.segmentation.texts.embedding import alike, embedder

DIMENSIONS = 64
TERMS = 16_000  # the commonest words and pieces of words, which are kept as hashes
PIECE = 4  # characters: these let a word meet its inflections, compounds and typos
MIN_TEXTS = 10


class TextSpace(Frozen):
    """It holds no text and no word."""

    column: str
    source: str
    generation: int  # of fits, along a line of runs
    boilerplate: list[str]
    embedding: str | None = None
    revision: str | None = None
    prefix: str = ""  # that the model was trained to find before each text
    probe: list[float] = []  # noqa: RUF012 (how that model embeds one fixed sentence)
    terms: str = ""  # these three are arrays, in base 64
    rarity: str = ""
    axes: str = ""
    scales: list[float] = []  # noqa: RUF012 (of the axes, which are stored as bytes)
    centre: list[float] = []  # noqa: RUF012

    @property
    def names(self) -> list[str]:
        """Those of its features."""
        fit = f"_fit{self.generation}" * (self.generation > 1)
        return [f"{self.column}_meaning{fit}_{n + 1}" for n in range(len(self.centre))]

    @cached_property
    def _axes(self) -> np.ndarray:
        axes = _unpacked(self.axes, "i1").reshape(-1, len(self.scales))
        return (axes * self.scales).astype(np.float32)

    def shown(self, text: str) -> str:
        return shown(text, self.boilerplate)

    def place(self, texts: Sequence[str]) -> np.ndarray:
        """A unit vector for each `shown` text, so that length plays no part; or else 0."""
        return _by_meaning(texts, self._projected, len(self.centre))

    def embedded(self, texts: Sequence[str]) -> np.ndarray:
        """As `place`, but in the embedding model's own dimensions."""
        return _by_meaning(texts, lambda meant: unit(self._encoded(meant)), 1)

    def _projected(self, meant: Sequence[str]) -> np.ndarray:
        projected = np.asarray(self._encoded(meant) @ self._axes, dtype=float)
        return unit(unit(projected) - self.centre) * projected.any(axis=1, keepdims=True)

    def _encoded(self, texts: Sequence[str]) -> Any:
        if self.embedding is None:
            counts = _counted(texts)[:, _unpacked(self.terms, "<u4")]
            return _weighted(counts, _unpacked(self.rarity, "<f2"))
        model = embedder(self.embedding)
        if not alike(model.probe, self.probe):
            raise InputError(
                f"The segments were fitted with {self.embedding} ({self.revision}), and "
                f"{model.name} is now another model ({model.revision}). Give --embedding that "
                "model's name or folder, or refit."
            )
        return model.embed([self.prefix + text for text in texts])

    def cut_short(self, texts: Sequence[str]) -> list[str]:
        """A warning, if the embedding reads only the start of some of these."""
        if self.embedding is None:
            return []
        cut = embedder(self.embedding).count_cut([meaning_of(self.shown(t)) for t in texts])
        return [
            f"{cut:,} of {len(texts):,} texts in {self.column!r} are too long for "
            f"{self.embedding}, which reads only their start. Split them, or give a model that "
            "reads more."
        ] * bool(cut)


def fit_text_space(space: TextSpace, texts: Sequence[str]) -> TextSpace:
    """`space` says what to fit, and `texts` are a sample of the distinct ones."""
    from sklearn.utils.extmath import randomized_svd

    space = space.but(boilerplate=boilerplate_in(texts))
    meant = list(dict.fromkeys(filter(None, (meaning_of(space.shown(text)) for text in texts))))
    if space.embedding and len(meant) >= MIN_TEXTS:
        model = embedder(space.embedding)
        space = space.but(prefix="query: " if re.search(r"\be5-", space.embedding) else "")
        encoded = embedder(str(space.embedding)).embed([space.prefix + text for text in meant])
        space = space.but(revision=model.revision, probe=model.probe.round(5).tolist())
    else:
        counts = _counted(meant or [""])
        seen = np.bincount(counts.indices)
        terms = np.sort(np.argsort(-seen, kind="stable")[: min(TERMS, (seen > 1).sum())])
        # Squared, so that the small words of any language do not make topics of turns of phrase.
        rarity = (np.log((2 + len(meant)) / (1 + seen[terms])) ** 2).astype("<f2")
        encoded = _weighted(counts[:, terms], rarity)
        space = space.but(terms=_packed(terms.astype("<u4")), rarity=_packed(rarity))
    if min(encoded.shape) < MIN_TEXTS // 2 or len(meant) < MIN_TEXTS:
        raise InputError(
            f"{space.column!r} has {len(meant)} different text(s), too few or with too little in "
            "common to find topics in. Give more, or give the column to --category-column."
        )
    width = min(DIMENSIONS, len(meant) // 4, encoded.shape[1])
    axes = randomized_svd(encoded, width, n_iter=7, random_state=0)[2].T
    scales = np.abs(axes).max(axis=0).clip(1e-12) / 127
    space = space.but(axes=_packed((axes / scales).round().astype("i1")), scales=scales.tolist())
    return space.but(centre=unit(encoded @ axes).mean(axis=0).round(6).tolist())


def _by_meaning(
    texts: Sequence[str], encode: Callable[[Sequence[str]], np.ndarray], width: int
) -> np.ndarray:
    """Each meaning is encoded once. If no text has any, the zeros are `width` wide."""
    meant = [meaning_of(text) for text in texts]
    distinct = list(dict.fromkeys(filter(None, meant)))
    points = np.pad(encode(distinct) if distinct else np.zeros((0, width)), ((1, 0), (0, 0)))
    row_of = {text: n for n, text in enumerate(["", *distinct])}
    return points[[row_of[text] for text in meant]]


def unit(points: np.ndarray) -> np.ndarray:
    return points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-12)


def _terms(text: str) -> Iterator[str]:
    for word in words_in(text):
        yield f"={word}"
        padded = f" {word} "
        yield from (padded[at : at + PIECE] for at in range(len(padded) - PIECE + 1))


def _counted(texts: Sequence[str]) -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    counter = HashingVectorizer(analyzer=_terms, n_features=2**22, alternate_sign=False, norm=None)
    return counter.transform(texts)


def _weighted(counts: Any, rarity: np.ndarray) -> Any:
    from sklearn.preprocessing import normalize

    counts.data = (1 + np.log(counts.data)) * rarity[counts.indices]
    return normalize(counts) if counts.shape[1] else counts


def _packed(array: np.ndarray) -> str:
    return base64.b64encode(array.tobytes()).decode()


def _unpacked(text: str, dtype: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), dtype)
