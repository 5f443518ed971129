"""Train the U-Net++ on simulated patches. The shipped weights are this script's defaults.

python -m segmentry.skills.microscopy.images.training particles|atoms OUT.pt [STEPS] [WIDTH]
"""

import sys
from collections.abc import Callable

import numpy as np
import torch
from scipy import ndimage

from segmentry.skills.microscopy.images.network import WIDTH, UNetPlusPlus

SIZE, BATCH, STEPS = 64, 12, 1_500
_Y, _X = np.mgrid[:SIZE, :SIZE].astype(np.float32)
Patch = tuple[np.ndarray, np.ndarray]  # an input, and its two targets


def _texture(rng: np.random.Generator, sigma: float | tuple[float, float]) -> np.ndarray:
    field = ndimage.gaussian_filter(rng.normal(size=(SIZE, SIZE)), sigma, mode="wrap")
    return field / field.std()


def _noise(rng: np.random.Generator, strength: float) -> np.ndarray:
    """Enlarging an image, or a slow detector, makes neighbouring pixels' noise alike."""
    grain = rng.choice([0, 0, rng.uniform(0.3, 1.3)])
    return strength / (1 + 1.5 * grain) * _texture(rng, grain)


def particle_patch(rng: np.random.Generator) -> Patch:
    """Ellipses, polygons and rods, flat or domed, many of them touching."""
    signal, nearest = np.zeros((SIZE, SIZE)), np.full((SIZE, SIZE), np.inf)
    labels, placed = np.zeros((SIZE, SIZE), int), list[tuple[float, float, float]]()
    usual, dome, spread = rng.uniform(5, 13), rng.choice([0, 0, 0.25, 0.5]), rng.uniform(0.1, 0.5)
    for _ in range(rng.choice([0, 3, 8, 16, 30], p=[0.05, 0.15, 0.3, 0.3, 0.2])):
        radius = np.clip(rng.lognormal(np.log(usual), spread), 2.8, 30)
        x, y = rng.uniform(-4, SIZE + 4, 2)
        if placed and rng.random() < 0.4:
            (x, y, other), angle = placed[rng.integers(len(placed))], rng.uniform(0, 2 * np.pi)
            apart = (radius + other) * rng.uniform(0.86, 1.1)
            x, y = x + apart * np.cos(angle), y + apart * np.sin(angle)
        turned = ((_X - x) + 1j * (_Y - y)) * np.exp(1j * rng.uniform(0, np.pi))
        aspects = [1, rng.uniform(1, 1.5), rng.uniform(1.5, 3.5)]
        stretch = np.sqrt(rng.choice(aspects, p=[0.45, 0.4, 0.15]))
        turned = turned.real / stretch + 1j * turned.imag * stretch
        reach = np.abs(turned) / radius
        if rng.random() < 0.25:
            wedge = np.pi / rng.choice([3, 4, 4, 6, 6])
            reach *= 1.1 * np.cos(np.angle(turned) % (2 * wedge) - wedge) ** 0.8
        inside = reach < 1
        shared = np.bincount(labels[inside], minlength=len(placed) + 1)[1:]
        areas = np.minimum(inside.sum(), np.bincount(labels.ravel(), minlength=len(placed) + 1)[1:])
        if inside.any() and (shared <= 0.06 * areas).all():
            placed.append((x, y, radius))
            height = rng.uniform(0.4, 1.6) * np.clip(1 - reach**2, 0, 1) ** dome * inside
            signal = np.maximum(signal, height) if rng.random() < 0.7 else signal + height
            labels[inside & (reach < nearest)] = len(placed)
            nearest = np.minimum(nearest, reach)
    cores = np.zeros((SIZE, SIZE), bool)
    for number in range(1, len(placed) + 1):
        depth = ndimage.distance_transform_edt(labels == number)
        cores |= depth > min(0.4 * depth.max(), 3.5)
    textured = signal * (1 + rng.uniform(0, 0.12) * _texture(rng, 2))
    image = ndimage.gaussian_filter(textured, rng.uniform(0.4, 1.9))
    image += rng.uniform(0, 0.07) * _texture(rng, rng.uniform(2, 14)) + rng.normal(0, 0.04)
    noise = _noise(rng, rng.choice([rng.uniform(0.01, 0.3), rng.uniform(0.2, 0.9)]))
    noise *= np.sqrt(np.clip(1 + rng.uniform(-0.4, 1.2) * image, 0.2, 4))
    return image + noise, np.array([labels > 0, cores])


def atom_patch(rng: np.random.Generator) -> Patch:
    """Gaussian columns on any lattice, with a second sublattice or dumbbells, and vacancies."""
    step = rng.uniform(9, 18) * np.exp(1j * rng.uniform(0, np.pi))
    angle = rng.choice([60, 90, rng.uniform(60, 90)])
    other = step * rng.choice([1, 1, rng.uniform(1, 1.6)]) * np.exp(1j * np.radians(angle))
    centre = complex(*rng.uniform(24, 40, 2))
    cells = np.mgrid[-9:10, -9:10].reshape(2, -1).T @ [step, other] + centre
    offsets = [0, 0, 0.5 * (step + other), (step + other) / 3, rng.uniform(0.36, 0.5) * other]
    second = rng.choice(offsets)
    bonds = [step, other - step] + ([second, second - step, second - other] if second else [])
    closest = min(abs(bond) for bond in bonds)
    sites = np.r_[cells, cells + second] if second else cells
    heights = np.ones(len(sites))
    heights[len(cells) :] = min(1, rng.uniform(0.25, 1.3))
    sites = sites + rng.normal(0, rng.uniform(0, 0.04) * closest, (len(sites), 2)) @ [1, 1j]
    kept = (rng.random(len(sites)) > rng.choice([0, 0.05, 0.15])) & (np.abs(sites - 32 - 32j) < 54)
    if rng.random() < 0.15:  # the crystal's edge
        kept &= ((sites - 32 - 32j) * np.exp(1j * rng.uniform(0, 7))).real < rng.uniform(-15, 15)
    heights = (heights * rng.lognormal(0, rng.uniform(0, 0.2), len(sites)))[kept]
    squares = np.abs((_X + 1j * _Y)[..., None] - sites[kept].astype(np.complex64)) ** 2
    width = max(0.9, closest * rng.uniform(0.11, 0.3))
    halo = rng.uniform(0, 0.3) * np.exp(-squares / (8 * width**2))
    image = (np.exp(-squares / (2 * width**2)) + halo) @ heights
    image = (image - ndimage.gaussian_filter(image, 14)) / (image.std() + 0.02)
    noise = _noise(rng, rng.choice([rng.uniform(0.05, 0.8), rng.uniform(0.5, 0.9 * width + 0.3)]))
    image = image * rng.uniform(0.6, 1.4) + noise + rng.uniform(0, 0.2) * _texture(rng, (0.5, 12))
    nearest = squares.min(axis=2, initial=1e4)
    return image, np.array([nearest < (1.18 * width) ** 2, np.exp(-nearest / (2 * 1.4**2))])


def train(patch: Callable[[np.random.Generator], Patch], steps: int, width: int) -> UNetPlusPlus:
    torch.manual_seed(0)
    rng, network = np.random.default_rng(0), UNetPlusPlus(width)
    patches = [patch(rng) for _ in range(3 * steps)]  # each is used four times, turned anew
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for step in range(steps):
        chosen = (patches[n] for n in rng.integers(len(patches), size=BATCH))
        batch = np.array([[image, *targets] for image, targets in chosen], np.float32)
        turned = np.rot90(batch[..., :: rng.choice([-1, 1])], int(rng.integers(4)), (2, 3))
        both = torch.tensor(turned.copy()).contiguous(memory_format=torch.channels_last)
        logits = network(both[:, :1])
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, both[:, 1:])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.4f}", flush=True)
    return network


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in ("particles", "atoms"):
        sys.exit(__doc__)
    given = [int(word) for word in sys.argv[3:5]]
    draw = particle_patch if sys.argv[1] == "particles" else atom_patch
    torch.save(train(draw, *given, *[STEPS, WIDTH][len(given) :]).state_dict(), sys.argv[2])
