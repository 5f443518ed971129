"""The commands that look after what is stored: rollback, erase and prune."""

from typing import Annotated, Any

import typer

from segmentry.cli.options import with_options
from segmentry.tasks.settings import EraseSettings, PruneSettings, RollbackSettings

app = typer.Typer()


@app.command()
@with_options(RollbackSettings)
def rollback(
    run: Annotated[
        str, typer.Argument(help="The folder of an approved run or a scoring.", show_default=False)
    ],
    *,
    options: dict[str, Any],
) -> None:
    """Make an earlier result live again: 'latest', the table and the history together."""
    from segmentry import api
    from segmentry.skills.display.terminal import say

    done = api.rollback(run, **options)
    say(f"'latest' is {done.latest}.")
    if done.write_table:
        say(f"The table {done.write_table} holds its {done.n_entities:,} assignments.")
    if done.history_table:
        say(f"The table {done.history_table} ends on {done.as_of:%Y-%m-%d}.")
    if not (done.write_table or done.history_table):
        say("No table was changed: name any with --write-table and --history-table.")
    say(f"What was replaced is on record in {done.location}", "bold")


@app.command()
@with_options(EraseSettings, arguments=("ids",))
def erase(
    ids: Annotated[
        list[str], typer.Argument(help="As assignments.csv has them.", show_default=False)
    ],
    *,
    options: dict[str, Any],
) -> None:
    """Erase some entities from every stored run, scoring and campaign, and from their tables."""
    from segmentry import api
    from segmentry.skills.display.terminal import say
    from segmentry.skills.words import counted

    done = api.erase(ids, **options)
    for where, rows in done.rows.items():
        if rows:
            say(f"Erased {counted(rows, 'row')} from {where}")
    for warning in done.warnings:
        say(f"Warning: {warning}", "yellow")


@app.command()
@with_options(PruneSettings)
def prune(*, options: dict[str, Any]) -> None:
    """Delete all but the newest runs and scorings. What is live or still needed stays."""
    from segmentry import api
    from segmentry.skills.display.terminal import say

    gone = api.prune(**options)
    say("\n".join(f"Deleted {folder}" for folder in gone) or "There was nothing to delete.")
