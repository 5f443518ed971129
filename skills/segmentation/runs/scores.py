"""Everyone's own score, a chunk at a time."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.population import chunks_of
from segmentry.skills.segmentation.outcomes.propensity import Propensity
from segmentry.skills.storage.files import parquet_writer

PROPENSITY = "model/score.json"


def write_scores(
    parts: Sequence[Path],
    plan: Plan,
    model: Propensity,
    target: Path,
    own: pd.DataFrame | None = None,
) -> Path:
    """The `own` scores, of those whom the model has learnt from, stand in for the model's."""
    with parquet_writer(target) as append:
        for chunk in (chunk for part in parts for chunk in chunks_of(part, model.features)):
            scores = model.scores(plan, chunk)
            if own is not None:
                scores.update(own)
            append(scores.reset_index())
    return target
