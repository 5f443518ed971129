"""A stored run as the fit that it was, so that it can be edited with no data at hand."""

from pydantic import TypeAdapter

from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.evidence.verdict import Verdict
from segmentry.skills.segmentation.fit.description import Description
from segmentry.skills.segmentation.fit.segments import Fit
from segmentry.skills.segmentation.personas.profiles import Profile
from segmentry.skills.segmentation.precedent import Decisions
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.storage.files import read_json


def reliability_of(run: StoredRun, decisions: Decisions) -> dict[str, float]:
    """Up to format 2 it was stored only for the features that were screened."""
    screened = run.summary.selection.reliability
    return dict.fromkeys(run.plan.by_name, 1.0) | screened | decisions.reliability


def description_of(run: StoredRun, decisions: Decisions) -> Description:
    result, finding = run.summary, decisions.choice.finding
    models = read_json(run.folder / "model/solutions.json") if result.solutions else []
    natural, related = decisions.natural_groups, finding and finding.related
    fit = Fit(
        assigner=run.assigner,
        lineage=result.lineage,
        algorithm=result.algorithm,
        algorithm_scores={},
        k_scores=result.k_scores,
        measured_on=decisions.measured_on or dict.fromkeys(run.assigner.forming(), 1.0),
        natural_groups=sum(s.natural for s in result.segments.values())
        if natural is None
        else natural,
        notes=[],
        next_number=decisions.next_number,
        solutions=result.solutions,
        runners_up=[Assigner.model_validate(model) for model in models[1:]],
        alternatives=result.alternatives,
        outcome=decisions.cut_for or (result.outcome.label if result.outcome and related else ""),
    )
    profiles = read_json(run.folder / "cluster_profiles.json")
    return Description(
        fit=fit,
        verdict=Verdict(
            structure=result.structure,
            sentence=result.verdict,
            stability=result.stability,
            segments=result.segments,
        ),
        silhouette=result.silhouette,
        profiles=TypeAdapter(dict[int, Profile]).validate_python(profiles),
        outcomes=result.outcomes,
        explained={name: share for r in result.readings for name, share in r.explained.items()},
    )
