"""One attempt at any HTTP service. It gives the reply's JSON or text, or raises `CallFailed`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

import orjson

from scoregate.calls.events import END_MARK, Chunks, Event, events_in, is_stream
from scoregate.calls.failures import CallFailed, Fault, passing_fault, retry_after
from scoregate.calls.redaction import Redaction, logged_bare
from scoregate.calls.streams import put_together
from scoregate.core.errors import quoted
from scoregate.core.records.case import as_text
from scoregate.core.usercode.pool import end_if_abandoned

if TYPE_CHECKING:
    import httpx

CONNECT_TIMEOUT = 10.0
LARGEST_REPLY = 32 * 2**20

_LONGEST_TIMEOUT = 1e6


class HttpRequest(NamedTuple):
    method: str
    query: str
    """To add to the URL's own."""
    body: bytes | None


class Received(NamedTuple):
    value: Any
    first_token: float | None = None
    """The seconds until then, where it was a stream."""
    unread: str | None = None


@contextmanager
def requester(
    url: str, headers: Mapping[str, str], secrets: Mapping[str, str], stream: Mapping[str, str]
) -> Iterator[Callable[[HttpRequest, float], Received]]:
    """A function that hangs up after so many seconds. `secrets` are further headers; `stream` has paths by field."""
    import httpx

    redaction, parts = Redaction(url, headers, secrets.values()), urlsplit(url)

    def send(request: HttpRequest, seconds: float) -> Received:
        timeout = httpx.Timeout(min(seconds, _LONGEST_TIMEOUT), connect=min(seconds, CONNECT_TIMEOUT))
        address = parts._replace(query="&".join(filter(None, (parts.query, request.query)))).geturl()
        sent = httpx.Headers({} if request.body is None else {"Content-Type": "application/json"})
        sent.update({**headers, **secrets})
        began = perf_counter()
        try:
            with client.stream(
                request.method, address, content=request.body, headers=sent, timeout=timeout
            ) as response:
                return _received(response, list(_chunks(response, began)), stream, redaction)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            never_sent = httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError
            fault: Fault = "unreachable" if isinstance(error, never_sent) else "silent"
            # With a query, it is this case that has made the URL too long.
            if isinstance(error, httpx.InvalidURL):
                fault = "this_case" if request.query else "unreachable"
            raise CallFailed(redaction.error(f"{type(error).__name__}: {error}"), fault) from None

    limits = httpx.Limits(max_connections=None, max_keepalive_connections=None)
    with httpx.Client(limits=limits, follow_redirects=False) as client, logged_bare(url):
        yield send


def at_most(chunks: Iterable[bytes], limit: int) -> Iterator[bytes]:
    """A reply is held to a size, and one that trickles in to its call's time-out."""
    length = 0
    for chunk in chunks:
        end_if_abandoned()
        if (length := length + len(chunk)) > limit:
            raise CallFailed(f"the reply is larger than {limit >> 20} MB")
        yield chunk


def read_at_most(chunks: Iterable[bytes], limit: int) -> bytes:
    return b"".join(at_most(chunks, limit))


def _chunks(response: "httpx.Response", began: float) -> Iterator[tuple[float, bytes]]:
    """Some servers keep the connection open after a stream's last event."""
    tail, is_events = b"", "event-stream" in response.headers.get("Content-Type", "")
    for chunk in at_most(response.iter_bytes(), LARGEST_REPLY):
        yield perf_counter() - began, chunk
        if is_events and END_MARK.search(tail := (tail + chunk)[-32:]):
            return


def _received(response: "httpx.Response", chunks: Chunks, paths: Mapping[str, str], redaction: Redaction) -> Received:
    kind, is_json = response.headers.get("Content-Type", "").casefold(), True
    content = b"".join(chunk for _, chunk in chunks)
    text = content.decode(response.encoding or "utf-8", errors="replace").removeprefix("\ufeff")
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        value, is_json = text, False
    if not response.is_success:
        raise _failure(response, as_text(redaction.error(value if isinstance(value, dict | list | str) else text)))
    is_whole = is_json and isinstance(value, dict)
    if is_stream(kind, None if is_json else text) or (paths and is_whole):
        try:
            events = [Event(chunks[-1][0], None, value)] if is_whole else events_in(chunks)
            whole, first_token, unread = put_together(events, paths)
        except CallFailed as failure:
            raise CallFailed(redaction.error(failure.message), failure.fault) from None
        return Received(redaction.answer(whole), first_token, redaction.error(unread))
    if not is_json and (paths or "json" in kind or "html" in kind or response.status_code == 204):
        lacking = "no stream" if paths else "no JSON"
        raise CallFailed(f"HTTP {response.status_code}, but {lacking}: {quoted(redaction.error(text))}", "rejected")
    return Received(redaction.answer(value if "json" in kind or isinstance(value, dict | list) else text))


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
    return CallFailed(message, "this_case" if status in (413, 414) else "rejected", hint="Check the URL and `body`.")
