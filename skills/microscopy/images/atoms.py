"""Find atomic columns to a fraction of a pixel, and measure their lattice."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree
from skimage import feature, filters, segmentation

from segmentry.skills.microscopy.images.choices import Polarity
from segmentry.skills.microscopy.images.lattice import find_spots, unit_cell
from segmentry.skills.microscopy.images.network import Network
from segmentry.skills.microscopy.images.reading import Micrograph

SEEN_PERIOD = 11  # pixels: the fringes that the network was trained around
PEAK = 0.2  # of the network's second output
PLAIN = 0.6  # of a usual column's height: one this high needs no lattice to vouch for it
FIRST_SHELL = 1.2  # times the usual distance to the nearest neighbour


@dataclass(frozen=True)
class Columns:
    positions: np.ndarray  # x and y, in pixels
    labels: np.ndarray  # column n covers the pixels labelled n + 1
    polarity: Polarity | None


def find_columns(pixels: np.ndarray, polarity: Polarity | None, network: Network | None) -> Columns:
    """An image with no lattice has no columns. With no network, Otsu's mask is used."""
    nothing = Columns(np.empty((0, 2)), np.zeros(pixels.shape, int), None)
    spots = find_spots(pixels)
    if spots is None:
        return nothing
    period = spots.period
    flat = pixels - ndimage.gaussian_filter(pixels.astype(float), 1.3 * period)
    smooth = ndimage.gaussian_filter(flat, 0.1 * period)
    polarity = polarity or ("bright" if (smooth**3).mean() > 0 else "dark")
    # Even out the contrast, but do not blow a vacuum's noise up to that of the crystal.
    local = np.sqrt(ndimage.uniform_filter(smooth**2, round(6 * period)).clip(0))
    gain = (1 if polarity == "bright" else -1) / np.maximum(local, 0.6 * np.quantile(local, 0.9))
    flat, smooth = flat * gain, smooth * gain
    blurred = ndimage.gaussian_filter(smooth, 0.1 * period)
    if network:
        inside, centre = network(flat, SEEN_PERIOD / period)
        height, mask, floor = centre, inside > 0.5, PEAK
    else:
        floor = filters.threshold_otsu(blurred)
        height, mask = blurred, blurred > floor
    apart = max(1, round(0.22 * period))
    peaks = feature.peak_local_max(height, apart, threshold_abs=floor, exclude_border=1)
    if len(peaks) and (cell := unit_cell(spots)) is not None:
        heights = blurred[tuple(peaks.T)]
        plain = heights > PLAIN * np.quantile(heights, 0.7)
        peaks = peaks[plain | _recurs(peaks[:, ::-1], cell, 0.17 * period + 0.5, pixels.shape)]
    if len(peaks) < 3:
        return nothing
    seeds = np.zeros(pixels.shape, int)
    seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    labels = segmentation.watershed(-height, seeds, mask=mask | (seeds > 0))
    return Columns(_refined(flat, peaks.astype(float))[:, ::-1], labels, polarity)


def _recurs(
    points: np.ndarray, cell: np.ndarray, room: float, shape: tuple[int, ...]
) -> np.ndarray:
    """A faint sublattice shows in most of the cells around. A bump of noise does not."""
    steps = np.array([step for step in np.ndindex(5, 5) if step != (2, 2)]) - 2
    sites = points[:, None] + steps @ cell
    inside = ((sites > 0) & (sites < np.array(shape[::-1]))).all(axis=2)
    met = (KDTree(points).query(sites)[0] < room) & inside
    return met.sum(axis=1) > 0.4 * inside.sum(axis=1)


def _refined(flat: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Newton's steps to the top of the image, blurred by about a column's own width."""
    nearest = np.median(KDTree(peaks).query(peaks, 2)[0][:, 1])
    orders = ((1, 0), (0, 1), (2, 0), (0, 2))
    slopes = [ndimage.gaussian_filter(flat, max(1, 0.18 * nearest), order) for order in orders]
    at = peaks
    for _ in range(6):
        values = np.array(
            [ndimage.map_coordinates(s, at.T, order=1, mode="nearest") for s in slopes]
        ).T
        at = at - (values[:, :2] / np.minimum(values[:, 2:], -1e-9)).clip(-0.7, 0.7)
    strayed = np.linalg.norm(at - peaks, axis=1) > max(1, 0.2 * nearest)  # up a brighter neighbour
    return np.where(strayed[:, None], peaks, at)


def neighbour_distances(positions: np.ndarray) -> np.ndarray:
    """Every distance in the first shell. The nearest alone would be short: noise favours it."""
    tree = KDTree(positions)
    usual = np.median(tree.query(positions, 2)[0][:, 1])
    pairs = tree.query_pairs(FIRST_SHELL * usual + 0.5, output_type="ndarray")
    return np.linalg.norm(positions[pairs[:, 0]] - positions[pairs[:, 1]], axis=1)


def vacancies(positions: np.ndarray, cell: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Empty sites with columns one lattice step away on two opposite sides and a third."""
    tree, (a, b) = KDTree(positions), cell
    room = 0.35 * np.median(neighbour_distances(positions))
    sites = np.concatenate([positions + a, positions - a])
    margin = 0.5 * np.linalg.norm(a)
    sites = sites[((sites > margin) & (sites < np.array(shape[::-1]) - margin)).all(axis=1)]
    sites = sites[tree.query(sites)[0] > room]
    around = sum(tree.query(sites + step)[0] < room for step in (a, -a, b, -b))
    sites = sites[around >= 3]
    repeats = KDTree(sites).query_pairs(2 * room, output_type="ndarray")[:, 1]
    return np.delete(sites, repeats, axis=0)


def measure_columns(image: Micrograph, columns: Columns) -> pd.DataFrame:
    """A row for each column. Its diameter is that of its mask: about the width at half height."""
    positions, numbers = columns.positions, np.arange(1, len(columns.positions) + 1)
    areas = np.bincount(columns.labels.ravel(), minlength=len(numbers) + 1)[1:]
    nearest = KDTree(positions).query(positions, 2)[0][:, 1]
    whole = positions + image.origin
    table = pd.DataFrame({"x_px": whole[:, 0], "y_px": whole[:, 1]})
    if image.pixel_nm:
        table[["x_nm", "y_nm"]] = whole * image.pixel_nm
    table[f"diameter_{image.unit}"] = 2 * np.sqrt(areas / np.pi) * image.scale
    table[f"nearest_{image.unit}"] = nearest * image.scale
    table["intensity"] = ndimage.sum_labels(image.pixels, columns.labels, numbers) / areas.clip(1)
    return table.round(5)
