"""Users' JSON Schemas, checked so that validation never fetches anything and no pattern runs without a time limit."""

from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any

import orjson
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from referencing import Registry, Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from scoregate.core.errors import quoted
from scoregate.scorers.equality import is_number
from scoregate.scorers.graders.ecma import matches, respelt

Schema = dict[str, Any]


def check_schema(schema: Schema) -> None:
    """Raises `ValueError` for a schema that could not be applied to every answer."""
    try:
        first_fault(schema, {})
    except SchemaError as error:
        raise ValueError(f"`schema` is not a JSON Schema: {_described(error)}") from None
    except orjson.JSONEncodeError as error:
        raise ValueError(f"`schema` is not JSON: {error}") from None
    except RecursionError:
        raise ValueError("`schema` refers to itself without end") from None


def first_fault(schema: Schema, value: Any) -> str | None:
    error = next(_validator(orjson.dumps(schema, option=orjson.OPT_SORT_KEYS)).iter_errors(value), None)
    return None if error is None else _described(error)


def _described(error: Any) -> str:
    return " ".join(f"{error.json_path}: {error.message}"[:200].split())


@lru_cache(maxsize=256)
def _validator(source: bytes) -> Any:
    schema = orjson.loads(source)
    named = isinstance(schema.get("$schema"), str)
    draft = validators.validator_for(schema, default=Draft202012Validator) if named else Draft202012Validator
    draft.check_schema(schema, format_checker=None)
    dialect = specification_with(draft.ID_OF(draft.META_SCHEMA))
    parts = list(_parts(schema, dialect, Registry().resolver_with_root(dialect.create_resource(schema)), set()))
    for part in parts:
        # On meeting `$schema`, jsonschema would go back to its own keywords, which have no time limit.
        part.pop("$schema", None)
        for pattern in (part.get("pattern", ""), *part.get("patternProperties", ())):
            respelt(pattern)
    if all(any(keyword in part for part in parts) for keyword in ("patternProperties", "unevaluatedProperties")):
        raise ValueError("`patternProperties` has no time limit beside `unevaluatedProperties`; drop one of them")
    keywords: dict[str, Any] = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional,
    }
    keywords["multipleOf" if "multipleOf" in draft.VALIDATORS else "divisibleBy"] = _multiple_of
    return validators.extend(draft, keywords)(schema, registry=Registry())


def _parts(schema: Any, dialect: Specification[Any], resolver: Any, seen: set[int]) -> Iterator[Schema]:
    """The schema and every one that it holds or refers to."""
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    yield schema
    for reference in (schema[keyword] for keyword in ("$ref", "$dynamicRef") if keyword in schema):
        try:
            target = resolver.lookup(str(reference))
        except Unresolvable:
            raise ValueError(f"{quoted(reference)} is not within `schema`, and nothing is fetched") from None
        if not isinstance(target.contents, dict | bool):
            raise ValueError(f"{quoted(reference)} does not point to a schema")
        yield from _parts(target.contents, dialect, target.resolver, seen)
    for inner in dialect.subresources_of(schema):
        if isinstance(inner, dict):
            yield from _parts(inner, dialect, resolver.in_subresource(dialect.create_resource(inner)), seen)


def _multiple_of(validator: Any, step: float, value: Any, schema: Schema) -> Iterator[Any]:
    """In decimal, because in binary 19.99 is no multiple of 0.01."""
    if is_number(value) and Fraction(repr(value)) % Fraction(repr(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step!r}")


def _pattern(validator: Any, pattern: str, value: Any, schema: Schema) -> Iterator[Any]:
    if isinstance(value, str) and not matches(pattern, value):
        yield ValidationError(f"{quoted(value)} does not match {quoted(pattern)}")


def _pattern_properties(validator: Any, patterns: Schema, value: Any, schema: Schema) -> Iterator[Any]:
    for key in value if isinstance(value, dict) else ():
        for pattern, inner in patterns.items():
            if matches(pattern, key):
                yield from validator.descend(value[key], inner, path=key)


def _additional(validator: Any, inner: Any, value: Any, schema: Schema) -> Iterator[Any]:
    patterns = schema.get("patternProperties", ())
    for key in value if isinstance(value, dict) else ():
        if key in schema.get("properties", ()) or any(matches(pattern, key) for pattern in patterns):
            continue
        if inner is False:
            yield ValidationError(f"the key {quoted(key)} is not allowed")
        else:
            yield from validator.descend(value[key], inner, path=key)
