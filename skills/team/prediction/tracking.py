"""An MLflow store: log models, search runs, fetch artifacts, register models and move aliases."""

import logging
import os
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from segmentry.skills.errors import InputError, nearest, require_extra
from segmentry.skills.team.prediction.predictor import Predictor
from segmentry.skills.urls import scrubbed, unlocked

EXPERIMENT, MODEL = "segmentry", "model"
LOWER_IS_BETTER = ("rmse", "mae", "mse", "loss", "log_loss", "error")


def _every(search: Callable[..., Any], *given: object, **named: object) -> list[Any]:
    """MLflow answers a search a page at a time."""
    page = search(*given, **named)
    found = list(page)
    while page.token:
        found += (page := search(*given, **named, page_token=page.token))
    return found


@dataclass(frozen=True)
class Store:
    client: Any
    artifacts: Path | None  # where a new experiment keeps its files; None leaves it to a server

    def log(self, model: Predictor) -> str:
        """Return the new run's id."""
        import mlflow.pyfunc

        card, client = model.card, self.client
        experiment = client.get_experiment_by_name(EXPERIMENT)
        place = self.artifacts.absolute().as_uri() if self.artifacts else None
        number = (
            experiment.experiment_id if experiment else client.create_experiment(EXPERIMENT, place)
        )
        run = client.create_run(number, run_name=f"{card.target}: {card.name}").info.run_id
        for name in ("target", "task", "name", "training_rows"):
            client.log_param(run, "model" if name == "name" else name, getattr(card, name))
        for name, value in card.metrics.items():
            client.log_metric(run, name, value)
        with TemporaryDirectory() as scratch:
            saved = Path(scratch) / MODEL
            # No requirement names Segmentry: pip would look for it on PyPI.
            mlflow.pyfunc.save_model(
                saved,
                loader_module="segmentry.skills.models.predictor",
                data_path=str(model.folder),
                pip_requirements=[],
            )
            client.log_artifacts(run, str(saved), MODEL)
        client.set_terminated(run)
        return str(run)

    def experiments(self) -> pd.DataFrame:
        rows = []
        for one in _every(self.client.search_experiments):
            runs = _every(self.client.search_runs, [one.experiment_id])
            rows.append((one.name, one.experiment_id, len(runs)))
        return pd.DataFrame(rows, columns=["experiment", "id", "runs"])

    def runs(
        self, experiment: str | None = None, search: str = "", best_by: str | None = None
    ) -> pd.DataFrame:
        """Newest first, or best first. `search` is in MLflow's own filter language."""
        known = {e.name: e.experiment_id for e in _every(self.client.search_experiments)}
        if experiment and experiment not in known:
            raise InputError(
                f"MLflow has no experiment {experiment!r}. {nearest(experiment, list(known))}"
            )
        ids = [known[experiment]] if experiment else list(known.values())
        direction = "ASC" if best_by in LOWER_IS_BETTER else "DESC"
        order = [f"metrics.`{best_by}` {direction}"] if best_by else None
        found = _every(self.client.search_runs, ids, search, order_by=order)
        return pd.DataFrame(
            {
                "run": run.info.run_id,
                "name": run.info.run_name,
                "started": pd.Timestamp(run.info.start_time, unit="ms").floor("s"),
            }
            | dict(sorted(run.data.metrics.items()))
            for run in found
            if not best_by or best_by in run.data.metrics
        )

    def files(self, run: str, folder: str | None = None) -> Iterator[tuple[str, int]]:
        for item in self.client.list_artifacts(run, folder):
            yield from self.files(run, item.path) if item.is_dir else [(item.path, item.file_size)]

    def fetch(self, run: str, folder: Path) -> Path:
        folder.mkdir()
        self.client.download_artifacts(run, "", str(folder))
        return folder

    def register(self, run: str, name: str) -> str:
        """Return the new version's number."""
        if not self.client.list_artifacts(run, MODEL):
            raise InputError(f"The run {run} holds no model. Train one, and log it to MLflow.")
        if name not in self.names():
            self.client.create_registered_model(name)
        source = f"{self.client.get_run(run).info.artifact_uri}/{MODEL}"
        return str(self.client.create_model_version(name, source, run).version)

    def names(self) -> list[str]:
        return [model.name for model in _every(self.client.search_registered_models)]

    def versions(self) -> pd.DataFrame:
        aliases = {name: self.client.get_registered_model(name).aliases for name in self.names()}
        rows = []
        for v in _every(self.client.search_model_versions):
            own = (alias for alias, n in aliases[v.name].items() if str(n) == str(v.version))
            rows.append((v.name, int(v.version), ", ".join(own), v.run_id))
        return pd.DataFrame(sorted(rows), columns=["model", "version", "aliases", "run"])

    def move_alias(self, name: str, alias: str, version: int) -> str | None:
        """Return the version that had the alias before."""
        before = self.client.get_registered_model(name).aliases.get(alias)
        self.client.set_registered_model_alias(name, alias, str(version))
        return None if before is None else str(before)


@contextmanager
def open_store(uri: str | None, home: Path) -> Iterator[Store]:
    """The store at `uri`, else at MLFLOW_TRACKING_URI, else a SQLite file in `home`."""
    require_extra("team", "MLflow", "mlflow")
    for name, value in {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    }.items():
        os.environ.setdefault(name, value)
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI")
    if uri is None:
        home.mkdir(parents=True, exist_ok=True)
        uri = f"sqlite:///{home.absolute() / 'mlflow.db'}"
    beside = (
        Path(uri.removeprefix("sqlite:///")).parent / "mlartifacts"
        if uri.startswith("sqlite")
        else None
    )
    with unlocked(uri) as whole:
        try:
            yield Store(mlflow.MlflowClient(whole, whole), beside)
        except mlflow.MlflowException as error:
            cause = scrubbed(str(error.message), whole).splitlines()[0][:300].rstrip(".")
            raise InputError(f"MLflow refused: {cause}. Check the names, and --mlflow.") from None


def ui_is_up(address: str) -> bool:
    if not address.startswith(("http://", "https://")):
        raise InputError(
            f"--mlflow-ui {address!r} is not an address such as http://127.0.0.1:5000."
        )
    try:
        with urllib.request.urlopen(f"{address.rstrip('/')}/health", timeout=5) as reply:
            return bool(reply.read(16).strip() == b"OK")
    except (OSError, ValueError):
        return False
