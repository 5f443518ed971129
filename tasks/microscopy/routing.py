"""Maestro's rules. What no microscopy agent serves goes to the data team, with the measurements."""

import re

from segmentry.skills.errors import NotUnderstood
from segmentry.skills.microscopy.images.choices import Target, Tool
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.routes import parts_of
from segmentry.skills.team.requests.symbols import COLUMN
from segmentry.tasks.microscopy.inputs import view_of
from segmentry.tasks.supervision.settings import SCALE_BAR, AskSettings
from segmentry.tasks.supervision.work import Slots, Step
from segmentry.tasks.team import routing as team

PARTICLES = r"\w*particles?|precipitates?|nanocrystals?|droplets?|pores?|rods?"
ATOMS = r"atoms?|atomic|columns|vacanc\w+"
KINDS = (
    rf"\b(kinds?|types?|groups?|populations?|classes|sorts?) of ({PARTICLES})"
    rf"|\b(cluster|classify|group) (the |these )?({PARTICLES})(?! by)"
)
# What each tool does, and the words that ask for it. The first that fits wins.
TOOLS: dict[Tool, tuple[str, str]] = {
    "cif": (
        "A CIF's cell, symmetry and density.",
        r"space group|symmetry|(summar\w+|describe|what is in|density of)\b.*\b(cif|crystal"
        r"|structure)",
    ),
    "denoise": ("Denoising by PCA.", r"de-?nois\w+|pca|(remove|reduce) (the )?noise"),
    "merge": (
        "Aligns and averages frames.",
        r"(merge|align|average|stack|combine)\b.*\b(frames|images|stack)",
    ),
    "fft": (
        "The Fourier transform, and lattice spacings.",
        r"fft|fourier|diffractogram|fringes?|(lattice|d)[- ]spacings?|periodicity",
    ),
    "edges": ("Edges.", r"edge detection|(detect|find|show|trace) (the )?edges|^edges"),
    "atoms": (
        "Columns' positions, count, size, neighbour distances, density and vacancies.",
        rf"{ATOMS}|neighbou?rs?|spacing",
    ),
    "particles": (
        "Particles' count, size distribution and shape.",
        rf"{PARTICLES}|size distribution",
    ),
    "histogram": (
        "The histogram of grey levels.",
        r"histogram|intensit\w+|gr[ae]y levels?|brightness",
    ),
    "describe": (
        "What kind of image it is, and how it was taken.",
        r"(describe|summari[sz]e|what( is|'s)? (in|on)|what (kind|type|sort) of|what does|about"
        r"|analy[sz]e)\b.*\b(images?|micrographs?|pictures?)",
    ),
}
ROUTES = (
    (
        "ScholarSeeker",
        r"\b(papers?|literature|publications?|articles?|pdfs?|cite|reported|according to)\b",
    ),
    ("segmenter", KINDS),
    (
        "MatProphet",
        r"\b(energy|energies|forces?|stress|pressure|relax\w*|potentials?|properties|equilibrium)\b",
    ),
    (
        "CrystalForge",
        r"\b(match|identify|zone axis|(which|what)( \w+){0,2} (crystal|material|structure|phase"
        r"|compound))\b",
    ),
    (
        "SegMentor",
        rf"\b(segment|mask|outline|overlay)\b.*\b({PARTICLES}|{ATOMS}|images?|micrographs?)\b",
    ),
)
EXAMPLES = (
    "measure the particles larger than 5 nm",
    "what kinds of particle are in these images?",
    "denoise the image, then count the atomic columns and the vacancies",
    "what is the lattice spacing?",
    "which crystal of Sr, Ti and O is this? Then relax it",
    "what do the papers say about its band gap?",
)


def tool_of(task: str) -> Tool | None:
    return next((name for name, (_, cue) in TOOLS.items() if _says(cue, task)), None)


def target_of(task: str) -> Target | None:
    """None leaves it to the image."""
    cues: dict[Target, str] = {"atoms": TOOLS["atoms"][1], "particles": PARTICLES}
    named = [name for name, cue in cues.items() if _says(cue, task)]
    plain = r"(please |can you )?\w+ (th[eo]se|this|the|my|our|all)? ?((image|micrograph)s?|it)"
    if named[1:] or not (named or re.fullmatch(rf"{plain}( please)?\W*", _words(task), re.I)):
        raise NotUnderstood(
            "Missing input: target. Say whether to segment particles or atomic columns."
        )
    return named[0] if named else None


def steps_of(request: str) -> list[str]:
    """What it says of the scale bar has become a setting."""
    rest = re.sub(rf"{SCALE_BAR}[.,;:]?", ".", request).strip(" .,")
    if rest == request.strip(" .,"):
        return parts_of(request, also_asks=agent_for)
    rest = re.sub(r"^(?:so|and|then) |\(\.\)", "", re.sub(r"\.[ .]*\.", ".", rest))
    return parts_of(rest or "describe the image", also_asks=agent_for)


def _says(cue: str, task: str) -> bool:
    return re.search(rf"\b(?:{cue})\b", _words(task), re.I) is not None


def _words(task: str) -> str:
    """A file called particles.tif asks for nothing."""
    return re.sub(r"\S+\.cif\b", "cif", re.sub(r"\S+\.(?!cif)[A-Za-z]\w{1,3}\b", "image", task))


def agent_for(task: str) -> str | None:
    found = next((name for name, cue in ROUTES if re.search(cue, _words(task), re.I)), None)
    of_objects = re.search(rf"\bidentify (the |all )*({PARTICLES}|{ATOMS})", task, re.I)
    if found == "CrystalForge" and of_objects:
        found = None
    return found or ("AnalyzerHub" if tool_of(task) else None)


def route(task: str, slots: Slots, settings: AskSettings) -> str | None:
    own, theirs = agent_for(task), team.route(task, slots, settings)
    if re.fullmatch(r"segment it\W*", task, re.I) and not (slots.table or settings.data):
        return "SegMentor"
    if own == "AnalyzerHub" and slots.table and theirs:
        phrase = Phrase(task, slots.table.columns)
        named = {token.raw.lower() for token in phrase.tokens if token.column}
        named -= {"image", "images", "particle", "particles"}
        if (named and phrase.has(COLUMN) and theirs in ("charter", "explorer", "modeler")) or (
            theirs in ("wrangler", "segmenter")
            and phrase.has(r"by|per|where|top|segments?|personas?")
        ):
            return theirs
    if own or (theirs and (slots.table or settings.data or settings.db or slots.run)):
        return own or theirs
    return "ScholarSeeker" if settings.papers or settings.core else None


def before(step: Step, slots: Slots, settings: AskSettings) -> Step | None:
    """Measuring needs a mask, and grouping particles needs their measurements."""
    grouping = step.worker == "segmenter" and re.search(KINDS, step.task, re.I)
    tool = (step.operation or {}).get("tool") or tool_of(step.task)
    target = "particles" if grouping else tool if step.worker == "AnalyzerHub" else None
    if target not in ("particles", "atoms"):
        return team.before(step, slots, settings) if step.worker in team.NEED_A_TABLE else None
    masks, order = slots.masks.get(target), segmenting(step.task, target)
    if not (
        masks
        and masks.view == view_of(step, slots, settings)
        and order["polarity"] in (None, masks.polarities[0])
        and order["method"] in (None, masks.method)
    ):
        return Step.needed(step.task, "SegMentor", "There is no mask of this view.", order)
    if grouping and not (slots.table and slots.table.name == "particles"):
        why = "The particles are not measured yet."
        return Step.needed(step.task, "AnalyzerHub", why, {"tool": "particles"})
    return None


def segmenting(task: str, target: str | None) -> dict[str, str | None]:
    """SegMentor's operation, with any tone or method that the task names."""
    tone = re.search(r"\b(bright|dark)(?![- ]field)\b", task, re.I)
    method = "otsu" if re.search(r"\botsu", task, re.I) else None
    return {"target": target, "polarity": tone[1].lower() if tone else None, "method": method}


def grouping_particles(step: Step, slots: Slots) -> Step:
    """The bridge to the main job: size, shape and contrast form segments, and place does not."""
    if step.operation or not (slots.table and re.search(KINDS, step.task, re.I)):
        return step
    if re.search(r"\b(than|above|below|over|under|only|except)\b", step.task, re.I):
        raise NotUnderstood("Measure the particles that you mean first, then ask for their kinds.")
    traits = ("diameter", "aspect_ratio", "circularity", "contrast")
    order = {
        "where": "NOT on_edge",
        "entity": "particles",
        "entity_column": "particle_id",
        "only": [name for name in slots.table.names if name.startswith(traits)],
        "exclude": ["x_px", "y_px", "on_edge", "image"],
    }
    return step.but(operation=order)
