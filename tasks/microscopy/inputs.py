"""Each agent's input check. What a step lacks is recovered from the thread, or named."""

import re
from pathlib import Path

from segmentry.skills.errors import InputError, listing
from segmentry.skills.microscopy.images.reading import (
    Box,
    Micrograph,
    channels_of,
    image_files,
    read_micrograph,
)
from segmentry.skills.reading.choices import IMAGE_SUFFIXES
from segmentry.skills.reading.sources import fingerprint
from segmentry.tasks.supervision.settings import BOX, AskSettings
from segmentry.tasks.supervision.work import Slots, Step, files_named
from segmentry.tasks.workspace import digest

_CHANNEL = re.compile(r"([\w-]+) (?:image|map|channel|detector)\b")


def named_files(step: Step, settings: AskSettings, suffixes: set[str]) -> list[Path]:
    named = map(Path, files_named(step.task, settings))
    return [path.absolute() for path in named if path.suffix.lower() in suffixes]


def image_paths(step: Step, slots: Slots, settings: AskSettings) -> list[Path]:
    """Those that the step names; else the thread's working images; else those that were given."""
    known = named_files(step, settings, IMAGE_SUFFIXES) or slots.images
    given = [str(path) for path in known] or settings.image
    if not given:
        raise InputError("Missing input: image. Give --image FILE, or use a --thread that has one.")
    return [path.absolute() for path in image_files(given)]


def box_of(step: Step, settings: AskSettings) -> Box | None:
    found = re.search(rf"\bbox\W+{BOX}", step.task, re.I) or re.search(BOX, settings.box or "")
    return (int(found[1]), int(found[2]), int(found[3]), int(found[4])) if found else None


def read_images(
    step: Step, slots: Slots, settings: AskSettings, boxed: bool = True
) -> list[Micrograph]:
    box = box_of(step, settings) if boxed else None
    paths = image_paths(step, slots, settings)
    scale = settings.pixel_size, settings.scale_bar
    images = [read_micrograph(p, *scale, _label(p, step, settings)).within(box) for p in paths]
    if settings.channel and not any(channels_of(path) for path in image_files(settings.image)):
        raise InputError("--channel picks an image of a Velox EMD file, and none was given.")
    return images


def _label(path: Path, step: Step, settings: AskSettings) -> str | None:
    """The image of a Velox file that the step names, as in 'the BF image', or else the option."""
    labels = [c.label for c in channels_of(path)] if _CHANNEL.search(step.task) else []
    named = (
        label for label in labels if label.casefold() in _CHANNEL.findall(step.task.casefold())
    )
    return next(named, settings.channel)


def one_of(images: list[Micrograph], doing: str) -> Micrograph:
    if len(images) > 1:
        names = listing(image.name for image in images)
        raise InputError(f"{doing} takes one image. Name one of {names}, or merge them.")
    return images[0]


def view_of(step: Step, slots: Slots, settings: AskSettings) -> str:
    """Changes with anything that would change a mask."""
    paths = image_paths(step, slots, settings)
    files = [(path.name, fingerprint([path]), _label(path, step, settings)) for path in paths]
    scale = settings.pixel_size, settings.scale_bar  # which tells columns from particles
    return digest(
        files, scale, box_of(step, settings), settings.polarity, settings.method, settings.weights
    )
