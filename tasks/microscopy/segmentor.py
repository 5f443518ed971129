"""SegMentor: masks and overlays of particles, or of atomic columns."""

from functools import partial
from pathlib import Path

import numpy as np
from pydantic import Field
from torch import nn

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.microscopy.images import pictures
from segmentry.skills.microscopy.images.atoms import find_columns
from segmentry.skills.microscopy.images.choices import Method, Polarity, Target
from segmentry.skills.microscopy.images.kinds import kind_of, without_columns
from segmentry.skills.microscopy.images.network import chances, load_network, shipped_weights
from segmentry.skills.microscopy.images.particles import find_particles
from segmentry.skills.microscopy.images.reading import Micrograph
from segmentry.skills.microscopy.images.resnet import ParticleNet
from segmentry.skills.words import counted
from segmentry.tasks.agent import agent
from segmentry.tasks.microscopy.inputs import image_paths, read_images, view_of
from segmentry.tasks.microscopy.routing import segmenting, target_of
from segmentry.tasks.supervision.work import (
    AgentContext,
    Masks,
    Slots,
    Step,
    Work,
    finished,
    operation_for,
)

DRAWN = 12  # images that get an overlay
NOUNS = {"particles": "particle", "atoms": "atomic column"}
LETTERED = "Scale bars and lettering, tinted blue on the overlay, were left out."
WHY_NONE = {
    "particles": "Nothing in the image looks like a particle.",
    "atoms": "The image shows no lattice. For single atoms or clusters, look for particles.",
}


class Segmenting(Frozen):
    target: Target | None = Field(default=None, description="Default: as the image suggests.")
    polarity: Polarity | None = None
    method: Method | None = None


@agent("SegMentor", "Segmenting the image")
def segment(context: AgentContext, step: Step, slots: Slots) -> Work:
    settings, images = context.settings, read_images(step, slots, context.settings)
    ask = "What is to be segmented: particles, or atomic columns?"
    order = operation_for(context, step, Segmenting, lambda: _by_rule(step.task), ask, {})
    method, notes = order.method or settings.method, [n for image in images for n in image.notes]
    target = order.target or _target_for(images, network_for("particles", method), notes)
    network, by = network_for(target, method, settings.weights), "Otsu's threshold, the fallback"
    if network:
        kind = "U-Net" if isinstance(network, ParticleNet) else "U-Net++"
        by = f"the {kind}" + (f" of {Path(settings.weights).name}" if settings.weights else "")
    files, arrays, polarities, count = {}, {}, [], 0
    for n, image in enumerate(images):
        wanted, points, lettering = order.polarity or settings.polarity, None, None
        if target == "particles":
            particles = without_columns(image, find_particles(image.pixels, wanted, network))
            labels, lettering = particles.labels, particles.lettering
            polarities.append(particles.polarity)
            notes += [f"{image.name}: " * bool(images[1:]) + note for note in particles.notes]
            notes += [LETTERED] * bool(lettering is not None and lettering.any())
        else:
            columns = find_columns(
                image.pixels, wanted, partial(chances, network) if network else None
            )
            labels, points = columns.labels, columns.positions
            arrays[f"positions{n}"] = points
            polarities.append(columns.polarity or wanted)
        arrays[f"labels{n}"], found, suffix = labels, int(labels.max()), f"-{n + 1}" * bool(n)
        count += found
        files[f"mask{suffix}"] = context.folder / f"mask{suffix}.tif"
        pictures.save_mask(files[f"mask{suffix}"], labels)
        if n < DRAWN:
            files[f"overlay{suffix}"] = context.folder / f"overlay{suffix}.png"
            title = f"{image.name}: {counted(found, NOUNS[target])}"
            pictures.overlay(files[f"overlay{suffix}"], image, title, labels, points, lettering)
    path = context.folder / "masks.npz"
    np.savez_compressed(path, **arrays)  # type: ignore[arg-type]
    view = view_of(step, slots, settings)
    masks = Masks(view=view, path=path, polarities=polarities, method=method)
    notes = list(dict.fromkeys(notes)) + [WHY_NONE[target]] * (not count)
    tones = sorted(set(filter(None, polarities)))
    if count and not (order.polarity or settings.polarity):
        notes.append(f"They were taken to be {' or '.join(tones)}; --polarity says otherwise.")
    stale = {"table": None, "result": None} if slots.table and slots.table.name == target else {}
    where = images[0].name if len(images) == 1 else counted(len(images), "image")
    paths = image_paths(step, slots, settings)
    slots = slots.having(masks=slots.masks | {target: masks}, images=paths, **stale)
    done = f"Found {counted(count, NOUNS[target])} in {where}, by {by}."
    return finished(slots, order, done, notes=notes, files=files, sources=[i.name for i in images])


def network_for(target: Target, method: Method, weights: str | None = None) -> nn.Module | None:
    if method != "unet":
        return None
    path = Path(weights).expanduser() if weights else shipped_weights(target)
    network = load_network(path)
    if target == "atoms" and isinstance(network, ParticleNet):
        raise InputError(f"--weights {path.name} is for particles. Give a checkpoint for atoms.")
    return network


def _target_for(images: list[Micrograph], network: nn.Module | None, notes: list[str]) -> Target:
    kinds = [kind_of(image, find_particles(image.pixels, None, network)) for image in images]
    notes += [sentence for _, sentence in kinds[:DRAWN]]
    if len(targets := {target for target, _ in kinds if target}) > 1:
        raise InputError("Some images show a lattice, and some particles. Say which to segment.")
    return targets.pop() if targets else "particles"


def _by_rule(task: str) -> Segmenting:
    return Segmenting.model_validate(segmenting(task, target_of(task)))
