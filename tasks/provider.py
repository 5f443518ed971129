"""One request to a language model, through LiteLLM, in the form that its provider takes."""

import os
import re
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from operator import itemgetter
from typing import Any
from urllib.parse import parse_qsl

import numpy as np
from pydantic import BaseModel

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.urls import unlocked
from segmentry.tasks.options import LanguageModel

Conversation = list[dict[str, Any]]
RETRIES = 2  # after a timeout, a rate limit or a server's error
EMBEDDING_RETRIES = 7  # no rule can stand in, so it waits out a limit of a minute
EMBEDDED_AT_ONCE, EMBEDDED_TOKENS = 96, 16_000  # the lowest limits: Cohere's and Mistral's
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0  # seconds
# A reply needs a few thousand tokens at most, but a model's reasoning counts against the cap too.
REPLY_TOKENS, UNLISTED_TOKENS, REASONING_TOKENS = 4_000, 16_000, 32_000
CHARACTERS_PER_TOKEN = 2  # of JSON that is mostly figures; prose has about 4
# Otherwise LiteLLM fetches these from GitHub, and reads any .env file.
OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}
# Providers agree on no status for these: Gemini's wrong key is a 400, as is Claude's empty purse.
_NO_KEY = re.compile(
    r"api_key.{0,40}must be set|Missing credentials|Missing.{0,30}API.key|API.key.(not.|in)valid"
    r"|API key (is required|expired)",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient.(quota|balance)|credit balance is too low", re.IGNORECASE)
_NO_MODEL = re.compile(r"model.not.(found|exist)|invalid model", re.IGNORECASE)


class Completion(Frozen):
    content: str | None = None
    error: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None  # unknown for a model that LiteLLM has no price for


def complete(
    settings: LanguageModel, conversation: Conversation, shape: type[BaseModel]
) -> Completion:
    """The reply, or why there is none. Raises `InputError` where only the user can help."""
    for name, value in OFFLINE.items():
        os.environ.setdefault(name, value)
    import litellm
    import openai

    litellm.suppress_debug_info = True
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")  # Pydantic's, of LiteLLM's types
    model = str(settings.model)
    with unlocked(settings.api_base or "") as address:
        try:
            provider = litellm.get_llm_provider(model, api_base=address or None)[1]
        except openai.APIError:
            raise InputError(
                f"--model {model!r} names no provider. Write it as openai/{model}."
            ) from None
        keyless = address and provider == "openai" and not os.environ.get("OPENAI_API_KEY")
        request = {
            "model": model,
            "messages": conversation,
            "api_base": address or None,
            "api_key": "none" if keyless else None,  # a local server wants none; the client does
            "response_format": _response_format(provider, shape),
            "temperature": 0,
            "timeout": settings.model_timeout,
            "max_retries": 0,  # it reaches only the OpenAI and Azure clients, so we retry for all
            "drop_params": True,
        }
        listed = _listing(model, address.partition("?")[0] or None)
        request["max_tokens"] = _cap(listed)
        if provider.startswith("ollama"):
            # Ollama drops in silence what its context, of a few thousand tokens, cannot hold.
            needed, most = _tokens_in(conversation), listed.get("max_input_tokens")
            if most and needed > most:
                return Completion(error=f"the question is too long for its {most:,} tokens.")
            # It loads the model again for each new size, so the sizes are few.
            size = 1 << (needed + request["max_tokens"]).bit_length()
            request["num_ctx"] = min(size, most or size)
        with _query_kept(request, provider) as request:
            return _send(request, provider)


def embed(api_base: str | None, model: str, texts: Sequence[str]) -> np.ndarray:
    """No rule can stand in for an embedding, so any failure is the user's to cure."""
    for name, value in OFFLINE.items():
        os.environ.setdefault(name, value)
    import litellm

    litellm.suppress_debug_info = True
    provider, vectors = model.partition("/")[0], []
    with unlocked(api_base or "") as address:
        keyless = address and provider == "openai" and not os.environ.get("OPENAI_API_KEY")
        request = {
            "model": model,
            "api_base": address or None,
            "api_key": "none" if keyless else None,
        }
        with _query_kept(request, provider) as request:
            for batch in _batches(texts):
                vectors += _embedded(request | {"input": batch}, provider)
    return np.array(vectors, dtype=np.float32)


def _batches(texts: Sequence[str]) -> Iterator[list[str]]:
    batch, size = list[str](), 0
    for text in texts:
        tokens = len(text.encode()) // CHARACTERS_PER_TOKEN
        if batch and (len(batch) == EMBEDDED_AT_ONCE or size + tokens > EMBEDDED_TOKENS):
            yield batch
            batch, size = [], 0
        batch.append(text)
        size += tokens
    yield batch


def _embedded(request: dict[str, Any], provider: str, retries: int = 0) -> list[list[float]]:
    import litellm
    import openai

    try:
        reply = litellm.embedding(max_retries=0, **request)
    except openai.APIError as error:
        status = getattr(error, "status_code", None) or 500
        if _may_pass(status) and retries < EMBEDDING_RETRIES:
            time.sleep(_pause(error, retries))
            return _embedded(request, provider, retries + 1)
        raise InputError(
            f"--embedding {request['model']} failed: {type(error).__name__} (status {status}). "
            f"Check the model, --api-base and {provider.upper()}_API_KEY. What was embedded is "
            "kept for the next try."
        ) from None
    return [each["embedding"] for each in sorted(reply.data, key=itemgetter("index"))]


def _may_pass(status: int) -> bool:
    """A timeout, a rate limit or a server's error."""
    return status in (408, 409, 429) or status >= 500


@contextmanager
def _query_kept(request: dict[str, Any], provider: str) -> Iterator[dict[str, Any]]:
    """LiteLLM appends its route to an address's query, so a client of ours carries the query."""
    import openai
    from litellm import AZURE_DEFAULT_API_VERSION
    from litellm.llms.custom_httpx.http_handler import HTTPHandler

    base, _, query = (request["api_base"] or "").partition("?")
    values = dict(parse_qsl(query))
    client: Any
    if query and provider == "openai":
        client = openai.OpenAI(
            api_key=request["api_key"], base_url=base, default_query=values, max_retries=0
        )
    elif query and provider in ("anthropic", "deepseek", "gemini", "ollama", "ollama_chat"):
        client = HTTPHandler()
        client.client.params = values
    elif provider == "azure" and values.keys() - {"api-version"}:
        endpoint, _, route = base.partition("/openai/deployments/")
        version = values.get("api-version") or os.environ.get("AZURE_API_VERSION")
        client = openai.AzureOpenAI(
            azure_endpoint=endpoint,
            azure_deployment=route.partition("/")[0] or None,
            api_version=version or AZURE_DEFAULT_API_VERSION,
            api_key=os.environ.get("AZURE_API_KEY", "none"),
            default_query=values,
            max_retries=0,
        )
    else:
        yield request
        return
    with closing(client):
        yield request | {"api_base": base, "client": client}


def _listing(model: str, address: str | None) -> dict[str, Any]:
    """What LiteLLM knows of the model."""
    import litellm

    try:
        return dict(litellm.get_model_info(model, api_base=address))
    except Exception:  # noqa: BLE001 (a bare Exception is its word for an unlisted model)
        return {}


def _cap(listed: dict[str, Any]) -> int:
    if not listed.get("input_cost_per_token") or not listed.get("max_output_tokens"):
        return UNLISTED_TOKENS  # it may reason
    wanted = REASONING_TOKENS if listed.get("supports_reasoning") else REPLY_TOKENS
    return min(wanted, int(listed["max_output_tokens"]))


def _tokens_in(conversation: Conversation) -> int:
    texts = (
        m["content"] if isinstance(m["content"], str) else m["content"][0]["text"]
        for m in conversation
    )
    return sum(len(text.encode()) for text in texts) // CHARACTERS_PER_TOKEN


def _response_format(provider: str, shape: type[BaseModel]) -> Any:
    """The prompt holds the whole schema as well, and the reply is validated against that."""
    from litellm.utils import type_to_response_format_param

    if provider == "deepseek":  # it takes no schema
        return {"type": "json_object"}
    if provider == "openai" or provider.startswith("azure"):
        return _without_defaults(type_to_response_format_param(shape))
    return shape


def _without_defaults(node: Any, holds_names: bool = False) -> Any:
    """A strict schema requires every field, and Azure refuses one that has a default."""
    if isinstance(node, list):
        return [_without_defaults(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: _without_defaults(value, not holds_names and key in ("properties", "$defs"))
        for key, value in node.items()
        if holds_names or key != "default"
    }


def _send(request: dict[str, Any], provider: str) -> Completion:
    import litellm
    import openai

    retries = 0
    while True:
        try:
            return _completion(litellm.completion(**request), request)
        except openai.APIError as error:
            status = getattr(error, "status_code", None) or 500
            # Only the body's code tells OpenAI's lack of credit from a rate limit.
            _stop_if_hopeless(
                request["model"], provider, status, f"{error} {getattr(error, 'body', '')}"
            )
            if status in (400, 422) and (plainer := _plainer(request, str(error))):
                request = plainer
            elif _may_pass(status) and retries < RETRIES:
                time.sleep(_pause(error, retries))
                retries += 1
            else:  # a provider's own words are left out of every output: they may quote the key
                return Completion(error=f"{type(error).__name__} (status {status}).")


def _stop_if_hopeless(model: str, provider: str, status: int, complaint: str) -> None:
    if status == 402 or _NO_CREDIT.search(complaint):
        cause = f"The account for the model {model!r} has no credit left. Add some"
    elif status in (401, 403) or _NO_KEY.search(complaint):
        cause = (
            f"The model {model!r} refused the API key, or has none. Set the provider's key, such "
            f"as {provider.upper()}_API_KEY"
        )
    elif status == 404 or _NO_MODEL.search(complaint):
        cause = f"The provider has no model {model!r}. Check --model and --api-base"
    else:
        return
    raise InputError(f"{cause}, or drop --model to run on rules.") from None


def _plainer(request: dict[str, Any], complaint: str) -> dict[str, Any] | None:
    """The request less what was refused. LiteLLM can only guess what an unlisted model takes."""
    plainer = dict(request)
    cap = "max_tokens" if "max_tokens" in request else "max_completion_tokens"
    if "temperature" in complaint and "temperature" in request:
        del plainer["temperature"]
    elif "max_completion_tokens" in complaint and cap == "max_tokens":
        plainer["max_completion_tokens"] = plainer.pop(cap)
    elif re.search("tokens|context", complaint, re.IGNORECASE) and request[cap] > REPLY_TOKENS:
        plainer[cap] = REPLY_TOKENS
    else:  # a schema is refused in too many wordings to look for
        plainer.pop("response_format", None)
    return plainer if plainer != request else None


def _pause(error: Exception, retries: int) -> float:
    headers = getattr(error, "litellm_response_headers", None) or {}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return min(float(headers[name]) * unit, LONGEST_PAUSE)
    return FIRST_PAUSE * 2**retries


def _completion(response: Any, request: dict[str, Any]) -> Completion:
    usage, choice = getattr(response, "usage", None), next(iter(response.choices), None)
    written = getattr(usage, "completion_tokens", 0) or 0
    cap = request.get("max_tokens") or request["max_completion_tokens"]
    reason, error = choice and choice.finish_reason, None
    if reason == "length" or written >= cap:  # for ollama/, LiteLLM always reports "stop"
        error = f"its reply was cut off after {written:,} tokens."
    elif reason == "content_filter":
        error = "its reply was stopped by the provider's content filter."
    return Completion(
        content=choice.message.content if choice and not error else None,
        error=error,
        prompt_tokens=getattr(usage, "prompt_tokens", 0) or 0,
        completion_tokens=written,
        cost=response._hidden_params.get("response_cost") or None,  # 0.0 is often "not listed"
    )
