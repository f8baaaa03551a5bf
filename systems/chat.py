"""A system that is a prompt to a chat model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import orjson
from pydantic import Field

from scoregate.calls import templates, wire
from scoregate.calls.client import ModelClient
from scoregate.calls.endpoint import Endpoint
from scoregate.calls.failures import CallFailed
from scoregate.calls.limits import Limits, Policy
from scoregate.calls.prices import Price
from scoregate.calls.replies import PROMPTS_CUT, Reply
from scoregate.calls.views import View, live_view
from scoregate.core.errors import InputError, quoted
from scoregate.core.files.columns.answers import read_wrapper
from scoregate.core.files.columns.conversations import are_messages
from scoregate.core.files.columns.transcripts import Transcript
from scoregate.core.files.columns.transcripts.reading import role_of, unwrapped
from scoregate.core.files.columns.wrappers import Wrapper, wrapper_in
from scoregate.core.progress import Count, warn
from scoregate.systems.answers import record_of
from scoregate.systems.base import Answerer, LiveSystem

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_TOKEN_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_HOW_IT_IS_CALLED = {"timeout", "retries", "requests_per_minute", "tokens_per_minute", "api_key_env"}


class Chat(Endpoint):
    """A model behind OpenAI's API, and what it is asked."""

    prompt: str = Field("{{ input }}", min_length=1, description="The user's message, as a template over the case.")
    system: str | None = Field(None, description="A system message, also as a template.")
    price: Price | None = Field(None, description="Gives each output its `cost`.")

    def messages_for(self, case: View) -> list[dict[str, Any]]:
        """An input that is a list of messages goes as it is, unless a `prompt` makes one message of it."""
        values, prompt = templates.variables(case), templates.compiled(self.prompt, "prompt")
        system = templates.compiled(self.system, "system") if self.system else None
        opening = [{"role": "system", "content": system.render(values)}] if system else []
        if self.prompt.replace(" ", "").strip() == "{{input}}" and are_messages(case.input):
            return opening + _in_openais_form(case.input)
        is_a_turn = {"messages", "conversation_id"} <= case.as_dict().keys()
        return opening + [
            one | {"content": prompt.render(values | {"input": one["content"]})} if one["role"] == "user" else one
            for one in (case.messages if is_a_turn else [{"role": "user", "content": case.input}])
        ]


class ChatSystem(LiveSystem):
    """Asks a chat model, and never from the reply cache. With `columns`, the reply's text is read as JSON.

    What would fail every call, such as a wrong key or an unknown model, stops the run.
    """

    openai: Chat = Field(description="The model and the prompt.", repr=False)
    timeout: float = Field(120, gt=0, le=86_400, description="Seconds that one attempt may take.")
    retries: int = Field(4, ge=0, le=100, description="Further tries after a 408, 409, 5xx or lost connection.")

    def resolve(self, folder: Path) -> Self:
        super().resolve(folder)
        for option in "prompt", "system":
            templates.refuse_hidden(getattr(self.openai, option), option, live_view({}, self.show))
        return self

    @property
    def endpoint(self) -> str | None:
        return self.openai.address

    @property
    def policy(self) -> Policy:
        """Both options may also stand under `openai`."""
        timed, retried = (self if name in self.model_fields_set else self.openai for name in ("timeout", "retries"))
        return Policy.of(retried)._replace(timeout=timed.timeout)

    def limits(self, concurrency: int) -> Limits:
        return self.openai.limits(concurrency)

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | {
            "openai": self.openai.model_dump(mode="json", exclude=_HOW_IT_IS_CALLED),
            "url": self.openai.url,
        }

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"model": self.openai.model}

    @property
    def key_variables(self) -> tuple[str, ...]:
        return self.openai.key_variables

    @contextmanager
    def answerer(self, name: str, repeat_id: str) -> Iterator[Answerer]:
        chat, cut = self.openai, list[str]()
        settings = wire.settings(chat.wire, chat.model, chat.params)

        def answer(case: View, seconds: float) -> Reply:
            try:
                messages = chat.messages_for(case)
            except InputError as fault:
                raise CallFailed(str(fault)) from None
            reply = client.send({**settings, wire.prompt_field(chat.wire): messages}, seconds)
            if reply.saw_less_than(sum(len(text) for one in messages if isinstance(text := one.get("content"), str))):
                cut.append(case.id)
            return reply

        with ModelClient(chat) as client:
            yield answer
        if cut:
            warn(PROMPTS_CUT, f"System {name}", Count(len(cut)))

    def record(self, answer: Reply) -> dict[str, Any]:
        record: dict[str, Any] = {"tool_calls": []}
        capped = any(self.openai.params.get(name) for name in _TOKEN_CAPS)
        wrapper = wrapper_in(answer.raw | {"object": "response"} if answer.is_response else answer.raw) or Wrapper([])
        read_wrapper(record, wrapper._replace(ending=answer.ending), capped)
        if self.columns and "error" not in record:
            inner = record_of(_json_object(record.pop("text", "")), self.columns)
            calls = record.pop("tool_calls") + inner.get("tool_calls", [])
            record |= inner | ({"tool_calls": calls} if calls else {})
        if self.openai.price and answer.tokens:
            record["cost"] = self.openai.price.of(*answer.tokens)
        return record


def _in_openais_form(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if all(one.get("role") in _ROLES and "parts" not in one for one in messages if role_of(unwrapped(one))):
        return messages
    read = Transcript.of(messages)
    if read.unread or read.calls or any(one.attachments for one in read.messages):
        raise InputError("the input's messages hold more than text, and must then be in OpenAI's own form")
    return [{"role": one.role, "content": one.text} for one in read.messages if one.text is not None]


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        value = None
    if not isinstance(value, dict):
        raise CallFailed(f"`columns` needs a JSON object, but the reply is {quoted(text)}")
    return value
