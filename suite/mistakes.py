"""Turns what is wrong with a suite into a message that names the file, the line and the key."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from msgspec import Struct
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from scoregate.core.errors import InputError, quoted

Model = TypeVar("Model", bound=BaseModel)
Keys = Sequence[str | int]

_MOST_MISTAKES = 5


class Locator(Struct, frozen=True):
    """Where settings came from. `line` finds a key in the file."""

    file: str = ""
    line: Callable[[Keys], int | None] = lambda keys: None

    def validated(self, kind: type[Model], data: Any) -> Model:
        with self.explained(data):
            return kind.model_validate(data)

    @contextmanager
    def explained(self, data: Any) -> Iterator[None]:
        """Pydantic's complaints about this data become a refusal."""
        try:
            yield
        except ValidationError as invalid:
            (keys, cause), *others = _mistakes(invalid, data).items()
            more = "".join(f"\nAlso {self._place(keys)}: {cause}" for keys, cause in others[:_MOST_MISTAKES])
            raise InputError(cause, more, self.file, self._place(keys)) from None

    @contextmanager
    def blame(self, *keys: str | int) -> Iterator[None]:
        """A refusal from inside that names no file is about this key."""
        try:
            yield
        except InputError as error:
            raise error.at(self.file, self._place(keys)) from None

    def _place(self, keys: Keys) -> str:
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")
        line = self.line(keys) if keys else None
        return path if line is None else f"line {line} ({path})"


def _mistakes(invalid: ValidationError, data: Any) -> dict[tuple[str | int, ...], str]:
    """One cause for each place. Where a value may take several forms, the deepest complaint is the apt one."""
    causes: dict[tuple[str | int, ...], list[ErrorDetails]] = {}
    for error in invalid.errors(include_url=False):
        causes.setdefault(_keys(error, data), []).append(error)
    deepest = [keys for keys in causes if not any(other != keys and other[: len(keys)] == keys for other in causes)]
    return {keys: _cause(causes[keys]) for keys in deepest}


def _keys(error: ErrorDetails, data: Any) -> tuple[str | int, ...]:
    """The error's location without the parts that pydantic adds for the members of a union."""
    keys = []
    for key in error["loc"]:
        in_a_list = isinstance(data, list | tuple) and isinstance(key, int) and key < len(data)
        if in_a_list or (isinstance(data, Mapping) and key in data):
            keys.append(key)
            data = data[key]
    if error["type"] == "unknown_key":
        keys.append(error["ctx"]["key"])
    elif error["type"] == "missing":
        keys.append(error["loc"][-1])
    return tuple(keys)


def _cause(errors: list[ErrorDetails]) -> str:
    first = errors[0]
    if first["type"] == "missing":
        return f"`{first['loc'][-1]}` is missing. Add it."
    if ours := [error for error in errors if error["type"] in ("value_error", "unknown_key")]:
        return ours[0]["msg"].removeprefix("Value error, ").rstrip(".") + "." * (not ours[0]["msg"].endswith("?"))
    wanted = " or ".join(dict.fromkeys(map(_wanted, errors)))
    return f"{'nothing' if first['input'] is None else quoted(first['input'])} will not do here. Give {wanted}."


def _wanted(error: ErrorDetails) -> str:
    if error["type"] in ("model_type", "dict_type", "model_attributes_type"):
        return "a mapping of keys to values"
    if error["type"] in ("tuple_type", "list_type"):
        return "a list, in [brackets]"
    if error["type"] == "string_pattern_mismatch" and "=" in error["ctx"]["pattern"]:
        return "column=value, such as language=de"
    wanted = error["msg"].partition(", unable")[0].replace(" after validation", "")
    for opening, ours in (("should be ", ""), ("should have ", "one with "), ("should match ", "text that matches ")):
        if opening in wanted:
            rest = wanted.partition(opening)[2]
            return f"a number {rest}" if rest.startswith(("greater", "less")) else ours + rest
    return f"another value ({wanted})"
