"""The method as a scikit-learn estimator, with no Prefect and no language model."""

import os
import warnings
from inspect import Parameter, Signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from segmentry.given import settings_for
from segmentry.skills.errors import nearest
from segmentry.skills.options import PASSWORD_VARIABLE
from segmentry.skills.reading import sql
from segmentry.skills.reading.frames import own_ids, with_ids
from segmentry.skills.segmentation.features.plan import ENTITY
from segmentry.skills.segmentation.features.population import chunks_of
from segmentry.skills.segmentation.fit.whole import fit_source
from segmentry.skills.segmentation.models.base import NOISE
from segmentry.skills.segmentation.precedent import Precedent, continued
from segmentry.skills.segmentation.runs.counts import SegmentCounts, count_segments
from segmentry.skills.segmentation.runs.lists import Lists
from segmentry.skills.segmentation.scoring.score import replay
from segmentry.skills.segmentation.settings import FitSettings, SourceSettings
from segmentry.skills.threads import one_thread
from segmentry.tasks.embedding import embedding_for

Data: TypeAlias = str | Path | pd.DataFrame | ArrayLike
# A block is Prefect's, and the silhouette's minimum only makes the orchestrator retry.
_DEFAULTS = {
    name: tuple(field.default) if isinstance(field.default, list) else field.default
    for name, field in FitSettings.model_fields.items()
    if name not in ("data", "password_block", "min_silhouette")
}


class Segmenter(ClusterMixin, BaseEstimator):
    """Find the segments of a log or a table: a DataFrame, an array, a path or a database URL.

    The parameters are the settings that shape a fit. After `fit` it has `labels_` (a Series by
    entity), `structure_`, `verdict_`, `stability_`, `solutions_`, `personas_` and `outcome_`. It
    makes the flow's first attempt, and gives what the flow would report as Python warnings.
    """

    def __init__(self, **settings: Any) -> None:
        for name in settings.keys() - _DEFAULTS.keys():
            raise TypeError(f"Segmenter has no setting {name!r}. {nearest(name, [*_DEFAULTS])}")
        for name, value in (_DEFAULTS | settings).items():
            setattr(self, name, value)

    # scikit-learn, and help(), read an estimator's parameters from here.
    __init__.__signature__ = Signature(  # type: ignore[attr-defined]
        [Parameter("self", Parameter.POSITIONAL_ONLY)]
        + [Parameter(name, Parameter.KEYWORD_ONLY, default=d) for name, d in _DEFAULTS.items()]
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def fit(self, X: Data, y: object = None) -> Self:
        X = self._readable(X, fitting=True)
        given = {name: v for name, v in self.get_params().items() if v != _DEFAULTS[name]}
        with (
            settings_for(FitSettings, X, given) as settings,
            TemporaryDirectory() as scratch,
            one_thread(),
        ):
            precedent = Precedent(
                *continued(settings, settings.previous or "none", Path("outputs"))
            )
            with embedding_for({}, None):
                self._fitted = fit_source(
                    precedent, Path(scratch), os.environ.get(PASSWORD_VARIABLE)
                )
            assignments = self._assignments(self._fitted.segment_counts, scratch)
        for doubt in self._fitted.warnings:
            warnings.warn(doubt, stacklevel=2)
        self.labels_ = self._by_own_ids(X, assignments).segment
        self._reading = precedent.settings.model_dump(
            include={*SourceSettings.model_fields} - {"as_of"}
        )
        verdict, self.personas_ = self._fitted.verdict, self._fitted.personas
        self.structure_, self.verdict_ = verdict.structure, verdict.sentence
        self.stability_, self.outcome_ = verdict.stability, self._fitted.outcomes.outcome
        self.solutions_ = [solution for solution, _ in self._fitted.fit.listed(verdict)]
        return self

    def predict(self, X: Data, as_of: object = None, related: object = None) -> pd.Series:
        """Each entity's segment, as of the data's last time or of `as_of`.

        `related` replaces the tables of that parameter.
        """
        return self._scored(X, as_of, related, chances=False)

    def predict_proba(self, X: Data, as_of: object = None, related: object = None) -> pd.DataFrame:
        """Each entity's chance of each segment, in the rows of `predict`.

        There is a column -1 only if some entities are in no segment.
        """
        return self._scored(X, as_of, related, chances=True)

    def _readable(self, X: Data, fitting: bool) -> Data:
        """An array is a table whose columns are called x0, x1 and so on."""
        if not fitting:
            check_is_fitted(self)
        if isinstance(X, str | os.PathLike):
            return X
        if isinstance(X, pd.DataFrame):
            # Its columns are found by name, so other data may have more, or another order.
            return (
                validate_data(self, X.rename(columns=str), skip_check_array=True) if fitting else X
            )
        values = validate_data(self, X, reset=fitting, dtype=None, ensure_all_finite="allow-nan")
        return pd.DataFrame(values).add_prefix("x").infer_objects()

    def _scored(self, X: Data, as_of: object, related: object, chances: bool) -> Any:
        X, assigner = self._readable(X, fitting=False), self._fitted.fit.assigner
        plan = self._fitted.plan.only(assigner.preprocessor.features)
        given = self._reading | {"as_of": as_of or self.get_params()["as_of"]}
        given |= {"related": related} if related else {}
        with (
            settings_for(SourceSettings, X, given) as settings,
            TemporaryDirectory() as scratch,
            sql.connect(Path(scratch), self.get_params()["memory_limit"]) as db,
            embedding_for({}, None),
        ):
            password = os.environ.get(PASSWORD_VARIABLE)
            table, built, _ = replay(db, plan, settings, Path(scratch), password)
            counts = count_segments(built.parts, plan, assigner, None, Path(scratch, "assigned"))
            for doubt in table.warnings + built.warnings:
                warnings.warn(doubt, stacklevel=3)
            assignments = self._assignments(counts, scratch)
            if not chances:
                return self._by_own_ids(X, assignments).segment
            chunks = (chunk for part in built.parts for chunk in chunks_of(part, [*plan.by_name]))
            found = pd.concat(map(assigner.predict_proba, chunks)).loc[assignments[ENTITY]]
        found = found if found[NOISE].any() else found.drop(columns=NOISE)
        return self._by_own_ids(X, found.reset_index()).rename(columns=int)

    def _assignments(self, counts: SegmentCounts, scratch: str) -> pd.DataFrame:
        with sql.connect(Path(scratch)) as db:
            return Lists(db, counts, self._fitted.plan, {}).assignments()

    def _by_own_ids(self, data: object, table: pd.DataFrame) -> pd.DataFrame:
        column = self._fitted.plan.roles.entity
        return with_ids(table, own_ids(data, column)).set_index(ENTITY).rename_axis(column)
