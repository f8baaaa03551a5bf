"""The secrets that one endpoint is sent, and their removal from whatever it sends back."""

import os
import re
from base64 import b64encode
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from scoregate.calls.endpoint import Endpoint, secret_parameters

# Local servers are given stand-in keys such as "x" or "none", and removing those would garble every reply.
_SHORTEST_SECRET = 6


class Credentials:
    def __init__(self, endpoint: Endpoint) -> None:
        endpoint.check_environment()
        self.key = os.environ[endpoint.key_variable].strip() if endpoint.key_variable else None
        parts = urlsplit(endpoint.url)
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        self.basic = b64encode(f"{user}:{password}".encode()).decode() if user or password else None
        lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
        custom = {name.strip(): value for name, colon, value in (line.partition(":") for line in lines) if colon}
        self.ambient_headers = ("OpenAI-Organization", "OpenAI-Project", *custom)
        """The headers that the openai client would add from the environment."""

        secrets = [self.key, self.basic, f"{user}:{password}", password or user]
        secrets += [*secret_parameters(endpoint.url).values(), *parts.query.split("&")]
        if not endpoint.base_url:
            secrets += [value.strip().rpartition(" ")[2] for value in custom.values()]
        long_enough = [secret for secret in secrets if secret and len(secret) >= _SHORTEST_SECRET]
        forms = {form for secret in long_enough for form in (secret, quote(secret, ""), secret.replace("/", r"\/"))}
        self._secrets = re.compile("|".join(map(re.escape, sorted(forms, key=len, reverse=True)))) if forms else None

    def scrubbed(self, value: Any) -> Any:
        """Text or parsed JSON, with `[redacted]` in the place of each secret."""
        if self._secrets is None:
            return value
        if isinstance(value, dict):
            return {self.scrubbed(name): self.scrubbed(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [self.scrubbed(inner) for inner in value]
        return self._secrets.sub("[redacted]", value) if isinstance(value, str) else value
