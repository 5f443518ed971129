"""What the orchestrator may change from one attempt to the next."""

from typing import Literal

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.clustering.choices import Algorithm
from segmentry.tasks.settings import Settings

Stage = Literal["FeatureEngineer", "FeatureSelector", "Clusterer"]


class Parameters(Frozen):
    more_features: bool = False
    vif_threshold: float
    feature_focus: str = ""
    algorithm: Algorithm | None
    k_range: list[int]
    k: int | None  # only the user or a reviewer sets it
    min_silhouette: float

    @classmethod
    def of(cls, settings: Settings) -> "Parameters":
        return cls(**settings.model_dump(include=set(cls.model_fields)))

    def but(self, **changes: object) -> "Parameters":
        return Parameters.model_validate(self.model_dump() | changes)

    def for_clusterer(self) -> "Parameters":
        """Blank out what acts on earlier stages: only the features that they gave matter."""
        return self.but(more_features=False, vif_threshold=0, feature_focus="")

    def first_stage_after(self, earlier: "Parameters") -> Stage:
        """The earliest stage whose inputs differ from what they were."""
        if self.more_features != earlier.more_features:
            return "FeatureEngineer"
        if (self.vif_threshold, self.feature_focus) != (
            earlier.vif_threshold,
            earlier.feature_focus,
        ):
            return "FeatureSelector"
        return "Clusterer"
