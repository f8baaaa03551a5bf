"""The outputs of a live system, read by the same rules as those in a file."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from scoregate.core.batching import batched
from scoregate.core.files import strict_json
from scoregate.core.files.builders import OutputsBuilder
from scoregate.core.files.cells import Dialect
from scoregate.core.files.columns import kinds, names
from scoregate.core.files.columns.answers import is_a_bad_end, read_wrapper, unfinished
from scoregate.core.files.columns.layout import Layout
from scoregate.core.files.columns.tool_calls import call_within
from scoregate.core.files.columns.wrappers import ending_of, only_text, wrapper_in
from scoregate.core.records.case import as_text, column_key
from scoregate.core.records.tables import HANDFUL, RANKED, RECORDS, Outputs

# A reply's own id, and what it echoes of the request, are ordinary columns.
_NOT_READ: names.Mapped = dict.fromkeys([*names.IDENTITY, *names.CASE])
_NO_IDS = names.vocabulary(names.OUTPUT) | names.keys("answer score status status_code code retry_after count total")


def output_record(case_id: str, value: Mapping[str, Any], columns: names.Mapped) -> dict[str, Any]:
    """What a system returned for a case, as a record that JSON can hold.

    `found` lists the paths of `columns` that led somewhere. `outputs_table` leaves it out.
    """
    row = strict_json.plain(value)
    wrapper = wrapper_in(row)
    # In a response of OpenAI's, neither `text` nor `output` is the text.
    unmapped: names.Mapped = {"text": None} if wrapper and row.get("object") == "response" else {}
    layout = Layout(row, {**unmapped, **columns, **_NOT_READ}, Dialect(), cases=False, outputs=True)
    _, output, others, _ = layout.read(row)
    if wrapper:
        if output.keys().isdisjoint(("text", "thinking")):
            output["wrapped"] = as_text(row)
        read_wrapper(output, wrapper)
    elif is_a_bad_end(ending := ending_of(row)):
        output.setdefault("error", unfinished(ending))
    elif not output.get("tool_calls") and (call := call_within(as_text(others))):
        output.setdefault("unread", call)
    if "error" not in output and not output.get("abstained"):
        layout.check_mapping(row, only=("text", "ranking"))
    if found := [path for field, path in columns.items() if path and field not in layout.unfound]:
        output["found"] = found
    if not columns and _are_scores(row):
        output["ranking"] = kinds.ranking(row, Dialect())
    if isinstance(ranking := output.pop("ranking", None), kinds.RankedList):
        output["ranking"] = _as_json(ranking)
    return output | {"id": case_id} | ({"columns": others} if others else {})


def listed_record(value: Any) -> dict[str, Any]:
    """A list is a ranking, or messages or content parts. One of a single text may be a ranking or an answer."""
    entries = strict_json.plain(value)
    if wrapper_in(entries) and not all(names.called(names.DOCUMENT["id"], entry) for entry in entries):
        return {"text": entries}
    return {"ranking": entries} | ({} if only_text(entries) is None else {"text": entries})


def outputs_table(records: Iterable[Mapping[str, Any]]) -> Outputs:
    builder = OutputsBuilder()
    for some in batched(records, HANDFUL):
        outputs = [{field: value for field, value in record.items() if field != "found"} for record in some]
        for output in outputs:
            output["ranking"] = kinds.ranking(output.get("ranking"), Dialect())
        builder.add(outputs, [0] * len(some), [None] * len(some), [builder.ANSWER] * len(some))
    return Outputs(builder.records.take().select(*RECORDS), builder.ranked.take().select(*RANKED))


def _as_json(ranking: kinds.RankedList) -> Any:
    scores = [str(score) if score and math.isinf(score) else score for score in ranking.scores]
    if ranking.by_score:
        return dict(zip(ranking.items, scores, strict=True))
    entries = zip(ranking.items, scores, ranking.origins, strict=True)
    return [
        item if score is None and origin is None else {"id": item, "score": score, "origin": origin}
        for item, score, origin in entries
    ]


def _are_scores(row: dict[str, Any]) -> bool:
    """Whether it maps ids to scores, and is no record with only numbers in it."""
    return all(type(score) in (int, float) and column_key(key) not in _NO_IDS for key, score in row.items())
