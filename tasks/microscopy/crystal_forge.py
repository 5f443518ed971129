"""CrystalForge: rank the crystals whose projections look like the image, or say that none does."""

import shutil
from pathlib import Path

import ase.io
import pandas as pd

from segmentry.skills.errors import InputError
from segmentry.skills.microscopy.crystals import drawing, matching
from segmentry.skills.microscopy.crystals.library import candidates, elements_of, formulas_in
from segmentry.skills.microscopy.crystals.matching import MAX_SIZE_ERROR, MIN_CORRELATION, Match
from segmentry.skills.microscopy.images import pictures
from segmentry.skills.microscopy.images.lattice import find_spots
from segmentry.skills.storage.files import write_json
from segmentry.skills.team.analysis.display import tabulated
from segmentry.skills.words import counted, joined
from segmentry.tasks.agent import agent
from segmentry.tasks.microscopy.inputs import image_paths, one_of, read_images
from segmentry.tasks.supervision.work import AgentContext, Slots, Step, Work, finished

LISTED = 10
CLOSE = 0.7  # in cost: the image cannot tell such a rival from the best
WELL_CALIBRATED = 0.02


@agent("CrystalForge", "Comparing the image with crystals")
def match(context: AgentContext, step: Step, slots: Slots) -> Work:
    settings = context.settings
    image = one_of(read_images(step, slots, settings), "Matching")
    elements = elements_of(formulas_in(step.task) or settings.elements)
    folder = Path(settings.cifs).expanduser() if settings.cifs else None
    crystals, notes = candidates(elements, folder)
    if not crystals:
        raise InputError(
            f"No known crystal is made of {joined(elements)}. Give --cifs a folder of CIF files."
        )
    notes += image.notes
    if not elements:
        notes.append("No elements were given, so every crystal was tried. --elements narrows them.")
    spots, files = find_spots(image.pixels), {"overlay": context.folder / "gallery.png"}
    if spots and matching.anchors(spots) is None:  # fringes in one direction are no lattice
        spots = None
    ranked = matching.rank(spots, crystals, image.pixel_nm, settings.polarity) if spots else []
    matches = [one for one in ranked[:LISTED] if one.correlation >= MIN_CORRELATION]
    rows = [_row(place, one) for place, one in enumerate(matches, start=1)]
    if spots and matches:
        drawing.gallery(files["overlay"], image, spots.period, matches)
        done = _verdict(matches, len(crystals), notes)
        files["match"] = _saved(matches[0], context.folder)
    else:
        with pictures.panels(files["overlay"], size=6) as (axes,):
            pictures.show(axes, image.pixels, f"{image.name}: no match", image)
        done = "No match: the image shows no lattice in two directions."
        if spots:
            done = (
                f"No match: none of {counted(len(crystals), 'crystal')} has this pattern within "
                f"{MAX_SIZE_ERROR:.0%} of its size."
            )
            notes.append(
                "Check the pixel size and the elements, give --box one grain, or add CIFs with "
                "--cifs."
            )
    files["summary"] = context.folder / "summary.json"
    about = {"sources": [image.name], "pixel_size_nm": image.pixel_nm, "elements": elements}
    best = rows[0]["crystal"] if rows else None
    write_json(files["summary"], about | {"match": best, "candidates": rows, "notes": notes})
    shown = tabulated(pd.DataFrame(rows)) if rows else ""
    return finished(
        slots.having(cif=files.get("match"), images=image_paths(step, slots, settings)),
        None,
        done,
        shown,
        notes=notes,
        statistics=shown,
        files=files,
        sources=[image.name],
        empty=not matches,
    )


def _row(place: int, one: Match) -> dict[str, object]:
    return {
        "rank": place,
        "crystal": one.crystal.name,
        "formula": one.crystal.formula,
        "zone_axis": one.zone,
        "correlation": round(one.correlation, 3),
        "size_error_percent": None if one.size_error is None else round(100 * one.size_error, 2),
        "shear_percent": round(100 * one.shear, 2),
    }


def _verdict(matches: list[Match], tried: int, notes: list[str]) -> str:
    best = matches[0]
    if rivals := [one.crystal.name for one in matches[1:] if one.cost < best.cost + CLOSE]:
        notes.append(f"The image cannot tell it from {joined(rivals)}.")
    if best.size_error is None:
        notes.append("With no calibration, only the pattern's shape was compared.")
    elif abs(best.size_error) > WELL_CALIBRATED:
        notes.append(
            f"The image's lattice is {best.size_error:+.1%} off in size: the calibration is, or "
            "the crystal is another."
        )
    return (
        f"Of {counted(tried, 'crystal')}, the best match is {best.crystal.name} along "
        f"{best.zone}, with a correlation of {best.correlation:.3f}."
    )


def _saved(best: Match, folder: Path) -> Path:
    path = folder / f"{best.crystal.formula}.cif"
    if best.crystal.file:
        shutil.copyfile(best.crystal.file, path)
    else:
        ase.io.write(path, best.crystal.atoms)
    return path
