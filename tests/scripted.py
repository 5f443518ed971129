"""A language model on loopback that says what a test tells it to."""

import json
import re
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zlib import crc32

import numpy as np

HARMLESS = {
    "Meaning": {"tables": [], "columns": [], "questions": [], "groups": ["value"]},
    "SolutionChoice": {"solution": 0, "try_again": None, "reasoning": "fine"},
    "Readings": lambda evidence: readings({})(evidence),
    "Repairs": {"texts": []},
    "Additions": {"recipes": [], "describe_only": [], "reasoning": "fine"},
    "Preference": {"views": [], "drop": [], "reasoning": "fine"},
    "Rewording": {"clauses": []},
    "ModelChoice": {"model": "logistic_regression", "reasoning": "simple"},
    "Diagnosis": {"action": "recluster", "reasoning": "muddled"},
    "Lead": {"text": "Here is what was found."},
    "Relevant": {"indices": []},
    "Drafts": lambda evidence: {
        "personas": [draft(n, f"Tribe {chr(65 + int(n))}x") for n in evidence["segments"]]
    },
}


def draft(segment, name, tagline="", description=(), cites=(), action=""):
    def cited(text):
        return {"text": text, "evidence": list(cites)}

    return {
        "segment": int(segment),
        "name": cited(name),
        "tagline": cited(tagline),
        "description": [*map(cited, description)],
        "action": action,
    }


def claim(evidence, says, figure=None, members=None):
    evidence = [evidence] if isinstance(evidence, str) else evidence
    return {
        "quote": "those words",
        "evidence": evidence,
        "says": says,
        "figure": figure,
        "members": members,
    }


def readings(claims):
    """A reader that reads the two control texts well, and others as `claims` says. Any text that
    it is not told of claims only that the segment has members."""

    def reply(evidence):
        *_, smallest, above = evidence["texts"].values()
        known = {
            smallest: [claim("size of the segment", "lowest"), claim([], "high")],
            above: [claim(re.search("“(.*)”", above)[1], "higher")],
        } | claims
        harmless = [claim("size of the segment", "at_least", 0)]
        texts = evidence["texts"].items()
        return {"texts": [{"number": n, "claims": known.get(t, harmless)} for n, t in texts]}

    return reply


@cache
def _direction(*seed):
    return np.random.default_rng(seed).normal(size=96)


class ScriptedModel:
    """`replies` maps a question's reply type to a reply, a function of its evidence, or a list of
    those to give in turn. A reply is JSON data, raw text, an HTTP status, or seconds to stall."""

    def __init__(self):
        self.replies, self.requests, self.edition = dict(HARMLESS), [], 0
        scripted = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, body = scripted._answer(request)
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.send_header("retry-after-ms", "1")
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.handle_error = lambda *_: None  # a client that gave up
        self.options = {
            "model": "openai/scripted",
            "api_base": f"http://127.0.0.1:{self.server.server_port}/v1",
        }

    def asked(self, kind):
        return [request for request in self.requests if request["kind"] == kind]

    def _embedded(self, request):
        """A bag of words, each with a random direction that depends on `edition`."""
        self.requests.append(request | {"kind": "embedding"})
        script = self.replies.get("embedding")
        if status := script.pop(0) if script and isinstance(script, list) else script:
            return status, b'{"error": {"message": "no"}}'
        seeds = [
            [crc32(word.encode()) for word in text.lower().split()] for text in request["input"]
        ]
        bags = [sum(_direction(seed, self.edition) for seed in own).tolist() for own in seeds]
        data = [{"object": "embedding", "index": n, "embedding": bag} for n, bag in enumerate(bags)]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        return 200, json.dumps(
            {"object": "list", "model": "m", "data": data, "usage": usage}
        ).encode()

    def _answer(self, request):
        if "input" in request:
            return self._embedded(request)
        system, question = (message["content"] for message in request["messages"][:2])
        kind = json.loads(re.search(r"\{.*", system).group())["title"]
        self.requests.append(request | {"kind": kind})
        reply = self.replies.get("*", self.replies.get(kind))
        if isinstance(reply, list):
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        if callable(reply):
            text = question if isinstance(question, str) else question[0]["text"]
            reply = reply(json.loads(text.split("\n\n", 1)[1]))
        if isinstance(reply, float):
            time.sleep(reply)
        if isinstance(reply, int):
            return reply, b'{"error": {"message": "no"}}'
        message = {
            "role": "assistant",
            "content": reply if isinstance(reply, str) else json.dumps(reply),
        }
        return 200, json.dumps(
            {
                "id": "1",
                "model": request["model"],
                "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
                "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100},
            }
        ).encode()

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
