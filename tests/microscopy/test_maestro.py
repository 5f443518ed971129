"""Whole microscopy requests, on a real Prefect server."""

import json
import subprocess
import sys

import ase.io
import numpy as np
import pandas as pd
import pytest
from ase.build import bulk
from PIL import Image
from sklearn.metrics import adjusted_rand_score
from typer.testing import CliRunner

from benchmarks import micrographs
from benchmarks.microscopy import pair_up
from segmentry import InputError
from segmentry.cli.commands import app
from segmentry.flows.maestro import MAESTRO
from segmentry.skills.microscopy.images.reading import save_micrograph
from segmentry.tasks.supervision.settings import AskSettings
from segmentry.tasks.supervision.work import Slots
from tests.support import load, run_page, scratch, table_in


@pytest.fixture(scope="module")
def specimen():
    return micrographs.particles(2, ((14, 6, 1.1), (10, 13, 1.1)), side=200)


@pytest.fixture
def picture(specimen, tmp_path):
    Image.fromarray(specimen.pixels).save(tmp_path / "sample.tif")
    return tmp_path / "sample.tif"


def micro(tmp_path, *words):
    out = tmp_path / f"out{len(list(tmp_path.glob('out*')))}"
    CliRunner().invoke(app, ["micro", *map(str, words), "--out", str(out)], catch_exceptions=False)
    return out


def test_two_kinds_of_particle_become_two_named_personas(ask, tmp_path):
    specimens = [micrographs.particles(seed, ((30, 7, 1.05), (18, 11, 3))) for seed in (1, 2)]
    for n, one in enumerate(specimens):
        save_micrograph(tmp_path / f"{n}.tif", one.pixels, 0.5)
    answer = ask("what kinds of particle are in these images?", image=tmp_path)
    assert answer.route == ["SegMentor", "AnalyzerHub", "segmenter"]
    personas, table = load(answer.folder / "run", "personas.json"), table_in(answer)
    names = {persona["name"] for persona in personas.values()}
    assert len(names) == 2 and all(name in answer.answer for name in names)
    for n, one in enumerate(specimens):
        own = table[table.image == f"{n}.tif"]
        true, ours = pair_up(one.centres, own[["x_px", "y_px"]].to_numpy(), 4)
        assert len(true) > 44 and adjusted_rand_score(one.kinds[true], own.segment.iloc[ours]) > 0.9


def test_micro_particles_writes_its_files_and_keeps_to_the_box(
    prefect_url, specimen, picture, tmp_path
):
    out = micro(tmp_path, "particles", picture, "--pixel-size", 0.5)
    found = pd.read_csv(out / "particles.csv")
    assert len(found) == load(out, "summary.json")["count"] == len(specimen.sizes)
    assert found.diameter_nm.mean() == pytest.approx(specimen.sizes.mean() / 2, rel=0.05)
    assert (
        np.asarray(Image.open(out / "mask.tif")).max() == len(found)
        and Image.open(out / "overlay.png").width > 500
    )
    assert str(tmp_path) not in (out / "report.html").read_text()

    out = micro(tmp_path, "particles", picture, "--box", "100,0,200,200", "--method", "otsu")
    boxed, said = pd.read_csv(out / "particles.csv"), load(out, "answer.json")["answer"]
    assert (
        boxed.x_px.min() > 100
        and "diameter_px" in boxed
        and "in pixels" in said
        and "fallback" in said
    )


def test_the_thread_remembers_the_image_and_hands_its_table_to_the_data_team(
    ask, specimen, picture
):
    first = ask("count the particles larger than 9 nm", image=picture, pixel_size=0.5, thread="t")
    assert first.metrics["count"] == (specimen.sizes > 18).sum()
    again = ask("measure the particles, then plot diameter against circularity", thread="t")
    assert again.route == ["AnalyzerHub", "charter"] and again.metrics["count"] == len(
        specimen.sizes
    )
    with pytest.raises(InputError, match="'round'"):
        ask("count the round particles", thread="t")
    assert ask("which crystal is this?", thread="t").answer.startswith("No match")
    with pytest.raises(InputError, match="Missing input: cif"):
        ask("relax it", thread="t")


def test_a_missing_input_is_named(ask, papers):
    with pytest.raises(InputError, match="Missing input: image"):
        ask("count the atoms", papers=papers)
    with pytest.raises(InputError, match="Missing input: question"):
        ask("search the papers", papers=papers)


def test_the_docs_example_runs_and_says_what_the_page_shows(prefect_url, papers, monkeypatch):
    monkeypatch.chdir(papers.parent)
    assert run_page("microscopy.md") >= 4


def test_two_real_potentials_and_a_plugged_in_one_relax_copper(prefect_url, tmp_path):
    ase.io.write(tmp_path / "cu.cif", bulk("Cu", a=3.75, cubic=True))
    chosen = [
        word
        for name in ("chgnet", "sevennet", "ase.calculators.emt:EMT")
        for word in ("--potential", name)
    ]
    summary = load(
        micro(tmp_path, "properties", tmp_path / "cu.cif", "--relax", *chosen), "summary.json"
    )
    lengths = [figures["a_angstrom"] for figures in summary["models"].values()]
    assert lengths == pytest.approx(3 * [3.615], rel=0.012)
    assert all(figures["pressure_gpa"] < -5 for figures in summary["models"].values())
    assert summary["consensus"]["a_angstrom"]["spread"] == pytest.approx(np.ptp(lengths))
    assert "energy_ev_per_atom" not in summary["consensus"]
    with pytest.raises(InputError, match="No potential could compute"):  # EMT knows no silicon
        ase.io.write(tmp_path / "si.cif", bulk("Si"))
        micro(tmp_path, "properties", tmp_path / "si.cif", *chosen[-2:])


def test_a_model_plans_and_sees_pictures_only_if_allowed(ask, model, picture):
    for allowed in (False, True):
        model.replies["Route"] = [
            {"worker": "AnalyzerHub", "task": "is it overexposed?"},
            {"worker": "finish"},
        ]
        model.replies["Analysis"] = {"tool": "histogram"}
        model.replies["Captions"] = [
            {"captions": ["It has 987654 peaks."]},
            {"captions": ["Dark and bright."]},
        ]
        answer = ask("is it overexposed?", image=picture, send_images=allowed, **model.options)
        assert answer.route == ["AnalyzerHub"] and "987654" not in answer.answer
        assert (
            ("image_url" in json.dumps(model.requests))
            == ("Dark and bright." in answer.answer)
            == allowed
        )


@pytest.mark.parametrize(
    "request_, route",
    [
        (
            "denoise the image, then count the atomic columns and the vacancies",
            ["AnalyzerHub", "AnalyzerHub"],
        ),
        ("segment the dark particles in particles.tif", ["SegMentor"]),
        ("identify the material and relax it", ["CrystalForge", "MatProphet"]),
        ("what is the space group of si.cif?", ["AnalyzerHub"]),
        ("what does the literature say about its energy?", ["ScholarSeeker"]),
        ("write me a poem", [None]),
    ],
)
def test_maestros_rules(request_, route):
    assert [
        MAESTRO.route(part, Slots(), AskSettings(image="a.tif")) for part in MAESTRO.split(request_)
    ] == route


def test_the_main_job_and_the_data_team_import_none_of_it():
    check = (
        "import sys, segmentry.cli, segmentry.flows.segment, segmentry.flows.ask; "
        "print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", check], capture_output=True, text=True, cwd=scratch(), check=True
    )
    extras = {"ase", "skimage", "tifffile", "pypdf", "ncempy", "chgnet", "mlflow", "plotly", "h2o"}
    assert (
        not extras & set(loaded.stdout.split()) and "segmentry.flows.maestro" not in loaded.stdout
    )
