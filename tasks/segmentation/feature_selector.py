"""FeatureSelector: score the features, apply the gates, and choose what the purpose calls for."""

from pydantic import Field

from segmentry.skills.errors import listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.select import Choice, Screening
from segmentry.skills.segmentation.fit.selection import Selector
from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.segmentation.outcomes.history import PAST
from segmentry.skills.segmentation.personas.facts import is_shareable
from segmentry.skills.words import joined
from segmentry.tasks.agent import AgentContext, agent
from segmentry.tasks.decide import Question, decide
from segmentry.tasks.message import Message, Result
from segmentry.tasks.segmentation.feature_engineer import Features
from segmentry.tasks.segmentation.precedent import precedent_of
from segmentry.tasks.segmentation.user_input import Intent

ASK = (
    "Natural groups will be looked for in every view. If there are none, the entities will be cut "
    "on the views that you list in 'views': choose those that serve the purpose and the focus, or "
    "none for the default. List in 'drop' any features that the constraints rule out."
)


class Preference(Frozen):
    views: list[str] = Field(max_length=20)
    drop: list[str] = Field(max_length=80)
    reasoning: str = Field(max_length=600)


class FeatureSelection(Result):
    choice: Choice
    screening: Screening
    reasoning: str


@agent("FeatureSelector", "Selecting features")
def select_features(
    context: AgentContext,
    intent: Intent,
    features: Features,
    goal: Goal,
    readme: str,
    vif_threshold: float,
    feature_focus: str,
) -> FeatureSelection:
    table, precedent = features.load(), precedent_of(context.run)
    selector = Selector(
        features.plan,
        table,
        features.reliability,
        goal,
        vif_threshold,
        feature_focus,
        precedent,
        features.period(PAST),
    )
    plan, screening, ruled_out = selector.plan, selector.screening, selector.left_out
    shown = [name for name in screening.kept if is_shareable(plan.by_name[name], table)]
    question = _question(intent, plan, screening, shown, readme, feature_focus)
    preference = question.rule
    wanted = intent.business_purpose or intent.constraints or intent.must_have_clusters
    if selector.before or (shown and (wanted or feature_focus)):  # else there is nothing to judge
        preference = decide(context, question, question.rule if selector.before else None)
    choice = selector.choice(preference.views, preference.drop)

    views = list(dict.fromkeys(plan.by_name[name].view for name in choice.focus))
    how = f"If there are no natural groups, the cut will follow {joined(views)}."
    if selector.has_target:
        how = "They are those that tell most of the outcome."
    few = selector.too_few
    blocked = few and features.can_build_more
    doubts = [f"Only {len(choice.searched)} features carry information." * few]
    return FeatureSelection(
        choice=choice,
        screening=screening,
        reasoning=preference.reasoning,
        message=Message(
            status="blocked" if blocked else "warning" if few else "success",
            what_was_done=f"Kept {len(choice.searched)} of {len(plan.forming)} features. {how}",
            what_was_not_done=f"As asked, these do not form segments: {listing(ruled_out)}."
            if ruled_out
            else "",
            doubts=" ".join(filter(None, doubts)),
            metrics={
                "n_input": len(plan.forming),
                "n_removed_as_noise": len(screening.removed_as_noise),
                "n_removed_by_correlation": len(screening.removed_by_correlation),
                "n_removed_by_vif": len(screening.removed_by_vif),
                "n_after_vif": len(screening.kept),
                "n_selected": len(choice.searched),
                "max_vif": max(screening.vif_table.values(), default=1),
            },
            recommendation="retry" if blocked else "proceed",
        ),
    )


def _question(
    intent: Intent, plan: Plan, screening: Screening, shown: list[str], readme: str, hint: str
) -> Question[Preference]:
    by_view: dict[str, dict[str, dict[str, float | str]]] = {}
    for name in shown:
        by_view.setdefault(plan.by_name[name].view, {})[name] = {
            "label": plan.by_name[name].label,
            "reliability": screening.reliability[name],
            "pca": screening.pca_scores[name],
            "autoencoder": screening.ae_scores[name],
        }

    def check(reply: Preference) -> None:
        if unknown := [view for view in reply.views if view not in by_view]:
            raise ValueError(f"there is no view {listing(unknown)}; the views are {list(by_view)}")
        if unknown := [name for name in reply.drop if name not in screening.kept]:
            raise ValueError(f"there is no feature {listing(unknown)}")
        if len(set(reply.drop)) > len(screening.kept) / 2:
            raise ValueError("drop at most half of the features")

    evidence = {
        "intent": intent.model_dump(exclude={"message"}),
        "readme": readme,
        "focus": hint,
        "views": by_view,
    }
    rule = Preference(views=[], drop=[], reasoning="Reliable features that pass the gates.")
    return Question(ASK, evidence, rule, check)
