"""Personas: written by rule, with those of a model's words that the data bears out."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from segmentry.skills.errors import listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.conditions import SegmentRule
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.wording import value_noun
from segmentry.skills.segmentation.personas import topics as wording
from segmentry.skills.segmentation.personas.claims import Draft, sentences
from segmentry.skills.segmentation.personas.must_haves import MustHaveReader
from segmentry.skills.segmentation.personas.naming import name_key, name_segments
from segmentry.skills.segmentation.personas.phrases import MAX_WORDS
from segmentry.skills.segmentation.personas.profiles import Profile, profile_segments
from segmentry.skills.segmentation.personas.rules import (
    Condition,
    Rule,
    find_rule,
    rule_of,
    written_rule,
)
from segmentry.skills.segmentation.personas.sayings import Speaker
from segmentry.skills.segmentation.personas.traits import (
    MAX_TRAITS,
    Trait,
    confidence_of,
    trait_of,
    traits_of,
)
from segmentry.skills.segmentation.texts.words import Corpus, Word
from segmentry.skills.words import joined, percent, sentence_case, singular, words

Tone = Literal["easy", "professional", "data-driven", "creative"]
Author = Literal["rule", "model", "reviewer"]
# How the rule opens a description in each tone.
OPENINGS: dict[Tone, str] = {
    "easy": "{share} of your {noun} ({count:,}) are in this group.",
    "professional": "This segment comprises {count:,} {noun}, {share} of the total.",
    "data-driven": "{count:,} {noun} ({share}).",
    "creative": "Picture a room of {count:,} {noun}: {share} of everyone, and a type of their own.",
}
_NUMBERED = re.compile(r"(cluster|segment|group|persona) ?#?\d|^\W*$|\d\)?$", re.IGNORECASE)


class Persona(Frozen):
    name: str
    tagline: str
    description: str
    traits: list[str]
    confidence: int  # 1 to 10, from contrast
    n_entities: int
    pct_total: float
    evidence: list[Trait]  # the traits, as data
    rule: Rule
    must_haves: list[str]  # that this segment's profile bears out
    named_by: Author
    asked_for: bool = False  # it was carved out for a must-have, and not found
    suggestion: str = ""  # what a model would do about them; nothing has tested it
    words: list[Word] = []  # noqa: RUF012 (that its members use more than others do)

    cites: dict[str, list[str]] = {}  # noqa: RUF012 (for each text of a model's, what bears it out)


@dataclass
class Writer:
    plan: Plan
    features: pd.DataFrame
    segments: np.ndarray
    profiles: dict[int, Profile]
    forming: Collection[str]
    tone: Tone
    must_haves: Sequence[str]
    asked_for: Mapping[str, int] = field(default_factory=dict)  # the segments carved for them
    exact: Mapping[int, list[Condition]] = field(default_factory=dict)  # rules that made segments
    corpus: Corpus | None = None
    by_rule: Mapping[int, list[SegmentRule]] = field(default_factory=dict)  # a person's

    def __post_init__(self) -> None:
        contrasts = [c for profile in self.profiles.values() for c in profile.contrasts.values()]
        if not (self.corpus or any(contrast.bounds for contrast in contrasts)):
            # A pending run of the first release stored its profiles without them.
            self.profiles = profile_segments(self.plan, self.features, self.segments)
        self.reader, self.speaker = MustHaveReader(self.plan), Speaker(self.plan, self.forming)
        segments = pd.Series(self.segments, self.features.index)
        self.topics = self.corpus.topics(segments) if self.corpus else {}
        self.by_words = self.topics if self.plan.are_text(self.forming) else {}
        self.fits = {wanted: self._fit(wanted) for wanted in self.must_haves} | dict(self.asked_for)
        self.corrections: list[str] = []  # every claim that was repaired or dropped

    def _fit(self, wanted: str) -> int | None:
        about = (n for n, topic in self.topics.items() if wording.is_about(wanted, topic))
        fit = self.reader.best_fit(wanted, self.profiles)
        return next(about, None) if fit is None else fit

    @property
    def not_found(self) -> list[str]:
        return [wanted for wanted, segment in self.fits.items() if segment is None]

    @property
    def not_understood(self) -> dict[str, list[str]]:
        """Must-haves, and those of their words that mean nothing here."""
        read = {wanted: self.reader.read(wanted) for wanted in self.not_found}
        return {
            w: unknown or words(w) for w, (claims, unknown) in read.items() if unknown or not claims
        }

    @property
    def absent(self) -> list[str]:
        return [wanted for wanted in self.not_found if wanted not in self.not_understood]

    @property
    def warnings(self) -> list[str]:
        lacking = f"Must-have not found: no segment's profile bears out {listing(self.absent)}."
        return [lacking] * bool(self.absent) + [
            f"Must-have not understood: {wanted!r}, for {listing(unknown)} says nothing that can "
            "be measured here. Use a column or a level, as in 'high income', or a word such as "
            "'lapsed' or 'frequent'."
            for wanted, unknown in self.not_understood.items()
        ]

    def unlabelled(self, personas: Mapping[int, Persona]) -> list[str]:
        """A warning, if names by rule hold codes that a reader could not understand."""
        said = [
            {*words(persona.name)} for persona in personas.values() if persona.named_by == "rule"
        ]
        lacking = self.speaker.feature_names.codes()
        columns = [c for c, code in lacking if any({*words(code)} <= name for name in said)]
        if not columns or self.by_words:
            return []
        return [
            "Some names may hold raw codes. A label, or words for the levels, are missing for "
            f"{listing(dict.fromkeys(columns))}. 'segmentry inspect DATA --draft FILE' writes a "
            "dictionary to put them in."
        ]

    def outgrown(
        self, inherited: Mapping[int, tuple[str, Author]], checked: Mapping[int, str | None] = {}
    ) -> list[str]:
        """Warnings for the names of an earlier run that these segments no longer bear out.

        `checked` has the objection, if any, to each name whose claims were stored.
        """
        untrue = {}
        for segment, (name, author) in inherited.items():
            if author == "reviewer" or segment in self.asked_for.values():
                continue
            if segment in checked:
                untrue[segment] = checked[segment]
            elif author == "model":
                untrue[segment] = self.reader.contradiction(name, self.profiles[segment])
            elif segment in self.by_words:
                marked = wording.own_words(name, self.by_words[segment])
                untrue[segment] = None if marked else "none of those words marks it any more"
            elif gone := self.speaker.unsupported(segment, self.profiles, name):
                untrue[segment] = f"{' '.join(gone)!r} is no longer true of four members in five"
        if not any(untrue.values()):
            return []
        today = name_segments(self.profiles, self.plan, self.forming, {}, self.by_words)
        return [
            f"Segment {segment} keeps the name {inherited[segment][0]!r}, but {why}. Today it "
            f"would be called {today[segment]!r}; a reviewer can rename it."
            for segment, why in untrue.items()
            if why
        ]

    def write(
        self, drafts: Sequence[Draft], kept: Mapping[int, tuple[str, Author]]
    ) -> dict[int, Persona]:
        """The `drafts` hold only what is true. `kept` names stand whatever they say."""
        by_segment = {draft.segment: draft for draft in drafts}
        named = dict(kept)
        for segment, (rule, *more) in self.by_rule.items():
            named |= {} if more or segment in named else {segment: (rule.name, "reviewer")}
        for wanted, segment in self.asked_for.items():
            name = sentence_case(" ".join(wanted.split()))
            free = name_key(name) not in {name_key(other) for other, _ in named.values()}
            if free and len(name.split()) <= MAX_WORDS and not _NUMBERED.search(name):
                named.setdefault(segment, (name, "rule"))
        for segment, draft in by_segment.items():
            if segment in named or not (name := draft.name):
                continue
            if name_key(name) in {name_key(other) for other, _ in named.values()}:
                self._correct(segment, f"replaced the name {name!r}: another persona has it")
            elif _NUMBERED.search(name):
                self._correct(segment, f"replaced the name {name!r}: it says nothing")
            elif len(name.split()) > MAX_WORDS:
                self._correct(segment, f"replaced the name {name!r}: it is too long")
            elif self._stands(segment, name, "replaced the name"):
                named[segment] = (name, "model")
        fixed = {segment: name for segment, (name, _) in named.items()}
        names = name_segments(self.profiles, self.plan, self.forming, fixed, self.by_words)
        return {
            segment: self._persona(
                segment, name, named.get(segment, ("", "rule"))[1], by_segment.get(segment)
            )
            for segment, name in names.items()
        }

    def _persona(self, segment: int, name: str, author: Author, draft: Draft | None) -> Persona:
        profile, members = self.profiles[segment], self.segments == segment
        traits = traits_of(profile, self.plan, self.forming)
        clauses = self.speaker.clauses(segment, self.profiles, name)
        tagline = f"Most {_both(clauses[:2])}." if clauses else "No one trait marks most of them."
        description = self._description(profile, traits, clauses[2:4])
        topic, leading = self.topics.get(segment), self.by_words.get(segment)
        if leading and leading.words:
            tagline = wording.topic_tagline(leading)
        cites: dict[str, list[str]] = {}
        if draft:
            if draft.tagline and self._stands(segment, draft.tagline, "replaced the tagline"):
                tagline = draft.tagline
            sound = [t for t in sentences(draft.description) if self._stands(segment, t, "dropped")]
            description = " ".join(sound) or description
            claims = draft.claims or {}
            cites = {
                text: list(dict.fromkeys(n for claim in claims[text] for n in claim.evidence))
                for text in (name, tagline, *sound)
                if text in claims
            }
            traits = self._cited_traits(profile, [draft.cites.get(t, []) for t in cites], traits)
        must_haves = [wanted for wanted, fit in self.fits.items() if fit == segment]
        if must_haves:
            description += f" This is the segment that fits {joined(list(map(repr, must_haves)))}."
        if asked_for := segment in self.asked_for.values():
            description += " It was cut out because you asked for it, and is no natural group."
        marks = topic.words if topic else []
        used, others = [*map(wording.word_trait, marks)], [trait.text for trait in traits]
        confidence = confidence_of(profile, self.forming)
        if segment in self.by_rule:
            rule = written_rule(self.by_rule[segment], self.features, members)
            description += " A reviewer's rule defines it."
        elif segment in self.exact:
            rule = rule_of(self.exact[segment], self.features, members, self.plan)
        elif leading:
            rule = wording.topic_rule(leading)
        else:
            rule = find_rule(self.features, members, profile, self.plan, self.forming)
        if topic and any(self.plan.by_name[name].is_text for name in self.forming):
            confidence = max(confidence, round(10 * topic.effect))
        return Persona(
            name=name,
            tagline=tagline,
            description=description,
            traits=used[:MAX_TRAITS] + others[:2] if leading else others + used[:2],
            confidence=confidence,
            n_entities=profile.n_entities,
            pct_total=profile.pct_total,
            evidence=traits,
            rule=rule,
            must_haves=must_haves,
            named_by=author,
            asked_for=asked_for,
            suggestion=draft.action if draft else "",
            words=marks,
            cites=cites,
        )

    def _cited_traits(
        self, profile: Profile, cited: list[list[str]], by_rule: list[Trait]
    ) -> list[Trait]:
        """The figures behind a model's words come first."""
        marked, noun = profile.strongest(), self.plan.roles.noun
        names = [name for own in cited for name in own if name in marked]
        traits = {n: trait_of(self.plan.by_name[n], profile.contrasts[n], noun) for n in names}
        extra = [trait for trait in by_rule if trait.feature not in traits]
        return [*traits.values(), *extra[: max(0, 3 - len(traits))]][:MAX_TRAITS]

    def _stands(self, segment: int, text: str, action: str) -> bool:
        """No other segment may borrow the words of a must-have."""
        said = {singular(word) for word in words(text)}
        for wanted, fit in self.fits.items():
            if fit != segment and {singular(word) for word in words(wanted)} <= said:
                why = f"this segment is not shown to be {wanted!r}"
                self._correct(segment, f"{action} {text!r}: {why}")
                return False
        return True

    def _correct(self, segment: int, what: str) -> None:
        self.corrections.append(f"Segment {segment}: {what}.")

    def _description(self, profile: Profile, traits: list[Trait], further: list[str]) -> str:
        roles, share = self.plan.roles, percent(profile.pct_total)
        sentences = [
            OPENINGS[self.tone].format(share=share, count=profile.n_entities, noun=roles.noun)
        ]
        if profile.value_share is not None:
            sentences.append(
                f"They account for {percent(profile.value_share)} of all {value_noun(roles)}."
            )
        if self.tone == "data-driven":
            sentences += [f"{trait.text}." for trait in traits[:3]]
        elif further:
            sentences.append(f"Most also {_both(further)}.".replace("also are", "are also", 1))
        return " ".join(sentences)


def _both(clauses: list[str]) -> str:
    """'have high income and no loan', with no second 'have'."""
    ending = " more than others do"
    if all(clause.endswith(ending) for clause in clauses):
        return _both([clause.removesuffix(ending) for clause in clauses]) + ending
    for verb in ("have ", "are ", "come mainly ", "go for ", "all but skip "):
        if all(clause.startswith(verb) and " been " not in clause for clause in clauses):
            return verb + joined([clause.removeprefix(verb) for clause in clauses])
    return joined(clauses)
