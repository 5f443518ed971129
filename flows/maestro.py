"""The microscopy team: Maestro's agents, and behind them the data team, for what they measure."""

from segmentry.flows.team import TEAM
from segmentry.tasks.microscopy import (
    analyzer_hub,
    crystal_forge,
    mat_prophet,
    routing,
    scholar_seeker,
    segmentor,
)
from segmentry.tasks.supervision.supervisor import Roster, Worker
from segmentry.tasks.supervision.work import Run, Slots, Step, Work


def _segmenter(run: Run, step: Step, slots: Slots) -> Work:
    return TEAM.workers["segmenter"].work(run, routing.grouping_particles(step, slots), slots)


MAESTRO = Roster(
    supervisor="Maestro",
    workers={
        **TEAM.workers,
        "SegMentor": Worker("Masks of an image's particles or atomic columns.", segmentor.segment),
        "AnalyzerHub": Worker(f"Measures: {', '.join(routing.TOOLS)}.", analyzer_hub.analyse),
        "CrystalForge": Worker("Matches the image with crystals.", crystal_forge.match),
        "MatProphet": Worker("A crystal's energy, stress and relaxed cell.", mat_prophet.predict),
        "ScholarSeeker": Worker("Quotes the papers on a question.", scholar_seeker.seek),
        "segmenter": Worker("Finds the 'kinds of particle', or other segments.", _segmenter),
    },
    route=routing.route,
    before=routing.before,
    examples=routing.EXAMPLES,
    split=routing.steps_of,
)
