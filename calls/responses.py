"""What one attempt at a chat completion came to: a reply, or a failure and whether there is hope in trying again."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

Fault = Literal["unreachable", "silent", "busy", "rejected", "this_case", "hopeless"]
RETRIED: tuple[Fault, ...] = ("unreachable", "silent", "busy")

_NO_QUOTA = re.compile(r"insufficient_quota|billing_hard_limit|billing_not_active")
_NO_MODEL = re.compile(
    r"model_not_found|DeploymentNotFound|(invalid|unknown) model|model\b.{0,200}\b(not found|does not exist)", re.I
)
_BAD_KEY = re.compile(r"invalid_api_key|API_KEY_INVALID|(incorrect|invalid) api key", re.I)
_BAD_PARAMETER = re.compile(r"(unsupported|unknown)[_ ](parameter|value)|unrecognized request argument", re.I)
_ABOUT_THE_TEXT = re.compile(
    r"context[_ ](length|size|window)|too[_ ](long|large|many tokens)|above_max_length|content[_ ](filter|policy)"
    r"|invalid_prompt|flagged|moderation",
    re.I,
)


class Reply(NamedTuple):
    """A chat completion as the server sent it. Only `choices[0]` is known to be there."""

    raw: dict[str, Any]

    @property
    def finish_reason(self) -> Any:
        return self.raw["choices"][0].get("finish_reason")

    @property
    def text(self) -> str | None:
        content = self._message.get("content")
        if isinstance(content, list):
            parts = [part.get("text") for part in content if isinstance(part, dict) and part.get("type") == "text"]
            return "".join(part for part in parts if isinstance(part, str))
        return content if isinstance(content, str) else None

    @property
    def refusal(self) -> Any:
        return self._message.get("refusal")

    @property
    def model(self) -> str | None:
        model = self.raw.get("model")
        return model if isinstance(model, str) and model else None

    @property
    def tokens(self) -> tuple[int, int] | None:
        """Input and output tokens, where the server counted both."""
        usage = self.raw.get("usage")
        if not isinstance(usage, dict):
            return None
        given, made = usage.get("prompt_tokens"), usage.get("completion_tokens")
        return (given, made) if type(given) is int and type(made) is int and min(given, made) >= 0 else None

    @property
    def _message(self) -> dict[str, Any]:
        message = self.raw["choices"][0].get("message")
        return message if isinstance(message, dict) else {}


class Failure(NamedTuple):
    """A call that brought no chat completion. `rejected` is a 4xx that may or may not be due to this one request."""

    message: str
    fault: Fault = "this_case"
    retry_after: float | None = None


def is_completion(value: Any) -> bool:
    choices = value.get("choices") if isinstance(value, dict) else None
    if not (isinstance(choices, list) and choices and isinstance(choices[0], dict)):
        return False
    return isinstance(choices[0].get("message"), dict) or choices[0].get("finish_reason") == "content_filter"


def status_failure(status: int, error: Any, headers: Mapping[str, str], key_variable: str | None) -> Failure:
    """Sorts a response that is no 2xx. `error` is its body, or the `error` member of that."""
    fields = error if isinstance(error, dict) else {}
    said = excerpt(fields.get("message") or error or "no reason given")
    code = fields.get("code") or fields.get("type")
    message = f"HTTP {status}: {said}" + (f" ({excerpt(code)})" if isinstance(code, str) and code not in said else "")
    clues = f"{message} {fields.get('type')}"

    def hopeless(hint: str) -> Failure:
        return Failure(f"{message.rstrip('.')}. {hint}", "hopeless")

    if status == 402 or (status < 500 and _NO_QUOTA.search(clues)):
        return hopeless("The account has no quota left.")
    if status in (408, 409, 429) or status >= 500:
        return Failure(message, "busy", _retry_after(headers))
    if status < 400:
        return hopeless("Redirects are not followed, so that no key travels on. Give the final address.")
    if status == 413 or (status != 401 and _ABOUT_THE_TEXT.search(clues)):
        return Failure(message)
    if status in (401, 403, 407) or _BAD_KEY.search(clues):
        return hopeless(f"Check the key in {key_variable}." if key_variable else "No key was sent: set `api_key_env`.")
    if status in (404, 405) or _NO_MODEL.search(clues):
        return hopeless("Check `model`, and the address, which for most servers ends in /v1.")
    parameter = fields.get("param")
    if _BAD_PARAMETER.search(clues) or (isinstance(parameter, str) and parameter and "messages" not in parameter):
        return hopeless(HINTS["rejected"])
    return Failure(message, "rejected")


HINTS: dict[Fault, str] = {
    "unreachable": "Check the address, and that the server is running.",
    "silent": "Check the server, or raise `timeout`.",
    "rejected": "Check `params`; if the server takes no reply schema, give a judge `structured: false`.",
}


def excerpt(said: object, limit: int = 300) -> str:
    """A server's words on one short line, with nothing in them that a terminal would act on."""
    words = " ".join(str(said)[: limit * 4].split())
    shown = "".join(character for character in words if character.isprintable())
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
