"""The explorer's routes. Each takes the edits so far, and answers for the run as they leave it."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, Depends, Response
from pydantic import Field

from segmentry.deployments.saving import is_paused, save
from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.decision import Decision
from segmentry.skills.segmentation.explorer import members, views
from segmentry.skills.segmentation.explorer.views import Json
from segmentry.skills.segmentation.explorer.workbench import Workbench
from segmentry.skills.segmentation.runs.stored import FINISHED, StoredRun, open_run
from segmentry.skills.segmentation.texts.words import Corpus
from segmentry.skills.storage.store import RESULT
from segmentry.tasks.segmentation.feature_engineer import TEXTS
from segmentry.tasks.segmentation.reopening import texts_of
from segmentry.tasks.settings import Settings

ANY_STATUS = (*FINISHED, "pending", "rejected")


class Asked(Frozen):
    edits: Annotated[list[Decision], Field(max_length=100)] = []  # noqa: RUF012
    variable: str | None = None
    selection: members.Selection = members.Selection()
    entity: str = ""
    solutions: tuple[int, int] = (0, 1)
    approve: bool = False


def _corpus(run: StoredRun, data: str | None) -> Corpus | None:
    """Everything but the texts can be shown without them, and the page says so."""
    if (run.folder / TEXTS).exists():
        return Corpus(pd.read_parquet(run.folder / TEXTS).text)
    settings = run.result["settings"]
    with suppress(InputError):
        return texts_of(run, Settings.parse(settings | {"data": data or settings["data"]}))
    return None


def explorer_routes(folder_of: Callable[[str], Path], data: str | None) -> APIRouter:
    """`data` is where a text run's data now is."""
    routes, opening, saving = APIRouter(), Lock(), Lock()

    @lru_cache(maxsize=2)
    def opened(folder: Path, _modified: int) -> Workbench:
        run = open_run(folder, ANY_STATUS)
        return Workbench(run, _corpus(run, data))

    def workbench(run: str) -> Workbench:
        with opening:
            return opened(folder := folder_of(run), (folder / RESULT).stat().st_mtime_ns)

    bench: Any = Depends(workbench)

    @routes.post("/overview")
    def overview(asked: Asked, own: Workbench = bench) -> Json:
        found = views.overview(own, own.preview(asked.edits))
        if own.run.plan.text and not own.corpus:
            found["warnings"] = [
                "The texts were not found, so none is shown, edited segments get no words, and "
                "nothing can be saved. Start the explorer again with --data.",
                *found["warnings"],
            ]
        return found | {"paused": is_paused(own.run)}

    @routes.post("/cross")
    def cross(asked: Asked, own: Workbench = bench) -> Json:
        return views.cross(own, own.preview(asked.edits), asked.variable or "")

    @routes.post("/compare")
    def compare(asked: Asked, own: Workbench = bench) -> Json:
        return views.compare(own, asked.variable)

    @routes.post("/moves")
    def moves(asked: Asked, own: Workbench = bench) -> Json:
        return views.moves(own, *asked.solutions)

    @routes.post("/timeline")
    def timeline(asked: Asked, own: Workbench = bench) -> Json:
        return views.timeline(own, own.preview(asked.edits))

    @routes.post("/dots")
    def dots(asked: Asked, own: Workbench = bench) -> Json:
        return members.dots(own, own.preview(asked.edits), asked.variable)

    @routes.post("/members")
    def listed(asked: Asked, own: Workbench = bench) -> Json:
        return members.page(own, own.preview(asked.edits), asked.selection)

    @routes.post("/download")
    def download(asked: Asked, own: Workbench = bench) -> Response:
        sheet = members.download(own, own.preview(asked.edits), asked.selection)
        return Response(sheet, media_type="text/csv")

    @routes.post("/rule")
    def rule(asked: Asked, own: Workbench = bench) -> Json:
        return members.rule_for(own, own.preview(asked.edits), asked.selection)

    @routes.post("/entity")
    def entity(asked: Asked, own: Workbench = bench) -> Json:
        return members.entity_page(own, own.preview(asked.edits), asked.entity)

    @routes.post("/save")
    def saved(asked: Asked, own: Workbench = bench) -> Json:
        own.preview(asked.edits)
        with saving:
            return {"run": save(own.run, asked.edits, asked.approve, data).name}

    return routes
