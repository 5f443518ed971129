"""PersonaNamer's questions to a model: write; read the claims back; repair what was refused.

The reader sees the texts and the list of evidence, but no figure and no segment. So it can only
say what a text claims, and code says whether that is true.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from pydantic import Field

from segmentry.skills.errors import listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.personas.claims import Claim, Draft, sentences
from segmentry.skills.segmentation.personas.facts import SIZE, Facts
from segmentry.skills.segmentation.personas.topics import quotes_of, word_trait
from segmentry.tasks.agent import AgentContext
from segmentry.tasks.decide import propose

Item = TypeVar("Item")
SEGMENTS_AT_ONCE, TEXTS_AT_ONCE = 10, 30  # the reply about so many fits any provider's cap
CITE = (
    "For each text, cite in 'evidence' the keys that bear it out, or the words that they write. "
    "'typical' is the median. Under 'is', high and low hold for most members; higher and lower "
    "only on average. Claim nothing else: no motive, cause or kind of person that the evidence "
    "does not show. Write no digits: the figures are added for you."
)
WRITE = (
    "Write a persona for every segment, in the tone '{tone}': a name of two to four words that "
    "tells it from the others and serves the purpose, a tagline, and a description of two "
    "sentences. In "
    "'action', suggest in one sentence what to do about the segment. " + CITE
)
REPAIR = "The data does not bear these texts out. Reword each, at about the same length. " + CITE
READ = (
    "Each text describes one segment of the entities, and may be its name. List every claim that "
    "it makes or implies about them, true or not, word by word. For each, give in 'evidence' the "
    "keys of the one to three features that measure just that, the most direct first. If none "
    "does, as for a motive, a cause, a feeling or a future that no outcome measures, leave "
    "'evidence' empty, with any 'says'. In 'says': high or low, if it is said of the members "
    "themselves; higher or lower, if only on average or compared with others; highest or lowest "
    "of all the segments; middle; at_least, at_most or about a 'figure' in the feature's unit "
    "('nearly all their orders' is at_least 0.8 of a share, and 'never' at_most 0, with members "
    "1); times, with the 'figure' as a multiple of everyone's. Where the text says of how many "
    "members it holds, give that in 'members': 1 for all, every or none of them, 0.8 for nearly "
    "all, 0.5 for most, 0.33 for a third. Otherwise it is null, and the claim is of the typical "
    "member. If 'they_wrote_texts', say writes for each subject that they are said to write or "
    "ask about: 'evidence' then lists words or phrases, any one of which shows that subject, in "
    "all their forms. Advice claims nothing in itself, and nor does a mere word for the entities."
)


class Cited(Frozen):
    text: str = Field(max_length=300)
    evidence: list[str] = Field(max_length=8)


class Wording(Frozen):
    segment: int
    name: Cited
    tagline: Cited
    description: list[Cited] = Field(max_length=3)
    action: str = Field(max_length=240)


class Drafts(Frozen):
    personas: list[Wording]


class Repair(Cited):
    number: int


class Repairs(Frozen):
    texts: list[Repair]


class Reading(Frozen):
    number: int
    claims: list[Claim] = Field(max_length=10)


class Readings(Frozen):
    texts: list[Reading]


def _batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _plain(text: str) -> str:
    return " ".join(text.split())


@dataclass
class PersonaDrafter:
    context: AgentContext
    facts: Facts
    fixed: Mapping[int, str]  # names that stand
    wanted: dict[str, str]  # the user's purpose and feedback
    corrections: list[str]  # is added to
    claims: dict[str, list[Claim]] = field(default_factory=dict)

    def drafts(self) -> list[Draft]:
        """With their claims. Whatever is refused has had its one repair."""
        drafts: list[Draft] = []
        for segments in _batches(list(self.facts.writer.profiles), SEGMENTS_AT_ONCE):
            drafts += self._written(segments, [*self.fixed.values(), *(d.name for d in drafts)])
        drafts = self._read(drafts)
        repaired = [
            d for batch in _batches(drafts, SEGMENTS_AT_ONCE) for d in self._repaired(batch)
        ]
        return self._read(repaired) if repaired != drafts else drafts

    @cached_property
    def _listed(self) -> dict[str, str]:
        return self.facts.listed()

    def _evidence(self, segments: Sequence[int]) -> dict[str, Any]:
        writer, told = self.facts.writer, dict[int, dict[str, Any]]()
        words = {n: writer.topics[n].words for n in segments if n in writer.topics}
        quotes = {}
        if self.context.settings.share_texts:
            quotes = quotes_of(writer.corpus, writer.plan, writer.features, writer.segments, words)
        for segment in segments:
            own = {
                "fixed_name": self.fixed.get(segment),
                "is_the_must_have": [wanted for wanted, n in writer.fits.items() if n == segment],
                "evidence": self.facts.of_segment(segment),
                "words": [*map(word_trait, words.get(segment, []))],
                "typical_texts": quotes.get(segment),
            }
            told[segment] = {key: said for key, said in own.items() if said}
        used = {name for own in told.values() for name in own["evidence"]}
        keys = {name: said for name, said in self._listed.items() if name in used}
        return {"entities": writer.plan.roles.noun, **self.wanted, "keys": keys, "segments": told}

    def _written(self, segments: Sequence[int], taken: list[str]) -> list[Draft]:
        def check(reply: Drafts) -> None:
            if sorted(each.segment for each in reply.personas) != sorted(segments):
                raise ValueError(f"write exactly one persona for each of the segments {segments}")

        def evidence() -> dict[str, Any]:
            return self._evidence(segments) | ({"names_taken": taken} if any(taken) else {})

        ask = WRITE.format(tone=self.context.settings.tone)
        reply = propose(self.context, Drafts, ask, evidence, check)
        return [self._draft(each) for each in (reply.personas if reply else [])]

    def _draft(self, own: Wording) -> Draft:
        cites = {_plain(each.text): each.evidence for each in (own.name, own.tagline)}
        told = {t: each.evidence for each in own.description for t in sentences(_plain(each.text))}
        told = {text if text[-1] in ".!?" else f"{text}.": cited for text, cited in told.items()}
        return Draft(
            segment=own.segment,
            name="" if own.segment in self.fixed else _plain(own.name.text),
            tagline=_plain(own.tagline.text),
            description=" ".join(told),
            action=_plain(own.action),
            cites=cites | told,
        )

    def _read(self, drafts: list[Draft]) -> list[Draft]:
        unread = [t for draft in drafts for t in draft.texts if t not in self.claims]
        for texts in _batches(list(dict.fromkeys(unread)), TEXTS_AT_ONCE):
            self.claims |= self._claims_in(texts)
        return [
            draft.but(claims={t: self.claims[t] for t in draft.texts if t in self.claims})
            for draft in drafts
        ]

    def _claims_in(self, texts: Sequence[str]) -> dict[str, list[Claim]]:
        """Two texts with known claims go with them. A model that misreads those is no judge."""
        probe = next(reversed(self._listed))
        controls = [
            "They are the smallest of all the groups, and they dream of living on Mars.",
            f"They are above other groups in “{probe}”.",
        ]
        numbered = dict(enumerate([*texts, *controls]))

        def check(reply: Readings) -> None:
            read = {each.number: each.claims for each in reply.texts}
            if read.keys() != numbered.keys():
                raise ValueError(f"give one entry for each text, 0 to {len(numbered) - 1}")
            named = {
                n for own in read.values() for c in own if c.says != "writes" for n in c.evidence
            }
            if unknown := sorted(named - self._listed.keys()):
                raise ValueError(f"there is no feature {listing(unknown)}")
            first, second = read[len(texts)], read[len(texts) + 1]
            if not (
                any(SIZE in claim.evidence and claim.says == "lowest" for claim in first)
                and any(not claim.evidence or claim.says == "writes" for claim in first)
                and any(probe in claim.evidence and "high" in claim.says for claim in second)
            ):
                raise ValueError("some texts are misread, or some of their claims are missing")

        evidence = {
            "entities": self.facts.plan.roles.noun,
            "they_wrote_texts": self.facts.writer.corpus is not None,
            "features": self._listed,
            "texts": numbered,
        }
        reply = propose(self.context, Readings, READ, evidence, check)
        read = reply.texts if reply else []
        return {texts[each.number]: each.claims for each in read if each.number < len(texts)}

    def _repaired(self, drafts: Sequence[Draft]) -> list[Draft]:
        refused = [
            (draft, text, why)
            for draft in drafts
            for text, why in self.facts.refusals(draft)
            if text in self.claims  # else it is the reader that failed
        ]
        if not refused:
            return list(drafts)
        texts = {
            number: {
                "segment": d.segment,
                "is_name": text == d.name,
                "is_action": text == d.action,
                "text": text,
                "why": why,
            }
            for number, (d, text, why) in enumerate(refused)
        }
        evidence = self._evidence(list(dict.fromkeys(draft.segment for draft, _, _ in refused)))
        reply = propose(self.context, Repairs, REPAIR, evidence | {"refused": texts})
        by_segment = {draft.segment: draft for draft in drafts}
        for repair in (each for each in (reply.texts if reply else []) if each.number in texts):
            draft, text, why = refused[repair.number]
            draft, new = by_segment[draft.segment], _plain(repair.text)
            cites = draft.cites | dict.fromkeys([new, *sentences(new)], repair.evidence)
            by_segment[draft.segment] = draft.reworded({text: new}).but(cites=cites)
            self.corrections.append(f"Segment {draft.segment}: asked again for {text!r}: {why}.")
        return list(by_segment.values())
