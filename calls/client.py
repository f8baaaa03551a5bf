"""One attempt through the openai client. It gives plain data, or raises `CallFailed`."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import parse_qsl, urlsplit

import orjson

from scoregate.calls.endpoint import Endpoint, bare_address, basic_token
from scoregate.calls.failures import CallFailed, excerpt, failure_within, provider_failure
from scoregate.calls.redaction import Redaction, logged_bare
from scoregate.calls.replies import Reply
from scoregate.calls.web import CONNECT_TIMEOUT, LARGEST_REPLY, at_most, read_at_most
from scoregate.calls.wire import PATHS
from scoregate.core.digests import canonical

if TYPE_CHECKING:
    import httpx2

_LARGEST_FILE = 2**30

_Request = Callable[..., AbstractContextManager[Any]]


class ModelClient:
    """One endpoint, for any number of threads. Each method's last argument is the seconds after which to hang up."""

    def __init__(self, endpoint: Endpoint) -> None:
        import httpx2
        import openai

        endpoint.check_environment()
        self.name = endpoint.label
        self._endpoint = endpoint
        key = os.environ[endpoint.key_variable].strip() if endpoint.key_variable else None
        self._redaction = Redaction(endpoint.url, {}, [key or "", *([] if endpoint.base_url else _custom().values())])
        self._headers = _headers(endpoint, key)
        address = bare_address(endpoint.url)
        options: dict[str, Any] = {
            # Left empty, the client would take OPENAI_API_KEY. The header that holds this word is never sent.
            "api_key": key or "none",
            "max_retries": 0,
            "default_query": dict(parse_qsl(urlsplit(endpoint.url).query)),
            "http_client": openai.DefaultHttpxClient(
                follow_redirects=False, limits=httpx2.Limits(), event_hooks={"response": [_limit_an_error]}
            ),
        }
        self._client = (
            openai.AzureOpenAI(azure_endpoint=address, api_version=endpoint.api_version, **options)
            if endpoint.api_version
            else openai.OpenAI(base_url=address, **options)
        )
        self._api = self._client.with_streaming_response
        self._create = self._creator()

    def __enter__(self) -> Self:
        self._open = ExitStack()
        self._open.enter_context(logged_bare(self._endpoint.url))
        self._open.enter_context(self._client)
        return self

    def __exit__(self, *error: object) -> None:
        self._open.close()

    def send(self, body: dict[str, Any], seconds: float) -> Reply:
        # As `extra_body`, the request goes out as it is, without the client's costly walk through its types.
        return self.reply_in(200, _parsed(self._content(partial(self._create, extra_body=body), seconds)))

    def reply_in(self, status: int, body: Any) -> Reply:
        """What a response comes to, also one that is a line of a batch."""
        variable, clean = self._endpoint.key_variable, self._redaction.error
        if status != 200:
            raise provider_failure(status, clean(body), {}, variable)
        try:
            reply = Reply(self._redaction.answer(body) if isinstance(body, dict) else {})
            canonical([reply.raw])
        except (orjson.JSONEncodeError, RecursionError):
            raise CallFailed("the reply nests too deeply to be stored") from None
        if reply.fault:
            raise failure_within(clean(reply.fault), variable)
        if not reply.is_well_formed:
            raise CallFailed(f"the reply is not in the API's format: {excerpt(clean(body))}", "passing")
        return reply

    @property
    def batch_path(self) -> str:
        return ("" if self._endpoint.api_version else "/v1") + PATHS[self._endpoint.wire]

    def upload(self, lines: bytes, seconds: float) -> str:
        file = "requests.jsonl", lines, "application/jsonl"
        return str(self._record(partial(self._api.files.create, file=file, purpose="batch"), seconds)["id"])

    def start_batch(self, file: str, seconds: float) -> str:
        path: Any = self.batch_path
        create = partial(self._api.batches.create, input_file_id=file, endpoint=path, completion_window="24h")
        return str(self._record(create, seconds)["id"])

    def batch_of(self, file: str, seconds: float) -> str | None:
        """The batch that was started on a file, if it is among the latest."""
        match _parsed(self._content(partial(self._api.batches.list, limit=100), seconds)):
            case {"data": list(batches)}:
                started = (one for one in batches if isinstance(one, dict) and one.get("input_file_id") == file)
                return next((str(one.get("id")) for one in started), None)
        raise CallFailed("the reply is no list of batches", "passing")

    def batch(self, batch: str, seconds: float) -> dict[str, Any]:
        return self._record(partial(self._api.batches.retrieve, batch), seconds)

    def download(self, file: str, seconds: float) -> bytes:
        return self._content(partial(self._api.files.content, file), seconds, _LARGEST_FILE)

    def delete(self, file: str, seconds: float) -> None:
        self._content(partial(self._api.files.delete, file), seconds)

    def _creator(self) -> _Request:
        model = self._endpoint.model
        match self._endpoint.wire:
            case "chat":
                return partial(self._api.chat.completions.create, model=model, messages=[])
            case "responses":
                return partial(self._api.responses.create, model=model)
            case "embeddings":
                return partial(self._api.embeddings.create, model=model, input=[])

    def _record(self, request: _Request, seconds: float) -> dict[str, Any]:
        record = self._redaction.answer(_parsed(self._content(request, seconds)))
        if not (isinstance(record, dict) and record.get("id")):
            raise CallFailed(
                f"the reply is not in the API's format: {excerpt(self._redaction.error(record))}", "passing"
            )
        return record

    def _content(self, request: _Request, seconds: float, limit: int = LARGEST_REPLY) -> bytes:
        import httpx2
        import openai

        timeout = httpx2.Timeout(seconds, connect=min(seconds, CONNECT_TIMEOUT))
        try:
            with request(extra_headers=self._headers, timeout=timeout) as stream:
                return read_at_most(stream.iter_bytes(), limit)
        except openai.APIStatusError as error:
            body, variable = self._redaction.error(error.body), self._endpoint.key_variable
            raise provider_failure(error.status_code, body, error.response.headers, variable) from None
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
            said = excerpt(self._redaction.error(str(cause)))
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                raise CallFailed(f"no connection: {said}", "unreachable") from None
            raise CallFailed(f"connection dropped: {said}", "silent") from None


def _limit_an_error(response: "httpx2.Response") -> None:
    """The openai client reads an error's body itself, however long that is or takes."""
    if not response.is_success:
        response.iter_bytes = partial(at_most, response.iter_bytes(), LARGEST_REPLY)  # type: ignore[method-assign]


def _parsed(content: bytes) -> Any:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:
        return content.decode(errors="replace")


def _custom() -> dict[str, str]:
    """The headers that the openai client takes from the environment."""
    lines = (line.partition(":") for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n"))
    return {name.strip(): value for name, colon, value in lines if colon}


def _headers(endpoint: Endpoint, key: str | None) -> dict[str, Any]:
    """A server that the suite names gets none of the environment's headers."""
    from openai import omit

    headers: dict[str, Any] = {}
    if endpoint.base_url:
        ambient = {"openai-organization", "openai-project", "authorization", *map(str.lower, _custom())}
        headers = dict.fromkeys(ambient - {"content-type"}, omit)
        if key:
            headers |= {"api-key": key} if endpoint.api_version else {"authorization": f"Bearer {key}"}
    if token := basic_token(endpoint.url):
        headers["authorization"] = f"Basic {token}"
    return headers
