"""PersonaNamer: write personas whose every claim is checked; apply the Clarity Gate."""

from statistics import mean

from segmentry.skills.errors import listing
from segmentry.skills.segmentation.personas.claims import Draft
from segmentry.skills.segmentation.personas.facts import Facts
from segmentry.skills.segmentation.personas.naming import name_key
from segmentry.skills.segmentation.personas.persona import Author, Persona
from segmentry.skills.segmentation.report.outcomes import measures_by_name
from segmentry.tasks.agent import AgentContext, agent
from segmentry.tasks.message import Message, Result
from segmentry.tasks.segmentation.clusterer import Clustering
from segmentry.tasks.segmentation.feature_engineer import Features
from segmentry.tasks.segmentation.precedent import precedent_of
from segmentry.tasks.segmentation.user_input import Intent
from segmentry.tasks.segmentation.wording import PersonaDrafter

MIN_CONFIDENCE = 6
Kept = dict[int, tuple[str, Author]]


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
    facts, names = Facts(writer, measures_by_name(clustering.outcomes)), inherited | kept
    if drafts is None and names.keys() == profiles.keys() and precedent.drafts is not None:
        context.decided_by.append("previous run")
        drafts = precedent.drafts
    elif drafts is None:
        fixed = {segment: name for segment, (name, _) in names.items()}
        asked = {"purpose": intent.business_purpose, "feedback": feedback}
        drafts = PersonaDrafter(context, facts, fixed, asked, writer.corrections).drafts()
    drafts = [draft for draft in drafts if draft.segment in profiles]
    personas = writer.write([_borne_out(facts, draft) for draft in drafts], names)

    confidence = round(mean(persona.confidence for persona in personas.values()), 1)
    issues = writer.warnings + writer.unlabelled(personas)
    if confidence < MIN_CONFIDENCE:
        issues.append(
            f"The segments differ too little to name well: confidence {confidence} of 10."
        )
    failed = confidence < MIN_CONFIDENCE or bool(writer.absent)  # no retry teaches a word
    # After a reviewer's edit, the names that stand are handed in.
    standing = {n: own for n, own in names.items() if own == precedent.names.get(n)}
    checked = {
        draft.segment: facts.objection(draft, draft.name)
        for draft in precedent.drafts or ()
        if standing.get(draft.segment) == (draft.name, "model")
    }
    outgrown = writer.outgrown(standing, checked)
    corrected = [
        f"{len(writer.corrections)} of the model's texts were repaired or dropped; see the log."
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


def _borne_out(facts: Facts, draft: Draft) -> Draft:
    refused = dict(facts.refusals(draft))
    for text, why in refused.items():
        facts.writer.corrections.append(f"Segment {draft.segment}: dropped {text!r}: {why}.")
    return draft.reworded(dict.fromkeys(refused, ""))
