"""Where a model is reached, and which credentials may go there."""

import math
import os
import re
from base64 import b64encode
from datetime import date
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from pydantic import BeforeValidator, Field, JsonValue, field_serializer, field_validator, model_validator

from scoregate.calls.limits import Limits
from scoregate.calls.wire import Wire
from scoregate.core.errors import RunError
from scoregate.core.options import AS_JSON, Options

_OPENAI = "https://api.openai.com/v1"
_MAY_BE_SECRET = re.compile(r"key|token|secret|sig|pass|auth|code|credential|cookie", re.IGNORECASE)
_SURELY_SECRET = re.compile(r".*(key|token|secret|password|signature)|sig|code", re.IGNORECASE)
# Some providers' keys, such as gsk_… and hf_…, would pass for the name of a variable.
_LOOKS_LIKE_A_KEY = re.compile(r"(?=[A-Z0-9]*[a-z])[A-Za-z0-9]{24}")

# YAML reads 2024-10-21 as a date.
_Version = Annotated[str, BeforeValidator(lambda value: value.isoformat() if isinstance(value, date) else value)]


class Endpoint(Options):
    """A model behind OpenAI's API: OpenAI, Azure, or any compatible server."""

    model: str = Field(min_length=1, description="The model's name; on Azure, the deployment's.")
    base_url: str | None = Field(
        None,
        repr=False,
        description="The server, such as `http://localhost:11434/v1`. Default: `OPENAI_BASE_URL`, else OpenAI. "
        "A server named here is sent no key but the one in `api_key_env`.",
    )
    api_key_env: str | None = Field(
        None, description="The variable that holds the key. Without `base_url`, the default is `OPENAI_API_KEY`."
    )
    api_version: _Version | None = Field(
        None,
        description="Selects Azure OpenAI. `base_url` is then the resource, and the default variables are "
        "`AZURE_OPENAI_ENDPOINT` and `AZURE_OPENAI_API_KEY`.",
    )
    api: Literal["chat", "responses"] = Field(
        "chat", description="Chat completions, or the Responses API, which is told to store nothing."
    )
    params: Annotated[dict[str, JsonValue], AS_JSON] = Field(
        {}, description="Further fields of the request, such as `seed`, sent as given. None is sent unasked."
    )
    timeout: float = Field(120.0, gt=0, le=86_400, description="Seconds that one attempt may take.")
    retries: int = Field(
        4, ge=0, le=100, description="Further attempts after a 408, 409, 5xx, time-out or dropped connection."
    )
    requests_per_minute: float | None = Field(None, ge=0.01, description="Spaces all attempts evenly.")
    tokens_per_minute: float | None = Field(None, ge=1, description="Spaces them by the tokens that they use.")

    @field_validator("base_url")
    @classmethod
    def _is_a_url(cls, url: str | None) -> str | None:
        if url is not None and not is_web_address(url):
            raise ValueError("it must be an http or https address, such as http://localhost:11434/v1")
        return url

    @field_validator("api_key_env")
    @classmethod
    def _is_a_variable(cls, name: str | None) -> str | None:
        if name is not None and not is_variable_name(name):
            raise ValueError("it takes the name of an environment variable, never the key itself")
        return name

    @field_validator("params")
    @classmethod
    def _leave_the_call_alone(cls, params: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted(params.keys() & {"model", "messages", "stream", "api_key"}):
            raise ValueError(f"`{taken[0]}` cannot be set here")
        return params

    @model_validator(mode="after")
    def _azure_has_a_key(self) -> Self:
        if self.api_version and self.base_url and not self.api_key_env:
            raise ValueError("an Azure `base_url` needs `api_key_env`, such as AZURE_OPENAI_API_KEY")
        return self

    @model_validator(mode="after")
    def _leave_the_input_alone(self) -> Self:
        if self.wire != "chat" and "input" in self.params:
            raise ValueError("`input` cannot be set in `params`")
        return self

    @field_serializer("base_url")
    def _stored_without_credentials(self, url: str | None) -> str | None:
        return url and bare_address(url)

    @property
    def wire(self) -> Wire:
        return self.api

    def limits(self, concurrency: int) -> Limits:
        return Limits(concurrency, self.requests_per_minute or math.inf, self.tokens_per_minute or math.inf)

    @property
    def key_variable(self) -> str | None:
        if self.api_key_env or self.base_url:
            return self.api_key_env
        return "AZURE_OPENAI_API_KEY" if self.api_version else "OPENAI_API_KEY"

    @property
    def key_variables(self) -> tuple[str, ...]:
        """The variables that a worker must have to make the same call as this process."""
        needs_address = not self.base_url and (self.api_version or os.environ.get(self._address_variable))
        return tuple(filter(None, (self.key_variable, self._address_variable if needs_address else None)))

    @property
    def url(self) -> str:
        """With any credentials in it, so for the client alone. Empty for an Azure resource that nothing names."""
        return self.base_url or os.environ.get(self._address_variable) or ("" if self.api_version else _OPENAI)

    @property
    def address(self) -> str:
        """The endpoint as messages and `run.json` name it."""
        address = bare_address(self.url) if is_web_address(self.url) else f"${self._address_variable}"
        return f"{address} (Azure {self.api_version})" if self.api_version else address

    @property
    def label(self) -> str:
        return f"{self.model} at {self.address}"

    @property
    def identity(self) -> str:
        """The endpoint within a cache key. Its query may choose the model, but a new key in it changes no reply."""
        query = parse_qsl(urlsplit(self.url).query) if is_web_address(self.url) else []
        settings = urlencode([(name, value) for name, value in query if not _SURELY_SECRET.fullmatch(name)])
        return f"{self.address}?{settings}" if settings else self.address

    def check_environment(self) -> None:
        """Raises a `RunError` unless this process has the address and the key."""
        if not is_web_address(self.url):
            raise RunError(f"{self._address_variable} holds no http or https address. Set it, or give a `base_url`.")
        if self.key_variable:
            secret_in(self.key_variable, f"{self.address} needs a key. Set it, or use --offline.")

    @property
    def _address_variable(self) -> str:
        return "AZURE_OPENAI_ENDPOINT" if self.api_version else "OPENAI_BASE_URL"


def secret_in(variable: str, who_needs_it: str) -> str:
    if not (secret := os.environ.get(variable, "").strip()):
        raise RunError(f"{variable} is not set, and {who_needs_it}")
    if not (secret.isascii() and secret.isprintable()):
        raise RunError(f"{variable} holds characters that no key has. Set it again.")
    return secret


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False


def is_variable_name(name: str) -> bool:
    return name.isidentifier() and not _LOOKS_LIKE_A_KEY.search(name)


def is_secret_name(name: str) -> bool:
    return _MAY_BE_SECRET.search(name) is not None


def _secret_parameters(url: str) -> dict[str, str]:
    return {name: value for name, value in parse_qsl(urlsplit(url).query) if is_secret_name(name)}


def login(url: str) -> tuple[str, str] | None:
    """The user and password in an address."""
    parts = urlsplit(url)
    return (unquote(parts.username or ""), unquote(parts.password or "")) if parts.username or parts.password else None


def basic_token(url: str) -> str | None:
    return b64encode(":".join(both).encode()).decode() if (both := login(url)) else None


def bare_address(url: str) -> str:
    """With no user, password or query: a parameter of any name may be a key."""
    return without_credentials(url).partition("?")[0]


def without_credentials(url: str) -> str:
    parts, secrets = urlsplit(url), _secret_parameters(url)
    query = urlencode([(name, value) for name, value in parse_qsl(parts.query) if name not in secrets])
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=host, path=parts.path.rstrip("/"), query=query, fragment="").geturl()
