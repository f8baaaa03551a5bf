"""`scoregate schema`: the suite's JSON Schema, made from the models that read it."""

from functools import reduce
from operator import or_
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from scoregate.core.files import Source
from scoregate.scorers.plugins.installed import plugin_types
from scoregate.scorers.registry import SCORERS, scorer_class
from scoregate.suite.model import Suite
from scoregate.suite.plan import SliceBy
from scoregate.systems.registry import LIVE_SYSTEMS, system_class


def suite_schema() -> dict[str, Any]:
    # A run imports only the scorers that its suite names, so the full unions exist only here.
    scorers: list[type[BaseModel]] = [scorer_class(name) for name in SCORERS]
    scorers += [_of_a_plugin(name) for name in plugin_types() if name not in SCORERS]
    written = {
        "scorers": dict[str, reduce(or_, scorers)],  # type: ignore[misc]
        "systems": dict[str, reduce(or_, [Source, list[Source], *map(system_class, LIVE_SYSTEMS)])],  # type: ignore[misc]
        "slices": str | list[str] | SliceBy,
    }
    fields: dict[str, Any] = {
        name: (kind, Field(default_factory=dict, description=Suite.model_fields[name].description))
        for name, kind in written.items()
    }
    whole: type[Suite] = create_model("Suite", __base__=Suite, __doc__=Suite.__doc__, **fields)
    document = whole.model_json_schema()
    for scorer in scorers:
        definition = document["$defs"][scorer.__name__]
        definition["required"] = ["type", *definition.get("required", ())]
    _widen(document)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **document}


def _of_a_plugin(name: str) -> type[BaseModel]:
    """With any options, since only an import could tell which it has."""
    field: Any = (Literal[name], name)
    return create_model(f"plugin_{name.encode().hex()}", type=field)


def _widen(node: Any) -> None:
    """A number is read as text wherever text is wanted, as in `levels: [1, 2, 3]`."""
    if isinstance(node, dict) and node.get("type") == "string" and not {"enum", "const", "pattern"} & set(node):
        node["type"] = ["string", "number"]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _widen(child)
