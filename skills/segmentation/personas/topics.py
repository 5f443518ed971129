"""A persona's name, traits and rule, from the words that its members use."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.personas.phrases import MAX_WORDS
from segmentry.skills.segmentation.personas.rules import Rule
from segmentry.skills.segmentation.texts.cleaning import words_in
from segmentry.skills.segmentation.texts.words import Corpus, Topic, Word
from segmentry.skills.words import joined, percent, sentence_case, singular

NAMING_WORDS = 3


def topic_names(topic: Topic) -> Iterator[str]:
    """The best first."""
    words = [word.word for word in topic.words]
    for chosen in combinations(words, min(NAMING_WORDS, len(words))) if words else ():
        if len((name := ", ".join(chosen)).split()) <= MAX_WORDS:
            yield sentence_case(name)


def _quoted(topic: Topic) -> list[str]:
    return [f"“{word.word}”" for word in topic.words[:NAMING_WORDS]]


def topic_tagline(topic: Topic) -> str:
    return f"They write {joined(_quoted(topic))} more than others do."


def word_trait(word: Word) -> str:
    return (
        f"“{word.word}”: {word.writers:,} of {word.of:,} ({percent(word.writers / word.of)}), "
        f"against {percent(word.others)} of the others"
    )


def topic_rule(topic: Topic) -> Rule:
    """It has no conditions, since no feature holds a word."""
    text = f"writes {' or '.join(_quoted(topic))}" if topic.words else "none in plain words"
    return Rule(conditions=[], text=text, precision=topic.precision, recall=topic.recall)


def _stems(text: str) -> set[str]:
    return {singular(word) for word in words_in(text)}


def own_words(text: str, topic: Topic) -> set[str]:
    """Those words of a text that mark the topic."""
    return _stems(text) & {stem for word in topic.words for stem in _stems(word.word)}


def is_about(text: str, topic: Topic) -> bool:
    return bool(_stems(text)) and own_words(text, topic) == _stems(text)


def quotes_of(
    corpus: Corpus | None,
    plan: Plan,
    features: pd.DataFrame,
    segments: np.ndarray,
    words: Mapping[int, list[Word]],
) -> dict[int, list[str]]:
    """Typical texts. They may be personal, so no persona holds them."""
    if corpus is None or plan.text is None:
        return {}
    points = features[plan.text.names]
    return {n: corpus.typical(points[segments == n].dropna(), own) for n, own in words.items()}
