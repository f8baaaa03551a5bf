"""A system behind an HTTP endpoint."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import orjson
from pydantic import Field, JsonValue, field_serializer, field_validator

from scoregate.calls import templates
from scoregate.calls.endpoint import bare_address, is_variable_name, is_web_address, without_credentials
from scoregate.calls.redaction import Redaction, logged_as
from scoregate.core.errors import RunError, quoted
from scoregate.core.options import AS_JSON
from scoregate.core.records.case import as_text
from scoregate.core.usercode.calls import describe
from scoregate.systems.base import Answerer, CallFailed, LiveSystem, VisibleCase

if TYPE_CHECKING:
    import httpx

MAX_REPLY_BYTES = 32 * 2**20

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_PASSING_TROUBLE = (408, 409, 425, 429)
_STREAM_TYPE = re.compile(r"event-?stream|ndjson|jsonl|json-seq|stream\+json")
# Server-sent events, lines of JSON, and the data stream of Vercel's AI SDK, under whatever content type.
_STREAM = re.compile(
    r"""\s*+(?:(?:(?:event|id|retry|):.*+\n\s*+)*+data:(?:\ ?[{\["]|.*+\n\s*+(?:data|event):|.*+\n\r?\n\Z)
    |\{".*\}\r?\n\s*+\{"
    |[0-9a-k]:["{\[].*+\n[0-9a-k]:["{\[])""",
    re.VERBOSE,
)
_STREAMED = "the reply is a stream, which is not read. Ask for a whole reply, as with `stream: false` in `body`."


class HttpSystem(LiveSystem):
    """POSTs each case as JSON. The reply is text, a JSON list of ids, or a JSON record that `columns` can map.

    Time-outs, dropped connections, 408, 409, 425, 429 and 5xx are retried. Redirects are not followed.
    """

    http: str = Field(description="The URL.", repr=False)
    body: Annotated[dict[str, JsonValue] | list[JsonValue] | str | None, AS_JSON] = Field(
        None, description='The JSON to send in place of the case, as a template: `{q: "{{ input }}", size: 10}`.'
    )
    headers: dict[str, str] = Field({}, description="Further headers. They are sent, and never kept.", repr=False)
    headers_env: dict[str, str] = Field(
        {}, description="Header name to the environment variable that holds its whole value, which is never kept."
    )

    # These two come before pydantic's own checks, whose messages would quote the value.
    @field_validator("http", mode="before")
    @classmethod
    def _is_a_url(cls, url: Any) -> Any:
        if not (isinstance(url, str) and is_web_address(url)):
            raise ValueError("give a URL that starts with http:// or https://")
        return url

    @field_validator("headers", "headers_env", mode="before")
    @classmethod
    def _are_headers(cls, headers: Any) -> dict[str, str]:
        if not isinstance(headers, Mapping) or not all(_HEADER_NAME.fullmatch(str(name)) for name in headers):
            raise ValueError("give a mapping whose keys are the names of headers, such as {X-Tenant: acme}")
        for name, value in headers.items():
            if not (isinstance(value, str | int | float) and str(value).isascii() and str(value).isprintable()):
                raise ValueError(f"the value for {quoted(name)} must be one line of ASCII text")
        return {str(name): as_text(value).strip() for name, value in headers.items()}

    @field_validator("headers_env")
    @classmethod
    def _name_variables(cls, headers: dict[str, str]) -> dict[str, str]:
        if not all(map(is_variable_name, headers.values())):
            raise ValueError("it takes the names of variables. Put the value itself in the environment")
        return headers

    @field_serializer("http")
    def _without_credentials(self, url: str) -> str:
        return without_credentials(url)

    def resolve(self, folder: Path) -> Self:
        templates.check(self.body, "body", self.visible_names)
        return super().resolve(folder)

    @property
    def endpoint(self) -> str:
        return bare_address(self.http)

    @property
    def key_variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.headers_env.values()))

    @contextmanager
    def answerer(self, repeat_id: str) -> Iterator[Answerer]:
        import httpx

        secrets = {header: _secret(variable) for header, variable in self.headers_env.items()}
        redaction, names = Redaction(self.http, self.headers, secrets), self.visible_names
        fill = templates.json_text_filler(self.body) if isinstance(self.body, str) else templates.json_filler(self.body)
        headers = httpx.Headers({"Content-Type": "application/json"})
        headers.update(self.headers | secrets)

        def answer(case: VisibleCase) -> Any:
            try:
                body = orjson.dumps(case if self.body is None else fill(templates.variables(case, names)))
            except Exception as error:
                raise CallFailed(f"`body` gives no JSON for this case: {describe(error)}") from None
            try:
                with client.stream("POST", self.http, content=body) as response:
                    return _answer(response, redaction)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                raise CallFailed(redaction.error(f"{type(error).__name__}: {error}"), retry=True) from None

        limits = httpx.Limits(max_connections=None, max_keepalive_connections=None)
        # The caller's deadline covers the whole request; this one only frees the connection afterwards.
        client = httpx.Client(headers=headers, timeout=self.timeout + 1, limits=limits, follow_redirects=False)
        with client, logged_as(self.http, self.endpoint):
            yield answer


def _answer(response: "httpx.Response", redaction: Redaction) -> Any:
    kind, is_json = response.headers.get("Content-Type", "").casefold(), True
    if response.is_success and _STREAM_TYPE.search(kind):
        raise CallFailed(_STREAMED)
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > MAX_REPLY_BYTES:
            raise CallFailed(f"the reply is larger than {MAX_REPLY_BYTES >> 20} MB")
    text = content.decode(response.encoding or "utf-8", errors="replace").removeprefix("\ufeff")
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        value, is_json = text, False
    if not response.is_success:
        raise _failure(response, as_text(redaction.error(value if isinstance(value, dict | list | str) else text)))
    if not is_json and _STREAM.match(text):
        raise CallFailed(_STREAMED)
    if not is_json and ("json" in kind or "html" in kind or response.status_code == 204):
        raise CallFailed(f"HTTP {response.status_code}, but no JSON: {quoted(redaction.error(text))}")
    return redaction.answer(value if "json" in kind or isinstance(value, dict | list) else text)


def _failure(response: "httpx.Response", text: str) -> CallFailed:
    status, wait = response.status_code, 0.0
    if 300 <= status < 400:
        return CallFailed(f"HTTP {status}: redirects are not followed; give the final URL")
    with suppress(ValueError):
        wait = float(response.headers.get("Retry-After", 0))
    return CallFailed(f"HTTP {status}: {quoted(text, 200)}", status in _PASSING_TROUBLE or status >= 500, wait)


def _secret(variable: str) -> str:
    if not (value := os.environ.get(variable, "").strip()):
        raise RunError(f"The environment variable {variable}, which `headers_env` names, is not set.")
    if not (value.isascii() and value.isprintable()):
        raise RunError(f"The environment variable {variable} holds characters that a header cannot.")
    return value
