"""Tells a model's thinking from its answer, where both stand in one text."""

import re

_WORDS = ("think", "thinking", "thought", "thoughts", "reasoning", "scratchpad", "seed:think")
_CLOSING = {f"<{word}>": f"</{word}>" for word in _WORDS} | {
    "◁think▷": "◁/think▷",
    "[think]": "[/think]",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|start_thinking|>": "<|end_thinking|>",
}
_TAG = re.compile("|".join(map(re.escape, [*_CLOSING, *_CLOSING.values()])), re.IGNORECASE | re.ASCII)
_WORD_BEFORE, _SENTENCE_GOES_ON = re.compile(r"(?<=[\w,:] )"), re.compile(r"[.,;:)?]| [a-z(]|\s*\Z")

# The harmony format, also as it looks once a server has dropped its special tokens.
_CHANNEL = re.compile(r"\s*(<\|start\|>assistant|<\|channel\|>\w)|analysis(?=[A-Z])")
_FINAL_CHANNEL = re.compile(r"<\|channel\|>final\b[^\n]{0,40}?<\|message\|>|assistantfinal")
_CHANNEL_MARKS = re.compile(r"<\|start\|>assistant|<\|channel\|>\w+|<\|(?:message|end|return)\|>|^analysis")
_CHANNEL_END = re.compile(r"<\|(?:end|return)\|>")


def split_thinking(text: str) -> tuple[str | None, str | None]:
    """The thinking, if there is any, and the answer. Thinking that never ends has no answer."""
    if "<|" in text or text.startswith("analysis"):
        final, opened = _FINAL_CHANNEL.search(text), _CHANNEL.match(text)
        if final and (opened or "<|end|>" in text[: final.start()]):
            thought = _CHANNEL_MARKS.sub("", text[: final.start()])
            return thought.strip(), _CHANNEL_END.split(text[final.end() :])[0].strip()
        if opened and opened[1]:
            return _CHANNEL_MARKS.sub("", text).strip(), None
    return _split_at_tags(text)


def opens_with_thinking(text: str) -> bool:
    return bool(_CHANNEL.match(text) or ((tag := _TAG.match(text)) and tag[0].lower() in _CLOSING))


def has_a_mark_of_thinking(text: str) -> bool:
    return bool(_TAG.search(text) or _FINAL_CHANNEL.search(text))


def _split_at_tags(text: str) -> tuple[str | None, str | None]:
    thoughts: list[str] = []
    answer, start, opening, mentioned = "", 0, None, set()
    for tag in _TAG.finditer(text):
        name = tag[0].lower()
        if opening:
            if name == _CLOSING[opening[0].lower()] and not _is_quoted(tag):
                answer += text[start : opening.start()]
                thoughts.append(text[opening.end() : tag.start()])
                start, opening = tag.end(), None
        elif name in _CLOSING:
            before = text[start : tag.start()]
            if not before.strip() or (before.endswith("\n") and not _is_in_code(tag, start)):
                opening = tag
            else:
                mentioned.add(_CLOSING[name])
        elif not (thoughts or name in mentioned or _is_mentioned(tag)):
            # Many chat templates put the opening tag into the prompt.
            thoughts.append(text[: tag.start()])
            start = tag.end()
    if opening and not (answer + text[start : opening.start()]).strip():
        return _joined([*thoughts, text[opening.end() :]]), None
    return (_joined(thoughts), (answer + text[start:]).strip()) if thoughts else (None, text)


def _joined(thoughts: list[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, thoughts)))


def _is_quoted(tag: re.Match[str]) -> bool:
    text = tag.string
    return text[tag.start() - 1 : tag.start()] + text[tag.end() : tag.end() + 1] in ("``", '""', "''", "“”")


def _is_in_code(tag: re.Match[str], start: int) -> bool:
    return tag.string.count("```", start, tag.start()) % 2 == 1


def _is_mentioned(tag: re.Match[str]) -> bool:
    in_a_sentence = _WORD_BEFORE.match(tag.string, tag.start()) and _SENTENCE_GOES_ON.match(tag.string, tag.end())
    return bool(in_a_sentence) or _is_quoted(tag) or _is_in_code(tag, 0)
