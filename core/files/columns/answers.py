"""What a system answered, taken out of its wrapper or transcript and apart from its thinking."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

from scoregate.core.errors import InputError, quoted
from scoregate.core.files.cells import Dialect, structure_in
from scoregate.core.files.columns import kinds
from scoregate.core.files.columns.names import ANSWER, keys
from scoregate.core.files.columns.thinking import split_thinking
from scoregate.core.files.columns.tool_calls import call_within, joined_name
from scoregate.core.files.columns.transcripts import Transcript
from scoregate.core.files.columns.wrappers import Wrapper, last_reply, only_text, wrapper_in
from scoregate.core.records.case import as_text, column_key

OBJECT_WARNING = (
    "%s: an answer is an object of no known shape, and is graded as JSON text, keys and all. "
    "If one key holds the answer, name it with `columns: {text: …}`."
)

_CUT_OFF = keys("length max_tokens max_output_tokens")
_BAD_ENDS = _CUT_OFF | keys(
    "model_length incomplete error error_limit error_toxic content_filter content_filtered guardrail_intervened "
    "safety recitation blocklist prohibited_content spii malformed_function_call"
)
_NORMAL_ENDS = keys(
    "stop stop_sequence end end_turn eos eos_token complete completed tool_call tool_calls tool_use function_call"
)
_WRAPPER_KEY = re.compile(r"""["'](?:role|type|choices|candidates|output)["']\s*:""")
_COMPLETION = re.compile(
    r"""ChatCompletion\w*\(\w+=|\s*\{.{0,400}?["']choices["']:\s*\[\s*\{.{0,200}?["'](message|finish_reason)["']:""",
    re.S,
)
_ANGLED = re.compile(r"<[A-Za-z|/]")
_BRACKETED = re.compile(r"""\[[/tT\s"']""")


def as_given(value: Any, dialect: Dialect) -> Any:
    """The reader of `text`. It leaves a list or an object for `read_answer`."""
    return value if type(value) is str or isinstance(value, dict | list) else kinds.text(value, dialect)


def read_answer(output: dict[str, Any], cells: bool = False) -> None:
    """Leaves only the answer in a record's `text`, and fills `tool_calls`, `wrapped`, `thinking`, `unread` and `error`.

    The record may be freshly read or stored, and a second call changes nothing. A string is opened only where it
    spells a wrapper beyond doubt; with `cells`, any list or object that it spells counts as one.
    """
    text = output.get("text")
    if type(text) is str and "tool_calls" not in output and "messages" not in output and _is_plain(text):
        return
    if output.get("wrapped") is not None or output.get("thinking") is not None:
        return
    wrapper = None if text is None else _unwrap(output, text, cells)
    if wrapper:
        _take(output, Transcript.of(wrapper.messages))
    if output.get("messages") is not None:
        _take(output, transcript := Transcript.of(output["messages"]))
        if output.get("text") is not None or any(one.role == "assistant" for one in transcript.messages):
            output.setdefault("tool_calls", [])
        # The transcript's last word may be a note that the provider failed, or cut the reply off.
        last = None if output.get("cut_off") else last_reply(output["messages"])
        if last and (last.error or is_a_bad_end(last.ending) or column_key(str(last.ending)) in _NORMAL_ENDS):
            _check_ending(output, last, capped=False)
    if joined := joined_name(output.get("tool_calls") or ()):
        _note(output, "unread", f"{quoted(joined)} is not the name of one tool, nor a JSON list of tools")
    _set_thinking_apart(output)
    if wrapper:
        _check_ending(output, wrapper, capped=False)


def read_wrapper(output: dict[str, Any], wrapper: Wrapper, capped: bool = False) -> None:
    """Adds what a wrapper holds to a record. Where the tokens were `capped` on purpose, a cut-off text is an answer."""
    had_text = "text" in output or "thinking" in output
    _take(output, Transcript.of(wrapper.messages), with_text=not had_text)
    if not had_text:
        _set_thinking_apart(output)
    _check_ending(output, wrapper, capped)


def _check_ending(output: dict[str, Any], wrapper: Wrapper, capped: bool) -> None:
    ending = column_key(str(wrapper.ending or "stop"))
    if wrapper.error:
        output["error"] = as_text(wrapper.error)
    elif capped and ending in _CUT_OFF and not kinds.is_nothing(output.get("text")):
        output["cut_off"] = True
    elif ending not in _NORMAL_ENDS:
        _note(output, "error", unfinished(wrapper.ending))
    elif output.get("text") is None and not any(map(output.get, (*ANSWER, "abstained", "unread"))):
        _note(output, "error", "the reply holds no text")
    elif ending.startswith(("tool", "function")) and not output.get("tool_calls"):
        _note(output, "unread", f"the reply ended in {quoted(wrapper.ending)}, but no call was found in it")


def is_a_bad_end(ending: Any) -> bool:
    """For all but a provider's own wrapper. An app may give any reason for stopping, so only these count against it."""
    return column_key(str(ending)) in _BAD_ENDS


def unfinished(ending: Any) -> str:
    return f"the reply did not end normally: its finish reason is {quoted(ending)}"


def is_bare_object(output: dict[str, Any]) -> bool:
    """Whether the answer was given as an object in which no text was found."""
    return "wrapped" in output and output["wrapped"] == output.get("text")


def _is_plain(text: str) -> bool:
    """Most answers are, and this is the quickest way to tell."""
    if "{" in text or "◁" in text or text.startswith(("analysis", "ChatCompletion")):
        return False
    return not (("<" in text and _ANGLED.search(text)) or ("]" in text and _BRACKETED.search(text)))


def _unwrap(output: dict[str, Any], given: Any, cells: bool) -> Wrapper | None:
    """Keeps the value in `wrapped`. A wrapper is returned for reading, and leaves no `text` behind."""
    value = given
    if isinstance(given, str):
        if given.lstrip().startswith(("{", "[")) and (cells or _WRAPPER_KEY.search(given)):
            with suppress(InputError):
                value = structure_in(given)
        if isinstance(value, str):
            if _COMPLETION.match(given):
                _note(output, "error", "the text is a chat completion that is cut off, or is not written as JSON")
            return None
    output["text"] = spelt = as_text(given)
    if wrapper := wrapper_in(value):
        del output["text"]
        output["wrapped"] = spelt
    elif isinstance(given, str) and not cells:
        return None
    elif (text := only_text(value)) is not None:
        output.update(text=text, wrapped=spelt)
    elif any(one and isinstance(one, dict) for one in (value if isinstance(value, list) else [value])):
        output["wrapped"] = spelt
    return wrapper


def _take(output: dict[str, Any], transcript: Transcript, with_text: bool = True) -> None:
    """The record's own text and calls stand, but its calls may leave out neither a call nor its failure."""
    if answer := transcript.answer:
        if with_text and output.get("text") is None:
            output["text"] = answer.text
        if output.get("text") == answer.text:
            _note(output, "thinking", answer.thinking)
    _note(output, "unread", transcript.unread)
    if transcript.has_a_stray_result and not (transcript.calls or output.get("tool_calls")):
        _note(output, "unread", "a tool has answered, but no call is listed")
    if not output.get("tool_calls") and transcript.calls:
        output["tool_calls"] = [call.as_record() for call in transcript.calls]
    made = Counter(call.name for call in transcript.calls)
    for call in transcript.calls:
        own = [one for one in output["tool_calls"] if one["name"] == call.name]
        if len(own) < made[call.name]:
            _note(output, "unread", f"`tool_calls` leaves out a call of {quoted(call.name)} that a message makes")
        elif call.error and not any(one.get("error") for one in own):
            output["tool_calls"] = [
                one | {"error": call.error} if one is own[0] else one for one in output["tool_calls"]
            ]


def _set_thinking_apart(output: dict[str, Any]) -> None:
    if (text := output.get("text")) is None or is_bare_object(output):
        thinking, answer = None, text
    else:
        thinking, answer = split_thinking(text)
    if thinking is not None:
        output["thinking"] = "\n\n".join(filter(None, (output.get("thinking"), thinking)))
        output["text"] = answer
        if answer is None:
            del output["text"]
            _note(output, "error", "the reply ends in the middle of its thinking")
    if text and not output.get("tool_calls"):
        _note(output, "unread", call_within(text if answer is None or "<|" in text else answer))


def _note(output: dict[str, Any], field: str, value: str | None) -> None:
    if value is not None and output.get(field) is None:
        output[field] = value
