"""Call the agents up to the clusterer directly, with no Prefect server and no retries."""

from dataclasses import dataclass
from inspect import unwrap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from segmentry.skills.segmentation.clustering.verdict import Verdict
from segmentry.tasks.agent import Desk, Run
from segmentry.tasks.segmentation.clusterer import Fit, cluster_entities
from segmentry.tasks.segmentation.dataset_examiner import examine_dataset
from segmentry.tasks.segmentation.feature_engineer import engineer_features
from segmentry.tasks.segmentation.feature_selector import select_features
from segmentry.tasks.segmentation.parameters import Parameters
from segmentry.tasks.segmentation.user_input import collect_intent
from segmentry.tasks.settings import Settings
from segmentry.tasks.workspace import Workspace


@dataclass(frozen=True)
class Outcome:
    assigned: pd.DataFrame
    verdict: Verdict
    fit: Fit

    @property
    def segments(self) -> pd.Series:
        return self.assigned.segment


def find_segments(data: pd.DataFrame, **options: Any) -> Outcome:
    with TemporaryDirectory() as scratch, threadpool_limits(1):
        folder = Path(scratch)
        data.to_parquet(folder / "data.parquet", index=False)
        settings = Settings.parse({"data": folder / "data.parquet", **options})
        desk = Desk(
            Run(settings=settings, workspace=Workspace(folder=folder), fingerprint=""), "", folder
        )
        intent = unwrap(collect_intent)(desk)
        features = unwrap(engineer_features)(
            desk, intent, unwrap(examine_dataset)(desk, intent), False
        )
        choice = unwrap(select_features)(
            desk, intent, features, "", settings.vif_threshold, ""
        ).choice
        clustering = unwrap(cluster_entities)(desk, features, choice, Parameters.of(settings))
        return Outcome(
            clustering.fit.assigner.assign(features.load()), clustering.verdict, clustering.fit
        )
