"""One attempt at any HTTP service. It gives the reply's JSON or text, or raises `CallFailed`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import orjson

from scoregate.calls.failures import CallFailed, Fault, passing_fault, retry_after
from scoregate.calls.redaction import Redaction, logged_bare
from scoregate.core.errors import quoted
from scoregate.core.records.case import as_text

if TYPE_CHECKING:
    import httpx

CONNECT_TIMEOUT = 10.0
LARGEST_REPLY = 32 * 2**20

_LONGEST_TIMEOUT = 1e6
_STREAM_TYPE = re.compile(r"event-?stream|ndjson|jsonl|json-seq|stream\+json")
# Server-sent events, lines of JSON, and the data stream of Vercel's AI SDK, under whatever content type.
_STREAM = re.compile(
    r"""\s*+(?:(?:(?:event|id|retry|):.*+\n\s*+)*+data:(?:\ ?[{\["]|.*+\n\s*+(?:data|event):|.*+\n\r?\n\Z)
    |\{".*\}\r?\n\s*+\{"
    |[0-9a-k]:["{\[].*+\n[0-9a-k]:["{\[])""",
    re.VERBOSE,
)
_STREAMED = "the reply is a stream, which is not read. Ask for a whole reply, as with `stream: false` in `body`."


@contextmanager
def poster(url: str, headers: Mapping[str, str], secrets: Mapping[str, str]) -> Iterator[Callable[[bytes, float], Any]]:
    """A function that POSTs JSON, and hangs up after so many seconds. `secrets` are further headers."""
    import httpx

    redaction, sent = Redaction(url, headers, secrets.values()), httpx.Headers({"Content-Type": "application/json"})
    sent.update({**headers, **secrets})

    def post(body: bytes, seconds: float) -> Any:
        timeout = httpx.Timeout(min(seconds, _LONGEST_TIMEOUT), connect=min(seconds, CONNECT_TIMEOUT))
        try:
            with client.stream("POST", url, content=body, timeout=timeout) as response:
                return _answer(response, redaction)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            never_sent = httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError | httpx.InvalidURL
            fault: Fault = "unreachable" if isinstance(error, never_sent) else "silent"
            raise CallFailed(redaction.error(f"{type(error).__name__}: {error}"), fault) from None

    limits = httpx.Limits(max_connections=None, max_keepalive_connections=None)
    with httpx.Client(headers=sent, limits=limits, follow_redirects=False) as client, logged_bare(url):
        yield post


def read_at_most(chunks: Iterable[bytes], limit: int) -> bytes:
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > limit:
            raise CallFailed(f"the reply is larger than {limit >> 20} MB")
    return bytes(content)


def _answer(response: "httpx.Response", redaction: Redaction) -> Any:
    kind, is_json = response.headers.get("Content-Type", "").casefold(), True
    if response.is_success and _STREAM_TYPE.search(kind):
        raise CallFailed(_STREAMED, "rejected")
    content = read_at_most(response.iter_bytes(), LARGEST_REPLY)
    text = content.decode(response.encoding or "utf-8", errors="replace").removeprefix("\ufeff")
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        value, is_json = text, False
    if not response.is_success:
        raise _failure(response, as_text(redaction.error(value if isinstance(value, dict | list | str) else text)))
    if not is_json and _STREAM.match(text):
        raise CallFailed(_STREAMED, "rejected")
    if not is_json and ("json" in kind or "html" in kind or response.status_code == 204):
        raise CallFailed(f"HTTP {response.status_code}, but no JSON: {quoted(redaction.error(text))}", "rejected")
    return redaction.answer(value if "json" in kind or isinstance(value, dict | list) else text)


def _failure(response: "httpx.Response", text: str) -> CallFailed:
    """An app may answer one case with a 403 or a 404, where a model provider would answer all so."""
    status = response.status_code
    if status < 400:
        return CallFailed(f"HTTP {status}: redirects are not followed; give the final URL", "rejected")
    message = f"HTTP {status}: {quoted(text, 200)}"
    if status in (401, 407):
        return CallFailed(message, "hopeless", hint="Check `headers_env`, and the variables that it names.")
    if fault := passing_fault(status):
        return CallFailed(message, fault, retry_after(response.headers))
    return CallFailed(message, "this_case" if status == 413 else "rejected", hint="Check the URL and `body`.")
