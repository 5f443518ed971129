"""Names that the settings need, kept apart from the libraries that use them."""

from typing import Literal

Target = Literal["particles", "atoms"]
Polarity = Literal["bright", "dark"]
Method = Literal["unet", "otsu"]
Tool = Literal[
    "describe", "particles", "atoms", "denoise", "fft", "edges", "merge", "histogram", "cif"
]
MicroStep = Literal[Tool, "match", "properties"]
NANOMETRES = {"pm": 1e-3, "nm": 1.0, "mm": 1e6, "cm": 1e7, "m": 1e9}
NANOMETRES |= dict.fromkeys(["a", "å", "angstrom"], 0.1)
NANOMETRES |= dict.fromkeys(["um", "µm", "μm", "micron", "microns", "u00b5m"], 1e3)
