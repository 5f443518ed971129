"""FeatureSelector: score the features, apply the gates, and choose what the purpose calls for."""

from pydantic import Field

from segmentry.skills.errors import InputError, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.features import focus
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.select import MIN_FEATURES, Screening, screen
from segmentry.skills.words import joined
from segmentry.tasks.agent import Desk, agent
from segmentry.tasks.decide import Question, decide
from segmentry.tasks.message import Message, Result
from segmentry.tasks.segmentation.feature_engineer import ENOUGH_FEATURES, Features
from segmentry.tasks.segmentation.precedent import Choice, previous_decisions, unchanged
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


class Selection(Result):
    choice: Choice
    screening: Screening
    reasoning: str


@agent("FeatureSelector", "Selecting features")
def select_features(
    desk: Desk,
    intent: Intent,
    features: Features,
    readme: str,
    vif_threshold: float,
    feature_focus: str,
) -> Selection:
    ruled_out = focus.ruled_out(f"{intent.constraints}. {feature_focus}", features.plan)
    plan = features.plan.describing(ruled_out)
    table = features.load()
    if not any(table[feature.name].nunique() > 1 for feature in plan.forming):
        raise InputError(
            f"Without {listing(ruled_out)}, nothing is left to form segments. Leave out less."
        )
    screening = screen(plan, table, features.reliability, vif_threshold, desk.settings.seed)

    wish = f"{intent.business_purpose}. {intent.constraints}"
    asked = focus.focus_of(feature_focus, plan, screening.kept) or focus.focus_of(
        wish, plan, screening.kept
    )
    question = _question(intent, plan, screening, readme, feature_focus)
    before = _previous_choice(desk, plan, feature_focus)
    preference = decide(desk, question, question.rule if before else None)
    dropped = before.dropped if before else preference.drop
    kept = [name for name in screening.kept if name not in dropped]
    asked = focus.features_of_views(preference.views, plan, kept) or asked
    cut_on = (
        before.focus
        if before
        else asked or focus.default_focus(plan, kept, intent.must_have_clusters)
    )
    choice = Choice(
        searched=kept,
        focus=[name for name in cut_on if name not in dropped and table[name].nunique() > 1]
        or kept,
        has_purpose=before.has_purpose if before else bool(asked),
        dropped=dropped,
    )

    views = list(dict.fromkeys(plan.by_name[name].view for name in choice.focus))
    few = len(plan.features) < ENOUGH_FEATURES or len(screening.kept) < MIN_FEATURES
    blocked = few and features.can_build_more
    doubts = [f"Only {len(choice.searched)} features carry information." * few]
    if intent.business_purpose and not choice.has_purpose:
        doubts.append(
            "The purpose names nothing that the rules know, so a continuum is cut by default."
        )
    unread = intent.constraints and not (ruled_out or asked or "model" in desk.decided_by)
    return Selection(
        choice=choice,
        screening=screening,
        reasoning=preference.reasoning,
        message=Message(
            status="blocked" if blocked else "warning" if few else "success",
            what_was_done=f"Kept {len(choice.searched)} of {len(plan.forming)} features. If there "
            f"are no natural groups, the cut will follow {joined(views)}.",
            what_was_not_done=f"As asked, these do not form segments: {listing(ruled_out)}."
            if ruled_out
            else "",
            doubts=" ".join(filter(None, doubts)),
            issues=["The constraints name no column or view, and were not applied."]
            if unread
            else [],
            metrics={
                "n_input": len(plan.forming),
                "n_removed_as_noise": len(screening.removed_as_noise),
                "n_removed_by_correlation": len(screening.removed_by_correlation),
                "n_removed_by_vif": len(screening.removed_by_vif),
                "n_after_vif": len(screening.kept),
                "n_selected": len(choice.searched),
                "max_vif": max(screening.vif_table.values()),
            },
            recommendation="retry" if blocked else "proceed",
        ),
    )


def _question(
    intent: Intent, plan: Plan, screening: Screening, readme: str, hint: str
) -> Question[Preference]:
    by_view: dict[str, dict[str, dict[str, float]]] = {}
    for name in screening.kept:
        by_view.setdefault(plan.by_name[name].view, {})[name] = {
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


def _previous_choice(desk: Desk, plan: Plan, feature_focus: str) -> Choice | None:
    """Last time's focus stands, so that borders move with the data and not with a close call."""
    decisions = previous_decisions(desk.run)
    if decisions is None or decisions.parameters.feature_focus != feature_focus:
        return None
    same = unchanged(desk.run, "purpose", "constraints", "must_have", "describe_only", "exclude")
    still_built = {feature.name for feature in plan.forming} >= set(decisions.choice.focus)
    return decisions.choice if same and still_built else None
