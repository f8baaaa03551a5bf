"""A system behind an HTTP endpoint."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlencode

import orjson
from pydantic import Field, JsonValue, field_serializer, field_validator

from scoregate.calls import templates
from scoregate.calls.endpoint import bare_address, is_variable_name, is_web_address, secret_in, without_credentials
from scoregate.calls.failures import CallFailed
from scoregate.calls.views import View, live_view
from scoregate.calls.web import HttpRequest, Received, requester
from scoregate.core.errors import InputError, quoted
from scoregate.core.files.columns import names
from scoregate.core.options import AS_JSON
from scoregate.core.records.case import as_text
from scoregate.core.usercode.calls import describe
from scoregate.systems.answers import record_of
from scoregate.systems.base import Answerer, LiveSystem

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


class HttpSystem(LiveSystem):
    """POSTs each case as JSON. The reply is text, a list of ids, a record that `columns` can map, or a stream.

    Time-outs, dropped connections, 408, 409, 425 and 5xx are retried, and a 429 is waited out.
    Redirects are not followed.
    """

    http: str = Field(description="The URL.", repr=False)
    body: Annotated[dict[str, JsonValue] | list[JsonValue] | str | None, AS_JSON] = Field(
        None, description='The JSON to send in place of the case, as a template: `{q: "{{ input }}", size: 10}`.'
    )
    method: Literal["POST", "GET"] = Field("POST", description="A GET has no body, unless `body` gives one.")
    query: Annotated[dict[str, JsonValue] | None, AS_JSON] = Field(
        None, description='Parameters for the URL, as a template like `body`: `{q: "{{ input }}"}`.', repr=False
    )
    stream: dict[str, str] = Field(
        {}, description="Output field to a path in a stream's events. The pieces of `text` are joined."
    )
    error_if: str | None = Field(
        None, min_length=1, description="An expression over the reply, such as `timed_out`, that makes it an error."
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

    @field_validator("method", mode="before")
    @classmethod
    def _in_capitals(cls, method: Any) -> Any:
        return method.upper() if isinstance(method, str) else method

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
        for option in "body", "query":
            templates.refuse_hidden(getattr(self, option), option, live_view({}, self.show))
        if self.method == "GET" and self.query is None and self.body is None:
            raise InputError("with `method: GET` no case would be sent", 'Add `query: {q: "{{ input }}"}`.')
        names.check_fields(self.stream, names.OUTPUT, "stream")
        if self.error_if:
            templates.condition(self.error_if, "error_if")
        return super().resolve(folder)

    @property
    def endpoint(self) -> str:
        return bare_address(self.http)

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | {"http": self.http}

    @property
    def tells_its_latency(self) -> bool:
        return super().tells_its_latency or "latency_ms" in self.stream

    @property
    def sought(self) -> dict[str, str]:
        streamed = {path: f"`stream` takes `{field}` from" for field, path in self.stream.items()}
        return super().sought | streamed | dict.fromkeys(sorted(self._paths_in_condition), "`error_if` reads")

    @property
    def key_variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.headers_env.values()))

    @contextmanager
    def answerer(self, name: str, repeat_id: str) -> Iterator[Answerer]:
        needs_it = "`headers_env` names it. Set it where the workers run."
        secrets = {header: secret_in(variable, needs_it) for header, variable in self.headers_env.items()}
        body = self.body
        fill_body = templates.json_text_filler(body) if isinstance(body, str) else templates.json_filler(body, "body")
        fill_query = templates.json_filler(self.query or {}, "query")

        def answer(case: View, seconds: float) -> Received:
            values, option = templates.variables(case), "query"
            try:
                query, option = _encoded(fill_query(values)), "body"
                content = orjson.dumps(case.as_dict() if body is None else fill_body(values))
            except Exception as error:
                raise CallFailed(f"`{option}` gives no JSON for this case: {describe(error)}") from None
            return send(
                HttpRequest(self.method, query, None if self.method == "GET" and body is None else content), seconds
            )

        with requester(self.http, self.headers, secrets, self.stream) as send:
            yield answer

    def record(self, answer: Received) -> dict[str, Any]:
        value, first_token, unread = answer
        members = value if isinstance(value, dict) else {}
        streamed = {field: path for field, path in self.stream.items() if field in members}
        found = [*streamed.values(), *(path for path in self._paths_in_condition if _has(members, path))]
        if error := self._error_in(members):
            return {"error": error, "found": found}
        record = record_of(value, {field: field for field in streamed} | self.columns)
        record["found"] = [*found, *record.get("found", ())]
        if first_token is not None:
            record.setdefault("ttft_ms", round(first_token * 1000, 3))
        return record | ({"unread": unread} if unread else {})

    @property
    def _paths_in_condition(self) -> frozenset[str]:
        return templates.condition(self.error_if, "error_if").paths if self.error_if else frozenset()

    def _error_in(self, reply: Mapping[str, Any]) -> str | None:
        try:
            holds = self.error_if and templates.condition(self.error_if, "error_if").holds(reply)
        except Exception as error:
            return f"`error_if` cannot be told of this reply: {describe(error)}"
        return f"`error_if` holds: {self.error_if}" if holds else None


def _has(reply: Mapping[str, Any], path: str) -> bool:
    """Spelt exactly so, as an expression reads it."""
    key, _, rest = path.partition(".")
    return key in reply and (not rest or (isinstance(reply[key], dict) and _has(reply[key], rest)))


def _encoded(parameters: Mapping[str, Any]) -> str:
    """A list repeats its parameter, and an absent value leaves it out."""
    listed = {name: value if isinstance(value, list) else [value] for name, value in parameters.items()}
    return urlencode([(name, as_text(one)) for name, values in listed.items() for one in values if one is not None])
