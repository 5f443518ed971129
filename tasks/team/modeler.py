"""modeler: a leaderboard beside a dumb baseline, on held-out rows; and predictions for new rows."""

import re
from functools import partial
from pathlib import Path
from typing import Literal

import pandas as pd

from segmentry.skills.display.markdown import table
from segmentry.skills.errors import InputError, NotUnderstood
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.reading.layout import unique_names
from segmentry.skills.reading.table import ColumnType, Hints
from segmentry.skills.team.analysis.display import preview, tabulated
from segmentry.skills.team.analysis.sandbox import DATA
from segmentry.skills.team.analysis.sheet import Sheet, load_sheet, table_name
from segmentry.skills.team.prediction import automl, leaderboard
from segmentry.skills.team.prediction.evaluation import View, held_out_rows
from segmentry.skills.team.prediction.predictor import CARD, Card, Predictor, save_model
from segmentry.skills.team.prediction.tracking import open_store
from segmentry.skills.team.requests.phrase import Phrase
from segmentry.skills.team.requests.routes import APPLYING
from segmentry.skills.team.requests.symbols import PATH
from segmentry.skills.words import counted
from segmentry.tasks.agent import agent
from segmentry.tasks.supervision.work import AgentContext, Slots, Step, Work, files_named, finished
from segmentry.tasks.team.evaluator import Evaluation, evaluation_of, take_views
from segmentry.tasks.team.learning import Learning, check_learning, prepare, read_learning
from segmentry.tasks.team.rows import (
    no_rows,
    passed_over,
    sandbox_of,
    scope_of,
    sheet_for,
    take_filter,
    unused,
)

MIN_GAIN = 0.05  # over the baseline's main metric; less is no model worth using
SHOWN_DRIVERS = 5
DIRECTION = (
    "A direction is the model's mean prediction when all the held-out rows are given that value. "
    "It is an association, and no proof of a cause."
)


class Training(Learning):
    engine: Literal["sklearn", "h2o"] | None = None
    log_to_mlflow: bool = False
    views: list[View] = []  # noqa: RUF012


class Prediction(Frozen):
    rows: str | None  # a file; None for the working table
    model: str | None  # a model's folder; None for the last one trained


@agent("modeler", "Modelling")
def model(context: AgentContext, step: Step, slots: Slots) -> Work:
    named = files_named(step.task, context.settings)
    saved = next((path for path in named if (Path(path) / CARD).exists()), None)
    rows = next((p for p in named if p != saved and not _is_loaded(p, slots, step)), None)
    wanted = Prediction(rows=rows, model=saved)
    trains = re.search(r"\b(re)?train\b|\b(build|fit)\b", step.task, re.I)
    applies = rows or re.search(APPLYING, step.task, re.I)
    if saved or (slots.model and applies and not trains and _same_target(step.task, slots)):
        return _predict(context, step.task, slots, wanted)
    if applies and not rows and not trains and re.search(r"\bnew\b", step.task, re.I):
        raise InputError("Name the file of new rows, as in: predict churn for new.csv.")
    trained = _train(context, step, slots)
    if rows is None or trained.empty:
        return trained
    predicted = _predict(context, "", trained.slots, wanted)  # any filter was for the training
    said = f"{trained.message.what_was_done} {predicted.message.what_was_done}"
    return trained.but(
        finding=f"{trained.finding}\n\n{predicted.finding}",
        slots=predicted.slots,
        files=trained.files | {"leaderboard": trained.files["table"]} | predicted.files,
        message=trained.message.but(what_was_done=said),
    )


def _is_loaded(path: str, slots: Slots, step: Step) -> bool:
    """'Train on sales.csv' names the working table, and no new rows."""
    is_table = slots.table is not None and slots.table.name == table_name(path)
    return is_table and not (slots.model and re.search(APPLYING, step.task, re.I))


def _same_target(task: str, slots: Slots) -> bool:
    phrase = Phrase(task, slots.table.columns if slots.table else ())
    named = phrase.names_in(phrase.text)
    return not named or Predictor(Path(str(slots.model))).card.target in named


def _read(phrase: Phrase, sheet: Sheet) -> Training:
    h2o = phrase.discard(r"(?:with |using |via )(?:h2o|automl)") or phrase.has("h2o|automl")
    logging = phrase.take(r"(?:(?:log|track|record)\w*(?: \S+){0,3}? )?(?:(?:to|in|with) )?mlflow")
    phrase.discard(rf"(?:(?:for|on|in|from) )?(?:new )?{PATH}")
    views = take_views(phrase)
    learning = read_learning(phrase, sheet)
    _require_target(learning)
    return Training(
        **learning.model_dump(),
        engine="h2o" if h2o else None,
        log_to_mlflow=bool(logging),
        views=views,
    )


def _require_target(order: Learning) -> None:
    if order.target is None:
        raise NotUnderstood("Name the column to predict, as in: train a model to predict churn.")


def _check(order: Training, sheet: Sheet) -> None:
    _require_target(order)
    check_learning(order, sheet)


def _train(context: AgentContext, step: Step, slots: Slots) -> Work:
    ask = "Which model does the task ask for?"
    scope = scope_of(context, step, slots, Training, _read, ask, _check)
    if scope.nothing:
        return scope.nothing
    settings, order = context.settings, scope.order
    if by_h2o := (order.engine or settings.engine) == "h2o":
        automl.require_h2o()
    prepared = prepare(context, order, scope.sheet)
    split, encoding, notes = prepared.split, prepared.encoding, scope.notes + prepared.notes
    x, metric = encoding.matrix(split.rows), leaderboard.main_metric(split)
    entries = leaderboard.compete(split, x, settings.seed)
    if by_h2o:
        budget = settings.automl_seconds, settings.automl_models
        entries.insert(0, automl.search(split, x, *budget, settings.seed, context.folder))
    best, baseline = entries[0], entries[-1]
    card = Card(
        target=str(split.target),
        task=split.task,
        classes=split.classes,
        family=best.family,
        name=best.name,
        encoding=encoding,
        metrics=best.held_out,
        training_rows=int(split.is_train.sum()),
        recipes=scope.sheet.recipes,
    )
    predictor = save_model(context.folder / "model", card, best.fitted)
    box, drivers = sandbox_of(context), list[tuple[str, str, str]]()
    if best.held_out[metric] < baseline.held_out[metric] + MIN_GAIN:
        context.issues.append(
            f"No model does clearly better than a guess: these columns say little of {card.target}."
        )
    elif not by_h2o:
        outputs = partial(leaderboard.outputs_of, best.fitted)
        falls = leaderboard.importances(split, encoding, outputs, settings.seed)
        direction = partial(leaderboard.direction, split, encoding, outputs, card.recipes)
        largest = falls[falls >= 0.001][:SHOWN_DRIVERS].items()
        drivers = [(str(name), f"{fall:.3f}", direction(str(name))) for name, fall in largest]
        notes += [DIRECTION] * bool(drivers)
    logged = None
    if order.log_to_mlflow:
        with open_store(settings.mlflow, Path(settings.outputs)) as store:
            logged = store.log(predictor)
        notes.append(f"Logged to MLflow as the run {logged}.")
    board = pd.DataFrame(
        {"model": e.name, f"cross-validated {metric}": e.cross_validated, **e.held_out}
        for e in entries
    )
    done = (
        f"{'The model' if by_h2o else 'The best model'} of {card.target} is {best.name}: {metric} "
        f"{best.held_out[metric]:.3f} on {(~split.is_train).sum():,} held-out rows, against "
        f"{baseline.held_out[metric]:.3f} for a guess. It was chosen and trained on the other "
        f"{card.training_rows:,}."
    )
    saved = box.save(board, "leaderboard")
    held_out = box.save(held_out_rows(split.y[~split.is_train], best.outputs), "held_out")
    trained = finished(
        slots.having(model=predictor.folder, mlflow_run=logged, held_out=held_out),
        order,
        done,
        tabulated(board),
        table(["leans most on", f"fall in {metric} if shuffled", "direction"], drivers)
        if drivers
        else "",
        notes=notes,
        metrics=best.held_out,
        statistics=tabulated(board),
        files={"table": saved.path, "model": predictor.folder},
    )
    if not order.views:
        return trained
    seen = evaluation_of(context, trained.slots, Evaluation(views=order.views))
    return trained.but(
        finding=f"{trained.finding}\n\n{seen.finding}", files=seen.files | trained.files
    )


def _filter(task: str, sheet: Sheet, target: str) -> tuple[str | None, list[str]]:
    words = re.sub(rf"\b{re.escape(target)}\b|\S*/\S*", "", task, flags=re.I)
    phrase = Phrase.about(words, sheet)
    where = take_filter(phrase, sheet)
    phrase.discard(rf"{PATH}|predict\w*|apply|trained|saved")
    unused(phrase)
    return where, phrase.readings + passed_over(phrase.passed)


def _predict(context: AgentContext, task: str, slots: Slots, order: Prediction) -> Work:
    box, predictor = sandbox_of(context), Predictor(Path(order.model or str(slots.model)))
    card, notes = predictor.card, list[str]()
    if order.rows is None:
        sheet, notes = sheet_for(task, slots)
        notes.append(
            "These are the working table's rows. Any that the model was trained on flatter it."
        )
    else:
        types: dict[str, ColumnType] = {c.column: c.kind for c in card.encoding.codings}
        sources: dict[str, ColumnType] = {"part": "time", "cross": "category"}
        for recipe in card.recipes:
            types |= dict.fromkeys(recipe.columns, sources.get(recipe.kind, "number"))
        types = {n: kind for n, kind in types.items() if n not in (r.name for r in card.recipes)}
        hints = Hints(types=types, missing=tuple(context.settings.missing))
        name = table_name(order.rows)
        with sql.connect(context.folder, context.settings.memory_limit) as db:
            sheet, read = load_sheet(db, order.rows, hints, name, context.folder, None)
        notes += read.warnings
    where, readings = _filter(task, sheet, card.target)
    notes += readings
    if where:
        notes.append(f"Only rows where {where}.")
        sheet = box.derive(f"FROM {DATA} WHERE {where}", sheet)
    if not sheet.rows:
        return no_rows(slots, order, str(where), sheet, notes)
    rows = box.frame(f"FROM {DATA}", sheet)
    told = predictor.predict(rows)
    ids = [column.name for column in sheet.of_type("id")]
    both = pd.concat([rows[ids], told, rows.drop(columns=ids)], axis=1)
    both.columns = unique_names(list(both.columns))[0]
    if len(card.classes) == 2:
        notes.append(f"The probability is that of {card.classes[1]}.")
    answer = box.save(both, "predictions", sheet)
    return finished(
        slots.answered(answer),
        order,
        f"Predicted {card.target} for {counted(len(rows), 'row')} with {card.name}.",
        preview(box, answer),
        notes=notes,
        files={"table": answer.path},
    )
