from functools import partial

import pytest
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from segmentry.skills.microscopy.crystals.library import prototypes
from segmentry.skills.microscopy.images.network import chances, load_network, shipped_weights

# Written for these tests. They are no real papers.
PAPERS = {
    "titanates.pdf": [
        "Films of two titanates\nWe grew the films by pulsed laser deposition on heated "
        "substrates.",
        "The indirect band gap of SrTiO3 was 3.25 eV at room temperature.\n"
        "The band gap of BaTiO3 was close to 3.20 eV. Oxygen vacancies made the films con-\n"
        "ductive after annealing in vacuum.",
    ],
    "gold.pdf": ["Gold particles sinter above 500 K, and their mean size then doubles in an hour."],
}


def write_pdf(path, pages):
    with rc_context({"pdf.use14corefonts": True}), PdfPages(path) as pdf:
        for text in pages:
            figure = Figure()
            figure.text(0.05, 0.5, text, fontsize=8, family="Helvetica", weight="medium")
            pdf.savefig(figure)


@pytest.fixture
def papers(tmp_path):
    (folder := tmp_path / "papers").mkdir()
    for name, pages in PAPERS.items():
        write_pdf(folder / name, pages)
    return folder


@pytest.fixture(scope="session")
def networks():
    particles, atoms = (load_network(shipped_weights(t)) for t in ("particles", "atoms"))
    return {"particles": particles, "atoms": partial(chances, atoms)}


@pytest.fixture(scope="session")
def library():
    return {crystal.name: crystal for crystal in prototypes()}
