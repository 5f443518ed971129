"""How much each feature is worth: does it agree with itself, and does it move with others?"""

from itertools import pairwise

import numpy as np
import pandas as pd

from segmentry.skills.segmentation.features.taming import Taming

MIN_HALVED = 30  # entities with two halves; with fewer, reliability cannot be told
AUTOENCODER_ROWS, AUTOENCODER_STEPS = 1_000, 120


def reliability(taming: Taming, first: pd.DataFrame, second: pd.DataFrame) -> float:
    """The share of a feature's variance that belongs to the entity and not to chance.

    It is the correlation between the two halves, stepped up to full length (Spearman-Brown).
    """
    a, b = (taming.apply(half[taming.feature].to_numpy()) for half in (first, second))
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
    import torch

    sample = torch.tensor(points[: 2 * AUTOENCODER_ROWS], dtype=torch.float32)
    train, test = sample[::2], sample[1::2]
    width = points.shape[1]
    sizes = [width, 32, max(1, min(8, width // 3)), 32, width]
    draws = torch.Generator().manual_seed(seed)
    weights = [
        (torch.randn(a + 1, b, generator=draws) / (a + 1) ** 0.5).requires_grad_()
        for a, b in pairwise(sizes)
    ]

    def rebuilt(x: torch.Tensor) -> torch.Tensor:
        for layer, matrix in enumerate(weights):
            x = x @ matrix[:-1] + matrix[-1]
            x = torch.tanh(x) if layer % 2 == 0 else x
        return x

    optimiser = torch.optim.Rprop(weights, lr=0.01, etas=(0.5, 1.2), step_sizes=(1e-5, 0.05))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the same sums, and so the same scores, on any machine
    try:
        for _ in range(AUTOENCODER_STEPS):
            optimiser.zero_grad()
            ((rebuilt(train) - train) ** 2).mean().backward()
            optimiser.step()
        with torch.no_grad():
            errors = ((rebuilt(test) - test) ** 2).mean(dim=0).numpy()
    finally:
        torch.set_num_threads(threads)
    return (1 - errors / np.maximum(test.numpy().var(axis=0), 1e-12)).clip(0, 1).astype(float)
