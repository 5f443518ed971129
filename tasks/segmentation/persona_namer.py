"""PersonaNamer: write personas whose every claim is checked; apply the Clarity Gate."""

from statistics import mean
from typing import Any

from segmentry.skills.errors import listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.outcomes.evaluation import SegmentOutcomes
from segmentry.skills.segmentation.personas.naming import name_key
from segmentry.skills.segmentation.personas.persona import Author, Draft, Persona, Writer
from segmentry.skills.segmentation.personas.topics import quotes_of, word_trait
from segmentry.skills.segmentation.personas.traits import telling_features, trait_of
from segmentry.skills.segmentation.report.outcomes import outcome_phrases
from segmentry.tasks.agent import AgentContext, agent
from segmentry.tasks.decide import Question, decide
from segmentry.tasks.message import Message, Result
from segmentry.tasks.segmentation.clusterer import Clustering
from segmentry.tasks.segmentation.feature_engineer import Features
from segmentry.tasks.segmentation.precedent import precedent_of
from segmentry.tasks.segmentation.user_input import Intent

MIN_CONFIDENCE = 6
ASK = (
    "Write a persona for every segment, in a {tone} tone: a name of two to four words that tells "
    "it from the others, a tagline, a description of two sentences, and its traits, each a listed "
    "feature with its direction. Claim only what the evidence shows. Write no figures: they are "
    "added for you. In 'action', suggest in one sentence what to do about the segment, given the "
    "purpose and what it did."
)
Kept = dict[int, tuple[str, Author]]


class Drafts(Frozen):
    personas: list[Draft]


class Naming(Result):
    personas: dict[int, Persona]
    drafts: list[Draft]
    avg_confidence: float
    not_found: list[str]  # must-haves
    not_understood: list[str] = []  # noqa: RUF012 (some of those)
    corrections: list[str]
    outgrown: list[str] = []  # noqa: RUF012 (warnings of inherited names)

    @property
    def names(self) -> dict[int, str]:
        return {segment: persona.name for segment, persona in self.personas.items()}


@agent("PersonaNamer", "Writing personas")
def name_personas(
    context: AgentContext,
    intent: Intent,
    features: Features,
    clustering: Clustering,
    kept: Kept,
    drafts: list[Draft] | None = None,
    feedback: str = "",
) -> Naming:
    """`kept` names stand, as do the previous run's. With `drafts`, only `kept` ones do, and
    no model is asked."""
    profiles, assigned = clustering.profiles, features.assigned(clustering.fit.assigner)
    wanted = context.settings.tone, intent.must_have_clusters
    writer = clustering.writer(features.plan, features.load(), assigned, *wanted, features.corpus())
    precedent = precedent_of(context.run)
    taken = {name_key(name) for name, _ in kept.values()}
    inherited: Kept = {
        segment: (name, author)
        for segment, (name, author) in precedent.names.items()
        if drafts is None and segment in profiles.keys() - kept and name_key(name) not in taken
    }
    if drafts is None:
        before = precedent.drafts if {*inherited, *kept} == set(profiles) else None
        question = _question(
            context, intent, writer, clustering.outcomes, inherited | kept, feedback
        )
        drafts = decide(
            context, question, None if before is None else Drafts(personas=before)
        ).personas
    drafts = [draft for draft in drafts if draft.segment in profiles]
    personas = writer.write(drafts, inherited | kept)

    confidence = round(mean(persona.confidence for persona in personas.values()), 1)
    issues = writer.warnings + writer.unlabelled(personas)
    if confidence < MIN_CONFIDENCE:
        issues.append(
            f"The segments differ too little to name well: confidence {confidence} of 10."
        )
    failed = confidence < MIN_CONFIDENCE or bool(writer.absent)  # no retry teaches a word
    # After a reviewer's edit, the names that stand are handed in.
    standing = {n: own for n, own in (inherited | kept).items() if own == precedent.names.get(n)}
    outgrown = writer.outgrown(standing)
    corrected = [
        f"{len(writer.corrections)} of the model's claims were repaired or dropped; see the log."
    ]
    vague = [persona.name for persona in personas.values() if persona.confidence < MIN_CONFIDENCE]
    return Naming(
        personas=personas,
        drafts=drafts,
        avg_confidence=confidence,
        not_found=writer.not_found,
        not_understood=list(writer.not_understood),
        corrections=writer.corrections,
        outgrown=outgrown,
        message=Message(
            status="blocked" if failed else "success",
            what_was_done=f"Named {len(personas)} personas, with a mean confidence of {confidence} "
            f"of 10. The Clarity Gate {'failed' if failed else 'passed'}.",
            doubts=f"Little sets {listing(vague)} apart." if vague else "",
            issues=issues + outgrown + corrected * bool(writer.corrections),
            metrics={
                "n_clusters": len(personas),
                "avg_confidence": confidence,
                "gate_passed": not failed,
                "corrections": writer.corrections,
            },
            recommendation="recluster" if failed else "proceed",
        ),
    )


def _question(
    context: AgentContext,
    intent: Intent,
    writer: Writer,
    outcomes: SegmentOutcomes,
    kept: Kept,
    feedback: str,
) -> Question[Drafts]:
    plan = writer.plan

    def check(reply: Drafts) -> None:
        segments = sorted(draft.segment for draft in reply.personas)
        if segments != sorted(writer.profiles) and (segments or not kept):
            raise ValueError(
                f"write exactly one persona for each of the segments {list(writer.profiles)}"
            )
        claimed = {trait.feature for draft in reply.personas for trait in draft.traits}
        if unknown := sorted(claimed - set(plan.by_name)):
            raise ValueError(f"there is no feature {listing(unknown)}")

    segments: dict[int, dict[str, Any]] = {}
    words = {segment: topic.words for segment, topic in writer.topics.items()}
    quotes = quotes_of(writer.corpus, plan, writer.features, writer.segments, words)
    for segment, profile in writer.profiles.items():
        telling = telling_features(profile, plan, writer.forming, most=8)
        traits = [trait_of(f, profile.contrasts[f.name], plan.roles.noun) for f in telling]
        segments[segment] = {
            "share": profile.pct_total,
            "fixed_name": kept[segment][0] if segment in kept else None,
            "is_the_must_have": [wanted for wanted, fit in writer.fits.items() if fit == segment],
            "did": outcome_phrases(outcomes, segment),
            "features": [
                trait.model_dump(include={"feature", "direction", "text"}) for trait in traits
            ],
        }
        if topic := writer.topics.get(segment):
            segments[segment]["words"] = [*map(word_trait, topic.words)]
        if topic and context.settings.share_texts:
            segments[segment]["typical_texts"] = quotes[segment]
    evidence = {
        "entities": plan.roles.noun,
        "purpose": intent.business_purpose,
        "feedback": feedback,
        "segments": segments,
    }
    return Question(ASK.format(tone=context.settings.tone), evidence, Drafts(personas=[]), check)
