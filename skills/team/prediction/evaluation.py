"""How a model does on its held-out rows: a confusion matrix, curves and residuals."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError

View = Literal[
    "confusion matrix", "ROC curve", "precision-recall curve", "calibration", "residuals"
]
ACTUAL = "actual"  # a class's number, or the value. The model's outputs follow it.


def held_out_rows(y: np.ndarray, outputs: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(outputs.astype(float)).add_prefix("output ").assign(**{ACTUAL: y})


def usual_views(classes: Sequence[str]) -> list[View]:
    return ["confusion matrix", "ROC curve", "precision-recall curve"] if classes else ["residuals"]


def evaluate(
    held_out: pd.DataFrame, classes: Sequence[str], views: Sequence[View], picture: Path
) -> dict[View, pd.DataFrame]:
    """Draw the views side by side, and return the figures of each."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    if unfit := [view for view in views if (view == "residuals") == bool(classes)]:
        predicts = "a class" if classes else "a number"
        raise InputError(
            f"The model predicts {predicts}, so it has no {unfit[0]}. Ask for the "
            f"{usual_views(classes)[0]}."
        )
    y, outputs = held_out[ACTUAL].to_numpy(), held_out.drop(columns=ACTUAL).to_numpy()
    with rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, tables = Figure((4.8 * len(views), 4.5), layout="constrained"), {}
        for view, axes in zip(views, figure.subplots(1, len(views), squeeze=False)[0], strict=True):
            tables[view] = _PAINTERS.get(view, _curves)(view, y, outputs, classes, axes)
            axes.set_title(f"{view[0].upper()}{view[1:]}")
        figure.savefig(picture, dpi=110)
    return tables


def _confusion(
    view: View, y: np.ndarray, outputs: np.ndarray, classes: Sequence[str], axes: Any
) -> pd.DataFrame:
    from sklearn.metrics import ConfusionMatrixDisplay

    counts = ConfusionMatrixDisplay.from_predictions(
        y,
        outputs.argmax(axis=1),
        labels=range(len(classes)),
        display_labels=list(classes),
        ax=axes,
        cmap="Blues",
        colorbar=False,
        values_format=",d",
        xticks_rotation=45 * (len(classes) > 3),
    ).confusion_matrix
    table = pd.DataFrame(counts, columns=[f"predicted {label}" for label in classes])
    table.insert(0, ACTUAL, classes)
    right = pd.Series(counts.diagonal())
    return table.assign(recall=right / counts.sum(axis=1), precision=right / counts.sum(axis=0))


def _curves(
    view: View, y: np.ndarray, outputs: np.ndarray, classes: Sequence[str], axes: Any
) -> pd.DataFrame:
    """Of two classes, the second; of more, each against the rest."""
    from sklearn import calibration, metrics

    display, name, score = {
        "ROC curve": (metrics.RocCurveDisplay, "area under the curve", metrics.roc_auc_score),
        "precision-recall curve": (
            metrics.PrecisionRecallDisplay,
            "average precision",
            metrics.average_precision_score,
        ),
        "calibration": (calibration.CalibrationDisplay, "Brier score", metrics.brier_score_loss),
    }[view]
    rows = []
    for n in range(len(classes) == 2, len(classes)):
        display.from_predictions(y == n, outputs[:, n], name=f" {classes[n]}", ax=axes)
        rows.append((classes[n], np.mean(y == n), score(y == n, outputs[:, n])))
    axes.set(xlabel=axes.get_xlabel().split(" (")[0], ylabel=axes.get_ylabel().split(" (")[0])
    return pd.DataFrame(rows, columns=["class", "share of the rows", name])


def _residuals(
    view: View, y: np.ndarray, outputs: np.ndarray, classes: Sequence[str], axes: Any
) -> pd.DataFrame:
    from sklearn.metrics import PredictionErrorDisplay

    dots = {"s": 12, "alpha": 0.5, "linewidths": 0}
    told = outputs[:, 0]
    PredictionErrorDisplay.from_predictions(y, told, ax=axes, random_state=0, scatter_kwargs=dots)
    figures = pd.Series(y - told).describe(percentiles=[0.05, 0.5, 0.95])
    return figures.rename_axis("statistic").reset_index(name="actual less predicted")


_PAINTERS = {"confusion matrix": _confusion, "residuals": _residuals}
