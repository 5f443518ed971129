"""Words for a column's own values: numbers, levels, yes or no, choices and worded scales."""

import calendar
import re

from segmentry.skills.segmentation.features.plan import Feature
from segmentry.skills.segmentation.features.wording import is_money
from segmentry.skills.segmentation.personas.grades import Standing
from segmentry.skills.segmentation.personas.phrases import Lead, NamePart
from segmentry.skills.segmentation.personas.profiles import is_year
from segmentry.skills.segmentation.personas.subjects import FeatureNames, in_prose, is_code
from segmentry.skills.words import NEGATIONS, vocabulary, words, yes_or_no

_OF_PEOPLE = vocabulary(
    "male female single married divorced widowed separated retired unemployed employed "
    "self-employed urban rural suburban young adult senior active inactive"
)
_ADJECTIVE = re.compile(
    r"\w{2,}(ive|ous|ful|less|able|ible|ient|ish)|\w*(mm|pp|tt|nn|dd|zz|st|th|as|ic|ch|nd)y"
    r"|cheap|fast|slow|good|bad|new|old|safe|clean|fresh|fun|modern|friendly|quick|easy"
)
_GENERIC = re.compile(r" (type|method|status|category|name|code|group|level|flag|description)$")
_DATES = {
    written: name
    for name in (*calendar.month_name[1:], *calendar.day_name)
    for written in (name, name[:3])
}
_COURSE = {
    "occurs": ("", "have"),
    "comes_first": ("starting with", "start with"),
    "comes_last": ("ending in", "end in"),
}
_FURTHER = ("higher|high|very high", "lower|low", "mid-range")
# The form of a subject, with the words for high, low and middling that it takes.
_MEASURES = {
    r"(?:number|count) of (.+)|(.+s) count|(.+ transactions)": ("more|many", "fewer|few", ""),
    r"frequency of (.+)|(.+s) frequency": (
        "more frequent|frequent",
        "less frequent|infrequent",
        "",
    ),
    r"((?:.+ )?(?:tenure|duration|length|distance))": ("longer|long", "shorter|short", "medium"),
}


def attribute_phrase(standing: Standing, feature_names: FeatureNames) -> NamePart | None:
    feature = standing.feature
    if feature.kind == "flag":
        return _flag(feature, standing.side == "high", feature_names) if standing.holds else None
    if feature.steps:
        return _scale(standing, feature_names)
    return _age(standing, feature_names.full(feature)) or _number(standing, feature_names)


def mostly_phrase(feature: Feature, feature_names: FeatureNames) -> NamePart | None:
    """For a level that over half of the members have. No sentence can say 'most' of it."""
    whole = _flag(feature, True, feature_names)
    return NamePart("mark", whole.text, "", Lead.MOSTLY) if whole and not whole.lead else None


def _flag(feature: Feature, on: bool, feature_names: FeatureNames) -> NamePart | None:
    level, levels = feature_names.words(feature), feature_names.levels(feature)
    full, short = feature_names.full(feature), feature_names.short(feature)
    if feature.statistic == "has_choice":
        what = (
            feature_names.shortened(in_prose(level)) if level[1:] else feature_names.level(feature)
        )
        if on:
            return NamePart("who", what, f"chose {in_prose(level)} for {full}", "chose")
        return NamePart(
            "plain", what, f"did not choose {in_prose(level)} for {full}", Lead.SKIPPING
        )
    if feature.statistic in _COURSE:
        return _step(feature, on, feature_names)
    if feature.statistic == "is_open":
        return _answer(feature, not on, feature_names)
    if feature.statistic == "flag" and level == "1":
        return _answer(feature, on, feature_names)
    if not on and len(levels) == 2:
        level, on = next(other for other in levels if other.lower() != level.lower()), True
    answer = yes_or_no(level, levels)
    if answer is not None:
        return _answer(feature, answer and on, feature_names) if on or answer else None
    said, kind = in_prose(level), _GENERIC.sub("", short)
    if said.lower().startswith("no "):  # "no internet service" needs no subject
        return (
            NamePart("with", feature_names.shortened(said[3:]), f"have {said}", Lead.NO)
            if on
            else None
        )
    if said.lower() in _OF_PEOPLE:
        word = said.lower()
        if on:
            return NamePart("taste", word, f"are {word}")
        return NamePart("mark", word, f"are not {word}", Lead.NOT)
    if is_code(level):
        what = feature_names.level(feature, level)
        if on:
            return NamePart("taste", what, f"are in {what}")
        return NamePart("plain", what, f"are outside {what}", "outside")
    if said.title() in _DATES and {"month", "day", "weekday"} & set(words(full)):
        when = _DATES[said.title()]
        if on:
            return NamePart("taste", when, f"have {when} as their {full}")
        return NamePart("mark", when, f"do not have {when} as their {full}", Lead.NOT)
    said = feature_names.shortened(said)
    if not set(words(kind)) & set(words(said)) and len(said.split()) < 3:
        said += " " + feature_names.shortened(kind, 2)
    if on:
        return NamePart("with", said, f"have {in_prose(level)} as their {full}")
    return NamePart("mark", said, f"do not have {in_prose(level)} as their {full}", Lead.NOT)


def _step(feature: Feature, on: bool, feature_names: FeatureNames) -> NamePart | None:
    """What happened in a short life. That it began or ended with something else says little."""
    what, (lead, verb) = feature_names.level(feature), _COURSE[feature.statistic]
    if on:
        return NamePart("plain" if lead else "with", what, f"{verb} {what}", lead)
    return None if lead else NamePart("with", what, f"have no {what}", Lead.NO)


def _answer(feature: Feature, yes: bool, feature_names: FeatureNames) -> NamePart:
    """A yes or a no to a column, which may name a thing, a quality or a deed."""
    full = _GENERIC.sub("", feature_names.full(feature))
    verb, _, rest = full.partition(" ")
    has, is_ = (bool(rest) and verb in forms for forms in (("has", "have"), ("is", "was")))
    full = rest if has or is_ else full
    short, no = feature_names.shortened(full), "" if yes else Lead.NOT
    if full in _OF_PEOPLE and yes:
        return NamePart("taste", full, f"are {full}")
    if is_ or full in _OF_PEOPLE:
        return NamePart("mark", short, " ".join(filter(None, ["are", no, full])), no)
    is_deed = re.fullmatch(r"\w{2,}[^e]ed", verb)
    if not has and (is_deed or full != short or _is_quality(feature, feature_names)):
        return NamePart("mark", short, f"are {'' if yes else 'not '}marked “{full}”", no)
    if set(words(full)) & NEGATIONS and not yes:  # no double negative
        return NamePart("mark", f"“{short}”", f"are not marked “{full}”", no)
    return NamePart("with", short, f"have {'' if yes else 'no '}{full}", "" if yes else Lead.NO)


def _is_quality(feature: Feature, feature_names: FeatureNames) -> bool:
    """Among columns such as 'tasty' and 'cheap', 'fattening' is an adjective too."""
    lone = {feature_names.full(f) for f in feature_names.plan.features if f.kind == "flag"}
    qualities = {word for word in lone if _ADJECTIVE.fullmatch(word)}
    own = feature_names.full(feature)
    return own in qualities or (" " not in own and len(qualities) >= max(3, len(lone) / 3))


def _scale(standing: Standing, feature_names: FeatureNames) -> NamePart | None:
    """The answer that most gave, or the word that their answers share, as 'agree'."""
    feature, bounds = standing.feature, standing.bounds
    answers = list(feature.steps.values())
    full, short = feature_names.full(feature), feature_names.short(feature)
    if standing.side == "middle":
        return _number(standing, feature_names)
    high = standing.side == "high"
    edge = sum(step < bounds.least if high else step <= bounds.most for step in feature.steps)
    given, others = (answers[edge:], answers[:edge]) if high else (answers[:edge], answers[edge:])
    if not given or 2 * len(given) > len(answers) or any(map(str.isdigit, given)):
        return _leaning(standing, feature_names)
    opposite = {word for answer in (others[:1] if high else others[-1:]) for word in answer.split()}
    shared = [
        word
        for word in given[0].split()
        if word not in opposite and all(word in answer.split() for answer in given)
    ]
    nearest = given[0] if high else given[-1]
    if len(given) == 1 or shared == nearest.split() or {"agree", "disagree"} & set(shared):
        said = nearest if len(given) == 1 else " ".join(shared)
    else:
        ends = f"{given[0]} to {given[-1]}"
        graded = ends if feature.answers else f"at {'least' if high else 'most'} {nearest}"
        said = " or ".join(given) if len(given) == 2 else graded
    said = in_prose(said)
    clause, short = (
        f"answer “{said}” on {full}",
        feature_names.shortened(short, max(1, 5 - len(said.split()))),
    )
    if said.endswith("agree"):
        return NamePart("who", short, f"{said} on {full}", f"{said} on")
    if said.endswith("satisfied"):
        return NamePart("plain", short, f"are {said} with {full}", f"{said} with")
    if len(said.split()) > 3:
        brief = _leaning(standing, feature_names)
        return brief and NamePart(brief.slot, brief.text, clause, brief.lead)
    return NamePart("mark", short, clause, f"“{said}” on")


def _leaning(standing: Standing, feature_names: FeatureNames) -> NamePart | None:
    """A dictionary's codes may run from 'much' down to 'none', so 'high' could mean either."""
    feature = standing.feature
    if not (feature.answers and standing.grade):
        return _number(standing, feature_names)
    ends = list(feature.answers.values())
    end = in_prose(ends[-1 if standing.side == "high" else 0])
    short = feature_names.shortened(feature_names.short(feature), max(2, 4 - len(end.split())))
    clause = f"lean to “{end}” on {feature_names.full(feature)}"
    return NamePart("mark", short, clause, f"toward “{end}”:")


def _age(standing: Standing, subject: str) -> NamePart | None:
    feature, bounds = standing.feature, standing.bounds
    born = bool({"birth", "born", "dob", "birthday", "birthdate"} & set(words(subject)))
    if born and is_year(feature, bounds.least):
        word = standing.pick("younger", "older")
        since = (
            f"{bounds.least:.0f} or later" if word == "younger" else f"{bounds.most:.0f} or earlier"
        )
        return NamePart("state", word, f"were born in {since}") if word else None
    if born and feature.statistic == "days_since":
        word = standing.pick("older", "younger")
        return NamePart("state", word, f"are {word} than others") if word else None
    if feature.statistic != "attribute" or subject not in ("age", "customer age", "age years"):
        return None
    word = standing.pick("older", "younger")
    limit = f"{bounds.least:.3g} or over" if word == "older" else f"{bounds.most:.3g} or under"
    return NamePart("state", word, f"are aged {limit}") if word else None


def _number(standing: Standing, feature_names: FeatureNames) -> NamePart | None:
    feature, bounds = standing.feature, standing.bounds
    own = feature.statistic in ("attribute", "scale", "days_since")
    full = feature_names.full(feature) if own else re.sub(r"^(typical|average) ", "", feature.label)
    if feature.statistic in ("negative_share", "positive_share"):
        roles, sign = (
            feature_names.plan.roles,
            "negative " * (feature.statistic == "negative_share"),
        )
        refunds = sign and feature.column == roles.value_name and is_money(roles)
        full = f"frequency of {'refunds' if refunds else sign + feature_names.full(feature)}"
    leads, thing = _FURTHER, full
    for form, own_leads in _MEASURES.items():
        if found := re.fullmatch(form, full):
            leads, thing = own_leads, next(filter(None, found.groups()))
            break
    entry = feature_names.plan.roles.dictionary.column(feature.column)
    if entry.role == "scale" and feature.statistic == "attribute" and not feature.steps:
        thing += " scores"
    if amount := re.fullmatch(r"(?:amount|quantity) of (.+)", full):
        thing = amount[1]
    if feature.statistic == "days_since":
        leads = ("earlier|early", "later", "")
    elif is_year(feature, bounds.least):
        leads = ("later", "earlier", "")
    elif standing.side == "low" and bounds.least == bounds.most == 0 and bounds.under == 0:
        thing = re.sub(r" frequency$|^share of ", "", thing)
        return NamePart("with", feature_names.shortened(thing), f"have no {thing}", Lead.NO)
    elif standing.grade and standing.contrast.overall == 0 and bounds.least == 1 == bounds.most:
        return NamePart(
            "with", feature_names.shortened(thing), f"have {thing}"
        )  # where most have none
    if leads[0].endswith("many") and standing.side == "high" and bounds.least < 3:
        leads = ("more", *leads[1:])
    if amount and (lead := standing.pick("heavier on|heavy on", "lighter on|light on")):
        return NamePart("plain", feature_names.shortened(thing), f"are {lead} {thing}", lead)
    lead = standing.pick(*leads)
    thing = re.sub(r"^share of (\w+(?: \w+)?)$", r"\1 share", full if amount else thing)
    return (
        NamePart("with", feature_names.shortened(thing), f"have {lead} {thing}", lead)
        if lead
        else None
    )
