"""Why an attempt failed, whether there is hope in another, and when failures amount to an outage."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, count, takewhile
from typing import Any, Literal

from scoregate.core.errors import RESUME, RunError, shortened

Fault = Literal["limited", "unreachable", "silent", "passing", "rejected", "this_case", "hopeless"]
"""`limited` is a 429. `rejected` is a 4xx that may or may not be due to this one request."""
RETRIED: tuple[Fault, ...] = ("limited", "unreachable", "silent", "passing")

FAILURES_IN_AN_OUTAGE = 30

_HINTS: dict[Fault, str] = {
    "unreachable": "Check the address, and that the server is running.",
    "silent": "Check that it is running, or raise `timeout`.",
}
_CHECK_PARAMETERS = "Check `params`; if the server takes no reply schema, give a judge `structured: false`."

_NO_QUOTA = re.compile(r"insufficient_quota|billing_hard_limit|billing_not_active|credit balance is too low")
_NO_MODEL = re.compile(
    r"model_not_found|DeploymentNotFound|(invalid|unknown) model|model\b.{0,200}\b(not found|does not exist)", re.I
)
_BAD_KEY = re.compile(r"invalid_api_key|API_KEY_INVALID|(incorrect|invalid) api key", re.I)
_BAD_PARAMETER = re.compile(r"(unsupported|unknown)[_ ](parameter|value)|unrecognized request argument", re.I)
_CAP_TOO_LARGE = re.compile(r"max_\w*tokens\W+is too large\W*(\d*)(?:.*context length is (\d+))?", re.I)
_ABOUT_THE_TEXT = re.compile(
    r"context[_ ](length|size|window)|too[_ ](long|large|many tokens)|above_max_length|content[_ ](filter|policy)"
    r"|invalid_prompt|flagged|moderation",
    re.I,
)
_OVER_ANY_LIMIT = re.compile(r"request too large", re.I)
_RATE_LIMIT = re.compile(r"rate[_ ]limit|RESOURCE_EXHAUSTED", re.I)
_RETRY_DELAY = re.compile(r"""retryDelay\W+([\d.]+)s""")


class CallFailed(Exception):
    """`message` is all that is kept of it. `hint` is added if it stops the run."""

    def __init__(self, message: str, fault: Fault = "this_case", retry_after: float = 0.0, hint: str = "") -> None:
        # All four go to Exception, so that it survives the pickling between a worker and the flow.
        super().__init__(message, fault, retry_after, hint)
        self.message, self.fault, self.retry_after = message, fault, retry_after
        self.hint = hint or _HINTS.get(fault, "")

    def __str__(self) -> str:
        return self.message


class Outage(RunError):
    """No further call is worth making."""


def outage(service: str, cause: str, hint: str = "") -> Outage:
    sentences = f"Cannot use {service}: {cause.rstrip('.')}.", hint, RESUME
    return Outage(" ".join(filter(None, sentences)))


@dataclass
class Streak:
    """The calls that have failed since the last that a service answered, by their places in the order of sending.

    In the order of ending, failures bunch: they come sooner than replies, or after all their retries.
    """

    service: str
    has_answered: bool = False
    is_rerun: bool = False
    """The cache shows that the service answers such requests. Those that failed before may be the only ones left."""
    failures: dict[int, CallFailed] = field(default_factory=dict)
    _last_answered: int = -1

    def answer(self, place: int) -> None:
        self.has_answered, self._last_answered = True, max(place, self._last_answered)
        self.failures = {later: failure for later, failure in self.failures.items() if later > place}

    def fail(self, place: int, failure: CallFailed) -> None:
        """Raises an `Outage` once it is one. A failure that is due to its own case shows that the service works."""
        if failure.fault == "hopeless":
            raise outage(self.service, failure.message, failure.hint)
        if failure.fault == "this_case" or (failure.fault == "rejected" and self.is_rerun):
            self.answer(place)
        elif place > self._last_answered:
            self.failures[place] = failure
            sides = (takewhile(self.failures.__contains__, count(place, step)) for step in (-1, 1))
            if len(set(chain(*sides))) >= FAILURES_IN_AN_OUTAGE:
                cause = f"{FAILURES_IN_AN_OUTAGE} calls in a row have failed, the last with {failure}"
                raise outage(self.service, cause, failure.hint)

    def continue_with(self, later: "Streak") -> None:
        """For calls that are made in several tasks, each with a streak of its own."""
        end = max(self.failures, default=self._last_answered) + 1
        self.is_rerun |= later.is_rerun
        if later.has_answered:
            self.answer(end - 1)
        for place, (_, failure) in enumerate(sorted(later.failures.items()), end):
            self.fail(place, failure)

    def conclude(self, *suspicious: Fault) -> None:
        """For when the calls run out before there are enough failures to show an outage.

        It is one if the server has gone, or if it never answered and all calls met the same `suspicious` fault.
        """
        if len(faults := {failure.fault for failure in self.failures.values()}) != 1:
            return
        last = self.failures[max(self.failures)]
        may_be_its_case = self.is_rerun or (faults == {"rejected"} and len(self.failures) == 1)
        if last.fault == "unreachable" or (last.fault in suspicious and not (self.has_answered or may_be_its_case)):
            raise outage(self.service, last.message, last.hint)


def provider_failure(status: int, body: Any, headers: Mapping[str, str], key_variable: str | None) -> CallFailed:
    """Sorts a model provider's error. `body` is that of the response, or the `error` member of that."""
    fields = _error_in(body)
    said = excerpt(fields.get("message") or body or "no reason given")
    code = fields.get("code") or fields.get("type")
    message = f"HTTP {status}: {said}" + (f" ({excerpt(code)})" if isinstance(code, str) and code not in said else "")
    clues, wait = f"{message} {fields.get('type')}", retry_after(headers)
    if delay := _RETRY_DELAY.search(str(fields.get("details"))):
        with suppress(ValueError):
            wait = wait or float(delay[1])

    def hopeless(hint: str) -> CallFailed:
        return CallFailed(message, "hopeless", hint=hint)

    if (status == 402 and not wait) or (status < 500 and _NO_QUOTA.search(clues)):
        return hopeless("The account has no quota left.")
    if status == 429 and _OVER_ANY_LIMIT.search(clues):
        return CallFailed(message)
    if status == 402:
        return CallFailed(message, "limited", wait)
    if fault := passing_fault(status):
        return CallFailed(message, fault, wait)
    if status < 400:
        return hopeless("Redirects are not followed, so that no key travels on. Give the final address.")
    # vLLM says the same of a cap that only this prompt leaves no room for.
    if (cap := _CAP_TOO_LARGE.search(clues)) and int(cap[1] or 0) >= int(cap[2] or 0):
        return hopeless("Lower it in `params`.")
    if status == 413 or (status != 401 and _ABOUT_THE_TEXT.search(clues)):
        return CallFailed(message)
    if status in (401, 403, 407) or _BAD_KEY.search(clues):
        return hopeless(f"Check the key in {key_variable}." if key_variable else "No key was sent: set `api_key_env`.")
    if status in (404, 405) or _NO_MODEL.search(clues):
        return hopeless("Check `model`, and the address, which for most servers ends in /v1.")
    parameter = fields.get("param")
    is_of_a_setting = isinstance(parameter, str) and parameter and not parameter.startswith(("messages", "input"))
    return CallFailed(
        message, "hopeless" if is_of_a_setting or _BAD_PARAMETER.search(clues) else "rejected", hint=_CHECK_PARAMETERS
    )


def failure_within(error: Any, key_variable: str | None) -> CallFailed:
    """Sorts an error that came inside a 200. Unless its code says otherwise, it is taken to pass."""
    fields = _error_in(error)
    code, clues = str(fields.get("code")), str(error)
    if re.fullmatch(r"[45]\d\d", code):
        status = int(code)
    elif _RATE_LIMIT.search(clues):
        status = 429
    elif any(words.search(clues) for words in (_NO_QUOTA, _BAD_KEY, _ABOUT_THE_TEXT)):
        status = 400
    else:
        return CallFailed(f"the reply holds an error: {excerpt(fields.get('message') or error)}", "passing")
    return provider_failure(status, error, {}, key_variable)


def passing_fault(status: int) -> Fault | None:
    return "limited" if status == 429 else "passing" if status in (408, 409, 425) or status >= 500 else None


def retry_after(headers: Mapping[str, str]) -> float:
    """In seconds; 0 where the server names no time."""
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0


def excerpt(said: object, limit: int = 300) -> str:
    """A server's words on one short line, with nothing in them that a terminal would act on."""
    words = " ".join(str(said)[: limit * 4].split())
    return shortened("".join(character for character in words if character.isprintable()), limit)


def _error_in(body: Any) -> dict[str, Any]:
    match body:
        case [first, *_]:  # Gemini
            return _error_in(first)
        case {"error": dict(inner)}:
            return inner
    return body if isinstance(body, dict) else {}
