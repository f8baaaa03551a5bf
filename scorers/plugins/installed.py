"""Finds a plugin by its entry point, and holds it to what a run must know of it. Only `imported` runs its code."""

import re
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import partial
from hashlib import sha256
from importlib.metadata import EntryPoint, entry_points
from inspect import isabstract, isclass
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from scoregate.core.errors import InputError, quoted
from scoregate.core.records.report import Document
from scoregate.core.usercode.calls import call_each, describe
from scoregate.core.usercode.code import SECONDS_TO_PREPARE
from scoregate.core.usercode.reference import source_of
from scoregate.scorers.plugins.interface import Extension, Grader, Metric, Scorer

GROUP = "scoregate.scorers"
OUR_OPTIONS = ("type", "only", "timeout", "pass_at")

_TYPE = re.compile(r"(?!model$)[A-Za-z][\w.-]{0,79}")
_NEED = re.compile(r"(case|output)\..+")

Result = TypeVar("Result")


class Plugin(Document):
    """What a run keeps of one, so that replay need not import it. A grader has no `metrics`."""

    package: str
    version: str
    source: str
    needs: tuple[str, ...]
    by_model: bool
    metrics: tuple[Metric, ...] = ()

    @classmethod
    def of(cls, entry: EntryPoint, built: Extension) -> Self:
        metrics = _prepared(entry, lambda: tuple(built.metrics())) if isinstance(built, Scorer) else ()
        names = {one.name for one in metrics if isinstance(one, Metric)}
        if isinstance(built, Scorer) and not 0 < len(names) == len(metrics):
            raise _faulty(entry, "`metrics` must give at least one `Metric`, and no name twice")
        if isinstance(built.needs, str) or not all(_NEED.fullmatch(str(need)) for need in built.needs):
            raise _faulty(entry, '`needs` must be a list, such as ["case.expected", "output.text"]')
        package, version = _package_of(entry)
        source = "sha256:" + sha256(source_of(type(built)).replace(b"\r\n", b"\n")).hexdigest()
        needs = tuple(built.needs)
        return cls(
            package=package, version=version, source=source, needs=needs, by_model=built.by_model, metrics=metrics
        )

    def is_of(self, entry: EntryPoint) -> bool:
        return _package_of(entry) == (self.package, self.version)

    def __str__(self) -> str:
        return f"{self.package} {self.version}"


def plugin_types() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def entry_point(type_name: str) -> EntryPoint | None:
    found = list(entry_points(group=GROUP, name=type_name))
    if len(found) > 1:
        packages = " and ".join(sorted(_package_of(entry)[0] for entry in found))
        raise InputError(f"{packages} each bring a scorer of type {quoted(type_name)}", "Uninstall all but one.")
    return found[0] if found else None


def _package_of(entry: EntryPoint) -> tuple[str, str]:
    assert entry.dist is not None
    return entry.dist.name, entry.dist.version


def imported(entry: EntryPoint, options: Mapping[str, Any]) -> Extension:
    """Options that do not fit raise pydantic's error, as those of any scorer do."""
    if not _TYPE.fullmatch(entry.name):
        raise _faulty(entry, "a type must start with a letter, hold only letters, digits and _ . -, and not be `model`")
    kind = _prepared(entry, entry.load)
    if not (isclass(kind) and issubclass(kind, Grader | Scorer)):
        raise _faulty(entry, f"{entry.value} is no subclass of `Grader` or `Scorer` from scoregate.extend")
    if isabstract(kind):
        raise _faulty(entry, f"{entry.value} lacks the method `{min(kind.__abstractmethods__)}`")
    if taken := [key for name, one in kind.model_fields.items() if (key := one.alias or name) in OUR_OPTIONS]:
        raise _faulty(entry, f"`{taken[0]}` is one of scoregate's own options")
    if misplaced := kind.model_fields.keys() & {"needs", "by_model"}:
        raise _faulty(entry, f"`{min(misplaced)}` is no option, and so takes no annotation")
    return _prepared(entry, partial(kind.model_validate, options))


def stored_options(entry: EntryPoint, built: Extension) -> dict[str, Any]:
    """As JSON, with their defaults. Workers build the plugin again from these."""
    options = _prepared(entry, partial(built.model_dump, mode="json", round_trip=True))
    again = imported(entry, options)
    if changed := [name for name in type(built).model_fields if getattr(again, name) != getattr(built, name)]:
        raise _faulty(entry, f"the option `{changed[0]}` changes when it is saved as JSON and read again")
    # The order of a set differs between processes.
    return options | {name: sorted(options[name], key=str) for name, one in built if isinstance(one, set | frozenset)}


def _prepared(entry: EntryPoint, step: Callable[[], Result]) -> Result:
    """On the thread that will make the calls."""
    with redirect_stdout(sys.stderr):
        (outcome,) = call_each(step, [()], SECONDS_TO_PREPARE)
    if isinstance(outcome.error, ValidationError) and outcome.error.title != Metric.__name__:
        raise outcome.error
    if outcome.error is not None:
        raise _faulty(entry, describe(outcome.error))
    result: Result = outcome.value
    return result


def _faulty(entry: EntryPoint, cause: str) -> InputError:
    package = " ".join(_package_of(entry))
    return InputError(f"the plugin {quoted(entry.name)} of {package} cannot be used: {cause}", "Mend that package.")
