"""A system behind an HTTP endpoint."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self
from urllib.parse import quote, urlsplit

import orjson
from pydantic import Field, JsonValue, StringConstraints, field_serializer, field_validator

from scoregate.core.errors import InputError, RunError, quoted
from scoregate.core.usercode.calls import describe
from scoregate.scorers.models.endpoint import is_web_address, secret_parameters, without_credentials
from scoregate.tasks.live import templates
from scoregate.tasks.live.base import Answerer, CallFailed, LiveSystem, VisibleCase

if TYPE_CHECKING:
    import httpx

MAX_REPLY_BYTES = 32 * 2**20

_HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")]
_PASSING_TROUBLE = (408, 409, 425, 429)
# A shorter value, such as a tenant's number, may well be part of a right answer.
_SHORTEST_SECRET = 8


class HttpSystem(LiveSystem):
    """POSTs each case as JSON. The reply is text, a JSON list of ids, or a JSON record that `columns` can map.

    Time-outs, dropped connections, 408, 409, 425, 429 and 5xx are retried. Redirects are not followed.
    """

    http: str = Field(description="The URL.")
    body: dict[str, JsonValue] | list[JsonValue] | str | None = Field(
        None, description='The JSON to send in place of the case, as a template: `{q: "{{ input }}", size: 10}`.'
    )
    headers: dict[_HeaderName, Annotated[str, StringConstraints(pattern=r"^[ -~]*$")]] = Field(
        {}, description="Further headers that are no secret."
    )
    headers_env: dict[_HeaderName, str] = Field(
        {}, description="Header name to the environment variable that holds its whole value, which is never kept."
    )

    @field_validator("http")
    @classmethod
    def _is_a_url(cls, url: str) -> str:
        if not is_web_address(url):
            raise ValueError("give a URL that starts with http:// or https://")
        return url

    @field_serializer("http")
    def _without_credentials(self, url: str) -> str:
        return without_credentials(url)

    def resolve(self, folder: Path) -> Self:
        if not all(map(str.isidentifier, self.headers_env.values())):
            raise InputError("`headers_env` takes the names of variables", "Put the value itself in the environment.")
        templates.check(self.body, "body", self.visible_names)
        return super().resolve(folder)

    @property
    def key_variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.headers_env.values()))

    @contextmanager
    def answerer(self, occasion: str) -> Iterator[Answerer]:
        import httpx

        secrets = {header: _secret(variable) for header, variable in self.headers_env.items()}
        in_url = [urlsplit(self.http).password or "", *secret_parameters(self.http).values()]
        spellings, names = _spellings([*secrets.values(), *in_url]), self.visible_names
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
                    return _answer(response, spellings)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                message = _without(spellings, f"{type(error).__name__}: {error}")
                raise CallFailed(message, retry=True) from None

        limits = httpx.Limits(max_connections=None, max_keepalive_connections=None)
        # The caller's deadline covers the whole request; this one only frees the connection afterwards.
        with httpx.Client(headers=headers, timeout=self.timeout + 1, limits=limits, follow_redirects=False) as client:
            yield answer


def _answer(response: "httpx.Response", secrets: list[str]) -> Any:
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > MAX_REPLY_BYTES:
            raise CallFailed(f"the reply is larger than {MAX_REPLY_BYTES >> 20} MB")
    text = content.decode(response.encoding or "utf-8", errors="replace").removeprefix("\ufeff")
    if not response.is_success:
        raise _failure(response, _without(secrets, text))
    text = _without([secret for secret in secrets if len(secret) >= _SHORTEST_SECRET], text)
    kind = response.headers.get("Content-Type", "").casefold()
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        if "json" in kind or "html" in kind or response.status_code == 204:
            raise CallFailed(f"HTTP {response.status_code}, but no JSON: {quoted(_without(secrets, text))}") from None
        return text
    return value if "json" in kind or isinstance(value, dict | list) else text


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


def _spellings(secrets: list[str]) -> list[str]:
    """How a server may echo a header: whole or without its `Bearer`, and as JSON or a URL would escape it."""
    plain = {part for secret in secrets if secret.strip() for part in (secret, secret.split()[-1])}
    in_json = {orjson.dumps(part).decode()[1:-1] for part in plain}
    escaped = {part.replace("/", "\\/") for part in in_json} | {quote(part, safe="") for part in plain}
    return sorted(plain | in_json | escaped, key=len, reverse=True)


def _without(secrets: list[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, "[hidden]")
    return text
