"""The conversation behind a case: its turns, an input that is one, and all that an output has on record."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from scoregate.core.files.cells import Dialect
from scoregate.core.files.columns import kinds
from scoregate.core.files.columns.thinking import split_thinking
from scoregate.core.files.columns.tool_calls import call_in
from scoregate.core.files.columns.transcripts import Transcript
from scoregate.core.files.columns.transcripts.reading import role_of, unwrapped
from scoregate.core.files.columns.wrappers import wrapper_in
from scoregate.core.records.case import Case, Output, as_text
from scoregate.core.records.messages import Message, readable


def turns(value: Any, dialect: Dialect) -> list[str] | None:
    """A column of this name that holds no list may well count the turns, and is left as it is."""
    given = kinds.structure(value)
    if not isinstance(given, list) or all(type(one) in (int, float) for one in given):
        return None
    if are_messages(given):
        return Transcript.of(given).turns or None
    if any(kinds.is_nothing(one) or isinstance(one, list | dict) for one in given):
        raise kinds.wrong(given, "a list of the user's messages")
    return list(map(as_text, given))


def logged_turns(value: Any, dialect: Dialect) -> list[dict[str, Any]] | None:
    """DeepEval's `turns` have the replies too, and so are a transcript."""
    given = kinds.unpadded(kinds.structure(value), dialect)
    return given if are_messages(given) and any(role_of(unwrapped(one)) == "assistant" for one in given) else None


def are_messages(value: Any) -> bool:
    if not (isinstance(value, list) and all(isinstance(one, dict) for one in value)):
        return False
    return any(
        role_of(one) and not one.keys().isdisjoint(("content", "parts", "value")) for one in map(unwrapped, value)
    )


def input_as_text(case: Case) -> str:
    if are_messages(case.input) and not (transcript := Transcript.of(case.input)).unread:
        return readable(transcript.messages)
    return "\n".join(case.turns or ()) or ("" if case.input is None else as_text(case.input))


def recorded_messages(messages: list[dict[str, Any]] | None, wrapped: str | None) -> list[dict[str, Any]]:
    """An output's `messages`, or else those within its wrapper."""
    if messages or not (wrapped or "").lstrip().startswith(("{", "[")):
        return messages or []
    wrapper = wrapper_in(kinds.structure(wrapped))
    return wrapper.messages if wrapper else []


def stops_early(turns: Sequence[str], messages: list[dict[str, Any]], text: str | None) -> bool:
    """Whether a transcript follows a case's turns, and `text` is its reply to one before the last."""
    transcript = Transcript.of(messages)
    answer, asked = transcript.answer, transcript.turns
    if not (answer and asked) or asked != list(turns[: len(asked)]) or text != _thinking_apart(answer).text:
        return False
    last = max(place for place, one in enumerate(transcript.messages) if one.role == "user" and one.text)
    return len(asked) < len(turns) or all(one.role != "assistant" for one in transcript.messages[last:])


def conversation_of(case: Case, output: Output) -> list[Message] | None:
    """With the input, the calls and the answer added where the messages lack them. None if turns are missing."""
    transcript = Transcript.of(recorded_messages(output.messages, output.wrapped))
    if len(transcript.turns) < len(case.turns or ()) > 1:
        return None
    messages = list(map(_thinking_apart, transcript.messages))
    if not transcript.turns:
        asked: Any = case.turns[0] if case.turns else case.input
        opening = Transcript.of(asked).messages if are_messages(asked) else [Message("user", asked and as_text(asked))]
        messages = opening + messages
    named = {call.name for call in transcript.calls}
    calls = [call_in(call) for call in output.tool_calls or () if call["name"] not in named]
    last = transcript.answer and _thinking_apart(transcript.answer).text
    return [
        *messages,
        Message("assistant", calls=calls),
        Message("assistant", None if output.text == last else output.text),
    ]


def _thinking_apart(message: Message) -> Message:
    thinking, text = split_thinking(message.text) if message.role == "assistant" and message.text else (None, None)
    return message if thinking is None else replace(message, text=text, thinking=message.thinking or thinking)
