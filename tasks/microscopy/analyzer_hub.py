"""AnalyzerHub: a registry of typed tools, chosen by name or from the request."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import Field

from segmentry.skills.display.markdown import table
from segmentry.skills.errors import InputError, NotUnderstood
from segmentry.skills.frozen import Frozen
from segmentry.skills.microscopy.crystals import drawing
from segmentry.skills.microscopy.images import census, kinds, tools
from segmentry.skills.microscopy.images.acquisition import acquisition_of
from segmentry.skills.microscopy.images.atoms import Columns
from segmentry.skills.microscopy.images.choices import NANOMETRES, Tool
from segmentry.skills.microscopy.images.reading import Micrograph, save_micrograph
from segmentry.skills.microscopy.images.tools import Measured
from segmentry.skills.storage.files import write_csv, write_json
from segmentry.skills.team.analysis.display import SHOWN_ROWS, tabulated
from segmentry.tasks.agent import agent
from segmentry.tasks.microscopy.inputs import image_paths, one_of, read_images
from segmentry.tasks.microscopy.routing import TOOLS, tool_of
from segmentry.tasks.microscopy.segmentor import network_for
from segmentry.tasks.microscopy.structure import crystal_for
from segmentry.tasks.supervision.settings import BOX
from segmentry.tasks.supervision.work import (
    AgentContext,
    Slots,
    Step,
    Work,
    finished,
    operation_for,
)
from segmentry.tasks.team.rows import sandbox_of

ON_IMAGES = {
    "denoise": tools.denoise,
    "fft": tools.fourier,
    "edges": tools.edges,
    "merge": tools.merge,
    "histogram": tools.histogram,
}
_BOUND = (
    r"\b(?:(?P<over>(?:larger|bigger|more) than|above|over)|(?:smaller|less) than|below|under) "
    r"(?P<size>\d+(?:\.\d+)?) ?(?P<unit>nm|[uµ]m|px|pixels)\b"
)


class Analysis(Frozen):
    tool: Tool
    larger_than: float = Field(default=0, description="For particles: a diameter.")
    smaller_than: float | None = None
    in_pixels: bool = Field(
        default=False, description="Whether those two are in pixels, and not in nm."
    )


@agent("AnalyzerHub", "Measuring")
def analyse(context: AgentContext, step: Step, slots: Slots) -> Work:
    ask = "Which tool serves the task?"
    evidence = {"tools": {name: does for name, (does, _) in TOOLS.items()}}
    order = operation_for(context, step, Analysis, lambda: _by_rule(step.task), ask, evidence)
    name, picture, settings = order.tool, context.folder / f"{order.tool}.png", context.settings
    files, about, images = {f"{name}_plot": picture}, {}, list[Micrograph]()
    if name == "cif":
        crystal, notes = crystal_for(step, slots, settings)
        measured, sources = drawing.summary(crystal, picture), [crystal.name]
    else:
        images = read_images(step, slots, settings, boxed=name not in ("denoise", "merge"))
        if name == "describe":
            image, path = one_of(images, "A description"), image_paths(step, slots, settings)[0]
            network = network_for("particles", settings.method)
            measured = kinds.describe(image, network, acquisition_of(path, image), picture)
        else:
            measured = _measure(order, images, slots, picture)
        sources = [image.name for image in images]
        about = {"pixel_size_nm": images[0].pixel_nm, "unit": images[0].unit}
        notes = [note for image in images for note in image.notes] * (name not in slots.masks)
    if name in ("particles", "atoms") and measured.table is not None:
        masks = slots.masks[name]
        about |= {"method": masks.method, "polarity": masks.polarities[0]}
        sheet = sandbox_of(context).save(measured.table, name)
        slots, files[name] = slots.working_on(sheet), context.folder / f"{name}.csv"
        write_csv(files[name], measured.table, "utf-8")
    if measured.pixels is not None:
        files[name] = context.folder / f"{Path(images[0].name).stem}-{name}.tif"
        save_micrograph(files[name], measured.pixels, images[0].pixel_nm)
        slots = slots.having(images=[files[name]])
        notes.append("Later steps work on this image.")
    numbers = {
        key: value if isinstance(value, int) else float(f"{value:.6g}")
        for key, value in measured.numbers.items()
    }
    notes += measured.notes
    files["summary"] = context.folder / "summary.json"
    summary = {"tool": name, "sources": sources, **about, **numbers, "notes": notes}
    write_json(files["summary"], summary)
    rows = [(key, f"{value:.5g}") for key, value in numbers.items()]
    figures = table(["figure", "value"], rows) if rows else ""
    listed = measured.table if name in ON_IMAGES else None
    return finished(
        slots,
        order,
        measured.sentence,
        figures if listed is None else tabulated(listed[:SHOWN_ROWS]),
        notes=notes,
        metrics=numbers,
        statistics=figures,
        files=files,
        sources=sources,
    )


def _measure(order: Analysis, images: list[Micrograph], slots: Slots, picture: Path) -> Measured:
    if order.tool not in ("merge", "particles"):
        one_of(images, f"The tool {order.tool!r}")
    if order.tool in ON_IMAGES:
        return ON_IMAGES[order.tool](images, picture)
    masks = slots.masks.get("atoms" if order.tool == "atoms" else "particles")
    if masks is None:
        raise InputError(f"Missing input: a mask. Ask first to segment the {order.tool}.")
    with np.load(masks.path) as stored:
        if order.tool == "atoms":
            columns = Columns(stored["positions0"], stored["labels0"], masks.polarities[0])
            return census.of_columns(images[0], columns, picture)
        found = [
            (image, stored[f"labels{n}"], masks.polarities[n]) for n, image in enumerate(images)
        ]
    sizes, first = (order.larger_than, order.smaller_than or math.inf), images[0]
    if sizes == (0, math.inf):
        return census.of_particles(found, sizes, picture)
    if not (order.in_pixels or first.pixel_nm):
        raise InputError("A size in nm needs a calibration. Give --pixel-size, or --scale-bar.")
    sizes = (sizes[0] * first.scale, sizes[1] * first.scale) if order.in_pixels else sizes
    measured = census.of_particles(found, sizes, picture)
    kept = f"Only diameters from {sizes[0]:g} to {sizes[1]:g} {first.unit} count."
    return replace(measured, notes=[kept, *measured.notes])


def _by_rule(task: str) -> Analysis:
    tool, bounds = tool_of(task), list(re.finditer(_BOUND, task, re.I))
    if tool is None:
        raise NotUnderstood(f"Missing input: tool. Name one of {', '.join(TOOLS)}.")
    understood = rf"\S+\.\w{{2,4}}\b|box\W+{BOX}" + f"|{_BOUND}" * (tool == "particles")
    rest = re.sub(understood, "", task, flags=re.I)
    narrowing = (
        r"(?<![\w.])\d[\d.]*|\b(?:only|except|excluding|larg\w+|bigg\w+|small\w*|round|elongated"
        r"|left|right|top|bottom|no|not|without|ignor\w+|exclude|drop|skip|discard)\b"
    )
    if unread := re.search(narrowing, rest, re.I):
        raise NotUnderstood(
            f"In {task!r}, the rules cannot read {unread[0]!r}, and do not guess. They know "
            "'larger than 5 nm' and 'in the box 0,0,200,200'."
        )
    sizes = {}
    for bound in bounds:
        side = "larger_than" if bound["over"] else "smaller_than"
        sizes[side] = float(bound["size"]) * NANOMETRES.get(bound["unit"].lower(), 1)
    return Analysis(tool=tool, in_pixels=any(b["unit"].startswith("p") for b in bounds), **sizes)
