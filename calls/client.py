"""Chat completions through the openai client, with our own retries, and plain data as the result."""

import random
import threading
import time
from collections.abc import Callable
from itertools import count
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

import orjson

from scoregate.calls.credentials import Credentials
from scoregate.calls.endpoint import Endpoint, bare_address
from scoregate.calls.responses import (
    HINTS,
    RETRIED,
    Failure,
    Fault,
    Reply,
    excerpt,
    is_completion,
    status_failure,
)
from scoregate.core.digests import canonical
from scoregate.core.errors import RunError

__all__ = ["ChatClient", "Failure", "Reply", "hopeless"]

_FIRST_BACKOFF, _LONGEST_BACKOFF, _LONGEST_RETRY_AFTER = 0.5, 30.0, 120.0
_CONNECT_TIMEOUT = 10.0
_LARGEST_REPLY = 16 * 2**20
_CALLS_THAT_PROVE_A_FAULT = 8


class ChatClient:
    """One endpoint, for any number of threads. Once a call has proved hopeless, every later one raises too.

    `pace` gives the seconds to wait before each attempt. `proven` says that such requests were accepted before,
    so that a row of rejections is due to their texts.
    """

    def __init__(self, endpoint: Endpoint, pace: Callable[[], float] = float, proven: bool = False) -> None:
        self._endpoint, self._pace, self._proven = endpoint, pace, proven
        self._credentials = Credentials(endpoint)
        self._stopped = threading.Event()
        self._why_stopped = "The model calls were stopped."
        self._lock = threading.Lock()
        self._numbers = count()
        self._first_faults: list[Fault] = []
        self._heard = False
        self._unreachable = 0
        self._connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()
        self._client.close()

    def stop(self) -> None:
        """Calls that are waiting raise a `RunError`. Those on the wire may finish."""
        self._stopped.set()

    def complete(self, body: dict[str, Any]) -> Reply | Failure:
        """Sends the body, over the endpoint's `model` and `params`. Raises a `RunError` where no call can succeed."""
        body, number = {"model": self._endpoint.model, **self._endpoint.params, **body}, next(self._numbers)
        outcome = self._with_retries(body)
        if isinstance(outcome, Reply):
            self._proven = True
        elif self._is_hopeless(outcome.fault, number):
            self._why_stopped = str(hopeless(self._endpoint, outcome))
            self.stop()
            raise RunError(self._why_stopped)
        return outcome

    def _with_retries(self, body: dict[str, Any]) -> Reply | Failure:
        backoff = _FIRST_BACKOFF
        for _ in range(self._endpoint.retries):
            outcome = self._attempt(body)
            if isinstance(outcome, Reply) or outcome.fault not in RETRIED:
                return outcome
            if (asked := outcome.retry_after or 0.0) > _LONGEST_RETRY_AFTER:
                return outcome
            self._wait((asked if asked > 0 else backoff) + random.uniform(0, backoff / 4))
            backoff = min(2 * backoff, _LONGEST_BACKOFF)
        return self._attempt(body)

    def _wait(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise RunError(self._why_stopped)

    def _is_hopeless(self, fault: Fault, number: int) -> bool:
        with self._lock:
            if fault == "unreachable":
                self._unreachable += 1
                return not self._heard or self._unreachable >= _CALLS_THAT_PROVE_A_FAULT
            # Rejections come back sooner than replies, so it is the first calls sent that count, not the first done.
            if number < _CALLS_THAT_PROVE_A_FAULT:
                self._first_faults.append(fault)
            if self._first_faults.count(fault) == _CALLS_THAT_PROVE_A_FAULT:
                return (fault == "silent" and not self._heard) or (fault == "rejected" and not self._proven)
            return fault == "hopeless"

    def _connect(self) -> None:
        import httpx2
        import openai

        endpoint, credentials = self._endpoint, self._credentials
        address = bare_address(endpoint.url)
        options: dict[str, Any] = {
            # Left empty, the client would take OPENAI_API_KEY. The header that holds this word is never sent.
            "api_key": credentials.key or "none",
            "max_retries": 0,
            "timeout": httpx2.Timeout(endpoint.timeout, connect=min(endpoint.timeout, _CONNECT_TIMEOUT)),
            "default_query": dict(parse_qsl(urlsplit(endpoint.url).query)),
            "http_client": openai.DefaultHttpxClient(follow_redirects=False, limits=httpx2.Limits()),
        }
        self._client = (
            openai.AzureOpenAI(azure_endpoint=address, api_version=endpoint.api_version, **options)
            if endpoint.api_version
            else openai.OpenAI(base_url=address, **options)
        )
        self._create = self._client.chat.completions.with_streaming_response.create
        self._headers: dict[str, Any] = {}
        if endpoint.base_url:
            # A header of the environment's that is left out would take ours of the same name with it.
            self._headers = {name.lower(): openai.omit for name in credentials.ambient_headers}
            self._headers |= {"content-type": "application/json", "authorization": openai.omit}
            if credentials.key and endpoint.api_version:
                self._headers["api-key"] = credentials.key
            elif credentials.key:
                self._headers["authorization"] = f"Bearer {credentials.key}"
        if credentials.basic:
            self._headers["authorization"] = f"Basic {credentials.basic}"

    def _attempt(self, body: dict[str, Any]) -> Reply | Failure:
        import httpx2
        import openai

        self._wait(self._pace())
        scrubbed, timeout = self._credentials.scrubbed, self._endpoint.timeout
        deadline, content = time.monotonic() + timeout, bytearray()
        try:
            # As `extra_body`, the request goes out as it is, without the client's costly walk through its types.
            with self._create(model=body["model"], messages=[], extra_body=body, extra_headers=self._headers) as stream:
                for chunk in stream.iter_bytes():
                    content += chunk
                    if len(content) > _LARGEST_REPLY:
                        return Failure(f"the reply is larger than {_LARGEST_REPLY >> 20} MB")
                    if time.monotonic() > deadline:
                        raise httpx2.ReadTimeout("the reply trickles")
        except openai.APIStatusError as error:
            self._heard, self._unreachable = True, 0
            variable = self._endpoint.key_variable
            return status_failure(error.status_code, scrubbed(error.body), error.response.headers, variable)
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
            said = excerpt(scrubbed(str(cause)))
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                return Failure(f"no connection: {said}", "unreachable")
            timed_out = isinstance(cause, httpx2.TimeoutException)
            return Failure(f"no reply within {timeout:g} s" if timed_out else f"connection dropped: {said}", "silent")
        self._heard, self._unreachable = True, 0
        return self._parsed(content)

    def _parsed(self, content: bytearray) -> Reply | Failure:
        try:
            value = self._credentials.scrubbed(orjson.loads(content))
            canonical([value])  # What nests too deeply to be stored fails here, as this call's failure.
        except (orjson.JSONDecodeError, orjson.JSONEncodeError, RecursionError):
            value = self._credentials.scrubbed(content.decode(errors="replace"))
        return Reply(value) if is_completion(value) else Failure(f"the reply is no chat completion: {excerpt(value)}")


def hopeless(endpoint: Endpoint, failure: Failure) -> RunError:
    """The error for a failure that every call would meet."""
    cause = f"{failure.message.rstrip('.')}. {HINTS.get(failure.fault, '')}".strip()
    return RunError(f"Cannot use {endpoint.model} at {endpoint.address}: {cause}")
