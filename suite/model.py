"""The suite as users write it: an evaluation, and where its cases and outputs come from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from scoregate.core.files import Source, fill_variables, read_settings
from scoregate.core.files.source import IN_MEMORY
from scoregate.core.store.store import Store
from scoregate.suite.mistakes import Locator
from scoregate.suite.plan import ScoringOptions
from scoregate.systems.base import LiveSystem
from scoregate.systems.registry import LIVE_SYSTEMS, system_class


def _parse_system(given: Any) -> tuple[Source, ...] | LiveSystem:
    if callable(given):
        given = {"python": given}
    if isinstance(given, Mapping) and (kinds := [kind for kind in LIVE_SYSTEMS if kind in given]):
        return system_class(kinds[0]).model_validate(given)
    if given is None or (isinstance(given, list) and not given):
        raise ValueError(f"a system is a file of outputs, a list of such files, or one of {', '.join(LIVE_SYSTEMS)}")
    return _parse_sources(given)


def _parse_sources(given: Any) -> tuple[Source, ...]:
    """A list is several files, unless it holds records, as data from Python may."""
    first: Any = next(iter(given), {}) if isinstance(given, list) else {}
    are_files = not isinstance(first, Mapping | tuple) or (isinstance(first, Mapping) and "path" in first)
    return tuple(map(_parse_source, given if are_files else [given]))


def _parse_source(given: Any) -> Source:
    """A mapping is a file with its options, unless it holds data, as nested judgments from Python do."""
    is_options = isinstance(given, Mapping) and any(
        key in (*Source.model_fields, "data") or isinstance(value, str) for key, value in given.items()
    )
    return Source.model_validate(given) if is_options or isinstance(given, int | float) else Source.of(given)


AnySource = Annotated[Source, BeforeValidator(_parse_source)]
Sources = Annotated[tuple[Source, ...], PlainValidator(_parse_sources, json_schema_input_type=Source | list[Source])]
AnySystem = Annotated[tuple[Source, ...] | LiveSystem, PlainValidator(_parse_system)]


class Suite(ScoringOptions):
    """A scoregate suite. Paths are relative to its file."""

    cases: AnySource | None = Field(None, description="The cases. Without them, the judgments' queries are the cases.")
    judgments: Sources | None = Field(None, description="Relevance judgments, as a table or a list of tables.")
    documents: AnySource | None = Field(None, description="The id, text and attributes of the items that are ranked.")
    systems: dict[str, AnySystem] = Field(
        {},
        description="Each is a file of outputs, a list of repeats, or live. Without any, the cases hold the outputs.",
    )
    frozen: str | None = Field(
        None, pattern=r"^sha256:[0-9a-f]{64}$", description="Refuses cases whose dataset digest is not this one."
    )
    store: str | Path | None = Field(None, description="A folder or URL for runs and baselines; `.scoregate` if unset.")
    cache: str | Path | None = Field(None, description="Keeps judge replies here, and not in the store.")

    @model_validator(mode="after")
    def _has_something_to_score(self) -> Self:
        if self.cases is None and self.judgments is None:
            raise ValueError("the suite has no cases. Add `cases: FILE`, or `judgments: FILE`")
        if self.cases is None and not self.systems:
            raise ValueError("the suite has no outputs. Add `systems: {name: FILE}`")
        return self

    @property
    def output_files(self) -> list[Source]:
        return [source for system in self.systems.values() if isinstance(system, tuple) for source in system]

    @property
    def live_systems(self) -> dict[str, LiveSystem]:
        return {name: system for name, system in self.systems.items() if isinstance(system, LiveSystem)}


def read_suite(given: str | Path | Mapping[str, Any], variables: Mapping[str, str]) -> tuple[Suite, Path, Locator]:
    """The suite, the folder that its paths start from, and where to lay the blame for its mistakes."""
    if isinstance(given, Mapping):
        locator = Locator("the suite")
        keys = fill_variables(given, variables)
        keys |= {key: _with_data(keys[key], locator) for key in ("cases", "judgments", "documents") if key in keys}
        if isinstance(keys.get("systems"), Mapping):
            keys["systems"] = {name: _with_data(system, locator) for name, system in keys["systems"].items()}
        return locator.validated(Suite, keys), Path.cwd(), locator
    path = _suite_file(given)
    settings = read_settings(path, variables)
    locator = Locator(str(path), settings.line)
    return locator.validated(Suite, {"name": _default_name(path)} | settings.data), path.absolute().parent, locator


def _with_data(given: Any, locator: Locator) -> Any:
    if isinstance(given, list):
        return [_with_data(one, locator) for one in given]
    if not Source.is_data_with_options(given):
        return given
    with locator.explained(given):
        return Source.of({"path": IN_MEMORY, **given})


def suite_name(path: str | Path) -> str:
    """Without needing the suite's variables, which a deployment gets only when it runs."""
    path = _suite_file(path)
    return str(read_settings(path, _Unfilled()).data.get("name") or _default_name(path))


def suite_store(path: str | Path, variables: Mapping[str, str] = {}) -> Store:
    path = _suite_file(path)
    return Store.at(read_settings(path, _Unfilled(variables)).data.get("store"), path.absolute().parent)


class _Unfilled(dict[str, str]):
    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> str:
        return name


def _suite_file(given: str | Path) -> Path:
    return Path(given) / "suite.yaml" if Path(given).is_dir() else Path(given)


def _default_name(path: Path) -> str:
    return (path.resolve().parent.name if path.stem == "suite" else path.stem) or "suite"
