"""Name segments by rule, with their siblings in view."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain, combinations, count, product
from string import ascii_uppercase

from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.personas.phrases import compose
from segmentry.skills.segmentation.personas.profiles import Profile
from segmentry.skills.segmentation.personas.sayings import Saying, Speaker
from segmentry.skills.segmentation.personas.topics import topic_names
from segmentry.skills.segmentation.texts.words import Topic
from segmentry.skills.words import NEGATIONS, words

CONSIDERED = 8  # sayings; and half as many again that part a segment from its nearest sibling
WORTH = (1.0, 0.6, 0.4)  # of a name's first, second and third saying
PER_WORD = 0.07  # what each word of its sayings must earn
ECHO = 0.3  # the cost of a word that two sayings share
AS_STRONG = 0.1  # in Cliff's delta
PARTS_NEAREST, PARTS_ALL = 1.0, 0.5


def name_key(name: str) -> str:
    """Names that differ only in case, spacing, punctuation or word order are one name."""
    said = words(name.casefold())
    if {"high", "low"} <= set(said) or {"higher", "lower"} <= set(said) or NEGATIONS & set(said):
        return " ".join(said)  # "high a, low b" is not "high b, low a"
    return " ".join(sorted(said)) or name


def name_segments(
    profiles: Mapping[int, Profile],
    plan: Plan,
    forming: Collection[str],
    fixed: Mapping[int, str],
    topics: Mapping[int, Topic] | None = None,
) -> dict[int, str]:
    """`fixed` names stay as they are, and no other segment gets one of them.

    Segments that a text helped to form have `topics`, and are named by their words.
    """
    speaker, names = Speaker(plan, forming), dict(fixed)
    taken = {name_key(name) for name in fixed.values()}
    for segment in sorted(profiles.keys() - fixed.keys(), key=lambda s: -profiles[s].n_entities):
        siblings = speaker.siblings(segment, profiles)
        sayings = speaker.sayings(profiles[segment], siblings)
        options = _names(sayings, siblings, plan.roles.noun)
        if topics and segment in topics:
            options = chain(topic_names(topics[segment]), options)
        names[segment] = next(name for name in options if name_key(name) not in taken)
        taken.add(name_key(names[segment]))
    return {segment: names[segment] for segment in profiles}


def _names(sayings: list[Saying], siblings: list[Profile], noun: str) -> Iterator[str]:
    """The best first, and without end. `siblings` has the nearest first."""
    parted = [
        {
            n
            for n, sibling in enumerate(siblings)
            if saying.standing.parts_from(sibling.contrasts.get(saying.standing.feature.name))
        }
        for saying in sayings
    ]
    firsts: dict[tuple[str, str], int] = {}  # of the sayings in the same words
    for at, saying in enumerate(sayings):
        firsts.setdefault((saying.phrase.lead, saying.phrase.text), at)
        parted[firsts[saying.phrase.lead, saying.phrase.text]] |= parted[at]
    places = list(firsts.values())
    parting = [at for at in places if 0 in parted[at]]
    leading = sorted(places, key=lambda at: -sayings[at].strength)[:1]
    strongest = sayings[leading[0]].strength if leading else 0
    considered = sorted({*places[:CONSIDERED], *parting[: CONSIDERED // 2], *leading})

    def merit(chosen: tuple[int, ...]) -> float:
        apart = set().union(*(parted[at] for at in chosen))
        phrases = [sayings[at].phrase for at in chosen]
        return (
            sum(worth * sayings[at].weight for worth, at in zip(WORTH, chosen, strict=False))
            + PARTS_NEAREST * (0 in apart)
            + PARTS_ALL * len(apart) / max(1, len(siblings))
            - PER_WORD * sum(len(f"{p.lead} {p.text}".split()) for p in phrases)
            - ECHO
            * sum(bool(sayings[a].stems & sayings[b].stems) for a, b in combinations(chosen, 2))
        )

    choices = [chosen for n in range(len(WORTH)) for chosen in combinations(considered, n + 1)]

    def order(chosen: tuple[int, ...]) -> tuple[bool, float]:
        """A name does not pass over a trait that sets the segment apart clearly more."""
        return max(sayings[at].strength for at in chosen) >= strongest - AS_STRONG, merit(chosen)

    for chosen in sorted(choices, key=order, reverse=True):
        if any(sayings[a].repeats(sayings[b]) for a, b in combinations(chosen, 2)):
            continue
        if name := compose([sayings[at].phrase for at in chosen], noun):
            yield name
    # Nothing more is true of most members, and the name claims nothing.
    mixed = f"Mixed {' '.join(noun.split()[-3:])}"
    yield mixed
    for length in count(1):
        for letters in product(ascii_uppercase[1:], repeat=length):
            yield f"{mixed}, kind {''.join(letters)}"
