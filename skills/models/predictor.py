"""MLflow's way into a logged model. Logged models hold this module's name, so it never moves."""

from pathlib import Path

from segmentry.skills.team.prediction.predictor import Predictor


def _load_pyfunc(path: str) -> Predictor:
    return Predictor(Path(path))
