"""Search CORE, the index of open-access papers, through version 3 of its API."""

import os
from collections.abc import Sequence

import httpx
from pydantic import BaseModel, ValidationError

from segmentry.skills.errors import InputError

KEY_VARIABLE = "CORE_API_KEY"
WORKS, SECONDS = 10, 60
_WITHHELD = "Not available for public API users"  # stands in place of the text, with no key


class _Work(BaseModel):
    title: str | None = None
    yearPublished: int | None = None
    doi: str | None = None
    abstract: str | None = None
    fullText: str | None = None

    @property
    def text(self) -> str:
        parts = (self.abstract, self.fullText)
        return "\n".join(part for part in parts if part and not part.startswith(_WITHHELD))

    @property
    def citation(self) -> str:
        parts = [self.title, self.yearPublished, self.doi and f"doi {self.doi}", "through CORE"]
        return ", ".join(str(part) for part in parts if part)


class _Page(BaseModel):
    results: list[_Work]


def search_core(address: str, terms: Sequence[str]) -> dict[str, str]:
    """Each work's text, by its citation. Only the question's own words are sent."""
    key = os.environ.get(KEY_VARIABLE)
    try:
        reply = httpx.get(
            f"{address.rstrip('/')}/search/works/",
            params={"q": " AND ".join(terms), "limit": WORKS},
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=SECONDS,
        )
        works = _Page.model_validate_json(reply.raise_for_status().content).results
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        cure = f"Set {KEY_VARIABLE} to a valid key." if status in (401, 403) else "Try again later."
        raise InputError(f"CORE answered with status {status}. {cure}") from None
    except (httpx.HTTPError, httpx.InvalidURL, ValidationError) as error:
        raise InputError(
            f"CORE gave no usable answer ({type(error).__name__}). Try again later."
        ) from None
    return {work.citation: work.text for work in works if work.text}
