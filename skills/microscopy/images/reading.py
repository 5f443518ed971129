"""Read a micrograph, with its pixel size where the file has one."""

import glob
import logging
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from segmentry.skills.errors import InputError, require_extra
from segmentry.skills.microscopy.images import velox
from segmentry.skills.microscopy.images.choices import NANOMETRES
from segmentry.skills.microscopy.images.scale_bar import find_bar
from segmentry.skills.reading.choices import IMAGE_SUFFIXES, INSTRUMENT_SUFFIXES

MIN_SIDE, MAX_PIXELS = 32, 8192**2
MAX_PIXEL_NM = 5_000  # anything coarser is a printer's resolution
Box = tuple[int, int, int, int]  # left, top, right, bottom
Read = tuple[np.ndarray, list[float]]  # the pixels, and their height and width in nm if known


@dataclass(frozen=True)
class Micrograph:
    name: str
    frames: np.ndarray  # frame, row, column
    pixel_nm: float | None
    notes: list[str] = field(default_factory=list)
    origin: tuple[int, int] = (0, 0)  # x and y of the first pixel, in the whole image
    channel: velox.Channel | None = None  # which image of a Velox file it is

    @property
    def pixels(self) -> np.ndarray:
        return self.frames[0]

    @property
    def unit(self) -> str:
        return "nm" if self.pixel_nm else "px"

    @property
    def scale(self) -> float:
        """The length of a pixel, in `unit`."""
        return self.pixel_nm or 1.0

    def within(self, box: Box | None) -> "Micrograph":
        if box is None:
            return self
        (left, top, right, bottom), (height, width) = box, self.pixels.shape
        if right > width or bottom > height or min(right - left, bottom - top) < MIN_SIDE:
            raise InputError(
                f"The box {box} must lie in {self.name}, which is {width} by {height} pixels, and "
                f"be {MIN_SIDE} on each side. Give it as left,top,right,bottom."
            )
        return replace(self, frames=self.frames[:, top:bottom, left:right], origin=(left, top))


def image_files(sources: list[str]) -> list[Path]:
    """The images of some paths, folders and globs."""
    files = []
    for source in sources:
        path = Path(source).expanduser()
        matches = path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path)))  # noqa: PTH207
        suited = (match for match in matches if match.suffix.lower() in IMAGE_SUFFIXES)
        images = [path] if path.is_file() else sorted(suited)
        if not images:
            cause = "holds no image" if path.exists() else "was not found"
            raise InputError(f"{source} {cause}. Give a TIFF, PNG, SER, DM3, DM4 or EMD file.")
        files += images
    return files


def read_micrograph(
    path: Path, pixel_nm: float | None = None, bar_nm: float | None = None, label: str | None = None
) -> Micrograph:
    """A `pixel_nm` or a scale bar's length overrides the file's. `label` picks a Velox image."""
    suffix, channel, notes = path.suffix.lower(), None, list[str]()
    reader = (
        _instrument if suffix in INSTRUMENT_SUFFIXES else _tiff if ".tif" in suffix else _picture
    )
    try:
        if channels := channels_of(path):
            channel, notes = velox.choose(channels, label, path.name)
        data, sizes = _velox(path, channel) if channel else reader(path)
    except InputError:
        raise
    except Exception as error:  # each reader fails in its own ways on a damaged file
        raise InputError(
            f"{path.name} cannot be read as an image ({type(error).__name__}: {str(error)[:120]}). "
            "Copy or export it again, as TIFF or PNG."
        ) from error
    data = np.squeeze(data)
    if data.ndim not in (2, 3) or min(data.shape[-2:]) < MIN_SIDE or np.iscomplexobj(data):
        raise InputError(
            f"{path.name} has the shape {data.shape}, and is no image of at least {MIN_SIDE} "
            "pixels a side. Give a micrograph."
        )
    frames = data.reshape(-1, *data.shape[-2:]).astype(np.float32)
    if frames[0].size > MAX_PIXELS:
        raise InputError(f"{path.name} has over {MAX_PIXELS:,} pixels. Bin or crop it.")
    if gaps := int((~np.isfinite(frames)).sum()):
        if gaps == frames.size:
            raise InputError(f"{path.name} holds no finite value. Export it again.")
        frames[~np.isfinite(frames)] = np.median(frames[np.isfinite(frames)])
        notes.append(f"{gaps:,} pixel(s) of {path.name} had no value, and were given the median.")
    if len(frames) > 1:
        notes.append(
            f"{path.name} has {len(frames)} frames. Only merging uses more than the first."
        )
    if bar_nm:
        bar = find_bar(frames[0], path.name)
        pixel_nm = bar_nm / bar.length
        notes.append(
            f"The scale bar of {path.name}, around x {bar.x:.0f} and y {bar.y:.0f}, is "
            f"{bar.length:g} pixels long. As {bar_nm:g} nm, it makes a pixel {pixel_nm:.4g} nm."
        )
    own = sizes[-1] if sizes and 0 < sizes[-1] < MAX_PIXEL_NM else None
    if own and not pixel_nm and abs(sizes[0] / own - 1) > 0.01:
        raise InputError(
            f"The pixels of {path.name} are not square. Resample it, or give --pixel-size."
        )
    if own and pixel_nm and abs(pixel_nm / own - 1) > 0.001:
        by = "The scale bar" if bar_nm else "--pixel-size"
        notes.append(f"{by} overrides the {own:.4g} nm that {path.name} gives.")
    if not (own or pixel_nm):
        notes.append(
            f"{path.name} has no calibration, so lengths are in pixels. Give --pixel-size, "
            "or --scale-bar."
        )
    return Micrograph(path.name, frames, pixel_nm or own, notes, channel=channel)


def channels_of(path: Path) -> list[velox.Channel]:
    if path.suffix.lower() != ".emd":
        return []
    require_extra("instruments", "Reading .emd files", "h5py")
    return velox.channels_of(path)


def _velox(path: Path, channel: velox.Channel) -> Read:
    result = channel.metadata["BinaryResult"]
    sides = (("height", "PixelUnitY"), ("width", "PixelUnitX"))
    sizes = [_in_nm(result.get("PixelSize", {}).get(s, 0), result.get(unit)) for s, unit in sides]
    return velox.frames_of(path, channel), sizes


def save_micrograph(path: Path, pixels: np.ndarray, pixel_nm: float | None) -> None:
    import tifffile

    scale: dict[str, Any] = (
        {"resolution": (1 / pixel_nm,) * 2, "metadata": {"unit": "nm"}} if pixel_nm else {}
    )
    tifffile.imwrite(path, pixels.astype(np.float32), imagej=True, **scale)


def _in_nm(size: float, unit: object) -> float:
    return float(size) * NANOMETRES.get(re.sub(r"[\[\]_\\ ]", "", str(unit)).lower(), 0)


def _picture(path: Path) -> Read:
    from PIL import Image, ImageSequence

    with Image.open(path) as picture:
        size = picture.size  # a smaller frame is a thumbnail
        frames = (frame for frame in ImageSequence.Iterator(picture) if frame.size == size)
        return np.array(
            [np.asarray(f if f.mode[0] in "IF" else f.convert("F")) for f in frames]
        ), []


def _tiff(path: Path) -> Read:
    import tifffile

    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    with tifffile.TiffFile(path) as tiff:
        page, series = tiff.pages.first, tiff.series[0]
        if page.compression in (1, 8, 32946) and page.photometric != 3:
            data = series.asarray()
            if "S" in series.axes:
                data = np.moveaxis(data, series.axes.index("S"), 0)[:3].mean(axis=0)
        else:  # Pillow knows LZW and palettes; tifffile would need another package
            data = _picture(path)[0]
        if scan := (tiff.fei_metadata or {}).get("Scan"):  # its data bar lies below the image
            height = (tiff.fei_metadata or {}).get("Image", {}).get("ResolutionY")
            return data[..., :height, :], [1e9 * scan["PixelHeight"], 1e9 * scan["PixelWidth"]]
        zeiss = tiff.sem_metadata or {}
        if size := zeiss.get("ap_image_pixel_size"):
            return data, [_in_nm(*size[1:])]
        if size := zeiss.get("ap_pixel_size"):  # of an image 1,024 wide, whatever this one's width
            return data, [_in_nm(*size[1:]) * 1024 / data.shape[-1]]
        if found := re.search(r'PhysicalSizeX="([^"]+)"', tiff.ome_metadata or ""):
            unit = re.search(r'PhysicalSizeXUnit="([^"]+)"', tiff.ome_metadata or "")
            return data, [_in_nm(float(found[1]), unit[1] if unit else "um")]
        standard = "cm" if page.resolutionunit == 3 else ""
        named = (tiff.imagej_metadata or {}).get("unit") or standard
        return data, [_in_nm(1 / each, named) for each in reversed(page.resolution) if each]


def _instrument(path: Path) -> Read:
    require_extra("instruments", f"Reading {path.suffix} files", "ncempy")
    import ncempy.io

    read = ncempy.io.read(path)
    units = [str(unit) for unit in read.get("pixelUnit", [])][-2:]
    if any("ev" in unit.lower() for unit in units):
        raise InputError(f"{path.name} is a spectrum, in eV, and no image. Give a micrograph.")
    if any(unit.startswith("1/") for unit in units):
        raise InputError(f"{path.name} is a diffraction pattern. Give an image in real space.")
    sizes = list(read.get("pixelSize", []))[-2:]
    return read["data"], [_in_nm(size, unit) for size, unit in zip(sizes, units, strict=False)]
