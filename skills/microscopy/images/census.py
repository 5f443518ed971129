"""Tools that sum up what was segmented: particles' sizes and shapes, and columns' lattice."""

from pathlib import Path

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError
from segmentry.skills.microscopy.images import atoms, pictures
from segmentry.skills.microscopy.images.choices import Polarity
from segmentry.skills.microscopy.images.lattice import find_spots, unit_cell
from segmentry.skills.microscopy.images.particles import measure_particles
from segmentry.skills.microscopy.images.reading import Micrograph
from segmentry.skills.microscopy.images.tools import Measured, describe_cell
from segmentry.skills.words import counted

Segmented = tuple[Micrograph, np.ndarray, Polarity | None]


def of_particles(found: list[Segmented], sizes: tuple[float, float], picture: Path) -> Measured:
    """Only particles whose diameter is within `sizes` count."""
    if len({image.unit for image, _, _ in found}) > 1:
        raise InputError(
            "Only some of the images are calibrated. Give --pixel-size, or measure them apart."
        )
    unit = found[0][0].unit
    parts = [measure_particles(*one).assign(image=one[0].name) for one in found]
    table = pd.concat(parts, ignore_index=True).astype({"image": "string"})
    table.insert(0, "particle_id", table.index + 1)
    diameter = f"diameter_{unit}"
    table = table[table[diameter].between(*sizes, "neither")]
    whole = table[~table.on_edge]
    with pictures.panels(picture, 2) as (spread, shapes):
        pictures.histogram(spread, whole[diameter], f"diameter, {unit}", "particles")
        shapes.scatter(whole[diameter], whole.aspect_ratio, s=14, alpha=0.6, color=pictures.BAR)
        shapes.set(xlabel=f"diameter, {unit}", ylabel="aspect ratio")
    area = sum(image.pixels.size * image.scale**2 for image, _, _ in found)
    numbers = {"count": len(table), "covered_percent": 100 * table[f"area_{unit}2"].sum() / area}
    sentence, notes = f"Found {counted(len(table), 'particle')}.", []
    if len(whole):
        widths = whole[diameter]
        low, middle, high = widths.quantile([0.1, 0.5, 0.9])
        figures = {"mean": widths.mean(), "std": widths.std()}
        figures |= {"d10": low, "median": middle, "d90": high}
        numbers |= {f"{name}_{diameter}": x for name, x in figures.items() if pd.notna(x)}
        numbers |= dict(whole[["aspect_ratio", "circularity"]].median().add_prefix("median_"))
        sentence = (
            f"Measured {counted(len(table), 'particle')}. The mean diameter is "
            f"{figures['mean']:.4g} {unit}, and 80% lie between "
            f"{low:.3g} and {high:.3g}. The median aspect ratio is "
            f"{numbers['median_aspect_ratio']:.2f}."
        )
    if cut := len(table) - len(whole):
        notes.append(
            f"{cut:,} touch the image's edge. They are listed, and left out of the sizes and "
            "shapes."
        )
    return Measured(sentence, numbers, table, notes=notes)


def of_columns(image: Micrograph, columns: atoms.Columns, picture: Path) -> Measured:
    unit, positions = image.unit, columns.positions
    table, empty = atoms.measure_columns(image, columns), np.empty((0, 2))
    spots = find_spots(image.pixels) if len(table) else None
    cell = unit_cell(spots) if spots else None
    vacant = empty if cell is None else atoms.vacancies(positions, cell, image.pixels.shape)
    distances = atoms.neighbour_distances(positions) * image.scale if len(table) else np.empty(0)
    with pictures.panels(picture, 2, size=5.5) as (sites, spread):
        pictures.show(sites, image.pixels, f"{counted(len(vacant), 'vacant site')}, ringed", image)
        pictures.mark(sites, vacant, pictures.SECOND_MARK, ring=True)
        pictures.histogram(spread, distances, f"distance between neighbours, {unit}", "pairs")
    if not len(table):
        return Measured("There are no atomic columns to measure.", {"count": 0}, table)
    numbers = {
        "count": len(table),
        f"spacing_{unit}": np.median(distances),
        f"spacing_std_{unit}": distances.std(),
        f"column_diameter_{unit}": table[f"diameter_{unit}"].median(),
        f"density_per_{unit}2": len(table) / (image.pixels.size * image.scale**2),
    }
    sentence = (
        f"Measured {counted(len(table), 'column')}, {numbers[f'density_per_{unit}2']:.3g} per "
        f"square {unit}. Neighbours are {numbers[f'spacing_{unit}']:.4g} {unit} apart."
    )
    if cell is None:
        doubt = "The fringes run one way only: these may be no columns."
        return Measured(sentence, numbers, table, notes=[doubt])
    repeats, figures = describe_cell(cell, image)
    numbers |= figures | {"vacancies": len(vacant)}
    notes = [
        "A vacant site is one where no column was found; a column that lost some of its atoms is "
        "not."
    ] * bool(len(vacant))
    sentence += f" {repeats} Vacant sites: {len(vacant)}."
    return Measured(sentence, numbers, table, notes=notes)
