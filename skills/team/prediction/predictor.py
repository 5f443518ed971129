"""A trained model on disk. Nothing is pickled: opening one runs no code of its own."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile

import numpy as np
import pandas as pd
from scipy.special import softmax

from segmentry.skills.errors import InputError, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.storage.files import read_json, write_json
from segmentry.skills.team.analysis.recipes import Recipe, with_made
from segmentry.skills.team.prediction.automl import saved_outputs
from segmentry.skills.team.prediction.encoding import Encoding, Task
from segmentry.skills.team.prediction.leaderboard import Family, outputs_of

FORMAT_VERSION = 2
CARD, ARRAYS, BOOSTER, FOREST = "model.json", "weights.npz", "booster.ubj", "forest.skops"
TRUSTED = ["sklearn.tree._tree.Tree"]  # beside skops' own list, and never what a file asks for
CHUNK = 5_000


class Card(Frozen):
    format_version: int = FORMAT_VERSION
    target: str
    task: Task
    classes: list[str]
    family: Family
    name: str
    encoding: Encoding
    metrics: dict[str, float]  # on held-out rows
    training_rows: int
    recipes: list[Recipe] = []  # noqa: RUF012


@dataclass(frozen=True)
class Predictor:
    folder: Path

    @cached_property
    def card(self) -> Card:
        try:
            card = Card.model_validate(read_json(self.folder / CARD))
        except (OSError, ValueError) as error:
            raise InputError(
                f"{self.folder} holds no readable {CARD}. Give a model's folder."
            ) from error
        if card.format_version > FORMAT_VERSION:
            raise InputError(f"{self.folder} was saved by a later Segmentry. Upgrade it.")
        return card

    def predict(self, rows: pd.DataFrame, params: object = None) -> pd.DataFrame:
        """`prediction`; and the `probability` of the second of two classes, else of that one."""
        card, rows = self.card, with_made(rows, self.card.recipes)
        if absent := [c.column for c in card.encoding.codings if c.column not in rows]:
            raise InputError(f"The model needs the column(s) {listing(absent, 20)}. Add them.")
        outputs = self.outputs(card.encoding.matrix(rows)).astype(float)
        if card.task == "regression":
            return pd.DataFrame({"prediction": outputs[:, 0]})
        chance = outputs[:, 1] if len(card.classes) == 2 else outputs.max(axis=1)
        labels = np.array(card.classes)[outputs.argmax(axis=1)]
        return pd.DataFrame({"prediction": labels, "probability": chance.round(4)})

    def outputs(self, x: np.ndarray) -> np.ndarray:
        """A column for each class's chance, or one for the value."""
        card = self.card
        if card.family == "h2o":
            return saved_outputs(self.folder, x, len(card.classes))
        if card.family == "xgboost":
            import xgboost

            booster = xgboost.Booster(model_file=self.folder / BOOSTER)
            told = booster.inplace_predict(x).reshape(len(x), -1).astype(float)
            return np.hstack([1 - told, told]) if len(card.classes) == 2 else told
        if card.family == "forest" and card.format_version > 1:
            return outputs_of(_load_forest(self.folder / FOREST), x)
        with np.load(self.folder / ARRAYS, allow_pickle=False) as stored:
            arrays = dict(stored)
        if card.family == "forest":
            return np.vstack([_walk(arrays, x[n : n + CHUNK]) for n in range(0, len(x), CHUNK)])
        sums = x @ arrays["slopes"].T + arrays["intercepts"]
        if len(card.classes) == 2:
            sums = np.hstack([np.zeros_like(sums), sums])
        return softmax(sums, axis=1) if card.classes else sums


def save_model(folder: Path, card: Card, fitted: Any) -> Predictor:
    """`fitted` is an estimator; or, for H2O, its file."""
    write_json(folder / CARD, card)
    if card.family == "h2o":
        fitted.replace(folder / fitted.name)
    elif card.family == "xgboost":
        fitted.get_booster().save_model(folder / BOOSTER)
    elif card.family == "forest":
        import skops.io

        skops.io.dump(fitted, folder / FOREST, compression=ZIP_DEFLATED)
    else:  # bare arrays depend on no library's version
        slopes, intercepts = np.atleast_2d(fitted.coef_), np.atleast_1d(fitted.intercept_)
        np.savez(folder / ARRAYS, slopes=slopes, intercepts=intercepts)
    return Predictor(folder)


def _load_forest(path: Path) -> Any:
    import skops.io

    try:
        return skops.io.load(path, trusted=TRUSTED)
    except (OSError, BadZipFile, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"{path} cannot be opened ({cause}). Train the model again.") from error


def _walk(nodes: dict[str, np.ndarray], x: np.ndarray) -> np.ndarray:
    """A forest of format 1: every tree's nodes in one list, where a leaf is its own child."""
    at, rows = np.tile(nodes["roots"], (len(x), 1)), np.arange(len(x))[:, None]
    for _ in range(int(nodes["depth"])):
        goes_left = x[rows, nodes["feature"][at]] <= nodes["threshold"][at]
        at = np.where(goes_left, nodes["left"][at], nodes["right"][at])
    return nodes["value"][at].mean(axis=1)
