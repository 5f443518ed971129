"""Which languages some texts are in."""

from collections import Counter
from collections.abc import Sequence

from segmentry.skills.words import joined, percent

LOOKED_AT, CHARACTERS = 500, 300
SURE = 0.9  # a short text is often in no language that can be told
OWN_TOPIC = 0.05  # of the texts: a language with fewer would hardly get a segment


def mixed_languages(texts: Sequence[str], column: str, embedding: str | None) -> list[str]:
    """A warning, if the same subject may be split by language."""
    if "multilingual" in (embedding or "").lower():
        return []
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    guesses = [identifier.classify(text[:CHARACTERS]) for text in texts[:LOOKED_AT]]
    counts = Counter(language for language, chance in guesses if chance > SURE)
    common = [(code, n) for code, n in counts.most_common() if n > max(5, OWN_TOPIC * len(guesses))]
    if len(common) < 2:
        return []
    shares = joined([f"{code} ({percent(n / counts.total())})" for code, n in common])
    return [
        f"{column!r} is in several languages: {shares}. Segments may follow the language and not "
        "the subject. Give a multilingual --embedding, such as "
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, or one language at a time."
    ]
