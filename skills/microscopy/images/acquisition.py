"""What an instrument's file says of how its image was taken."""

from pathlib import Path
from typing import Any

from segmentry.skills.microscopy.images.reading import Micrograph


def acquisition_of(path: Path, image: Micrograph) -> dict[str, str]:
    """The mode, the detector and the voltage, as far as the file gives them."""
    suffix = path.suffix.lower()
    said = _velox(image) if suffix == ".emd" else {}
    said |= _gatan(path) if suffix in (".dm3", ".dm4") else _sem(path) if ".tif" in suffix else {}
    volts = said.pop("volts", None)
    said["voltage"] = volts and f"{float(volts) / 1000:g} kV"
    return {name: str(value) for name, value in said.items() if value}


def _velox(image: Micrograph) -> dict[str, Any]:
    if image.channel is None:
        return {}
    metadata = image.channel.metadata
    detector = metadata["BinaryResult"].get("Detector")
    own = (d for d in metadata.get("Detectors", {}).values() if d.get("DetectorName") == detector)
    modes = {"ScanningDetector": "STEM", "ImagingDetector": "TEM"}
    mode = next((modes.get(one.get("DetectorType")) for one in own), None)
    volts = metadata.get("Optics", {}).get("AccelerationVoltage")
    return {"mode": mode, "detector": detector, "volts": volts}


def _gatan(path: Path) -> dict[str, Any]:
    from ncempy.io import dm

    with dm.fileDM(path) as file:
        tags = {key.rpartition("Microscope Info.")[2]: value for key, value in file.allTags.items()}
    return {"mode": tags.get("Illumination Mode"), "volts": tags.get("Voltage")}


def _sem(path: Path) -> dict[str, Any]:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        fei, zeiss = tiff.fei_metadata or {}, tiff.sem_metadata or {}
    if zeiss:
        return {"mode": "SEM", "detector": zeiss.get("dp_detector_channel", [None])[-1]}
    detector, volts = fei.get("Detectors", {}).get("Name"), fei.get("Beam", {}).get("HV")
    return {"mode": "SEM" * bool(fei), "detector": detector, "volts": volts}
