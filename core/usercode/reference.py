"""How a suite names a function: as `module:name`, or from Python as the callable itself."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from secrets import token_hex
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from scoregate.core.usercode.sources import users_own_file, versions_in_use

_MOST_STATE_BYTES = 64 * 2**20


class Given(str):
    """A callable's qualified name, with the callable attached."""

    function: Callable[..., Any]


def _reference(value: Any) -> str:
    if callable(value):
        definition = _definition(value)
        given = Given(f"{module_of(definition)}:{definition.__qualname__}")
        given.function = value
        return given
    module, _, name = value.partition(":") if isinstance(value, str) else ("", "", "")
    if not name or module.endswith(".py") or "/" in module or not all(module.split(".")):
        raise ValueError("name a function as `module:name`, such as `app:answer` for `answer` in app.py")
    return value if isinstance(value, Given) else str(value)


Reference = Annotated[
    str,
    PlainValidator(_reference),
    PlainSerializer(str, return_type=str),
    WithJsonSchema({"type": "string", "pattern": "^[^:]+:.+$"}),
]


def source_of(function: Callable[..., Any]) -> bytes:
    """Its module's source; in a notebook, its own; and where neither is known, nothing."""
    definition = _definition(function)
    if file := getattr(sys.modules.get(module := module_of(definition)), "__file__", None):
        with suppress(OSError):
            return versions_in_use(module, Path(file).read_bytes())
    with suppress(OSError, TypeError):
        return inspect.getsource(definition).encode()
    return b""


def pickled(functions: dict[str, Callable[..., Any]]) -> bytes:
    """Together, so that they still share their globals, and by value, since a worker may not have their module."""
    import cloudpickle

    # A global that cannot be copied, such as a lock or a connection, leaves only the reference.
    with _by_value(functions), suppress(Exception):
        return bytes(cloudpickle.dumps(functions))
    return bytes(cloudpickle.dumps(functions))


def state_of(functions: dict[str, Callable[..., Any]]) -> str:
    """Changes with their code as it runs, and with what they are bound to. If that is not known, it always does."""
    import cloudpickle

    with _by_value(functions), suppress(Exception):
        cloudpickle.dump(functions, checksum := _Checksum())
        return checksum.so_far.hexdigest()
    return token_hex(32)


class _Checksum:
    """Stands for a file. It gives up on a function that holds a whole model."""

    def __init__(self) -> None:
        self.so_far, self._length = sha256(), 0

    def write(self, content: Any) -> None:
        self._length += memoryview(content).nbytes
        if self._length > _MOST_STATE_BYTES:
            raise OverflowError
        self.so_far.update(content)


@contextmanager
def _by_value(functions: dict[str, Callable[..., Any]]) -> Iterator[None]:
    import cloudpickle

    names = set(map(module_of, functions.values())) - cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in names if users_own_file(name)]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _definition(function: Any) -> Any:
    while isinstance(function, partial):
        function = function.func
    function = inspect.unwrap(function)
    return function if hasattr(function, "__qualname__") else type(function)


def module_of(function: Any) -> str:
    """A method of a built-in type, such as `str.isupper`, names no module."""
    return getattr(_definition(function), "__module__", None) or "builtins"
