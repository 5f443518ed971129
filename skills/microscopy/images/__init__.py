"""Electron micrographs: read, segment and measure them."""
