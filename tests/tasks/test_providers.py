"""Each provider's protocol, through LiteLLM, against a server on loopback."""

import json
import socket
from urllib.parse import parse_qs, urlsplit

import pytest
from pydantic import BaseModel, Field

from segmentry import InputError, Settings
from segmentry.given import settings_for
from segmentry.tasks import provider as requests
from segmentry.tasks.agent import AgentContext, Run
from segmentry.tasks.decide import Question, decide, usage
from segmentry.tasks.workspace import Workspace
from tests.tasks.providers import MODELS, Fails, Provider, Says

GOOD = Says('{"column": "income", "reasoning": "It varies."}')
every_provider = pytest.mark.parametrize("server", MODELS, indirect=True)


class Pick(BaseModel):
    column: str
    reasoning: str = Field(default="", max_length=40)


def only(*names):
    return pytest.mark.parametrize("server", names, indirect=True)


@pytest.fixture
def server(request, monkeypatch):
    """The provider. Any other address is refused before it is looked up, and fails the test."""
    monkeypatch.setattr(requests, "FIRST_PAUSE", 0)
    if not request.param.startswith("ollama"):
        monkeypatch.setenv(f"{request.param.upper()}_API_KEY", "hush-key")
    strays, look_up = [], socket.getaddrinfo
    with Provider(request.param) as served:

        def guarded(host, port, *rest, **named):
            if (host, port) != served.server_address:
                strays.append((host, port))
                raise socket.gaierror("not the provider")
            return look_up(host, port, *rest, **named)

        monkeypatch.setattr(socket, "getaddrinfo", guarded)
        yield served
    assert not strays


@pytest.fixture
def ask(server, tmp_path):
    def ask(*script, text="Which?", **options):
        server.script = list(script)
        given = {"model": MODELS[server.name], "api_base": server.address} | options
        with settings_for(Settings, None, given) as settings:
            run = Run(settings=settings, workspace=Workspace(folder=tmp_path), fingerprint="")
            context = AgentContext(run, "Tester", tmp_path / "stage")
            return decide(context, Question(text, {}, Pick(column="age"))).column, context

    return ask


@every_provider
def test_the_first_request_is_one_that_the_provider_takes(server, ask):
    column, context = ask(GOOD)
    assert (column, context.decided_by, len(server.requests)) == ("income", ["model"], 1)
    used = usage(context.run)[0]
    assert (used.prompt_tokens, used.completion_tokens) == (1000, 100)
    is_listed = server.name in ("openai", "anthropic", "gemini", "deepseek")
    assert used.cost_usd > 0 if is_listed else used.cost_usd is None


@every_provider
@pytest.mark.parametrize("fault", [Fails(500), Fails(429), 0.4], ids=str)
def test_two_retries_and_no_more(server, ask, fault):
    timeout = {"model_timeout": 0.15} if fault == 0.4 else {}
    column, context = ask(fault, **timeout)
    assert (column, len(server.requests)) == ("age", 3) and "the rule decided" in context.issues[0]
    assert ask(Fails(503), Fails(429), GOOD)[0] == "income"


@every_provider
def test_a_cut_reply_is_paid_for_named_and_not_kept(server, ask):
    column, context = ask(Says('{"column": "income"}', cut=True))
    assert column == "age" and "cut off" in context.issues[0] and len(server.requests) == 1
    assert usage(context.run)[0].prompt_tokens == 1000
    assert ask(GOOD)[0] == "income"


@every_provider
def test_long_reasoning_costs_no_repair(server, ask):
    assert ask(Says(json.dumps({"column": "income", "reasoning": "so " * 99})))[0] == "income"
    assert len(server.requests) == 1


@every_provider
def test_an_unknown_model_stops_the_run(server, ask):
    with pytest.raises(InputError, match="has no model"):
        ask(Fails(404, "not found"))
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "server, fault, cure",
    [
        *[(name, Fails(401, "Wrong: hush-key"), "_API_KEY") for name in list(MODELS)[:5]],
        ("gemini", Fails(400, "API key not valid. Please pass a valid API key."), "GEMINI_API_KEY"),
        ("openai", Fails(429, "You exceeded your current quota", "insufficient_quota"), "credit"),
        ("anthropic", Fails(400, "Your credit balance is too low to access the API"), "credit"),
        ("deepseek", Fails(402, "Insufficient Balance"), "credit"),
        ("deepseek", Fails(400, "Model Not Exist"), "has no model"),
    ],
    indirect=["server"],
)
def test_what_only_the_user_can_cure_stops_the_run(server, ask, fault, cure):
    with pytest.raises(InputError, match=cure) as error:
        ask(fault)
    assert len(server.requests) == 1 and "hush" not in str(error.value)


@only("azure", "anthropic", "gemini", "deepseek")
def test_a_missing_key_stops_the_run(server, ask, monkeypatch):
    monkeypatch.delenv(variable := f"{server.name.upper()}_API_KEY")
    with pytest.raises(InputError, match=variable):
        ask(Fails(401))


@only("openai", "azure")
def test_parameters_that_an_unlisted_model_refuses_are_dropped(server, ask):
    def fussy(request):
        if "max_tokens" in request:
            return Fails(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        if "temperature" in request:
            return Fails(400, "Unsupported value: 'temperature' does not support 0.")
        if request["max_completion_tokens"] > 4_096:
            return Fails(400, "This model supports at most 4096 completion tokens.")
        return Fails(400, "Grammar error") if "response_format" in request else GOOD

    assert ask(fussy, model=f"{server.name}/unlisted")[0] == "income"
    assert ask(Fails(400), text="Other?")[0] == "age"


@only("openai")
@pytest.mark.parametrize("name, cap", [("gpt-4o", 4_000), ("gpt-5", 32_000), ("unlisted", 16_000)])
def test_a_model_that_may_reason_has_room_to(server, ask, name, cap):
    ask(GOOD, model=f"openai/{name}")
    (sent,) = server.requests
    assert sent.get("max_completion_tokens", sent.get("max_tokens")) == cap


@only("ollama", "ollama_chat")
def test_ollama_gets_a_context_that_holds_the_question_or_no_question(server, ask):
    ask(GOOD, text="1, " * 12_000)
    assert server.requests[0]["options"]["num_ctx"] == 40_960
    column, context = ask(GOOD, text="1, " * 40_000)
    assert column == "age" and "too long" in context.issues[0] and len(server.requests) == 1


@only("openai", "azure", "anthropic", "gemini", "deepseek")
def test_an_unlisted_model_has_no_cost_and_the_cap_says_so(server, ask):
    used, warnings = usage(ask(GOOD, model=f"{server.name}/unlisted", max_cost=0.5)[1].run)
    assert used.cost_usd is None and "--max-cost could not be applied" in warnings[0]


@every_provider
def test_a_secret_in_the_address_reaches_only_the_provider(server, ask):
    column, context = ask(GOOD, api_base=f"{server.address}?code=hush-5521")
    assert column == "income" and "hush" not in context.run.model_dump_json()
    assert any(parse_qs(urlsplit(path).query).get("code") == ["hush-5521"] for path in server.heard)


@only("gemini")
def test_a_quota_by_the_minute_is_waited_for(server, ask):
    limit = Fails(429, "You exceeded your current quota", "RESOURCE_EXHAUSTED")
    assert ask(limit, GOOD)[0] == "income"
