"""H2O AutoML as an engine. It gets the same encoded rows and the same split as the others."""

import contextlib
import io
import os
import secrets
import shutil
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError, require_extra
from segmentry.skills.team.prediction.encoding import Split
from segmentry.skills.team.prediction.leaderboard import FOLDS, Entry, measure

TARGET = "target"


def require_h2o() -> None:
    require_extra("h2o", "H2O AutoML", "h2o")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        raise InputError("H2O runs on Java, which was not found. Install a Java 17 runtime.")


def search(
    split: Split, x: np.ndarray, seconds: int, models: int | None, seed: int, folder: Path
) -> Entry:
    """Return H2O's leader, saved in `folder` in binary form: MOJO export is a paid feature."""
    with _cluster() as h2o:
        from h2o.automl import H2OAutoML

        train = _frame(x[split.is_train]).assign(**{TARGET: split.y[split.is_train]})
        frame, fold = h2o.H2OFrame(train), {}
        if split.classes:
            frame[TARGET] = frame[TARGET].asfactor()
        if len(set(split.groups)) < len(split.groups):
            folds = split.groups[split.is_train] % FOLDS
            frame["fold"] = h2o.H2OFrame(pd.DataFrame({"fold": folds}))
            fold = {"fold_column": "fold"}
        # Deep learning is not repeatable, and an ensemble is many files.
        engine = H2OAutoML(
            max_runtime_secs=seconds,
            max_models=models,
            nfolds=-1 if fold else FOLDS,
            seed=seed,
            exclude_algos=["DeepLearning", "StackedEnsemble"],
        )
        engine.train(y=TARGET, training_frame=frame, **fold)
        if engine.leader is None:
            raise InputError(f"H2O finished no model in {seconds} s. Raise --automl-seconds.")
        held_out = _outputs(h2o, engine.leader, x[~split.is_train], len(split.classes))
        name = f"H2O {engine.leader.algo}, best of {engine.leaderboard.nrows}"
        saved = Path(h2o.save_model(engine.leader, str(folder), filename=f"h2o-{h2o.__version__}"))
    return Entry(name, "h2o", saved, None, measure(split.y[~split.is_train], held_out), held_out)


def saved_outputs(folder: Path, x: np.ndarray, classes: int) -> np.ndarray:
    (saved,) = folder.glob("h2o-*")
    with _cluster() as h2o:
        if (version := saved.name.removeprefix("h2o-")) != h2o.__version__:
            raise InputError(
                f"Only the H2O that trained a model opens it: pip install h2o=={version}"
            )
        return _outputs(h2o, h2o.load_model(str(saved.absolute())), x, classes)


def _frame(x: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(x).add_prefix("x")


def _outputs(h2o: Any, model: Any, x: np.ndarray, classes: int) -> np.ndarray:
    told = model.predict(h2o.H2OFrame(_frame(x))).as_data_frame()
    return told[[f"p{n}" for n in range(classes)] or ["predict"]].to_numpy(float)


@contextlib.contextmanager
def _cluster() -> Iterator[Any]:
    """A server of our own on loopback. `h2o.init` would join any that is running, and end it."""
    require_h2o()
    os.environ.setdefault("DO_NOT_TRACK", "1")
    import h2o
    from h2o.backend import H2OLocalServer

    with (
        TemporaryDirectory() as scratch,
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        name = f"segmentry-{secrets.token_hex(4)}"
        server = H2OLocalServer.start(
            name=name, ice_root=scratch, verbose=False, enable_assertions=False
        )
        try:
            h2o.connect(server=server, verbose=False)
            h2o.no_progress()
            yield h2o
        finally:
            if h2o.connection():
                h2o.connection().close()
            server.shutdown()
