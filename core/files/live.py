"""The outputs of a live system, read by the same rules as those in a file."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from scoregate.core.files import kinds, names, strict_json
from scoregate.core.files.builders import OutputsBuilder
from scoregate.core.files.cells import Dialect
from scoregate.core.files.layout import Layout
from scoregate.core.records.tables import Outputs

# A reply's own id, and what it echoes of the request, are ordinary columns.
_NOT_READ: names.Mapped = dict.fromkeys([*names.IDENTITY, *names.CASE])


def output_record(case_id: str, value: Mapping[str, Any], columns: names.Mapped) -> dict[str, Any]:
    """What a system returned for a case, as a record that JSON can hold and `outputs_table` takes."""
    row = strict_json.plain(value)
    layout = Layout(row, {**columns, **_NOT_READ}, Dialect(), cases=False, outputs=True)
    _, output, others, _ = layout.read(row)
    if "error" not in output and not output.get("abstained") and not layout.unfound.keys().isdisjoint(names.ANSWER):
        layout.check_mapping(row)
    if isinstance(ranking := output.pop("ranking", None), kinds.Ranking):
        output["ranking"] = _as_json(ranking)
    return output | {"id": case_id} | ({"columns": others} if others else {})


def outputs_table(records: Iterable[Mapping[str, Any]]) -> Outputs:
    builder = OutputsBuilder()
    for number, record in enumerate(records):
        builder.add({**record, "ranking": kinds.ranking(record.get("ranking"), Dialect())}, number)
    return builder.build()


def _as_json(ranking: kinds.Ranking) -> Any:
    scores = [str(score) if score and math.isinf(score) else score for score in ranking.scores]
    if ranking.by_score:
        return dict(zip(ranking.items, scores, strict=True))
    entries = zip(ranking.items, scores, ranking.origins, strict=True)
    return [
        item if score is None and origin is None else {"id": item, "score": score, "origin": origin}
        for item, score, origin in entries
    ]
