"""Reading, segmenting and measuring, on simulations whose contents are known."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy import ndimage

from benchmarks import micrographs
from benchmarks.microscopy import pair_up
from segmentry import InputError
from segmentry.skills.microscopy.images import census, tools, training
from segmentry.skills.microscopy.images.atoms import find_columns
from segmentry.skills.microscopy.images.lattice import find_spots
from segmentry.skills.microscopy.images.network import UNetPlusPlus, chances, load_network
from segmentry.skills.microscopy.images.particles import find_particles, measure_particles
from segmentry.skills.microscopy.images.reading import Micrograph, read_micrograph
from segmentry.skills.microscopy.images.resnet import ParticleNet

PIXELS = np.random.default_rng(0).integers(0, 60_000, (40, 50)).astype(np.uint16)
Y, X = np.mgrid[:200, :200]


def image_of(pixels, pixel_nm=None):
    return Micrograph("test", pixels[None].astype(np.float32), pixel_nm)


def write_emd(path, *axes):
    from ncempy.io import emd

    with emd.fileEMD(path, readonly=False) as file:
        file.put_emdgroup(
            "image",
            PIXELS,
            [
                (np.arange(n) * step, "axis", unit)
                for n, (step, unit) in zip(PIXELS.shape, axes, strict=True)
            ],
        )


def write_zeiss(path, key, size):
    text = f"0\r\nAP_{key}\r\nPixel Size = {size}\r\n"
    tifffile.imwrite(path, PIXELS, extratags=[(34118, "s", 0, text, True)])


def write_velox(path, frames):
    import h5py

    result = {"PixelUnitX": "m", "PixelUnitY": "m", "Detector": "HAADF"}
    result["PixelSize"] = {"width": "2e-10", "height": "2e-10"}
    started = {"AcquisitionStartDatetime": {"DateTime": "0"}}
    about = json.dumps({"BinaryResult": result, "Acquisition": started, "Stage": {}})
    with h5py.File(path, "w") as file:
        file["Data/Image/a/Data"] = np.stack(frames, axis=-1)
        file["Data/Image/a/Metadata"] = np.frombuffer(about.encode(), np.uint8)[:, None]


def write_lzw(path, frames):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, compression="tiff_lzw", save_all=True, append_images=rest)


@pytest.mark.parametrize("name, write", [("a.emd", write_velox), ("a.tif", write_lzw)])
@pytest.mark.parametrize("count", [3, 36])
def test_a_stack_is_read_frame_by_frame(tmp_path, name, write, count):
    frames = [PIXELS // (n + 1) for n in range(count)]
    write(tmp_path / name, frames)
    assert np.array_equal(read_micrograph(tmp_path / name).frames, frames)


@pytest.mark.parametrize(
    "name, write, pixel_nm",
    [
        ("16.png", lambda p: Image.fromarray(PIXELS).save(p), None),
        (
            "lzw.tif",
            lambda p: Image.fromarray(PIXELS).save(p, compression="tiff_lzw", dpi=(300, 300)),
            None,
        ),
        (
            "imagej.tif",
            lambda p: tifffile.imwrite(
                p, PIXELS, imagej=True, resolution=(4000, 4000), metadata={"unit": "um"}
            ),
            0.25,
        ),
        (
            "a.ome.tif",
            lambda p: tifffile.imwrite(
                p, PIXELS, metadata={"PhysicalSizeX": 0.5, "PhysicalSizeXUnit": "nm"}
            ),
            0.5,
        ),
        ("zeiss.tif", lambda p: write_zeiss(p, "IMAGE_PIXEL_SIZE", "750.0 pm"), 0.75),
        ("old-zeiss.tif", lambda p: write_zeiss(p, "PIXEL_SIZE", "2.5 nm"), 2.5 * 1024 / 50),
        ("stack.tif", lambda p: tifffile.imwrite(p, np.stack([PIXELS, PIXELS // 2])), None),
        (
            "rgb.tif",
            lambda p: tifffile.imwrite(p, np.dstack(3 * [PIXELS]), photometric="rgb"),
            None,
        ),
        ("a.emd", lambda p: write_emd(p, (0.02, "[n_m]"), (0.02, "[n_m]")), 0.02),
    ],
)
def test_an_image_is_read_with_its_own_pixel_size_or_in_pixels(tmp_path, name, write, pixel_nm):
    write(tmp_path / name)
    image = read_micrograph(tmp_path / name)
    assert np.array_equal(image.pixels, PIXELS) and image.pixel_nm == pytest.approx(pixel_nm)
    assert any("in pixels" in note for note in image.notes) == (pixel_nm is None)
    assert read_micrograph(tmp_path / name, 3).scale == 3


@pytest.mark.parametrize(
    "name, write, cause",
    [
        ("text.tif", lambda p: p.write_text("no image"), "cannot be read"),
        ("cut.dm3", lambda p: p.write_bytes(b"\0\0\0\3"), "cannot be read"),
        ("tiny.png", lambda p: Image.new("L", (8, 8)).save(p), "at least 32"),
        ("eels.emd", lambda p: write_emd(p, (1, "[n_m]"), (0.1, "eV")), "spectrum"),
        ("oblong.emd", lambda p: write_emd(p, (1, "[n_m]"), (2, "[n_m]")), "not square"),
    ],
)
def test_what_is_no_micrograph_is_refused(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        read_micrograph(tmp_path / name)


@pytest.mark.parametrize("dark", [False, True])
@pytest.mark.parametrize("method", ["particles", "otsu"])
def test_particles_are_counted_and_sized(networks, dark, method):
    specimen = micrographs.particles(7, ((40, 11, 1.15),), dark=dark, side=256)
    seen = find_particles(specimen.pixels, None, networks.get(method))
    found = measure_particles(image_of(specimen.pixels, 0.5), seen.labels, seen.polarity)
    true, ours = pair_up(specimen.centres, found[["x_px", "y_px"]].to_numpy(), 2)
    assert len(found) == len(true) == len(specimen.sizes) and (seen.polarity == "dark") == dark
    assert np.mean(found.diameter_nm.to_numpy()[ours] / specimen.sizes[true]) == pytest.approx(
        0.5, rel=0.05
    )


def packed(radius, dark=False):
    """Shaded spheres that fill the field, and the centres of those that lie whole in it."""
    sites = np.mgrid[-12:13, -12:13].reshape(2, -1).T @ [2, 1 + 1.732j] * radius + 100 + 100j
    reach = np.abs((X + 1j * Y)[..., None] - sites).min(axis=2) / radius
    height = np.sqrt((1 - reach**2).clip(0))
    pixels = np.random.default_rng(0).poisson(150 - 110 * height if dark else 40 + 110 * height)
    centres = np.c_[sites.real, sites.imag]
    return pixels, centres[(np.abs(centres - 100) < 98 - radius).all(axis=1)]


@pytest.mark.parametrize("radius, dark", [(9, False), (12, True), (30, True)])
def test_a_field_with_no_background_gives_its_spheres_and_not_their_gaps(networks, radius, dark):
    pixels, centres = packed(radius, dark)
    seen = find_particles(pixels, None, networks["particles"])
    found = measure_particles(image_of(pixels), seen.labels, seen.polarity).query("not on_edge")
    assert len(pair_up(centres, found[["x_px", "y_px"]].to_numpy(), 2)[0]) == len(centres)
    assert found.diameter_px.median() == pytest.approx(2 * radius, abs=2.5)
    assert (seen.polarity == "dark") == dark and "crowded" in " ".join(seen.notes)


def test_lettering_is_marked_and_not_counted(networks):
    specimen = micrographs.particles(7, ((25, 11, 1.1),), dose=60, dark=True, side=256)
    page = Image.new("L", (256, 300))
    page.paste(Image.fromarray(specimen.pixels.astype(np.uint8)))
    pen = ImageDraw.Draw(page)
    pen.text((8, 264), "15.0 kV  x50,000  100 nm", 255, font_size=15)
    pen.rectangle((170, 286, 240, 290), 255)
    seen = find_particles(np.asarray(page), None, networks["particles"])
    assert seen.labels.max() == len(specimen.sizes) and not seen.labels[258:].any()
    assert seen.lettering[258:][np.asarray(page)[258:] > 128].mean() > 0.9


def test_a_tone_that_is_asked_for_is_obeyed(networks):
    bright, dark = (np.hypot(X - at, Y - at) < 14 for at in (50, 140))
    pixels = np.random.default_rng(0).poisson(
        ndimage.gaussian_filter(100 + 60.0 * bright - 60 * dark, 1)
    )
    assert find_particles(pixels, None, networks["particles"]).labels.max() == 2
    seen = find_particles(pixels, "dark", networks["particles"])
    assert seen.labels[140, 140] == seen.labels.max() == 1 and "not dark" in seen.notes[-1]


def test_a_particle_checkpoint_of_the_first_release_still_works():
    network = load_network(Path(__file__).with_name("unet_particles.pt"))
    specimen = micrographs.particles(7, ((40, 11, 1.15),), side=256)
    assert find_particles(specimen.pixels, None, network).labels.max() == len(specimen.sizes)


def test_touching_discs_are_split_and_a_rod_is_not(networks):
    discs = (np.hypot(X - 50, Y - 50) < 14) | (np.hypot(X - 76, Y - 50) < 14)
    rod = (np.abs(X - 120) < 36) & (np.abs(Y - 140) < 9)
    pixels = np.random.default_rng(0).poisson(
        20 + 30 * ndimage.gaussian_filter(1.0 * (discs | rod), 1)
    )
    found = measure_particles(
        image_of(pixels), find_particles(pixels, None, networks["particles"]).labels, None
    )
    assert sorted(found.aspect_ratio) == pytest.approx([1, 1, 71 / 17], rel=0.1)


@pytest.mark.parametrize("grain", [0, 1, 3])
def test_noise_holds_no_particle_and_no_lattice(networks, grain):
    noise = ndimage.gaussian_filter(np.random.default_rng(grain).normal(size=(200, 200)), grain)
    for pixels in (100 + 5 * noise / noise.std() + X / 5, np.full((64, 64), 7.0)):
        assert not find_particles(pixels, None, networks["particles"]).labels.any()
        assert not len(find_columns(pixels, None, networks["atoms"]).positions)


@pytest.mark.parametrize("kind, dark", [("hexagonal", False), ("square", True), ("centred", False)])
def test_columns_are_placed_to_a_fraction_of_a_pixel_and_vacancies_counted(
    networks, tmp_path, kind, dark
):
    specimen = micrographs.lattice(3, 15, kind, dose=60, dark=dark)
    full = micrographs.lattice(3, 15, kind, vacant=0)
    columns = find_columns(specimen.pixels, None, networks["atoms"])
    inner = (np.abs(specimen.centres - 128) < 120).all(axis=1)
    true, ours = pair_up(specimen.centres[inner], columns.positions, 2)
    assert len(true) == inner.sum() and len(columns.positions) <= len(specimen.centres) + 3
    assert (
        np.median(np.linalg.norm(specimen.centres[inner][true] - columns.positions[ours], axis=1))
        < 0.35
    )
    numbers = census.of_columns(
        image_of(specimen.pixels, 0.02), columns, tmp_path / "a.png"
    ).numbers
    assert numbers["spacing_nm"] == pytest.approx(0.3, rel=0.01)
    vacant = (np.abs(full.centres - 128) < 115).all(axis=1).sum() - (
        np.abs(specimen.centres - 128) < 115
    ).all(axis=1).sum()
    assert vacant >= 3 and numbers["vacancies"] == pytest.approx(vacant, abs=2)


@given(st.floats(3.5, 25), st.floats(0, 3.14))
def test_fringes_are_measured_at_any_period_and_angle(period, angle):
    waves = np.cos(2 * np.pi * (X * np.cos(angle) + Y * np.sin(angle)) / period)
    spots = find_spots(waves + np.random.default_rng(0).normal(size=waves.shape))
    assert spots.period == pytest.approx(period, rel=0.01)


def test_denoising_merging_and_edges_against_the_clean_image(tmp_path):
    rng, picture = np.random.default_rng(0), tmp_path / "a.png"
    clean = 40 * ndimage.gaussian_filter(1.0 * (np.hypot(X - 90, Y - 100) < 40), 1.5) + 20
    noisy = rng.normal(clean, 5)
    assert (tools.denoise([image_of(noisy)], picture).pixels - clean).std() < 5 / 3
    assert tools.histogram([image_of(noisy)], picture).numbers["noise_grey"] == pytest.approx(
        5, rel=0.05
    )
    assert tools.edges([image_of(noisy, 0.5)], picture).numbers["edge_length_nm"] == pytest.approx(
        np.pi * 40, rel=0.15
    )
    frames = [
        image_of(rng.normal(ndimage.shift(clean, (0, dx), mode="nearest"), 5)) for dx in (0, 2.5, 6)
    ]
    assert list(tools.merge(frames, picture).table.x_shift_px) == pytest.approx(
        [0, 2.5, 6], abs=0.3
    )


def test_the_training_script_makes_a_checkpoint_that_loads_and_other_files_do_not(tmp_path):
    for network, patch, outputs in (
        (ParticleNet(), training.particle_patch, 3),
        (UNetPlusPlus(4), training.atom_patch, 2),
    ):
        torch.save(training.train(network, patch, 2), tmp_path / "own.pt")
        seen = chances(load_network(tmp_path / "own.pt"), np.zeros((37, 700)), 0.9)
        assert seen.shape == (outputs, 37, 700)
    torch.save({"not": torch.zeros(1)}, tmp_path / "other.pt")
    with pytest.raises(InputError, match="not a state_dict"):
        load_network(tmp_path / "other.pt")
