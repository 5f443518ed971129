"""A small U-Net++ (Zhou and others, 2018), and how a network is run on an image of any size.

Its input is a flattened image in which objects are bright. Its two outputs are logits: that a pixel
belongs to an object, and that it lies near that object's centre.
"""

import pickle
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import nn
from torch.nn import functional

from segmentry.skills.errors import InputError
from segmentry.skills.microscopy.images.choices import Target
from segmentry.skills.microscopy.images.resnet import ParticleNet

LEVELS, WIDTH = 3, 8
TILE, MARGIN = 512, 32  # a tile is seen with this much of its neighbours
INPUT_RANGE = (-4.0, 6.0)
Network = Callable[[np.ndarray, float], np.ndarray]  # an image and a zoom, to the chances


def _block(inputs: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        convolution = nn.Conv2d(channels, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class UNetPlusPlus(nn.Module):
    """Node (level, n) sees the n nodes before it on its level, and the last one below it."""

    def __init__(self, width: int = WIDTH) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(LEVELS)]
        self.nodes = nn.ModuleDict()
        for level, own in enumerate(widths):
            self.nodes[f"{level}_0"] = _block(widths[level - 1] if level else 1, own)
            for n in range(1, LEVELS - level):
                self.nodes[f"{level}_{n}"] = _block(n * own + widths[level + 1], own)
        self.head = nn.Conv2d(width, 2, 1)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        rows: list[list[torch.Tensor]] = []
        for depth in range(LEVELS):
            above = functional.avg_pool2d(rows[-1][0], 2) if rows else image.clamp(*INPUT_RANGE)
            rows.append([self.nodes[f"{depth}_0"](above)])
            for level in reversed(range(depth)):
                below = functional.interpolate(rows[level + 1][-1], scale_factor=2, mode="bilinear")
                node = self.nodes[f"{level}_{len(rows[level])}"]
                rows[level].append(node(torch.cat([*rows[level], below], dim=1)))
        return self.head(rows[0][-1])


def shipped_weights(target: Target) -> Path:
    return Path(__file__).with_name("weights") / f"{target}.pt"


def load_network(path: Path) -> nn.Module:
    """Only tensors are read from the file: a checkpoint cannot run code."""
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)
        is_resnet = "conv1.weight" in weights
        network = ParticleNet() if is_resnet else UNetPlusPlus(weights["head.weight"].shape[1])
        network.load_state_dict(weights)
    except OSError as error:
        raise InputError(f"--weights {path} cannot be read: {error.strerror}.") from None
    except (RuntimeError, KeyError, TypeError, IndexError, EOFError, pickle.UnpicklingError):
        raise InputError(
            f"--weights {path} is not a state_dict of Segmentry's networks. Train one with "
            "python -m segmentry.skills.microscopy.images.training."
        ) from None
    return network.eval()


def chances(network: nn.Module, image: np.ndarray, zoom: float) -> np.ndarray:
    """Each output at the image's own size. The network sees the image enlarged by `zoom`."""
    shape = np.maximum(np.round(np.array(image.shape) * zoom), 4)
    smoothed = ndimage.gaussian_filter(image, max(0, 0.45 * (1 / zoom - 1)))
    margins = [(MARGIN, MARGIN + -int(n) % 16) for n in shape]
    seen = np.pad(_resized(smoothed, shape), margins, "reflect")
    logits = np.zeros((3 if isinstance(network, ParticleNet) else 2, *seen.shape), np.float32)
    with torch.inference_mode():
        for top in range(0, seen.shape[0] - 2 * MARGIN, TILE):
            for left in range(0, seen.shape[1] - 2 * MARGIN, TILE):
                tile = seen[top : top + TILE + 2 * MARGIN, left : left + TILE + 2 * MARGIN]
                told = network(torch.tensor(tile, dtype=torch.float32)[None, None])[0].numpy()
                inner = told[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
                logits[:, top : top + inner.shape[1], left : left + inner.shape[2]] = inner
    own = logits[:, : int(shape[0]), : int(shape[1])]
    resized = np.array([_resized(one, np.array(image.shape)) for one in own])
    return 1 / (1 + np.exp(-resized.clip(-30, 30)))


def _resized(image: np.ndarray, shape: np.ndarray) -> np.ndarray:
    return ndimage.zoom(image, shape / image.shape, order=1, mode="nearest", grid_mode=True)
