"""Train a network on simulations. The shipped weights are this script's defaults.

python -m segmentry.skills.microscopy.images.training particles OUT.pt [STEPS]
python -m segmentry.skills.microscopy.images.training atoms OUT.pt [STEPS] [WIDTH]

The particle network starts from ImageNet weights, which the first command downloads.
"""

import sys
from collections.abc import Callable

import numpy as np
import torch
from scipy import ndimage
from skimage import segmentation

from segmentry.skills.errors import require_extra
from segmentry.skills.microscopy.images.network import WIDTH, UNetPlusPlus
from segmentry.skills.microscopy.images.resnet import ParticleNet
from segmentry.skills.microscopy.images.scenes import scene

BACKBONE = "timm/resnet18.a1_in1k"
SIZE, BATCH = 64, 12
STEPS = {"atoms": 1_500, "particles": 4_000}
_Y, _X = np.mgrid[:SIZE, :SIZE].astype(np.float32)
Patch = tuple[np.ndarray, np.ndarray]  # an input, and its targets


def _texture(rng: np.random.Generator, sigma: float | tuple[float, float]) -> np.ndarray:
    field = ndimage.gaussian_filter(rng.normal(size=(SIZE, SIZE)), sigma, mode="wrap")
    return field / field.std()


def _noise(rng: np.random.Generator, strength: float) -> np.ndarray:
    """Enlarging an image, or a slow detector, makes neighbouring pixels' noise alike."""
    grain = rng.choice([0, 0, rng.uniform(0.3, 1.3)])
    return strength / (1 + 1.5 * grain) * _texture(rng, grain)


def particle_patch(rng: np.random.Generator) -> Patch:
    """A particle's core is the part that lies deepest within its outline."""
    drawn = scene(rng)
    labels = drawn.labels
    depth = ndimage.distance_transform_edt(~segmentation.find_boundaries(labels)) + 0.5
    deepest = np.zeros(labels.max() + 1)
    np.maximum.at(deepest, labels, depth)
    cores = (labels > 0) & (depth > np.maximum(0.4 * deepest[labels], 1))
    return (4 * drawn.pixels - 2).astype(np.float16), np.array([labels > 0, cores, drawn.lettering])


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


def pretrained() -> ParticleNet:
    require_extra("text", "Downloading the backbone", "huggingface_hub", "safetensors")
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    weights, network = load_file(hf_hub_download(BACKBONE, "model.safetensors")), ParticleNet()
    weights["conv1.weight"] = weights["conv1.weight"].sum(dim=1, keepdim=True)  # for grey
    network.load_state_dict(weights, strict=False)
    return network


def train(
    network: torch.nn.Module, patch: Callable[[np.random.Generator], Patch], steps: int
) -> dict[str, torch.Tensor]:
    """The weights. The larger network is stored at half precision."""
    rng, large = np.random.default_rng(0), isinstance(network, ParticleNet)
    patches = [patch(rng) for _ in range(3 * steps)]  # each is used four times, turned anew
    optimiser = torch.optim.AdamW(network.parameters(), fused=large)
    rate = 0.003 if large else 0.01
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps)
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
    return (network.half() if large else network).state_dict()


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in STEPS:
        sys.exit(__doc__)
    target, out, *given = sys.argv[1:]
    steps = int(given[0]) if given else STEPS[target]
    torch.manual_seed(0)
    if target == "atoms":
        width = int(given[1]) if given[1:] else WIDTH
        torch.save(train(UNetPlusPlus(width), atom_patch, steps), out)
    else:
        if given[1:]:
            print("WIDTH is for atoms: the particle network has the widths of its backbone.")
        torch.save(train(pretrained(), particle_patch, steps), out)
