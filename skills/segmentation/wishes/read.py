"""Every clause becomes a wish, if only the wish 'unknown', which is then quoted to the user."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from segmentry.skills.errors import InputError, listing, nearest
from segmentry.skills.reading import names
from segmentry.skills.segmentation.choices import K_RANGE, MAX_K, Algorithm
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.statistics import ALL
from segmentry.skills.segmentation.goal import FEEDBACK, Subjects, Wants, Wish
from segmentry.skills.segmentation.settings import FitSettings
from segmentry.skills.segmentation.wishes import numbers
from segmentry.skills.segmentation.wishes.clauses import Clause, clauses_of, squashed
from segmentry.skills.segmentation.wishes.subjects import Glossary
from segmentry.skills.words import singular, vocabulary

NEGATING = vocabulary(
    "no not never without ignore ignoring ignored exclude excluding excluded except avoid drop "
    "dropped remove removed omit skip disregard forget regardless irrespective irrelevant "
    "unimportant out aside rather instead but"
)
DIVIDING = vocabulary("by on using use only according focus")
STRESSING = DIVIDING | vocabulary("most mainly mostly first prioritise prioritize solely")
KEEPING = vocabulary(
    "keep include included also too again back consider matter matters important relevant account"
)
ARTICLES = vocabulary("the their a an")
IDLE = (
    ARTICLES
    | numbers.SEGMENT
    | vocabulary(
        "i d m we you please do does is are be should must want would like need to of than them "
        "they it leave left take put bring into in at all everything anything any just based cut "
        "split divide segmenting look used column feature view variable field data entirely "
        "altogether completely really care about for what when forming form make let s our my more"
    )
)
# With one of these a purpose asks for some of the rows, and not for a view.
RESTRICTING = vocabulary("only over under above below older younger than")
DIFFERING = (
    r"(?:.+ )?(?:differ(?:s|ing|ent)?(?: most)? (?:in|by|on)|(?:predict|explain)(?:s|ing)?) (.+)"
)
RATES = vocabulary("rate rates risk likelihood chance probability of who will whether they")
PLEASANTRIES = vocabulary(
    "thanks thank you ok okay good fine great looks otherwise please try again"
)
ALGORITHMS: dict[str, Algorithm] = {
    "k ?means": "kmeans",
    "hierarchical|ward": "hierarchical",
    "dbscan": "dbscan",
    "gmm|gaussian mixture(?: model)?": "gmm",
    "fuzzy(?: c ?means)?": "fuzzy_cmeans",
}


@dataclass
class WishReader:
    plan: Plan
    source: str
    sizes: Mapping[int, int] = field(default_factory=dict)  # of the segments under review
    outcomes: bool = True  # whether words may name one

    def __post_init__(self) -> None:
        self.glossary, self.nouns = Glossary(self.plan), self.plan.roles.noun
        self.entities = names.PEOPLE | {singular(self.nouns), "everyone"}

    def read(self, text: str) -> list[Wish]:
        clauses = [c for c in clauses_of(text, self.glossary.named) if set(c.words) - PLEASANTRIES]
        counting = self.source == FEEDBACK or any(map(numbers.is_about_segments, clauses))
        wishes: list[Wish] = []
        start = 0
        for clause in clauses:
            before = wishes[-1] if wishes else None
            wish = self._wish(clause, before, counting) or Wish(wants="unknown")
            # A clause may only finish the one before: "too many segments, I would like three".
            goes_on = (
                before
                and before.wants == wish.wants
                and (
                    (
                        wish.wants == "unknown"
                        and clause.listed
                        and "," not in text[start : clause.start]
                    )
                    or (wish.wants == "split" and wish.numbers == before.numbers)
                    or (wish.wants == "counts" and self._is_relative(before.said))
                )
            )
            start = start if goes_on else clause.start
            wish = wish.but(source=self.source, said=text[start : clause.end])
            wishes[len(wishes) - bool(goes_on) :] = [wish]
        if sum(wish.wants == "differ_in" for wish in wishes) > 1:  # "differ in age and income"
            wishes = [w.but(wants="cut_on") if w.wants == "differ_in" else w for w in wishes]
        exact = [w for w in wishes if w.wants == "counts" and not self._is_relative(w.said)]
        return [w for w in wishes if not exact or w.wants != "counts" or w in exact]

    def _is_relative(self, said: str) -> bool:
        clauses = clauses_of(said, ())
        return len(clauses) == 1 and numbers.read_change(clauses[0], self.nouns, 0) is not None

    def _wish(self, clause: Clause, before: Wish | None, counting: bool) -> Wish | None:
        return next(filter(None, self._readings(clause, before, counting)), None)

    def _readings(
        self, clause: Clause, before: Wish | None, counting: bool
    ) -> Iterator[Wish | None]:
        """The ways to read a clause, the most exact first."""
        if self.sizes:
            it = before.numbers[0] if before and before.wants == "split" else None
            yield numbers.read_edit(clause, self.sizes, it)
            yield numbers.read_change(clause, self.nouns, len(self.sizes))
        if counting:
            yield numbers.read_count(clause, self.nouns)
            yield numbers.read_size(clause, self.nouns)
        for spelling, algorithm in ALGORITHMS.items():
            if re.fullmatch(rf"(?:(?:try|use|with) )?(?:{spelling})(?: clustering)?", str(clause)):
                yield Wish(wants="algorithm", algorithm=algorithm)
        said = self.glossary.plainly(clause.words)
        if before and before.subjects and clause.listed:  # "ignore age, gender and income"
            bare = [word for word in said if word not in ARTICLES] or said
            if subjects := self.glossary.exactly(bare, hints=before.wants == "cut_on"):
                yield Wish(wants=before.wants, subjects=subjects)
        yield self._outcome(said)
        yield self._order(said)
        if self.source == "purpose" and not numbers.is_counting(clause):
            yield self._aim(said)

    def _outcome(self, said: list[str]) -> Wish | None:
        """'segments that differ in churn rate', if that column can be an outcome."""
        found = re.fullmatch(DIFFERING, " ".join(said))
        if not (self.outcomes and found) or (NEGATING | RESTRICTING) & set(said):
            return None
        rest = [word for word in found[1].split() if word not in ARTICLES | RATES]
        subjects = self.glossary.exactly(rest or found[1].split(), hints=False)
        spelt = all(squashed(word) in squashed(str(subjects)) for word in rest)  # and not a theme
        if len(subjects.columns) != 1 or not spelt:
            return None
        with suppress(InputError):
            self.plan.outcome_feature(*subjects.columns)
            return Wish(wants="differ_in", subjects=subjects)
        return None

    def _order(self, said: list[str]) -> Wish | None:
        """A clause whose every word is a cue, a subject or idle: 'do not ignore age'."""
        # The entities may be named as what is divided. Named anywhere else, some rows are meant.
        cue = next((at for at, word in enumerate(said) if word in ("by", "on")), 0)
        known = NEGATING | STRESSING | KEEPING | IDLE
        rest = [
            word
            for at, word in enumerate(said)
            if not {word, singular(word)} & known
            and not (at < cue and singular(word) in self.entities)
        ]
        cues = set(said)
        negations = sum(word in NEGATING for word in said) - (said[-1] == "instead")
        if "everything" in cues or "nothing" in cues:  # "ignore everything but age"
            cues |= {"only"} if negations == 2 else set()
            negations %= 2
        if negations and cues & {"just", "only"} and "everything" not in cues:
            return None  # "not only age"
        wants: Wants = "only_on"
        if negations % 2:
            wants = "leave_out"
        elif negations or (cues & KEEPING and not cues & STRESSING - {"use"}):
            wants = "keep"
        elif self.source == "purpose" and not cues & STRESSING:
            return None
        # A column may be called by an idle word, as in "ignore a".
        rest = rest or (said[-1:] if len(said) > 1 and said[-1] in self.glossary.named else [])
        hints = wants == "only_on" and "only" not in cues
        subjects = self.glossary.exactly(rest, hints) if rest else Subjects()
        return Wish(wants=wants, subjects=subjects) if subjects else None

    def _aim(self, said: list[str]) -> Wish | None:
        """A purpose in everyday words: 'win back lapsing customers'."""
        if "by" in said and (order := self._order(said[said.index("by") :])):
            return None if NEGATING & set(said) else order
        if said[0] in NEGATING - {"avoid", "drop"} or RESTRICTING & set(said):
            return None
        meant = [w for w in said if singular(w) not in IDLE | self.entities]
        subjects = self.glossary.loosely(meant)
        usable = any(subjects.covers(f, self.plan.roles) for f in self.plan.forming)
        return Wish(wants="cut_on", subjects=subjects) if usable else None


def exactly(k: int, source: str = FEEDBACK) -> Wish:
    return Wish(wants="counts", source=source, numbers=[k])


def by_view(name: str, plan: Plan, source: str = FEEDBACK) -> Wish:
    """The wish to divide by one view or column. Where they share a name, the view is meant."""
    known = {view: Subjects(views={view}) for view in plan.views}
    known[ALL] = Subjects(views=set(plan.views))
    for column in Glossary(plan).columns:
        known.setdefault(column, Subjects(columns={column}))
    spelt = (subjects for each, subjects in known.items() if squashed(each) == squashed(name))
    if not (subjects := known.get(name) or next(spelt, None)):
        raise InputError(
            f"There is no view or column {listing([name])}. "
            f"The views are {listing(plan.views, len(plan.views))}."
        )
    return Wish(wants="only_on", source=source, said=name, subjects=subjects, picked=True)


def _with_level(wants: Wants, source: str, given: str, plan: Plan) -> Wish:
    """COLUMN or COLUMN=LEVEL. A column's own name may hold '='."""
    columns = {column.casefold(): column for column in Glossary(plan).columns}
    name, level = given, ""
    if given.strip().casefold() not in columns:
        name, _, level = given.partition("=")
    if (column := columns.get(name.strip().casefold())) is None:
        if given == "none":
            return Wish(wants=wants, source=source)
        hint = nearest(name, list(columns.values()))
        raise InputError(f"There is no column {name!r} (--{source}). {hint}")
    return Wish(
        wants=wants, source=source, subjects=Subjects(columns={column}), level=level.strip()
    )


def read_settings(settings: FitSettings, plan: Plan, outcomes: bool = True) -> list[Wish]:
    """Options come last, so that they hold over words that conflict with them."""
    wishes = WishReader(plan, "purpose", outcomes=outcomes).read(settings.purpose or "")
    constraints = settings.constraints or ""
    for said, condition in plan.join_graph.said.items() if plan.join_graph else ():
        wishes.append(Wish(wants="rows", source="constraints", said=said, level=condition))
        constraints = constraints.replace(said, ";", 1)
    wishes += WishReader(plan, "constraints", outcomes=outcomes).read(constraints)
    wishes += [Wish(wants="must_have", source="must_have", said=s) for s in settings.must_have]
    if settings.outcome:
        wishes.append(_with_level("differ_in", "outcome", settings.outcome, plan))
    if settings.treats:
        if plan.roles.time and not settings.as_of:
            raise InputError(
                "Events after a treatment must form no segment. Give --as-of, the last day "
                "before it."
            )
        wishes.append(_with_level("treatment", "treatment", settings.treats, plan))
    if settings.forecasts:
        wishes.append(Wish(wants="differ_in", source="forecast", forecast=settings.forecasts))
    if settings.view:
        wishes.append(by_view(settings.view, plan, "view"))
    counts = {
        "k_range": sorted(set(settings.k_range)) if settings.k_range != list(K_RANGE) else [],
        "k_min": range(settings.k_min or MAX_K + 1, MAX_K + 1),
        "k_max": range(2, (settings.k_max or 0) + 1),
    }
    if settings.k:
        wishes.append(exactly(settings.k, "k"))
    else:
        wishes += [
            Wish(wants="counts", source=s, numbers=list(ks)) for s, ks in counts.items() if ks
        ]
    if settings.max_share:
        wishes.append(Wish(wants="max_size", source="max_share", size=settings.max_share))
    if settings.algorithm:
        wishes.append(Wish(wants="algorithm", source="algorithm", algorithm=settings.algorithm))
    return wishes
