"""A provider's reply: a chat completion, a response of the Responses API, or embeddings."""

from base64 import b64decode
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

CHARACTERS_A_TOKEN = 4
USUAL_REPLY_TOKENS = 100
"""Both are guesses, for until a server has counted."""

PROMPTS_CUT = (
    "%s: for %s of its prompts the server counted far fewer tokens than were sent, so it has probably cut them, and "
    "the model saw only a part. Give the model a larger context; with Ollama, set OLLAMA_CONTEXT_LENGTH."
)

_MOST_CHARACTERS_A_TOKEN = 7
_SHORTEST_PROMPT_TO_CUT = 2000
_FAULTY_ENDINGS = ("error", "insufficient_system_resource", "abort", "failed", "cancelled", "queued", "in_progress")
_INCOMPLETE = {"max_output_tokens": "length", "content_filter": "content_filter"}


class Reply(NamedTuple):
    """As the server sent it. Any member may be absent, or of another type than the API has it."""

    raw: dict[str, Any]

    @property
    def is_well_formed(self) -> bool:
        has_message = isinstance(self._choice.get("message"), dict) or self.ending == "content_filter"
        return has_message or self.is_response or bool(self.embeddings)

    @property
    def is_response(self) -> bool:
        return "choices" not in self.raw and isinstance(self.raw.get("output"), list)

    @property
    def fault(self) -> Any:
        """What the provider says went wrong on its side, though it answered 200."""
        ending = self.ending in _FAULTY_ENDINGS and f"the finish reason is {self.ending!r}"
        return self.raw.get("error") or self._choice.get("error") or ending

    @property
    def ending(self) -> Any:
        """In the words of a chat completion's `finish_reason`."""
        if not self.is_response:
            return self._choice.get("finish_reason")
        if (status := self.raw.get("status")) != "incomplete":
            return status
        return _INCOMPLETE.get(str(_object(self.raw.get("incomplete_details")).get("reason")), status)

    @property
    def text(self) -> str | None:
        content = self._message.get("content")
        if isinstance(content, list):
            return self._parts("text", "text", "output_text")
        return content if isinstance(content, str) else None

    @property
    def refusal(self) -> Any:
        return self._message.get("refusal") or self._parts("refusal", "refusal")

    @property
    def embeddings(self) -> list[dict[str, Any]]:
        return [one for one in objects_in(self.raw.get("data")) if one.get("embedding")]

    @property
    def vector(self) -> NDArray[np.float32]:
        """The first embedding, which comes as numbers or in base 64. Empty, unless they are all finite."""
        with suppress(ValueError, TypeError, IndexError, OverflowError), np.errstate(over="ignore"):
            sent = self.embeddings[0]["embedding"]
            vector = (
                np.frombuffer(b64decode(sent, validate=True), "<f4") if isinstance(sent, str) else np.array(sent, "<f4")
            )
            if vector.ndim == 1 and np.isfinite(vector).all():
                return vector
        return np.zeros(0, np.float32)

    @property
    def model(self) -> str | None:
        model = self.raw.get("model")
        return model if isinstance(model, str) and model else None

    @property
    def tokens(self) -> tuple[int, int] | None:
        """Input and output, where the server counted both. Some servers count thinking only in the total."""
        usage = {name: n for name, n in _object(self.raw.get("usage")).items() if type(n) is int and 0 <= n < 2**40}
        given = usage.get("prompt_tokens", usage.get("input_tokens"))
        made = usage.get("completion_tokens", usage.get("output_tokens", 0 if "data" in self.raw else None))
        # No prompt is free, but one text's share of a call for many embeddings can be.
        if given is None or made is None or not (given or "data" in self.raw):
            return None
        return given, max(made, usage.get("total_tokens", 0) - given)

    def saw_less_than(self, characters: int) -> bool:
        """Whether the server counted too few tokens for a prompt of this length."""
        counted = self.tokens[0] if characters > _SHORTEST_PROMPT_TO_CUT and self.tokens else 0
        return 0 < counted * _MOST_CHARACTERS_A_TOKEN < characters

    @property
    def _choice(self) -> dict[str, Any]:
        choices = self.raw.get("choices")
        return _object(choices[0]) if isinstance(choices, list) and choices else {}

    @property
    def _message(self) -> dict[str, Any]:
        if self.is_response:
            return next(
                (item for item in reversed(objects_in(self.raw["output"])) if item.get("type") == "message"), {}
            )
        return _object(self._choice.get("message"))

    def _parts(self, member: str, *types: str) -> str:
        texts = (part.get(member) for part in objects_in(self._message.get("content")) if part.get("type") in types)
        return "".join(text for text in texts if isinstance(text, str))


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def objects_in(value: Any) -> list[dict[str, Any]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
