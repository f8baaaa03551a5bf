"""A system that is a prompt to a chat model."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any, ClassVar, Self

import orjson
from pydantic import Field

from scoregate.calls import templates
from scoregate.calls.client import ChatClient, Failure, Reply
from scoregate.calls.endpoint import Endpoint
from scoregate.core.errors import InputError, quoted
from scoregate.core.files import output_record
from scoregate.core.files.columns.answers import read_wrapper
from scoregate.core.files.columns.wrappers import Wrapper, wrapper_in
from scoregate.scorers.asking import Price
from scoregate.systems.base import Answerer, CallFailed, LiveSystem, ReadRecord, VisibleCase

_TOKEN_CAPS = ("max_tokens", "max_completion_tokens")


class Chat(Endpoint):
    """A model behind OpenAI's chat completions, and what it is asked."""

    prompt: str = Field("{{ input }}", min_length=1, description="The user's message, as a template over the case.")
    system: str | None = Field(None, description="A system message, also as a template.")
    price: Price | None = Field(None, description="Gives each output its `cost`.")


class ChatSystem(LiveSystem):
    """Asks a chat model, and never from the reply cache. With `columns`, the reply's text is read as JSON.

    What would fail every call, such as a wrong key or an unknown model, stops the run.
    """

    openai: Chat = Field(description="The model and the prompt.", repr=False)
    timeout: float = Field(120, gt=0, le=86_400, description="Seconds that one attempt may take.")
    retries: int = Field(4, ge=0, le=100, description="Further tries after a 408, 409, 429, 5xx or lost connection.")

    has_own_client: ClassVar[bool] = True

    def resolve(self, folder: Path) -> Self:
        super().resolve(folder)
        templates.check(self.openai.prompt, "prompt", self.visible_names)
        templates.check(self.openai.system, "system", self.visible_names)
        limits = {
            name: getattr(self if name in self.model_fields_set else self.openai, name)
            for name in ("timeout", "retries")
        }
        return self.model_copy(update={**limits, "openai": self.openai.model_copy(update=limits)})

    @property
    def endpoint(self) -> str | None:
        return self.openai.address

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"model": self.openai.model}

    @property
    def key_variables(self) -> tuple[str, ...]:
        return self.openai.key_variables

    @contextmanager
    def answerer(self, repeat_id: str) -> Iterator[Answerer]:
        prompts = {"system": self.openai.system, "user": self.openai.prompt}
        fillers = {role: templates.text_filler(prompt) for role, prompt in prompts.items() if prompt}
        names, attempt = self.visible_names, threading.local()

        def note_start() -> float:
            attempt.began = perf_counter()
            return 0.0

        def answer(case: VisibleCase) -> dict[str, Any]:
            values = templates.variables(case, names)
            messages = [{"role": role, "content": fill(values)} for role, fill in fillers.items()]
            reply = client.complete({"messages": messages})
            if isinstance(reply, Failure):
                raise CallFailed(reply.message)
            latency = round((perf_counter() - attempt.began) * 1000, 3)
            return ReadRecord(self._record(reply), latency_ms=latency)

        self.openai.check_environment()
        with ChatClient(self.openai, note_start) as client:
            yield answer

    def _record(self, reply: Reply) -> dict[str, Any]:
        record: dict[str, Any] = {"tool_calls": []}
        capped = any(self.openai.params.get(name) for name in _TOKEN_CAPS)
        read_wrapper(record, wrapper_in(reply.raw) or Wrapper([]), capped)
        if self.columns and "error" not in record:
            try:
                inner = output_record("", _json_object(record.pop("text", "")), self.columns)
            except InputError as fault:
                raise CallFailed(f"malformed answer: {fault}") from None
            calls = record.pop("tool_calls") + inner.get("tool_calls", [])
            record |= inner | ({"tool_calls": calls} if calls else {})
        if self.openai.price and reply.tokens:
            record["cost"] = self.openai.price.of(*reply.tokens)
        return record


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        value = None
    if not isinstance(value, dict):
        raise CallFailed(f"`columns` needs a JSON object, but the reply is {quoted(text)}")
    return value
