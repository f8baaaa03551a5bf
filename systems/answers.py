"""Reads what a live system returned, as a record of plain data that the system can no longer change."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any, NamedTuple

from scoregate.calls.failures import CallFailed
from scoregate.core.errors import InputError, quoted
from scoregate.core.files import output_record
from scoregate.core.files.columns.names import ANSWER, Mapped
from scoregate.core.files.live import listed_record
from scoregate.core.files.strict_json import without_surrogates


class Wanted(NamedTuple):
    """What the suite's scorers read of an output, which decides whether an odd answer is an error."""

    calls: bool = False
    columns: bool = False


def record_of(answer: Any, columns: Mapped) -> dict[str, Any]:
    try:
        return output_record("", *_row(answer, columns))
    except InputError as fault:
        raise CallFailed(f"malformed answer: {fault}") from None


def fit_for(wanted: Wanted, record: dict[str, Any]) -> dict[str, Any]:
    """An answer in which the scorers would not find what they read is an error."""
    if "error" in record or record.get("abstained"):
        return record
    if "unread" in record and wanted.calls:
        return record | {"error": f"malformed answer: {record['unread']}"}
    if "columns" in record and not wanted.columns:
        if record.keys().isdisjoint(("wrapped", *ANSWER)):
            keys = quoted(", ".join(record["columns"]))
            cause = f"malformed answer: no field is found among {keys}. Name its key in `columns`."
            return {"id": record["id"], "error": cause}
        if record["columns"] == record.get("ranking"):
            del record["columns"]
    return record


def _row(answer: Any, columns: Mapped) -> tuple[Any, Mapped]:
    if isinstance(answer, str):
        return {"text": without_surrogates(answer)}, {}
    if hasattr(answer, "_asdict"):
        return answer._asdict(), columns
    if hasattr(answer, "to_dict") and getattr(getattr(answer, "dtype", None), "kind", "") == "f":
        return {"ranking": answer.to_dict()}, {}  # pandas' Series of scores by id
    if isinstance(answer, list | tuple) or getattr(answer, "ndim", None) == 1:
        if not any(path and path.startswith("[") for path in columns.values()):
            return listed_record(answer), {}
        return {"": answer}, columns
    if isinstance(answer, Mapping) or is_dataclass(answer) or hasattr(answer, "model_dump"):
        return answer, columns
    kind = "nothing" if answer is None else f"a value of type {type(answer).__name__}"
    raise CallFailed(f"malformed answer: {kind}. Return text, a list of ids or a record.")
