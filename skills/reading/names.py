"""What a column's name suggests. Content always has the last word."""

import re

from segmentry.skills.words import singular, vocabulary, words

KEY_WORDS = vocabulary("id key no nr num number code uuid guid ref identifier hash")
PEOPLE = vocabulary(
    "customer cust client user member household shopper buyer subscriber visitor patient guest "
    "player donor student person consumer cardholder passenger rider respondent kunde "
    "kunden cliente klant usuario"
)
OTHER_ACTORS = vocabulary(
    "account acct card cc loyalty device sensor machine vehicle meter company organization "
    "organisation org tenant employee driver seller entity subject participant author email msisdn"
)
OCCASIONS = vocabulary(
    "transaction trans txn tx order invoice basket receipt event session visit row line record "
    "ticket payment purchase booking trip request log index unnamed encounter claim sale"
)
THINGS = vocabulary(
    "product item stock sku article store shop branch merchant page movie track song category "
    "postal zip post campaign coupon promo region country city state department"
)
CODES = vocabulary("sku zip zipcode postcode isbn ean upc mcc uuid guid msisdn")
PERSONAL = vocabulary(
    "email mail phone telephone mobile address street surname firstname lastname fullname "
    "username ssn passport iban ip password forename nickname vorname nachname prenom nombre "
    "apellido"
)
NAME_BEARERS = (
    PEOPLE
    | PERSONAL
    | vocabulary(
        "first last full given family middle maiden display legal preferred billing bill shipping "
        "ship delivery recipient contact owner holder account card payee payer sender beneficiary "
        "employee manager rep agent staff author driver seller participant applicant attendee "
        "doctor guardian parent spouse partner child"
    )
)
NAMED_THINGS = THINGS | vocabulary("segment group type tier plan method event class")
KINDS = vocabulary("type kind category channel region department status genre sector brand")
PROSE = vocabulary("comment note remark message feedback review text")
DATES = vocabulary("date dt datum fecha timestamp datetime ts at day since epoch created when")
LATER = vocabulary("ship shipped delivery delivered due end updated modified return")
BEGINNINGS = vocabulary(
    "created creation joined join signup signed registered registration opened enrolled enrollment "
    "acquired since start started"
)
UPDATES = vocabulary("updated update modified changed synced last latest")
BIRTHS = vocabulary("birth born dob birthday birthdate")
TIMES = DATES | vocabulary("time zeit uhrzeit hora heure hour")

TOTALS = vocabulary(
    "amount amt sale revenue spend spent total turnover paid gmv betrag umsatz montant importe"
)
PRICES = vocabulary("price preis prix precio cost fare fee charge")
QUANTITIES = vocabulary("quantity qty unit menge anzahl quantite cantidad")
MEASURES = vocabulary("value duration reading score minute second usage")
OUTFLOWS = vocabulary("debit withdrawal withdrawn out outflow soll")
INFLOWS = vocabulary("credit deposit in inflow haben")
SIDE_AMOUNTS = vocabulary("discount disc tax vat shipping freight tip coupon refund balance")

# What a survey tool records of each response, beside the answers.
COORDINATES = vocabulary("latitude longitude lat lon lng")
BOOKKEEPING = re.compile(
    r"(start|started|end|ended|recorded|submit|submitted|completion|completed|modified)"
    r"( (date|time|at|on))?|date (started|submitted|modified)|timestamp|progress|finished|status"
    r"|(duration|time taken)( in)?( (second|minute))?|distribution channel|user language"
    r"|collector( id)?|last page|(survey |sample )weight"
)

# Columns that usually should describe segments and not form them.
OUTCOMES = vocabulary("churn churned exited attrition target outcome converted fraud defaulted")
SENSITIVE = vocabulary(
    "gender sex race ethnicity religion nationality disability marital age birth dob"
)


def nouns(column: str) -> list[str]:
    """The words of a name, singular, with 'customerid' read as 'customer id'."""
    found = []
    for word in words(column):
        key = next((end for end in ("id", "nummer", "nr", "no") if word.endswith(end)), "")
        stem = word.removesuffix(key)
        known = key and stem in PEOPLE | OTHER_ACTORS | OCCASIONS | THINGS
        found += [stem, "id"] if known else [word if len(word) < 4 else singular(word)]
    return found


def mentions(column: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(nouns(column))


def is_key(column: str) -> bool:
    bare = re.sub(r"\(.*\)|(?<=[ _:])\d+$|(?<=[iI][dD])\d+$", "", column)  # but NO2 is a gas
    parts = nouns(bare) or [""]
    return (
        parts[-1] in KEY_WORDS | CODES
        or parts[0] == "id"
        or parts in (["index"], ["unnamed"], ["row"])
        or (len(parts) == 1 and parts[0] in PEOPLE)
    )


def is_personal(column: str) -> bool:
    """Whether the name is that of a person's name or contact details."""
    parts = [part for part in nouns(column) if not part.isdigit()] or [""]
    if "name" in parts:
        others = set(parts) - {"name", "of", "the", "s"}
        return not others or bool(others & NAME_BEARERS and not others & NAMED_THINGS)
    if parts[-1] == "number":
        return not (PEOPLE | PERSONAL | {"employee"}).isdisjoint(parts[:-1])
    return parts[-1] in PERSONAL or parts in (["first"], ["last"])


def is_outcome(column: str) -> bool:
    return mentions(column, OUTCOMES) or nouns(column) in (["label"], ["response"], ["default"])


def is_sensitive(column: str) -> bool:
    return mentions(column, SENSITIVE)


def is_kind(column: str) -> bool:
    return not KINDS.isdisjoint(nouns(column)[-1:])
