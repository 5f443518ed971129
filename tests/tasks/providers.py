"""A loopback server that speaks each provider's protocol, and refuses what it refuses."""

import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODELS = {
    "openai": "openai/gpt-4o-mini",
    "azure": "azure/our-deployment",
    "anthropic": "anthropic/claude-haiku-4-5",
    "gemini": "gemini/gemini-2.5-flash",
    "deepseek": "deepseek/deepseek-chat",
    "ollama": "ollama/qwen3",
    "ollama_chat": "ollama_chat/qwen3",
}


@dataclass
class Says:
    text: str
    cut: bool = False


@dataclass
class Fails:
    status: int
    message: str = "no"
    code: str = "error"


def _reply(path, request, said):
    text, cut = said.text, said.cut
    if path.endswith("/messages"):
        block = {"type": "text", "text": text}
        if tools := request.get("tools"):
            arguments = {} if cut else json.loads(text)
            block = {"type": "tool_use", "id": "t", "name": tools[0]["name"], "input": arguments}
        return {
            "id": "1",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [block],
            "stop_reason": "max_tokens" if cut else "tool_use" if tools else "end_turn",
            "usage": {"input_tokens": 1000, "output_tokens": 100},
        }
    if path.endswith(":generateContent"):
        content = {"role": "model", "parts": [{"text": text}]}
        counts = {"promptTokenCount": 1000, "candidatesTokenCount": 100, "totalTokenCount": 1100}
        candidate = {"content": content, "finishReason": "MAX_TOKENS" if cut else "STOP"}
        return {"candidates": [candidate], "usageMetadata": counts}
    message, reason = {"role": "assistant", "content": text}, "length" if cut else "stop"
    if path.startswith("/api/"):
        return {
            "model": request["model"],
            **({"message": message} if path == "/api/chat" else {"response": text}),
            "done": True,
            "done_reason": reason,
            "prompt_eval_count": 1000,
            "eval_count": request["options"]["num_predict"] if cut else 100,
        }
    return {
        "id": "1",
        "model": request["model"],
        "choices": [{"index": 0, "finish_reason": reason, "message": message}],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100},
    }


class Provider(ThreadingHTTPServer):
    """`script` lists replies, or functions of the request that give one; the last is repeated.
    A reply is `Says`, `Fails`, or seconds to stall."""

    def __init__(self, name):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.name, self.script, self.requests, self.heard = name, [], [], []
        self.address = f"http://127.0.0.1:{self.server_port}"

    def answer(self, path, request):
        if path == "/api/show":
            return 200, {"template": "", "model_info": {"qwen3.context_length": 40_960}}
        self.requests.append(request)
        step = self._refusal(request.get("response_format", {}))
        step = step or (self.script.pop(0) if len(self.script) > 1 else self.script[0])
        step = step(request) if callable(step) else step
        if isinstance(step, float):
            time.sleep(step)
            step = Fails(504)
        if isinstance(step, Says):
            return 200, _reply(path, request, step)
        error = {"message": step.message, "code": step.code, "type": step.code}
        return step.status, {"error": step.message if path.startswith("/api/") else error}

    def _refusal(self, form):
        if self.name == "deepseek" and form.get("type") == "json_schema":
            return Fails(400, "This response_format type is unavailable now")
        if self.name == "azure" and '"default":' in json.dumps(form):
            return Fails(400, "Invalid schema for response_format: 'default' is not permitted")
        return None

    def handle_error(self, *_):
        """A client that gave up is no fault."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.heard.append(self.path)
        status, reply = self.server.answer(self.path.partition("?")[0], request)
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
