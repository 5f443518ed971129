"""How much each feature is worth: does it agree with itself, and does it move with others?"""

import warnings

import numpy as np
import pandas as pd

from segmentry.skills.segmentation.features.preprocessing import Scaler

MIN_HALVED = 30  # entities with two halves; with fewer, reliability cannot be told
AUTOENCODER_ROWS, AUTOENCODER_STEPS = 1_000, 60


def reliability(scaler: Scaler, first: pd.DataFrame, second: pd.DataFrame) -> float:
    """The share of a feature's variance that belongs to the entity and not to chance.

    It is the correlation between the two halves, stepped up to full length (Spearman-Brown).
    """
    a, b = (scaler.apply(half[scaler.feature].to_numpy()) for half in (first, second))
    both = ~np.isnan(a + b)
    if both.sum() < MIN_HALVED:
        return 1.0 if len(first) < MIN_HALVED else 0.0
    if a[both].std() == 0 or b[both].std() == 0:
        return 0.0
    agreement = max(0.0, float(np.corrcoef(a[both], b[both])[0, 1]))
    return 2 * agreement / (1 + agreement)


def pca_scores(points: np.ndarray) -> np.ndarray:
    """The share of each feature's variance that lies in the components stronger than average."""
    centred = points - points.mean(axis=0)
    _, strengths, axes = np.linalg.svd(centred, full_matrices=False)
    strong = strengths**2 >= np.mean(strengths**2)
    explained = ((strengths[strong, None] * axes[strong]) ** 2).sum(axis=0)
    return explained / np.maximum((centred**2).sum(axis=0), 1e-12)


def autoencoder_scores(points: np.ndarray, seed: int) -> np.ndarray:
    """The share of each feature's variance that survives a narrow autoencoder, on unseen entities.

    A feature that shares no pattern with any other, linear or not, scores near zero.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    sample = points[: 2 * AUTOENCODER_ROWS]
    train, test = sample[::2], sample[1::2]
    layers = 32, max(1, min(8, points.shape[1] // 3)), 32
    network = MLPRegressor(
        hidden_layer_sizes=layers,
        activation="tanh",
        solver="lbfgs",
        max_iter=AUTOENCODER_STEPS,
        random_state=seed,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a rough fit ranks features as well
        rebuilt = network.fit(train, train.squeeze()).predict(test).reshape(test.shape)
    errors = ((rebuilt - test) ** 2).mean(axis=0)
    return (1 - errors / np.maximum(test.var(axis=0), 1e-12)).clip(0, 1)
