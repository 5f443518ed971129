"""The method as a scikit-learn estimator, with no Prefect and no language model."""

import os
import warnings
from inspect import Parameter, Signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from segmentry.given import settings_for
from segmentry.skills.errors import nearest
from segmentry.skills.options import PASSWORD_VARIABLE
from segmentry.skills.reading import sql
from segmentry.skills.reading.frames import own_ids, with_ids
from segmentry.skills.segmentation.fit.whole import fit_source
from segmentry.skills.segmentation.precedent import Precedent, continued
from segmentry.skills.segmentation.runs.census import Census, take_census
from segmentry.skills.segmentation.runs.lists import Lists
from segmentry.skills.segmentation.scoring.score import replay
from segmentry.skills.segmentation.settings import Dated, FitSettings
from segmentry.skills.threads import one_thread
from segmentry.tasks.embedding import embedding_for

# A block is Prefect's, and the silhouette's minimum only makes the orchestrator retry.
_DEFAULTS = {
    name: tuple(field.default) if isinstance(field.default, list) else field.default
    for name, field in FitSettings.model_fields.items()
    if name not in ("data", "password_block", "min_silhouette")
}


class Segmenter(ClusterMixin, BaseEstimator):
    """Find the segments of a log or a table: a DataFrame, a path or a database URL.

    The parameters are the settings that shape a fit. After `fit` it has `labels_` (a Series by
    entity), `structure_`, `verdict_`, `stability_`, `personas_` and `outcome_`. It makes the
    flow's first attempt, and gives what the flow would report as Python warnings.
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

    def fit(self, X: str | Path | pd.DataFrame, y: object = None) -> Self:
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
            self.labels_ = self._labels(X, self._fitted.census, scratch, self._fitted.warnings)
        self._reading = precedent.settings.model_dump(include={*Dated.model_fields} - {"as_of"})
        verdict, self.personas_ = self._fitted.verdict, self._fitted.personas
        self.structure_, self.verdict_ = verdict.structure, verdict.sentence
        self.stability_, self.outcome_ = verdict.stability, self._fitted.conduct.outcome
        return self

    def predict(
        self, X: str | Path | pd.DataFrame, as_of: object = None, related: object = None
    ) -> pd.Series:
        """Each entity's segment, as of the data's last time or of `as_of`.

        `related` replaces the tables of that parameter.
        """
        check_is_fitted(self)
        assigner = self._fitted.fit.assigner
        plan = self._fitted.plan.only(assigner.space.features)
        given = self._reading | {"as_of": as_of or self.get_params()["as_of"]}
        given |= {"related": related} if related else {}
        with (
            settings_for(Dated, X, given) as settings,
            TemporaryDirectory() as scratch,
            sql.connect(Path(scratch), self.get_params()["memory_limit"]) as db,
            embedding_for({}, None),
        ):
            password = os.environ.get(PASSWORD_VARIABLE)
            table, everyone, _ = replay(db, plan, settings, Path(scratch), password)
            census = take_census(everyone.parts, plan, assigner, None, Path(scratch, "assigned"))
            return self._labels(X, census, scratch, table.warnings + everyone.warnings)

    def _labels(self, data: object, census: Census, scratch: str, doubts: list[str]) -> pd.Series:
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=3)
        column = self._fitted.plan.roles.entity
        with sql.connect(Path(scratch)) as db:
            assignments = Lists(db, census, self._fitted.plan, {}).assignments()
        table = with_ids(assignments, own_ids(data, column))
        return table.set_index("entity").segment.rename_axis(column)
