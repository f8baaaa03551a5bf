"""JSON Lines, and the shapes in which one JSON value holds many records."""

from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from typing import Any

from scoregate.core.errors import InputError, quoted
from scoregate.core.files import limits, strict_json
from scoregate.core.files.columns import names
from scoregate.core.files.faults import Faults
from scoregate.core.files.formats.exports import key_of_records
from scoregate.core.files.formats.table import Listed, Row, Table, empty, only_objects
from scoregate.core.files.formats.text import TextFile
from scoregate.core.files.logs.tools import log_in_object
from scoregate.core.records.case import column_key

_MANIFESTS = ("rustev.dataset/1", "rustev.dataset/2")
_WRAPPERS = names.keys("cases data rows records results examples outputs documents queries test_cases goldens")
_BLOCK_BYTES = 128 * 1024


class JsonLines(Table):
    is_ragged = True

    def __init__(self, file: TextFile) -> None:
        self._file = file
        faults = Faults("line {}".format)
        if (first := next(self._rows(faults, whole=True), None)) is None:
            faults.refuse()
            raise empty()
        self.columns = list(first[1])

    def place(self, number: int) -> str:
        return self._file.place(number)

    def rows(self, faults: Faults) -> Iterator[Row]:
        return self._rows(faults, whole=False)

    def _rows(self, faults: Faults, whole: bool) -> Iterator[Row]:
        blocks = self._file.blocks(_BLOCK_BYTES, whole)
        return chain.from_iterable(_rows_in(block, first, faults) for first, block in blocks)


def _rows_in(block: bytes, first: int, faults: Faults) -> Iterator[Row]:
    lines = BytesIO(block).readlines()
    values = strict_json.parse_ordinary(lines, block)
    return only_objects(_one_by_one(lines, first, faults) if values is None else enumerate(values, first), faults)


def _one_by_one(lines: list[bytes], first: int, faults: Faults) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, first):
        if content := line.strip():
            try:
                yield number, strict_json.parse(content)
            except InputError as error:
                faults.add(number, error)


def json_document(file: TextFile, mapped: names.Mapped, keyed: tuple[str, str | None], may_be_a_log: bool) -> Table:
    content = file.whole(limits.JSON_BYTES, "Write it as JSON Lines, which can be of any size.")
    value = strict_json.parse(content)
    if isinstance(value, list):
        return Listed(value, lambda number: f"line {strict_json.line_of_entry(content, number)} (record {number})")
    return (log_in_object(value) if may_be_a_log else None) or table_in(value, mapped, keyed)


def table_in(value: Any, mapped: names.Mapped, keyed: tuple[str, str | None]) -> Table:
    """`keyed` names the fields that a text, and a list or map of items, stand for in `{id: …}`."""
    if isinstance(value, list):
        return Listed(value)
    if not isinstance(value, dict):
        raise InputError(f"{quoted(value, 40)} stands where records belong", "Give a list of records.")
    if str(value.get("schema")).startswith("rustev.dataset/"):
        return Listed(_manifest_cases(value), "case {}".format)
    wrapped = [inner for key, inner in value.items() if column_key(key) in _WRAPPERS and _is_records(inner)]
    if len(wrapped) == 1 and not names.called(names.IDENTITY["id"] + names.CASE["input"], value):
        if not any(names.known_words(mapped).intersection(map(column_key, first)) for first in wrapped[0][:1]):
            _refuse_an_export(key_of_records(value, mapped, is_record=True))
        return Listed(wrapped[0])
    known = len(names.known_words(mapped).intersection(map(column_key, value)))
    is_nested = all(isinstance(inner, dict | list) for inner in value.values())
    if known > 1 and is_nested and (records := _transposed(value)):
        return Listed(records)
    is_record = 2 * known > len(value) or (known > 0 and not is_nested and len(value) < 100)
    _refuse_an_export(key_of_records(value, mapped, is_record=is_record, has_items=keyed[1] is not None))
    if is_record:
        return Listed([value], "line {}".format)
    ids = list(value)
    records = [_keyed(key, inner, *keyed) for key, inner in value.items()]
    return Listed(records, lambda number: f"id {quoted(ids[number - 1])}")


def _refuse_an_export(key: str | None) -> None:
    if key is not None:
        cause = f"this is an export of unknown shape, whose records seem to be under {quoted(key)}"
        raise InputError(cause, "Save the records alone, as a JSON list or as JSON Lines.")


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(one, dict) for one in value)


def _transposed(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of `{column: [values]}`, or of pandas' `{column: {row: value}}`; none if it is neither."""
    shapes = {len(column) if isinstance(column, list) else tuple(column) for column in columns.values()}
    if len(shapes) > 1:
        return []
    lists = [column if isinstance(column, list) else column.values() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _keyed(key: str, value: Any, text_field: str, items_field: str | None) -> dict[str, Any]:
    if not isinstance(value, dict | list):
        return {"id": key, text_field: value}
    if isinstance(value, dict) and (items_field is None or _has_fields(value)):
        return value | {"id": key}
    return {"id": key, items_field or text_field: value}


def _has_fields(value: dict[str, Any]) -> bool:
    return any(
        type(inner) not in (int, float) and column_key(key) in names.RECORD_WORDS for key, inner in value.items()
    )


def _manifest_cases(manifest: dict[str, Any]) -> list[Any]:
    if manifest["schema"] not in _MANIFESTS or not isinstance(manifest.get("cases"), list):
        cause = f"this {quoted(manifest['schema'])} manifest is of an unknown version, or has no list of `cases`"
        raise InputError(cause, f"Give a {_MANIFESTS[-1]} manifest.")
    return [_manifest_case(case) if isinstance(case, dict) else case for case in manifest["cases"]]


def _manifest_case(case: dict[str, Any]) -> dict[str, Any]:
    label, gold = case.pop("label", None), case.pop("gold", None) or {}
    if not isinstance(gold, dict):
        raise InputError("`gold` is not an object", "Mend the manifest.", place=f"id {quoted(case.get('id'))}")
    if isinstance(fields := gold.get("fields"), dict):
        gold["fields"] = {name: _manifest_field(value) for name, value in fields.items()}
    if label is not None and label != "missing":
        case["expected"] = label.get("value") if isinstance(label, dict) else label
    return case | gold


def _manifest_field(value: Any) -> Any:
    return None if value == "absent" else value
