"""What an image shows, its scale bar, and the images of a Velox file."""

import json

import h5py
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from benchmarks import micrographs
from segmentry import InputError
from segmentry.skills.microscopy.images.kinds import kind_of, without_columns
from segmentry.skills.microscopy.images.outlining import outline
from segmentry.skills.microscopy.images.particles import Particles, find_particles
from segmentry.skills.microscopy.images.reading import Micrograph, read_micrograph
from segmentry.skills.microscopy.images.scale_bar import find_bar

DISCS = micrographs.particles(1, ((25, 11.0, 1.0),), 40, False)
LATTICE = micrographs.lattice(1, 14, "square", dose=20)


def with_bar(pixels, length, ink=255, ticks=False):
    page = Image.fromarray((40 + 150 * (pixels - pixels.min()) / np.ptp(pixels)).astype(np.uint8))
    pen, (left, top) = ImageDraw.Draw(page), (14, page.height - 16)
    pen.rectangle([0, top - 26, left + length + 10, page.height], 120)
    pen.rectangle([left, top, left + length - 1, top + 3], ink)
    for x in (left, left + length - 1) * ticks:
        pen.line([x, top - 5, x, top + 8], ink)
    pen.text((left + 6, top - 22), "100 nm", ink, ImageFont.load_default(14))
    return np.asarray(page)


@pytest.mark.parametrize(("length", "ink", "ticks"), [(80, 255, 0), (57, 0, 0), (120, 255, 1)])
def test_a_scale_bar_is_measured_through_a_blur(length, ink, ticks):
    blurred = ndimage.gaussian_filter(with_bar(DISCS.pixels, length, ink, ticks).astype(float), 0.7)
    assert find_bar(blurred, "a.png").length == pytest.approx(length, abs=1)


def test_no_bar_or_two_are_refused():
    with pytest.raises(InputError, match="shows no scale bar"):
        find_bar(DISCS.pixels, "a.png")
    with pytest.raises(InputError, match="2 lines"):
        find_bar(np.vstack([with_bar(DISCS.pixels, n) for n in (60, 90)]).astype(float), "a.png")


def test_the_kind_of_image_is_measured(networks):
    noise = np.random.default_rng(0).poisson(20, (256, 256))
    for pixels, nm, kind in (
        (DISCS.pixels, 1, "particles"),
        (LATTICE.pixels, 0.02, "atoms"),
        (noise, 1, None),
    ):
        found = find_particles(pixels, None, networks["particles"])
        assert kind_of(Micrograph("a", pixels[None], nm), found)[0] == kind


@pytest.mark.parametrize(("pixel_nm", "left"), [(0.02, 1), (1.0, 2), (None, 2)])
def test_a_spot_of_an_atomic_lattice_is_no_particle(pixel_nm, left):
    labels = np.zeros(LATTICE.pixels.shape, int)
    labels[10:18, 10:18], labels[100:170, 100:170] = 1, 2
    found = without_columns(
        Micrograph("a", LATTICE.pixels[None], pixel_nm), Particles(labels, None)
    )
    assert found.labels.max() == left and bool(found.notes) == (pixel_nm != 1.0)


@pytest.mark.parametrize("tone", [0.0, 0.6])
def test_the_ground_between_particles_is_none_though_a_coarse_view_takes_it_for_one(tone):
    y, x = np.mgrid[:256, :256] - 128
    ring = [np.hypot(x - 70 * np.cos(a), y - 70 * np.sin(a)) < 14 for a in np.arange(8) * np.pi / 4]
    discs = np.any(ring, axis=0)
    middle = (np.hypot(x, y) < 70) & ~discs

    def network(image, zoom):
        seen = discs if zoom == 1 else middle * (zoom == 0.25)
        return seen * 1.0, seen * 1.0, np.zeros(seen.shape)

    assert outline(discs + tone * middle, network).labels.max() == 8 + bool(tone)


def test_a_request_describes_segments_and_calibrates_an_image(ask, tmp_path):
    Image.fromarray(LATTICE.pixels.astype(np.float32)).save(lattice := tmp_path / "lattice.tif")
    told = ask("describe this image, then segment it", image=[str(lattice)], pixel_size=0.02)
    assert told.route == ["AnalyzerHub", "SegMentor"] and "atomic columns in" in told.answer
    assert told.metrics["cell_a_nm"] == pytest.approx(0.28, rel=0.01)

    Image.fromarray(with_bar(DISCS.pixels, 80)).save(discs := tmp_path / "discs.png")
    ask("The scale bar is 0.1 µm. Describe this image.", image=[str(discs)], thread="t")
    sizes = ask("measure the particles", thread="t").metrics
    assert sizes["median_diameter_nm"] == pytest.approx(np.median(DISCS.sizes) * 1.25, rel=0.07)


def test_a_velox_file_gives_its_detectors_image_and_lists_the_others(tmp_path):
    counts = np.random.default_rng(0).integers(0, 999, (40, 48, 1), np.uint16)
    halves = np.zeros((40, 25, 1), [("realFloatHalfEven", "f4"), ("imagFloatHalfEven", "f4")])
    images = {
        "FFT": (halves, "HAADF", "1/m"),
        "Fe": (counts.astype("f4") / 2, "SuperXG1", "m"),
        "BF": (999 - counts, "BF", "m"),
        "HAADF": (counts, "HAADF", "m"),
    }
    with h5py.File(path := tmp_path / "a.emd", "w") as file:
        for n, (label, (pixels, detector, unit)) in enumerate(images.items()):
            result = {"Detector": detector, "PixelUnitX": unit, "PixelUnitY": unit}
            result["PixelSize"] = {"width": "2e-10", "height": "2e-10"}
            about = json.dumps({"BinaryResult": result}).encode() + bytes(9)
            file[f"Data/Image/{n}/Data"] = pixels
            file[f"Data/Image/{n}/Metadata"] = np.frombuffer(about, np.uint8)[:, None]
            shown = {"dataPath": f"/Data/Image/{n}", "display": {"label": label}}
            file[f"Presentation/Displays/ImageDisplay/{n}"] = [json.dumps(shown).encode()]
    image = read_micrograph(path)
    assert np.array_equal(image.pixels, counts[..., 0]) and image.pixel_nm == pytest.approx(0.2)
    assert all(label in image.notes[0] for label in images)
    assert np.array_equal(read_micrograph(path, label="fe").pixels, counts[..., 0] / 2)
    for label, cause in (("FFT", "is a transform"), ("DF2", "one of the images")):
        with pytest.raises(InputError, match=cause):
            read_micrograph(path, label=label)
