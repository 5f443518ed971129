"""Embed each distinct text once, with a model that the user has named."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from segmentry.skills.errors import InputError, require_extra

BATCH = 256
PROBE = "A sentence by which a model is known again, whatever it is called."
HOSTED = (
    "azure bedrock cohere gemini hosted_vllm jina_ai litellm_proxy mistral ollama openai "
    "together_ai vertex_ai voyage"
).split()  # LiteLLM's providers

Encode = Callable[[Sequence[str]], np.ndarray]


def is_hosted(name: str) -> bool:
    return "/" in name and name.partition("/")[0] in HOSTED and not Path(name).is_dir()


def alike(one: Sequence[float] | np.ndarray, other: Sequence[float] | np.ndarray) -> bool:
    """Whether two embeddings of `PROBE` are one model's. A hosted one varies a little."""
    return len(one) == len(other) and float(np.dot(one, other)) > 0.999


@dataclass
class Embedder:
    name: str
    encode: Encode
    revision: str
    store: sqlite3.Connection
    progress: Callable[[float], None]
    count_cut: Callable[[Sequence[str]], int]  # the texts that are too long for it to read whole

    @cached_property
    def probe(self) -> np.ndarray:
        return _unit(self.encode([PROBE]))[0]

    def __post_init__(self) -> None:
        """What another model of this name left in the cache is dropped."""
        with self.store:
            self.store.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)")
            if (known := self._known(PROBE)) is None or not alike(known, self.probe):
                self.store.execute("DELETE FROM vectors")
                self._keep([PROBE], self.probe[None])

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        vectors = {text: self._known(text) for text in dict.fromkeys(texts)}
        new = sorted((text for text, vector in vectors.items() if vector is None), key=len)
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            found = _unit(self.encode(batch)).astype(np.float16)  # as the cache will give them
            with self.store:
                self._keep(batch, found)
            vectors.update(zip(batch, found, strict=True))
            self.progress((start + len(batch)) / len(new))
        return np.array([vectors[text] for text in texts], dtype=np.float32)

    def _known(self, text: str) -> np.ndarray | None:
        row = self.store.execute(
            "SELECT vector FROM vectors WHERE key = ?", [_key(text)]
        ).fetchone()
        return np.frombuffer(row[0], np.float16).astype(np.float32) if row else None

    def _keep(self, texts: Sequence[str], vectors: np.ndarray) -> None:
        rows = zip(map(_key, texts), map(bytes, vectors.astype(np.float16)), strict=True)
        self.store.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def _local(name: str) -> tuple[Encode, str, Callable[[Sequence[str]], int]]:
    require_extra("text", f"--embedding {name}", "sentence_transformers")
    import torch
    from joblib import cpu_count
    from sentence_transformers import SentenceTransformer
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    try:
        model = SentenceTransformer(str(Path(name).expanduser()), device="cpu")
    except (OSError, ValueError) as error:
        raise InputError(
            f"--embedding {name} could not be loaded ({str(error).splitlines()[0][:200]}). Give a "
            "sentence-transformers model's name or folder, or a LiteLLM model such as "
            "openai/text-embedding-3-small."
        ) from None
    weights = hashlib.sha256()
    for tensor in model.state_dict().values():
        weights.update(tensor.float().contiguous().numpy())

    def encode(texts: Sequence[str]) -> np.ndarray:
        threads = torch.get_num_threads()
        torch.set_num_threads(cpu_count(only_physical_cores=True))  # a fit has only one
        try:
            return np.asarray(model.encode(list(texts), show_progress_bar=False))
        finally:
            torch.set_num_threads(threads)

    def count_cut(texts: Sequence[str]) -> int:
        tokens = model.tokenizer(list(texts), verbose=False)["input_ids"]
        return sum(len(own) > (model.max_seq_length or len(own)) for own in tokens)

    return encode, f"sha256:{weights.hexdigest()[:16]}", count_cut


@dataclass
class Means:
    """What embedding needs from outside. `instead` is where the user says that a model now is."""

    cache: Path | None = None
    hosted: Callable[[str, Sequence[str]], np.ndarray] | None = None
    progress: Callable[[float], None] = lambda _: None
    instead: str | None = None
    opened: dict[str, Embedder] = field(default_factory=dict)


_means: ContextVar[Means] = ContextVar("means")


@contextmanager
def embedding_by(means: Means) -> Iterator[None]:
    token = _means.set(means)
    try:
        yield
    finally:
        _means.reset(token)
        for each in means.opened.values():
            each.store.close()


def embedder(name: str) -> Embedder:
    """Within `embedding_by`."""
    means = _means.get()
    name = means.instead or name
    if name not in means.opened:
        encode: Encode
        count_cut: Callable[[Sequence[str]], int]
        if means.hosted and is_hosted(name):
            encode, revision, count_cut = partial(means.hosted, name), "hosted", lambda texts: 0
        else:
            encode, revision, count_cut = _local(name)
        path = means.cache / f"embeddings-{_key(name).hex()}.sqlite" if means.cache else ":memory:"
        store = sqlite3.connect(path, timeout=600)
        means.opened[name] = Embedder(name, encode, revision, store, means.progress, count_cut)
    return means.opened[name]
