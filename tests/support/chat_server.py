"""A chat completions server on loopback, for the real openai client to talk to. A test decides how it behaves.

    with ChatServer(lambda call: verdict("good") if "Oslo" in call.prompt else problem(500)) as server: ...

Left to itself, it gives the level that the prompt names as `[level]`, or else `good`.
"""

import json
import re
import socket
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random


@dataclass
class Call:
    path: str
    headers: dict
    """By their names in lower case."""
    body: dict
    attempt: int
    """1 for the first time that this body is seen."""
    at: float
    method: str = "POST"

    @property
    def prompt(self):
        return (self.body.get("messages") or self.body["input"])[-1]["content"]


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    trickle: float = 0.0
    """Seconds between the body's bytes."""


HANG, DROP = object(), object()
"""In place of a response: say nothing until the server stops; close the connection."""


def says(content, finish_reason="stop", model="tiny-2026-01", usage=(40, 7), **message):
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": content, **message},
    }
    counted = {"usage": {"prompt_tokens": usage[0], "completion_tokens": usage[1]}} if usage else {}
    return Response({"object": "chat.completion", "model": model, "choices": [choice], **counted})


def verdict(level, reasoning="because", **options):
    return says(json.dumps({"reasoning": reasoning, "level": level}), **options)


def responds(text, status="completed", **fields):
    """As the Responses API does."""
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    output, usage = [{"type": "reasoning", "summary": []}, said], {"input_tokens": 40, "output_tokens": 7}
    return Response(
        {"object": "response", "model": "tiny", "status": status, "output": output, "usage": usage, **fields}
    )


def problem(status, message="something went wrong", headers=None, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers or {})


def obedient(call):
    named = re.search(r"\[(\w+)\]", call.prompt)
    return verdict(named[1] if named else "good")


def embeds(vector_of):
    def respond(call):
        data = [{"index": n, "embedding": vector_of(text)} for n, text in enumerate(call.body["input"])]
        return Response({"model": "tiny", "data": data, "usage": {"prompt_tokens": len(data)}})

    return respond


def arbitrary(call):
    """Any request gets a reply that fits its schema, and the same one every time."""
    if call.path.endswith("embeddings"):
        return embeds(lambda text: [Random(text).uniform(-1, 1), len(text), 1])(call)
    chance = Random(call.prompt)

    def value(schema):
        if "properties" in schema:
            return {name: value(inner) for name, inner in schema["properties"].items()}
        if "items" in schema:
            return [value(schema["items"]) for _ in range(chance.randrange(4))]
        return chance.choice(schema.get("enum", ["one thing", "another"]))

    return says(json.dumps(value(call.body["response_format"]["json_schema"]["schema"])))


def unused_url():
    """A loopback address at which nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return f"http://127.0.0.1:{taken.getsockname()[1]}/v1"


class ChatServer(ThreadingHTTPServer):
    """`calls` lists what arrived, and `peak` is the most calls that were open at once."""

    request_queue_size = 256

    def __init__(self, respond=obedient, delay=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.delay = respond, delay
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.calls, self.peak, self.open = [], 0, 0
        self.attempts, self.lock, self.stopping = {}, threading.Lock(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients time out and hang up on purpose here."""

    def scorer(self, kind, **options):
        return {"type": kind, "model": "tiny", "base_url": self.url, **options}

    def judge(self, **options):
        """The options of a judge that asks this server."""
        scale = {"rubric": "Does it help?", "levels": ["bad", "fair", "good"]}
        return {"type": "judge", "model": "tiny", "base_url": self.url, **scale, **options}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server, content = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        with server.lock:
            server.attempts[content] = server.attempts.get(content, 0) + 1
            body = json.loads(content) if content[:1] in (b"{", b"[") else content
            call = Call(self.path, headers, body, server.attempts[content], time.monotonic(), self.command)
            server.calls.append(call)
            server.open += 1
            server.peak = max(server.peak, server.open)
        response = server.respond(call)
        server.stopping.wait(None if response is HANG else server.delay)
        with server.lock:
            server.open -= 1
        if response is DROP or server.stopping.is_set():
            self.close_connection = True
        else:
            self._send(response)

    do_GET = do_DELETE = do_POST

    def _send(self, response):
        is_text = isinstance(response.body, str)
        content = (response.body if is_text else json.dumps(response.body)).encode()
        self.send_response(response.status)
        kind = "text/html" if is_text else "application/json"
        for name, value in {"Content-Type": kind, "Content-Length": len(content), **response.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        for part in [content[at : at + 1] for at in range(len(content))] if response.trickle else [content]:
            self.wfile.write(part)
            self.server.stopping.wait(response.trickle)

    def log_message(self, *arguments):
        pass
