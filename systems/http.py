"""A system behind an HTTP endpoint."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Self

import orjson
from pydantic import Field, JsonValue, field_serializer, field_validator

from scoregate.calls import templates
from scoregate.calls.endpoint import bare_address, is_variable_name, is_web_address, secret_in, without_credentials
from scoregate.calls.failures import CallFailed
from scoregate.calls.views import View, live_view
from scoregate.calls.web import poster
from scoregate.core.errors import quoted
from scoregate.core.options import AS_JSON
from scoregate.core.records.case import as_text
from scoregate.core.usercode.calls import describe
from scoregate.systems.base import Answerer, LiveSystem

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


class HttpSystem(LiveSystem):
    """POSTs each case as JSON. The reply is text, a JSON list of ids, or a JSON record that `columns` can map.

    Time-outs, dropped connections, 408, 409, 425 and 5xx are retried, and a 429 is waited out.
    Redirects are not followed.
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
        templates.refuse_hidden(self.body, "body", live_view({}, self.show))
        return super().resolve(folder)

    @property
    def endpoint(self) -> str:
        return bare_address(self.http)

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | {"http": self.http}

    @property
    def key_variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.headers_env.values()))

    @contextmanager
    def answerer(self, name: str, repeat_id: str) -> Iterator[Answerer]:
        needs_it = "`headers_env` names it. Set it where the workers run."
        secrets = {header: secret_in(variable, needs_it) for header, variable in self.headers_env.items()}
        body = self.body
        fill = templates.json_text_filler(body) if isinstance(body, str) else templates.json_filler(body, "body")

        def answer(case: View, seconds: float) -> Any:
            try:
                content = orjson.dumps(case.as_dict() if body is None else fill(templates.variables(case)))
            except Exception as error:
                raise CallFailed(f"`body` gives no JSON for this case: {describe(error)}") from None
            return post(content, seconds)

        with poster(self.http, self.headers, secrets) as post:
            yield answer
