"""Read a must-have, such as 'lapsed big spenders', and find the segment that bears it out.

This reads words, not grammar. It knows the data's own columns and levels, and the usual words for
spending, frequency, recency and timing.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from segmentry.skills.reading import names
from segmentry.skills.segmentation.features.plan import MAIN, Plan
from segmentry.skills.segmentation.features.statistics import COLUMN, LEVEL
from segmentry.skills.segmentation.features.wording import called
from segmentry.skills.segmentation.personas.grades import LEANING
from segmentry.skills.segmentation.personas.profiles import Direction, Profile
from segmentry.skills.words import singular, vocabulary, words

MORE = vocabulary(
    "high higher highest big bigger biggest large larger top heavy heavier heavily most more many"
)
LESS = vocabulary(
    "low lower lowest small smaller light lighter least less few fewer little rarely seldom"
)
NOT = vocabulary("no not never without non avoid hardly t skip skipping outside")
FILLER = (
    names.PEOPLE
    | names.OTHER_ACTORS
    | vocabulary(
        "people fan lover type segment group the a an of and with who very at in on bird owl"
    )
)
# Words that name a topic, and take their direction from a word beside them.
SUBJECTS = {
    "spend": "spend spender spending spent value revenue sale roller",
    "frequency": "frequency activity engagement visit",
    "volume": "volume",
    "ticket": "ticket",
}
# Words that carry their own direction.
DIRECTED: dict[tuple[str, Direction], str] = {
    ("spend", "high"): "vip whale valuable champion lucrative",
    ("spend", "low"): "frugal thrifty",
    ("ticket", "high"): "premium luxury upscale",
    ("ticket", "low"): "bargain budget cheap",
    ("frequency", "high"): "frequent frequently loyal loyalist often engaged power",
    ("frequency", "low"): "occasional occasionally infrequent casual rare sporadic",
    ("recency", "high"): "lapsed lapsing dormant inactive churned churner churning lost risk quiet",
    ("recency", "low"): "recent recently",
    ("tenure", "low"): "new newcomer newbie",
    ("tenure", "high"): "veteran established",
    ("trend", "low"): "growing rising",
    ("trend", "high"): "fading declining",
    ("weekend", "low"): "weekday",
    ("hour", "low"): "early",
    ("hour", "high"): "late",
    ("age", "low"): "young younger youthful",
    ("age", "high"): "old older senior elderly",
    ("income", "high"): "rich wealthy affluent",
}
_COUNTS_AS = {"frequency": ("frequency", "volume"), "spend": ("spend", "basket", "ticket")}
MUST_HAVE_EFFECT = 0.5  # a segment is not 'the travellers' for travelling a little more


@dataclass(frozen=True)
class Claim:
    word: str
    features: tuple[str, ...]  # any of them can bear it out; none if the data cannot tell
    direction: Direction

    def strength(self, profile: Profile) -> float:
        """The largest effect that supports the claim; 0 if none does, or a larger one denies it."""
        sign = 1 if self.direction == "high" else -1
        contrasts = [profile.contrasts[name] for name in self.features if name in profile.contrasts]
        support = [abs(c.effect) for c in contrasts if c.direction == self.direction]
        denied = bool(contrasts) and contrasts[0].effect * sign < -LEANING
        return 0 if denied else max(support, default=0)


class MustHaveReader:
    def __init__(self, plan: Plan) -> None:
        self.topics: dict[str, list[str]] = defaultdict(list)
        self.terms: dict[str, list[str]] = defaultdict(list)  # the data's own words
        self.bare: dict[str, Direction] = {}  # by feature: what its level's words claim alone
        self.stems: dict[str, set[str]] = {}  # of each feature that has terms
        for feature in sorted(plan.features, key=lambda f: (f.window is not None, not f.view)):
            topic = plan.topic(feature)
            self.topics[topic].append(feature.name)
            if feature.row.topic not in (COLUMN, LEVEL) and feature.column:
                continue
            has_level = feature.level is not None and feature.statistic != "scale"
            by_level = has_level and feature.statistic != "flag"
            by_level &= str(feature.level).lower() not in ("yes", "true", "y")
            column = feature.column or ""
            if feature.source != MAIN and not column:
                if feature.statistic != "event_count":
                    continue
                column = feature.source  # 'many tickets'
            level = plan.roles.dictionary.column(column).words(str(feature.level))
            term = level if by_level else f"{column} {called(plan.roles, column)}"
            if feature.column != plan.roles.value_name or feature.column is None:
                stems = {singular(word) for word in words(term) if len(word) > 2} - FILLER
                self.stems[feature.name] = stems
                for stem in sorted(stems):
                    self.terms[stem].append(feature.name)
                if has_level:  # whoever has internet lacks the level "No internet"
                    self.bare[feature.name] = "low" if words(term)[:1] == ["no"] else "high"

    def read(self, text: str) -> tuple[list[Claim], list[str]]:
        """Return the text's claims, and its words that mean nothing here."""
        claims, unknown = [], []
        for clause in re.split(r"[,.;:()]| but | and | while ", text):
            stems = [singular(word) for word in words(clause)]
            for at, stem in enumerate(stems):
                if stem in MORE | LESS | NOT:
                    continue
                features, direction = self._meaning(stem, stems)
                if features is None:
                    unknown += [stem] * (stem not in FILLER)
                    continue
                before, after = stems[max(0, at - 3) : at], stems[at + 1 : at + 3]
                nearby = [*reversed(before), *(after if direction is None else [])]
                cue = next((word for word in nearby if word in MORE | LESS), None)
                if direction is None and cue is None:
                    continue  # a mere mention
                # "Frequent light spenders": a cue binds forward, to the next word with a meaning.
                bound = cue in before and not any(
                    self._meaning(word)[0] is not None and word not in self.terms
                    for word in before[before.index(str(cue)) + 1 :]
                )
                flips = (cue in LESS and (bound or direction is None)) != bool(NOT & set(before))
                high = (direction != "low") != flips
                claims.append(Claim(stem, tuple(features), "high" if high else "low"))
        return claims, unknown

    def _best_matches(self, features: list[str], clause: Collection[str]) -> list[str]:
        """Of the columns that share a word, those that the rest of the clause points to."""
        shared = [len(self.stems.get(name, set()) & {*clause}) for name in features]
        most = max(shared, default=0)
        return [name for name, n in zip(features, shared, strict=True) if n == most or most < 2]

    def _meaning(
        self, stem: str, clause: Collection[str] = ()
    ) -> tuple[list[str] | None, Direction | None]:
        for cut in range(5):  # "traveller" finds "travel"
            term = stem[: len(stem) - cut]
            if term in self.terms and (not cut or len(term) >= 5):
                features = self._best_matches(self.terms[term], clause)
                return features, next((self.bare[f] for f in features if f in self.bare), None)
        for topic, known in SUBJECTS.items():
            if stem in known.split():
                return self._features(topic), None
        for (topic, direction), known in DIRECTED.items():
            if stem in known.split():
                return self._features(topic), direction
        return None, None

    def _features(self, topic: str) -> list[str]:
        own = [
            name for alike in _COUNTS_AS.get(topic, (topic,)) for name in self.topics.get(alike, [])
        ]
        stems = [topic, *SUBJECTS.get(topic, "").split()]
        stems += sorted(names.TOTALS) if topic == "spend" else []
        return own or [name for stem in stems for name in self.terms.get(stem, [])]

    def contradiction(self, text: str, profile: Profile) -> str | None:
        """Whether the profile now shows the opposite of what a text claims."""
        for claim in self.read(text)[0]:
            opposite = Claim(
                claim.word, claim.features[:1], "low" if claim.direction == "high" else "high"
            )
            if opposite.strength(profile):
                return f"its profile now contradicts {claim.word!r}"
        return None

    def best_fit(self, wanted: str, profiles: dict[int, Profile]) -> int | None:
        """The segment that bears out every word of a must-have, if there is one."""
        claims, unknown = self.read(wanted)
        if unknown or not claims:
            return None
        fit = {
            s: min(claim.strength(profile) for claim in claims) for s, profile in profiles.items()
        }
        best = max(fit, key=fit.__getitem__)
        return best if fit[best] >= MUST_HAVE_EFFECT else None
