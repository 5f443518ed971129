"""A Velox EMD file: its detectors' images, beside transforms, EDS maps and computed images."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

import numpy as np

from segmentry.skills.errors import InputError, listing

IMAGES, DISPLAYS = "Data/Image", "Presentation/Displays/ImageDisplay"
Kind = Literal["detector", "computed", "EDS map", "transform"]
_PREFERRED: tuple[Kind, ...] = ("detector", "computed", "EDS map", "transform")


@dataclass(frozen=True)
class Channel:
    place: str  # in the file
    label: str
    kind: Kind
    metadata: dict[str, Any]


def channels_of(path: Path) -> list[Channel]:
    """The likeliest first. There are none in a file that Velox did not write."""
    import h5py

    with h5py.File(path) as file:
        shown = (json.loads(display[0]) for display in file.get(DISPLAYS, {}).values())
        labels = {d.get("dataPath"): unquote(d.get("display", {}).get("label", "")) for d in shown}
        found = []
        for group in file.get(IMAGES, {}).values():
            metadata = json.loads(group["Metadata"][:, 0].tobytes().rstrip(b"\0"))
            label = labels.get(group.name) or metadata["BinaryResult"].get("Detector", "image")
            found.append(Channel(group.name, label, _kind(group["Data"].dtype, metadata), metadata))
    return sorted(found, key=lambda c: (_PREFERRED.index(c.kind), c.label != "HAADF", c.label))


def _kind(stored: np.dtype, metadata: dict[str, Any]) -> Kind:
    """A detector counts in whole numbers, and a transform has two parts."""
    result = metadata["BinaryResult"]
    if stored.names or str(result.get("PixelUnitX")).startswith("1/"):
        return "transform"
    if re.search("(?i)(super|dual|ultra)-?x|eds|edx", result.get("Detector", "")):
        return "EDS map"
    return "computed" if stored.kind == "f" else "detector"


def choose(channels: list[Channel], wanted: str | None, name: str) -> tuple[Channel, list[str]]:
    """By its label or its number, and a note of the others."""
    listed = [f"{n} ({c.label}, {c.kind})" for n, c in enumerate(channels, start=1)]
    fitting = [
        channel
        for n, channel in enumerate(channels, start=1)
        if wanted is None or wanted.casefold() in (str(n), channel.label.casefold())
    ]
    if not fitting or (wanted and fitting[1:]):
        raise InputError(f"Give --channel one of the images of {name}: {listing(listed, 30)}.")
    if (channel := fitting[0]).kind == "transform":
        raise InputError(
            f"{channel.label} in {name} is a transform or a diffraction pattern. Give an image in "
            "real space."
        )
    note = (
        f"Of {name}, the image {channel.label} was read. --channel picks among "
        f"{listing(listed, 30)}."
    )
    return channel, [note] * bool(channels[1:] or channel.kind != "detector")


def frames_of(path: Path, channel: Channel) -> np.ndarray:
    import h5py

    with h5py.File(path) as file:  # which has the frames last
        return np.moveaxis(file[channel.place]["Data"][()], -1, 0)
