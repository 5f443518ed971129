"""Which crystal a step is about."""

from segmentry.skills.errors import InputError, listing
from segmentry.skills.microscopy.crystals import library
from segmentry.skills.microscopy.crystals.library import Crystal
from segmentry.tasks.microscopy.inputs import named_files
from segmentry.tasks.supervision.settings import AskSettings
from segmentry.tasks.supervision.work import Slots, Step


def crystal_for(step: Step, slots: Slots, settings: AskSettings) -> tuple[Crystal, list[str]]:
    """A CIF that the step names; else the thread's, unless the step names another compound."""
    named, said = named_files(step, settings, {".cif"}), library.formulas_in(step.task)
    if path := next(iter(named), slots.cif):
        crystal = library.read_cif(path)
        if named or not said or crystal.elements == set(library.elements_of(said[:1])):
            return crystal, []
    known = [crystal for crystal in library.prototypes() if crystal.formula in said]
    known = [c for c in known if c.name.split("(")[1][:-1].lower() in step.task.lower()] or known
    if len(known) == 1:
        return known[0], [f"No CIF was given, so this is the built-in {known[0].name}."]
    choice = f" The built-in ones that fit: {listing(c.name for c in known)}." * bool(known)
    raise InputError(f"Missing input: cif. Give --cif FILE, or match an image first.{choice}")
