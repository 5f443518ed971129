"""The particle network: a U-Net whose encoder is the first three stages of a ResNet-18.

It takes grey levels as they are, of either polarity. Its three outputs are logits: that a pixel is
in a particle, that it is in that particle's core, and that it is lettering.
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

WIDTHS = (64, 128, 256)


def _convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)


class _Residual(nn.Module):
    """Its parts have the names that published ResNet weights use."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = _convolution(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = _convolution(outputs, outputs), nn.BatchNorm2d(outputs)
        halving = [_convolution(inputs, outputs, 1, 2), nn.BatchNorm2d(outputs)] * (stride - 1)
        self.downsample = nn.Sequential(*halving)

    def forward(self, seen: torch.Tensor) -> torch.Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(seen)).relu()))
        return (change + self.downsample(seen)).relu()


def _merging(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(_convolution(inputs, outputs), nn.BatchNorm2d(outputs), nn.ReLU())


class ParticleNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(1, 64, 7, 2), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(_Residual(inputs, outputs), _Residual(outputs, outputs))
            for inputs, outputs in zip((64, *WIDTHS), WIDTHS, strict=False)
        )
        self.rising = nn.ModuleList(
            [_merging(256 + 128, 96), _merging(96 + 64, 48), _merging(48 + 64, 32)]
        )
        self.head = nn.Sequential(_merging(32, 32), nn.Conv2d(32, 12, 1), nn.PixelShuffle(2))
        self.to(memory_format=torch.channels_last)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        skips = [self.bn1(self.conv1(image)).relu()]
        skips.append(self.layer1(functional.max_pool2d(skips[0], 3, 2, 1)))
        skips.append(self.layer2(skips[1]))
        seen = self.layer3(skips[2])
        for merge, skip in zip(self.rising, reversed(skips), strict=True):
            seen = merge(torch.cat([functional.interpolate(seen, scale_factor=2), skip], dim=1))
        return self.head(seen)


def normalised(pixels: np.ndarray) -> np.ndarray:
    """Nearly all grey levels between -2 and 2, as the network expects them."""
    low, high = np.quantile(pixels, [0.001, 0.999])
    return np.clip(4 * (pixels - low) / ((high - low) or 1) - 2, -3, 3).astype(np.float32)
