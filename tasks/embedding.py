"""What a run gives the embedding of texts: a cache, a progress bar, and a way to a provider."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from segmentry.skills.segmentation.texts.embedding import Means, embedding_by
from segmentry.tasks.provider import embed
from segmentry.tasks.workspace import cache_root


def embedding_for(
    run: Mapping[str, Any],
    work_dir: str | None,
    progress: Callable[[float], None] = lambda _: None,
    instead: str | None = None,
) -> AbstractContextManager[None]:
    """`run` is the settings of the fit. Its address serves unless it is another provider's."""
    chat, model = (str(run.get(name) or "").partition("/")[0] for name in ("model", "embedding"))
    address = run.get("api_base") if chat in ("", model) else None
    cache = cache_root(work_dir) if model else None
    return embedding_by(Means(cache, partial(embed, address), progress, instead))
