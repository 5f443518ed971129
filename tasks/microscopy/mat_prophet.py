"""MatProphet: each potential's figures for a crystal, and their spread as the uncertainty."""

import re
from typing import Any

import ase.io

from segmentry.skills.display.markdown import table
from segmentry.skills.errors import InputError
from segmentry.skills.microscopy.crystals import drawing, potentials
from segmentry.skills.storage.files import write_json
from segmentry.skills.words import joined
from segmentry.tasks.agent import agent
from segmentry.tasks.microscopy.structure import crystal_for
from segmentry.tasks.progress import progress
from segmentry.tasks.supervision.work import AgentContext, Slots, Step, Work, finished

_BEYOND = (
    r"band ?gap|conductiv|magnet|modulus|elastic|phonon|melting|formation|cohesive|surface|defect"
    r"|vacanc|temperature"
)


@agent("MatProphet", "Running the potentials")
def predict(context: AgentContext, step: Step, slots: Slots) -> Work:
    settings = context.settings
    if beyond := re.search(rf"\w*(?:{_BEYOND})\w*", step.task, re.I):
        raise InputError(
            "The potentials give a perfect crystal's energy, forces, stress and relaxed cell, "
            f"and nothing on {beyond[0]!r}. Ask the papers."
        )
    crystal, notes = crystal_for(step, slots, settings)
    potentials.require_computable(crystal)
    asked = re.search(r"relax|optimi[sz]|equilibri|lattice (constant|parameter)", step.task, re.I)
    relax = bool(asked) or settings.relax
    models: dict[str, dict[str, Any]] = {}
    failures, files = dict[str, str](), {"overlay": context.folder / "structure.png"}
    for potential in settings.potential:
        name = potential.partition("=")[0].rpartition(":")[2]
        name += f"-{len(models) + 1}" * (name in models)
        progress.info(f"Running {name}")
        calculator = potentials.calculator_for(potential)
        try:
            outcome = potentials.evaluate(crystal, calculator, relax)
        except Exception as error:  # noqa: BLE001 (each library refuses an element in its own way)
            failures[name] = f"{type(error).__name__}: {' '.join(str(error).split())[:150]}"
            continue
        models[name] = outcome.figures
        if relax:
            files[f"relaxed_{name}"] = context.folder / f"relaxed_{name}.cif"
            ase.io.write(files[f"relaxed_{name}"], outcome.atoms)
    notes += [f"{name} gave no figures ({why})." for name, why in failures.items()]
    if not models:
        cause = f"No potential could compute {crystal.name}."
        raise InputError(" ".join([cause, *notes, "Add one with --potential."]))
    agreed = potentials.consensus(models)
    notes += [
        f"{name} did not converge, and is left out of the means."
        for name, figures in models.items()
        if figures.get("converged") is False
    ]
    notes.append(
        "Energies, forces and stress are those of the structure as given. Each potential's energy "
        "has its own zero, so energies are never averaged. "
        + (
            "The spread is the range of the potentials; errors that they share are not in it."
            if agreed
            else "With one result there is no spread, and so no uncertainty."
        )
    )
    drawing.summary(crystal, files["overlay"])
    files["summary"] = context.folder / "summary.json"
    whole = {"sources": [crystal.name], "relaxed": relax, "models": models, "consensus": agreed}
    write_json(files["summary"], whole | {"failures": failures, "notes": notes})
    shown = _tabulated(models, agreed)
    done = f"Computed {crystal.name} with {joined(list(models))}."
    if lead := agreed.get("a_angstrom"):
        done += (
            f" It relaxes from a = {crystal.atoms.cell.lengths()[0]:.3f} Å to {lead['mean']:.3f} "
            f"Å, with a spread of {lead['spread']:.3f}."
        )
    metrics = {name: round(figure["mean"], 5) for name, figure in agreed.items()}
    return finished(
        slots.having(cif=crystal.file or slots.cif),
        None,
        done,
        shown,
        notes=notes,
        metrics=metrics,
        statistics=shown,
        files=files,
        sources=[crystal.name],
    )


def _tabulated(models: dict[str, dict[str, Any]], agreed: dict[str, dict[str, float]]) -> str:
    rows = []
    for name in ("energy_ev_per_atom", *potentials.COMPARABLE):
        if values := [figures[name] for figures in models.values() if name in figures]:
            values += agreed.get(name, {}).values()
            cells = [f"{round(value, 4) + 0:.4f}" for value in values]
            rows.append([name, *cells] if name in agreed else [name, *cells, "", ""])
    return table(["figure", *models, "mean", "spread"], rows)
