"""Names that the settings need, kept apart from the libraries that use them."""

from typing import Literal

Target = Literal["particles", "atoms"]
Polarity = Literal["bright", "dark"]
Method = Literal["unet", "otsu"]
Tool = Literal["particles", "atoms", "denoise", "fft", "edges", "merge", "histogram", "cif"]
MicroStep = Literal[Tool, "match", "properties"]
