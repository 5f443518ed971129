"""A campaign and its measurement, on the terminal."""

from collections.abc import Iterable, Sequence

from rich.console import Console

from segmentry.skills.display.terminal import grid, plain, say
from segmentry.skills.segmentation.campaigns.report import rows_of, sentences
from segmentry.skills.stores import shown
from segmentry.tasks.segmentation.campaigner import Drawn
from segmentry.tasks.segmentation.measurer import MeasureResult


def _show(
    said: list[str], heading: Sequence[str], rows: Iterable[Sequence[object]], warnings: list[str]
) -> None:
    for n, sentence in enumerate(said):
        say(sentence, "" if n else "bold")
    table = grid(*heading)
    for row in rows:
        table.add_row(*map(plain, row))
    Console().print(table)
    for warning in warnings:
        say(f"Warning: {warning}", "yellow", error=True)


def show_campaign(drawn: Drawn) -> None:
    own = drawn.campaign
    rows = [(n, e.persona, f"{e.contact:,}", f"{e.control:,}") for n, e in own.by_segment.items()]
    _show(own.sentences, ("#", "Persona", "Contact", "Control"), rows, own.warnings)
    say(f"Audience: {shown(drawn.folder)}/audience.csv", "bold")
    say("It lists both groups. Contact only those whose group is 'contact'.")


def show_measurement(done: MeasureResult) -> None:
    found = done.measurement
    _show(sentences(found), *rows_of(found, found), found.warnings)
    say(f"To find whom it moves: segmentry run AUDIENCE_DATA {done.next_run}")
    say(f"Report: {shown(done.folder)}/report.html", "bold")
