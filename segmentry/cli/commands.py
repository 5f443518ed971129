"""The commands. Exit 0: delivered. 2: unusable input. 3: rejected. 1: our fault."""

import json
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from segmentry.cli import upkeep
from segmentry.cli.options import WithPairs, with_options
from segmentry.skills.errors import InputError, require_extra
from segmentry.skills.microscopy.images.choices import MicroStep
from segmentry.skills.segmentation.choices import Dialect
from segmentry.skills.segmentation.edit_options import Edits
from segmentry.tasks.options import read_config
from segmentry.tasks.settings import (
    CampaignSettings,
    ExploreSettings,
    MeasureSettings,
    ReviseSettings,
    ScoreSettings,
    Settings,
)
from segmentry.tasks.supervision.settings import AskSettings

if TYPE_CHECKING:
    from segmentry.skills.segmentation.runs.result import RunResult

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
DATA = typer.Argument(help="A file, folder, glob or SQLAlchemy URL.", show_default=False)
RUN = typer.Argument(help="A run's folder or URL.", show_default=False)
BLOCK = typer.Option(metavar="NAME", help="A Prefect Secret block with the bucket's credentials.")
REJECTED = 3


def _show_version(asked: bool) -> None:
    if asked:
        print(version("segmentry"))
        raise typer.Exit


@app.callback()
def _segmentry(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Turn an event log or a table into named, checked segments."""


@app.command()
@with_options(
    Settings,
    groups=("Intent", "Output", "Review", "Language model"),
    without=("write_table", "history_table", "write_db"),
)
def demo(*, options: dict[str, Any]) -> None:
    """Run the whole pipeline on a simulated shop's log."""
    from segmentry.deployments.server import warm_up

    warm_up()
    from segmentry.skills.segmentation.simulate import simulate_log

    with TemporaryDirectory() as scratch:
        path = Path(scratch) / "demo.parquet"
        simulate_log()[0].to_parquet(path, index=False)
        # Its own folder keeps the demo from becoming the 'latest' of the user's real runs.
        _segment(str(path), {"checkpoint": "auto", "outputs": "outputs/demo"} | options)


@app.command()
@with_options(Settings)
def run(data: Annotated[str | None, DATA] = None, *, options: dict[str, Any]) -> None:
    """Segment a log or a table. Without DATA, on a terminal, it asks six questions."""
    from segmentry.tasks.segmentation.interview import interview, on_terminal

    options = (read_config(options.pop("config")) if "config" in options else {}) | options
    if data is None and "data" not in options:
        if not on_terminal():
            raise InputError("No data was given. Run: segmentry run DATA")
        options = interview(options)
    configured = options.pop("data", None)
    _segment(data or configured, options)


def _segment(data: str | None, options: dict[str, Any]) -> None:
    from segmentry.api import segment
    from segmentry.cli.progress import showing_progress

    with showing_progress():
        result = segment(data, **options)
    _deliver(result)


def _deliver(result: "RunResult") -> None:
    from segmentry.skills.display.terminal import say
    from segmentry.skills.segmentation.report.terminal import show_result

    if result.reviewed_by == "terminal":  # it is on the screen already
        say(f"{result.status.capitalize()}. Report: {result.location}/report.html", "bold")
    else:
        show_result(result)
    if result.status == "pending":
        say(f"Finish it with: segmentry review {result.location}")
    raise typer.Exit(REJECTED if result.status == "rejected" else 0)


@app.command()
@with_options(
    Settings,
    groups=("Reading", "Columns", "Machine", "Intent", "Language model"),
    without="constraints k k_min k_max must_have tone previous describe_only share_texts".split(),
)
def inspect(
    data: Annotated[str, DATA],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    draft: Annotated[
        Path | None, typer.Option(help="Write the dictionary that a run would use, to edit.")
    ] = None,
    *,
    options: dict[str, Any],
) -> None:
    """Show how the data is read, and which column plays which role."""
    from segmentry.cli.inspection import inspect_source, show_reading
    from segmentry.given import settings_for

    with settings_for(Settings, data, options | {"out": None}) as settings:
        reading, obstacle = inspect_source(settings, draft)
    if as_json:
        print(json.dumps(reading, indent=2, allow_nan=False))
    else:
        show_reading(reading)
        if draft and not obstacle:
            print(f"Wrote {draft}. Correct it, and give it to --dictionary.")
    if obstacle:
        raise obstacle


@app.command()
@with_options(ScoreSettings)
def score(
    run: Annotated[str, typer.Argument(help="A run's folder, or 'latest'.", show_default=False)],
    data: Annotated[str, DATA],
    *,
    options: dict[str, Any],
) -> None:
    """Label new data with a finished run, and report drift."""
    from segmentry.deployments import server
    from segmentry.given import settings_for
    from segmentry.skills.segmentation.report.terminal import show_scored

    with settings_for(ScoreSettings, data, options | {"run": run}) as settings:
        server.warm_up()
        from segmentry.flows.score import score as flow

        with server.connected():
            show_scored(flow(settings))


@app.command()
@with_options(CampaignSettings, without=("history_table",))
def campaign(
    run: Annotated[str, typer.Argument(help="A run's folder, or 'latest'.", show_default=False)],
    data: Annotated[str, DATA],
    *,
    options: dict[str, Any],
) -> None:
    """Choose whom to contact, and hold out a control group."""
    from segmentry import api

    drawn = api.campaign(run, data, **options)
    from segmentry.cli.campaigns import show_campaign

    show_campaign(drawn)


@app.command()
@with_options(MeasureSettings, arguments=("campaign", "data"))
def measure(
    campaign: Annotated[str, typer.Argument(help="A campaign's folder.", show_default=False)],
    data: Annotated[str, typer.Argument(help="Its results, or a later log.", show_default=False)],
    *,
    options: dict[str, Any],
) -> None:
    """Measure a campaign's effect against its control group."""
    from segmentry import api

    done = api.measure(campaign, data, **options)
    from segmentry.cli.campaigns import show_measurement

    show_measurement(done)


@app.command()
def export(
    run: Annotated[str, typer.Argument(help="A run's folder, or 'latest'.", show_default=False)],
    slides: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a .pptx deck.")] = None,
    workbook: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an .xlsx of cross-tabs and members.")
    ] = None,
    dialect: Annotated[
        Dialect | None, typer.Option(help="Print a query for this warehouse.")
    ] = None,
    source: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]TABLE", help="The raw table. Repeat it for related tables."),
    ] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="Default: where the table's dates end.")
    ] = None,
    entity_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The id, if the run numbered the rows.")
    ] = None,
    dbt: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write it there as a dbt model.")
    ] = None,
    check: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Run the query in this database, and compare with the run."
        ),
    ] = None,
    outputs: Annotated[str, typer.Option(metavar="DIR", help="Where 'latest' is.")] = "outputs",
    storage_block: Annotated[str | None, BLOCK] = None,
) -> None:
    """Write a run as slides or a workbook, or print one SELECT that scores inside a warehouse."""
    from segmentry import api
    from segmentry.given import settings_for
    from segmentry.skills.display.terminal import say

    files, where = [*filter(None, [slides, workbook])], {"outputs": outputs}
    where |= {"storage_block": storage_block} if storage_block else {}
    if not (dialect and source) and (
        dialect or source or as_of or entity_column or dbt or check or not files
    ):
        raise InputError(
            "Give --dialect and --source for a warehouse's query, or else --slides or --workbook."
        )
    if dialect and source:
        from segmentry.cli.export import export_run

        given = {"run": run, "as_of": as_of, **where}
        with settings_for(ScoreSettings, check or "the warehouse", given) as settings:
            export_run(settings, dialect, source, entity_column, dbt, check and settings.data)
    if files:
        api.export(run, slides, workbook, **where)
    for path in files:
        say(f"Wrote {path}", error=bool(dialect))


@app.command(cls=WithPairs)
@with_options(ReviseSettings, arguments=("run",))
def revise(
    run: Annotated[str, typer.Argument(help="A run's folder, or 'latest'.", show_default=False)],
    *,
    options: dict[str, Any],
) -> None:
    """Make a new run from a finished one: another solution, names, merges, splits and rules."""
    from segmentry import api
    from segmentry.cli.progress import showing_progress

    with showing_progress():
        result = api.revise(run, **options)
    _deliver(result)


@app.command()
@with_options(ExploreSettings, arguments=("run",))
def explore(
    run: Annotated[str, typer.Argument(help="A run's folder, or 'latest'.", show_default=False)],
    *,
    options: dict[str, Any],
) -> None:
    """Compare, cross, map and edit a run's segments, on a local web page."""
    from segmentry import api

    api.explore(run, **options)


@app.command(cls=WithPairs)
@with_options(Edits)
def review(
    run: Annotated[str, RUN],
    reject: Annotated[bool, typer.Option("--reject", help="Reject.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace what is live, even with older or less data.")
    ] = False,
    storage_block: Annotated[str | None, BLOCK] = None,
    *,
    options: dict[str, Any],
) -> None:
    """Answer a checkpoint that was left pending. With no option, on a terminal, it asks."""
    from segmentry.cli.progress import showing_progress
    from segmentry.deployments import server
    from segmentry.given import settings_for

    why = options.pop("feedback", "") if reject else ""
    with settings_for(Edits, None, options) as edits:
        reshaping = edits.model_fields_set - {"approve", "rename", "feedback"}
    if edits.approve + reject + bool(reshaping) > 1:  # what is approved must have been seen
        raise InputError("Give --approve, or --reject, or edits. Only --rename goes with any.")
    server.warm_up()
    with showing_progress():
        from segmentry.flows.review import review as flow
        from segmentry.skills.segmentation.decision import Decision, decisions_in

        decisions = decisions_in(edits, "command")
        decisions += [Decision(action="reject", by="command", feedback=why)] * reject
        with server.connected():
            result = flow(run, decisions, storage_block, force)
    _deliver(result)


@app.command()
@with_options(AskSettings, arguments=("request",))
def ask(
    request: Annotated[
        str | None, typer.Argument(help="Plain words, or one SELECT.", show_default=False)
    ] = None,
    *,
    options: dict[str, Any],
) -> None:
    """Ask a question of your data. A supervisor routes it to the data or microscopy team."""
    from segmentry import api
    from segmentry.cli.progress import showing_progress
    from segmentry.skills.answers.showing import show_answer

    with showing_progress():
        answer = api.ask(request, **options)
    show_answer(answer)


@app.command()
@with_options(
    AskSettings, groups=("Microscopy", "Output", "Language model"), without=("image", "cif")
)
def micro(
    step: Annotated[MicroStep, typer.Argument(help="What to do.", show_default=False)],
    file: Annotated[
        str,
        typer.Argument(
            help="An image, or a folder of them; for properties and cif, a CIF.", show_default=False
        ),
    ],
    *,
    options: dict[str, Any],
) -> None:
    """Run one microscopy step."""
    from segmentry.cli.progress import showing_progress
    from segmentry.deployments import server
    from segmentry.given import settings_for
    from segmentry.skills.answers.showing import show_answer

    require_extra("microscopy", "Microscopy", "ase", "skimage", "tifffile", "torch")
    given = {"cif" if step in ("properties", "cif") else "image": file}
    with settings_for(AskSettings, None, options | given) as settings, showing_progress():
        server.warm_up()
        from segmentry.flows.micro import micro as flow

        server.meanwhile_import("segmentry.flows.maestro")
        with server.connected():
            answer = flow(step, settings)
    show_answer(answer)


@app.command()
@with_options(Settings, without=("out",))
def serve(
    data: Annotated[str | None, DATA] = None,
    port: Annotated[int, typer.Option(help="For the server, if none is set.")] = 4200,
    cron: Annotated[str | None, typer.Option(help="When to refit, such as '0 6 1 * *'.")] = None,
    *,
    options: dict[str, Any],
) -> None:
    """Serve the deployments, with these options as defaults. Starts a server if none is set."""
    from segmentry.deployments.serve import serve_deployments
    from segmentry.given import settings_for
    from segmentry.skills.display.terminal import say

    with settings_for(Settings, data, options) as settings:
        serve_deployments(settings, port, cron, say)


app.add_typer(upkeep.app)
