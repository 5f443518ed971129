"""Keep a URL's secrets out of all that is stored or shown, and give them to its connection.

Settings hold only a URL's public form. The whole URL waits in the environment, where a served
deployment's runs and a later review can find it too.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote_plus, unquote, unquote_plus

from segmentry.skills.errors import InputError

SECRET_URLS_VARIABLE = "SEGMENTRY_SECRET_URLS"  # whole URLs, one on a line
# It stays in place of a value, since without `?tenant=b` a URL may quietly reach other data.
MASK = "***"
# Drivers have too many names for a secret to list those. Compared without case, `_`, `-` or spaces.
HARMLESS = frozenset(
    "account apiversion applicationintent applicationname async auth authentication authenticator "
    "autocommit cache catalog catalogname channelbinding charset checksamethread clientencoding "
    "compress connectiontimeout connecttimeout currentschema database dataset dbname detecttypes "
    "driver dsn encoding encrypt gssencmode host hostaddr httppath httpscheme immutable "
    "isolationlevel keepalives keepalivesidle location mode multisubnetfailover nolock port "
    "project protocol readonly readtimeout region regionname role s3stagingdir schema searchpath "
    "secure server service servicename sid ssl sslca sslcert sslmode sslrootcert sslverifycert "
    "sslverifyidentity targetsessionattrs tdsversion timeout timezone trustedconnection "
    "trustservercertificate uid unixsocket uri user username verify vfs warehouse workgroup".split()
)
_HARMLESS_OPTIONS = re.compile(r"(\s*(-c\s*|--)?(search_path|\w+_timeout|endpoint)=[\w,$\"-]+)+")
# People do not escape a password's `@`, `/` or `?`, and a query may hold an `@` as well.
_URL = re.compile(
    r"(?P<scheme>\s*[\w+.:-]+://)"
    r"(?:(?P<user>[^:/?\[]*):(?P<password>[^?]*|(?!\d+[/?])[^@]*)@)?"
    r"(?P<place>(?:(?!;[\w ]+=)[^?])*)(?:(?P<mark>[?;])(?P<query>.*))?",
    re.DOTALL,
)
_ODBC_PAIR = re.compile(r"(?:[^;={]*=\s*\{(?:\}\}|[^}])*\}?)?[^;]*")


def public(url: str) -> str:
    """The URL with no password, and with only the harmless values of its query. A path as it is."""
    return _split(url)[0]


def password_in(url: str) -> str | None:
    found = _URL.fullmatch(url)
    return unquote(found["password"]) if found and found["password"] else None


def _split(url: str) -> tuple[str, list[str]]:
    """The public form, and the values that it leaves out."""
    if not (found := _URL.fullmatch(url)):
        return url, []
    scheme, place, secrets = found["scheme"], found["place"], [found["password"] or ""]
    if found["user"] is not None:
        place = f"{found['user']}@{place}"
    if scheme.lower().startswith("http") and (login := re.match(r"[^/]*(?=@)", place)):
        secrets.append(login.group())  # a token often stands as the user
        place = MASK + place[login.end() :]
    if mark := found["mark"]:
        items = found["query"].split("&") if mark == "?" else _ODBC_PAIR.findall(found["query"])
        shown = [_shown(item, secrets) for item in items if item]
        place += mark + ("&" if mark == "?" else ";").join(shown)
    return scheme + place, [secret for secret in secrets if secret not in ("", MASK)]


def _shown(item: str, secrets: list[str]) -> str:
    """One `key=value` as it may be shown. What is left out is added to `secrets`."""
    key, equals, value = item.partition("=")
    name, plain = re.sub(r"[-_ +]", "", key).lower(), unquote_plus(value)
    if not equals or not value.strip("="):  # a bare token, perhaps with Base64's padding
        secrets.append(item)
        return item if name in HARMLESS else MASK
    if name == "odbcconnect":
        pairs = [_shown(pair, secrets) for pair in _ODBC_PAIR.findall(plain) if pair]
        return item if pairs == [p for p in plain.split(";") if p] else _odbc(key, pairs)
    if name in HARMLESS and not re.search(r"[;=]|://.*@", plain):
        return item
    if name == "options" and _HARMLESS_OPTIONS.fullmatch(plain):
        return item
    secrets.append(value.strip("{}"))
    return f"{key}={MASK}"


def _odbc(key: str, pairs: list[str]) -> str:
    return f"{key}={quote_plus(';'.join(pairs), safe='*')}"


@contextmanager
def unlocked(url: str) -> Iterator[str]:
    """The whole URL for a public one. No error raised meanwhile quotes its secrets."""
    known = (line.strip() for line in os.environ.get(SECRET_URLS_VARIABLE, "").splitlines())
    whole = next((line for line in known if line and public(line) == url), url)
    if MASK in whole and whole == public(whole):
        raise InputError(
            f"{url} needs the values that {MASK} stands for. Give the whole URL again, or put it "
            f"in {SECRET_URLS_VARIABLE}."
        )
    try:
        yield _escaped(whole)
    except Exception as error:
        chain: list[BaseException] = [error]
        while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
            chain.append(cause)
        if all(scrubbed(str(link), whole) == str(link) for link in chain):
            raise
        if isinstance(error, InputError):
            error.args = (scrubbed(str(error), whole),)
            raise error from None
        raise InputError(
            f"{public(whole)} could not be used: {scrubbed(str(error), whole)}"
        ) from None


def _escaped(url: str) -> str:
    """Escape the password, so that every library takes the URL apart as we did."""
    if not (password := password_in(url)) or not (found := _URL.fullmatch(url)):
        return url
    escaped = quote_plus(password).replace("+", "%20")
    return url[: found.start("password")] + escaped + url[found.end("password") :]


def scrubbed(text: str, whole: str) -> str:
    """`text` without the secrets of the URL `whole`, however they are escaped."""
    secrets = _split(whole)[1]
    plain = {decode(secret) for secret in secrets for decode in (str, unquote, unquote_plus)}
    for secret in sorted(plain | {quote_plus(each) for each in plain}, key=len, reverse=True):
        pattern = re.escape(secret)  # a short one, such as `1`, is part of many innocent words
        text = re.sub(pattern if len(secret) > 5 else rf"(?<!\w){pattern}(?!\w)", MASK, text)
    return text
