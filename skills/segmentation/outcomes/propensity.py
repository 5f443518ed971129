"""Each entity's own expected outcome, and the reasons for it.

A linear model gives the level, and shallow boosted trees add what it misses. Both work on the scale
of a link function, so each column's part in a score can be read off.
"""

from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import expit

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.preprocessing import Scaler, fit_scalers, scale
from segmentry.skills.segmentation.features.variables import Variable, variables_of
from segmentry.skills.segmentation.outcomes.labelled import LabelledSplit
from segmentry.skills.segmentation.personas.traits import shown

Link = Literal["logit", "log", "identity"]
SCORE, REASONS = "score", "reasons"
FOLDS, MOST_REASONS = 5, 3
MOST_TREES, PATIENCE = 200, 15
MINOR = 0.2  # of the first reason's part: a smaller one is not worth giving
_OBJECTIVES = {"logit": "binary:logistic", "log": "count:poisson", "identity": "reg:squarederror"}


class Propensity(Frozen):
    """A run's model/score.json."""

    link: Link
    scalers: list[Scaler]
    slopes: list[float]  # of each scaled feature, and then of its being blank
    centre: list[float]  # the mean of each of those
    intercept: float
    trees: str = ""  # XGBoost's JSON, if any tree helped
    calibration: tuple[float, float] = (0, 1)  # the level and the slope of the final link

    @property
    def features(self) -> list[str]:
        return [scaler.feature for scaler in self.scalers]

    def parts(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each entity's margin, and each feature's part in it."""
        linear = (_design(self.scalers, table) - self.centre) * self.slopes
        parts = np.add(*np.hsplit(linear, 2))
        margin = self.intercept + parts.sum(axis=1)
        if self.trees:
            import xgboost

            booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(self.trees, "utf-8"))
            rows = xgboost.DMatrix(table[self.features].to_numpy(), base_margin=margin)
            added = booster.predict(rows, pred_contribs=True, approx_contribs=True)
            margin, parts = added.sum(axis=1, dtype=float), parts + added[:, :-1]
        return margin, parts

    def scores(self, plan: Plan, table: pd.DataFrame) -> pd.DataFrame:
        return self.told(plan, table, *self.parts(table))

    def told(
        self, plan: Plan, table: pd.DataFrame, margin: np.ndarray, parts: np.ndarray
    ) -> pd.DataFrame:
        margin = self.calibration[0] + self.calibration[1] * margin
        score = {"logit": expit, "log": np.exp, "identity": np.asarray}[self.link](margin)
        reasons = _reasons(
            plan.only(self.features), table, pd.DataFrame(parts, columns=self.features)
        )
        return pd.DataFrame({SCORE: np.round(score, 6), REASONS: reasons}, table.index)


def _design(scalers: list[Scaler], table: pd.DataFrame) -> np.ndarray:
    points = scale(scalers, table)
    return np.hstack([np.nan_to_num(points), np.isnan(points)])


def _reasons(plan: Plan, table: pd.DataFrame, parts: pd.DataFrame) -> list[str]:
    """The variables that do most to put each score above the usual, or below it."""
    variables = list(variables_of(plan, by_level=["mix"]).values())
    said = [_stated(variable, table) for variable in variables]
    pulls = [parts[[f.name for f in variable.features]].sum(axis=1) for variable in variables]
    if text := [feature.name for feature in plan.features if feature.is_text]:
        said.append(np.full(len(table), "what they wrote", dtype=object))
        pulls.append(parts[text].sum(axis=1))
    above = parts.sum(axis=1).to_numpy() > 0
    pull = np.column_stack(pulls) * np.where(above, 1, -1)[:, None]
    order = np.argsort(-pull, axis=1, kind="stable")[:, :MOST_REASONS]
    sizes = np.take_along_axis(pull, order, 1)
    words = np.take_along_axis(np.column_stack(said), order, 1)
    words[sizes <= MINOR * sizes[:, :1]] = ""
    return [
        f"{'Higher' if high else 'Lower'} for {'; '.join(filter(None, own))}" * bool(own[0])
        for high, own in zip(above, words, strict=True)
    ]


def _stated(variable: Variable, table: pd.DataFrame) -> np.ndarray:
    """Such as 'tenure: 2'."""
    places, distinct = pd.factorize(variable.values(lambda name: table[name].to_numpy()))
    words = [shown(variable.first, own) if variable.kind == "number" else own for own in distinct]
    label = variable.label[0].lower() + variable.label[1:]
    return np.array([f"{label}: {own or 'none'}" for own in [*words, "blank"]], dtype=object)[
        places
    ]


def _linear(link: Link, strength: float) -> Any:
    from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

    if link == "logit":
        return LogisticRegression(C=1 / strength, max_iter=1000)
    return Ridge(strength) if link == "identity" else PoissonRegressor(alpha=strength / 1000)


def _fitted(link: Link, plan: Plan, table: pd.DataFrame, y: np.ndarray, seed: int) -> Propensity:
    """A fifth of the entities say how many trees help."""
    import xgboost

    scalers = fit_scalers([plan.by_name[name] for name in table], table)
    design = _design(scalers, table)
    centre = design.mean(axis=0)
    linear = _linear(link, 3).fit(design - centre, y)
    model = Propensity(
        link=link,
        scalers=scalers,
        slopes=np.ravel(linear.coef_).round(8).tolist(),
        centre=centre.round(8).tolist(),
        intercept=round(float(np.ravel(linear.intercept_)[0]), 8),
    )
    rows = xgboost.DMatrix(table.to_numpy(), y, base_margin=model.parts(table)[0])
    learnt, judged = (rows.slice(np.flatnonzero((np.arange(len(y)) % 5 > 0) == n)) for n in (1, 0))
    options = {"objective": _OBJECTIVES[link], "max_depth": 3, "eta": 0.1, "lambda": 20}
    options |= {"min_child_weight": 3, "nthread": 1, "seed": seed}
    watched = {"evals": [(judged, "judged")], "early_stopping_rounds": PATIENCE}
    trial = xgboost.train(options, learnt, MOST_TREES, verbose_eval=False, **watched)
    if not trial.best_iteration:
        return model
    return model.but(
        trees=xgboost.train(options, rows, trial.best_iteration).save_raw("json").decode()
    )


def fit_propensity(
    plan: Plan, labelled: LabelledSplit, names: list[str], seed: int
) -> tuple[Propensity, pd.DataFrame]:
    """Also return the scores of the labelled entities, each from a model that has not seen it.

    Those scores calibrate the model.
    """
    link: Link = "logit" if labelled.yes_no else "log" if labelled.logged else "identity"
    table, y = labelled.features[names], labelled.y.clip(0) if link == "log" else labelled.y
    unit = 1 if link == "logit" else y.mean() if link == "log" else y.std()
    # No one whale may shape the model, though its amount counts in the calibration.
    learnt = y / unit if link != "log" else y.clip(max=np.quantile(y[y > 0], 0.99)) / unit
    folds = np.empty(len(y), dtype=int)
    folds[np.argsort(y, kind="stable")] = np.arange(len(y)) % FOLDS
    margin, parts = np.empty(len(y)), np.empty(table.shape)
    for own in (folds == fold for fold in range(FOLDS)):
        margin[own], parts[own] = _fitted(link, plan, table[~own], learnt[~own], seed).parts(
            table[own]
        )
    final = _linear(link, 1e-3).fit(margin[:, None], y)
    calibration = [round(float(np.ravel(own)[0]), 8) for own in (final.intercept_, final.coef_)]
    model = _fitted(link, plan, table, learnt, seed).but(calibration=calibration)
    return model, model.told(plan, table, margin, parts)
