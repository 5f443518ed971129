"""registry: the MLflow store's runs, artifacts, registered models and aliases, and its UI."""

import re
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import Field

from segmentry.skills.display.markdown import code
from segmentry.skills.errors import InputError, NotUnderstood, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.team.analysis.display import preview
from segmentry.skills.team.prediction.predictor import Predictor
from segmentry.skills.team.prediction.tracking import Store, open_store, ui_is_up
from segmentry.skills.team.requests.comparisons import OP, sign_of
from segmentry.skills.team.requests.routes import parts_of
from segmentry.skills.words import counted, vocabulary
from segmentry.tasks.agent import agent
from segmentry.tasks.supervision.work import (
    AgentContext,
    Slots,
    Step,
    Work,
    finished,
    operation_for,
)
from segmentry.tasks.team.rows import sandbox_of

Action = Literal["ui", "alias", "register", "log", "artifacts", "models", "runs", "experiments"]
CUES: dict[Action, str] = {
    "ui": r"\b(ui|dashboard)\b|\bmlflow (server )?(is )?(up|running)",
    "alias": r"^(?!wh|does|is |show|list).*\b"
    r"(promote|move|point|set|make|assign|mark|tag|put|push|deploy)\b"
    r".*\b(alias|champion|challenger|production|staging)\b",
    "register": r"\bregister\b",
    "log": r"\b(log|track|save)\b",
    "artifacts": r"\bartifacts?\b",
    "models": r"\bregist(ered|ry)\b|\balias|\bversions\b|\bchampion\b",
    "runs": r"\bruns?\b|\bbest\b",
    "experiments": r"\bexperiments?\b",
}
CHANGES: tuple[Action, ...] = ("alias", "register", "log")
_METRIC = r"roc[ _]auc|auc|accuracy|f1(?:[ _]macro)?|r2|rmse|mae|\w+_\w+"
_BOUND = rf"\b({_METRIC})(?: is| of)? ?({OP}) ?(-?[\d.]*\d)"
_LAST_MODEL = r"\b(it|this|that)\b|\b(the|my|our)( best| last| new| trained)? model\b"
_NAME = r"['\"`]?(\w[\w.-]*\w|\w)['\"`]?"
_NOT_NAMES = vocabulary(
    "the it this that to as of in on a best latest last my our for from version with model mlflow"
)


class Errand(Frozen):
    action: Action
    run: str | None = Field(default=None, description="A run's id. Default: the last model's run.")
    best_by: str | None = Field(
        default=None, description="A metric, to order runs or to choose the best."
    )
    search: str = Field(default="", description="A filter such as metrics.roc_auc > 0.8.")
    experiment: str | None = None
    model: str | None = Field(default=None, description="A registered model's name.")
    alias: str | None = None
    version: int | None = Field(default=None, description="Default: the newest.")
    last_model: bool = Field(default=False, description="The alias is for the last model trained.")


@agent("registry", "Asking MLflow")
def keep(context: AgentContext, step: Step, slots: Slots) -> Work:
    settings = context.settings

    def check(errand: Errand) -> None:
        parts = parts_of(settings.request or "")
        asked = any(re.search(CUES[change], part, re.I) for change in CHANGES for part in parts)
        if errand.action in CHANGES and not asked:
            raise InputError("The request does not ask for a change to the MLflow store.")

    ask = "What is asked of MLflow?"
    errand = operation_for(context, step, Errand, lambda: _by_rule(step.task), ask, {}, check)
    check(errand)
    if errand.action == "ui":
        if ui_is_up(settings.mlflow_ui):
            return finished(slots, errand, f"MLflow's UI is up at {settings.mlflow_ui}.")
        store_uri = settings.mlflow or f"sqlite:///{Path(settings.outputs) / 'mlflow.db'}"
        start = code(f"mlflow ui --backend-store-uri {store_uri}", "sh")
        done = f"MLflow's UI does not answer at {settings.mlflow_ui}. This starts it:"
        return finished(slots, errand, done, start)
    with open_store(settings.mlflow, Path(settings.outputs)) as store:
        if errand.action == "alias" and errand.last_model and slots.model:
            run = slots.mlflow_run or store.log(Predictor(slots.model))
            return finished(slots.having(mlflow_run=run), errand, _promote(store, errand, run))
        if errand.action == "alias":
            return finished(slots, errand, _move_alias(store, errand))
        if errand.action in ("experiments", "models", "runs"):
            return _listed(context, slots, errand, _listing(store, errand))
        has_run = slots.mlflow_run or errand.run or errand.best_by
        if slots.model and not has_run and errand.action != "artifacts":
            slots = slots.having(mlflow_run=store.log(Predictor(slots.model)))
        elif errand.action == "log" and not slots.mlflow_run:
            raise InputError("There is no model to log. Train one first, in the same --thread.")
        run = _run_meant(store, errand, slots)
        if errand.action == "log":
            return finished(slots, errand, f"The model is logged as the run {run}.")
        if errand.action == "register":
            name = errand.model or store.client.get_run(run).data.params.get("target", "model")
            done = f"Registered the run {run} as version {store.register(run, name)} of {name}."
            return finished(slots, errand, done)
        files = pd.DataFrame(store.files(run), columns=["file", "bytes"])
        work = _listed(context, slots, errand, files)
        if files.empty:
            return work
        return work.but(
            files=work.files | {"fetched": store.fetch(run, context.folder / "fetched")}
        )


def _by_rule(task: str) -> Errand:
    def word(*patterns: str) -> str | None:
        found = (m[1] for pattern in patterns for m in re.finditer(f"(?={pattern})", task, re.I))
        return next((name for name in found if name.lower() not in _NOT_NAMES), None)

    action = next((action for action, cue in CUES.items() if re.search(cue, task, re.I)), None)
    if action is None or re.search(r"\b(delete|remove|rename|archive)\b", task, re.I):
        raise NotUnderstood(
            f"The registry lists, searches, fetches, registers and moves aliases; {task!r} is none "
            "of these."
        )
    bounds = re.findall(_BOUND, task, re.I)
    metric = word(rf"\b({_METRIC})\b") if action == "runs" else word(rf"\bby ({_METRIC})\b")
    rest = re.sub(rf"{_BOUND}|\b(last|top|latest) \d+ runs", "", task, flags=re.I)
    unread = re.search(rf"\b(where|{OP}|failed|yesterday|today|week|month)\b", rest, re.I)
    if action == "runs" and unread:
        raise NotUnderstood(
            "The rules filter runs only by a metric, as in: runs with roc_auc above 0.8."
        )
    version = word(r"\b(?:version |v)(\d+)\b")
    best_by = _metric(metric) if metric else None
    names_a_model = action == "register" and re.search(r"best model", task, re.I)
    if not metric and re.search(r"\bbest\b", task, re.I) and not names_a_model:
        best_by = ""  # by whichever main metric the runs have
    tests = (f"metrics.`{_metric(m)}` {sign_of(op)} {value}" for m, op, value in bounds)
    model = word(
        rf"\b(?:as|name|called|named) (?!champion|challenger|production|staging){_NAME}",
        rf"\bmodel {_NAME}",
        rf"\b(?:of|for|on) {_NAME}",
        rf"(?<![\w-]){_NAME} (?:version|v\d)",
    )
    usual_alias = r"\b(champion|challenger|production|staging)\b"
    return Errand(
        action=action,
        run=word(r"\b([0-9a-f]{32})\b", r"\brun (?:id )?(\w*\d\w*)"),
        best_by=best_by,
        search=" AND ".join(tests),
        experiment=word(rf"\bthe {_NAME} experiment", rf"\bexperiment (?:called |named )?{_NAME}"),
        model=model if action in ("register", "alias") else None,
        alias=word(usual_alias, rf"\balias {_NAME}", rf"\b{_NAME} alias"),
        version=int(version) if version else None,
        last_model=not version and bool(re.search(_LAST_MODEL, task, re.I)),
    )


def _metric(said: str) -> str:
    name = said.lower().replace(" ", "_")
    return {"auc": "roc_auc", "f1": "f1_macro"}.get(name, name)


def _listing(store: Store, errand: Errand) -> pd.DataFrame:
    if errand.action != "runs":
        return store.experiments() if errand.action == "experiments" else store.versions()
    runs = store.runs(errand.experiment, errand.search, errand.best_by or None)
    if errand.best_by != "" or runs.empty:
        return runs
    metrics = [metric for metric in ("roc_auc", "r2") if metric in runs]
    if len(metrics) != 1:
        raise InputError(f"Say by which metric a run is best: {listing(runs.columns[3:])}.")
    return store.runs(errand.experiment, errand.search, metrics[0])


def _listed(context: AgentContext, slots: Slots, errand: Errand, rows: pd.DataFrame) -> Work:
    noun = {"models": "registered version"}.get(errand.action, errand.action.removesuffix("s"))
    if rows.empty:
        hint = "Train a model and add 'and log it to MLflow', loosen the search, or check --mlflow."
        return finished(slots, errand, f"MLflow has no such {noun}.", notes=[hint], empty=True)
    box = sandbox_of(context)
    sheet, done = box.save(rows, errand.action), f"Found {counted(len(rows), noun)}."
    return finished(slots, errand, done, preview(box, sheet), files={"table": sheet.path})


def _run_meant(store: Store, errand: Errand, slots: Slots) -> str:
    if slots.mlflow_run and not errand.run and errand.best_by is None:
        return slots.mlflow_run
    runs = _listing(store, errand.but(action="runs"))
    fitting = [run for run in runs.get("run", []) if run.startswith(errand.run or "")]
    if not fitting and len(errand.run or "") != 32:
        raise InputError("MLflow has no such run. 'List the runs' shows them.")
    return str(fitting[0] if fitting else errand.run)


def _promote(store: Store, errand: Errand, run: str) -> str:
    """An alias belongs to a registered version, so the run is registered if it has none."""
    versions = store.versions()
    own = versions[(versions.run == run) & (versions.model == (errand.model or versions.model))]
    if own.empty:
        name = errand.model or store.client.get_run(run).data.params.get("target", "model")
        version = int(store.register(run, name))
    else:
        name, version = own.model.iloc[-1], int(own.version.iloc[-1])
    registered = f"Registered the run {run} as version {version} of {name}. " * own.empty
    return registered + _move_alias(store, errand.but(model=name, version=version))


def _move_alias(store: Store, errand: Errand) -> str:
    names = store.names()
    name = errand.model or (names[0] if len(names) == 1 else None)
    if name not in names or errand.alias is None:
        raise InputError(
            "Name an alias and a registered model, as in: point the champion alias of churn to "
            f"version 2. The models: {listing(names) or 'none yet'}."
        )
    versions = store.versions()
    version = errand.version or int(versions[versions.model == name].version.max())
    before = store.move_alias(str(name), errand.alias, version)
    earlier = f"; it was on {before}" if before else ""
    return f"The alias {errand.alias} of {name} is on version {version}{earlier}."
