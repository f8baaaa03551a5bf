"""Tells which tool wrote a file. A tool's reader is imported only once its log is met."""

from collections.abc import Collection, Iterator
from typing import Any

from scoregate.core.errors import InputError
from scoregate.core.files.columns.names import keys
from scoregate.core.files.faults import Faults
from scoregate.core.files.formats.table import Listed, Table
from scoregate.core.files.formats.text import TextFile
from scoregate.core.records.case import column_key

_LM_EVAL = frozenset({"doc_id", "doc", "filtered_resps"})
_PROMPTFOO = frozenset({"testIdx", "promptIdx", "testCase"})
_ZIP_NAME_AT = 30
_DEEPEVAL = (
    "testRunData",
    "conversationalTestCases",
    "metricsScores",
    "test_results confident_link",
    "metricsData success",
)
_LANGFUSE = (
    "bookmarked sessionId userId",
    "sessionId userId release public",
    "traceId parentObservationId",
    "traceId observationId dataType",
    "sourceTraceId sourceObservationId",
)
_FROM_DEEPEVAL = (
    "Make a table of it: jq -c '(.testRunData // .).testCases[] | {input, expected: .expectedOutput, "
    "text: .actualOutput, scores: (.metricsData // [] | map({(.name): .score}) | add)}' run.json > rows.jsonl"
)
_FROM_LANGFUSE = (
    "Its rows are traces, scores or items, with no sign of which failed. Save a table with a row for each case: `id`, "
    "`input`, `text`, `error` and the scores. Or name the fields yourself, as in `columns: {id: metadata.case}`."
)


def log_in_archive(file: TextFile) -> Table | None:
    first_name = file.start[_ZIP_NAME_AT:]
    is_inspects = file.suffix == ".eval" or first_name.startswith((b"_journal/", b"samples/", b"header.json"))
    if not (file.start.startswith(b"PK") and is_inspects):
        return None
    from scoregate.core.files.logs.inspect_archive import archived_log

    return archived_log(file)


def log_in_object(value: Any) -> Table | None:
    if not isinstance(value, dict):
        return None
    if isinstance(spec := value.get("eval"), dict) and {"task", "model", "dataset"} <= spec.keys():
        from scoregate.core.files.logs.inspect_ai import inspect_log

        return inspect_log(value, samples if isinstance(samples := value.get("samples"), list) else [])
    summary = value.get("results")
    if isinstance(summary, dict) and "stats" in summary and isinstance(results := summary.get("results"), list):
        from scoregate.core.files.logs.promptfoo import promptfoo_log

        return promptfoo_log(((f"result {number}", one) for number, one in enumerate(results, 1)), value)
    if {"results", "configs", "n-shot"} <= value.keys():
        cause = "these are lm-eval's totals, which hold no samples"
        raise InputError(cause, "Run lm-eval with --log_samples, and give its samples_*.jsonl.")
    _refuse_deepeval(value)
    return None


def are_of_a_log(columns: Collection[str]) -> bool:
    return _LM_EVAL.issubset(columns) or _PROMPTFOO.issubset(columns)


def log_in_rows(table: Table, path: str) -> Table:
    if _LM_EVAL.issubset(table.columns):
        from scoregate.core.files.logs.lm_eval import lm_eval_log

        return lm_eval_log(_placed(table), path)
    from scoregate.core.files.logs.promptfoo import promptfoo_log

    return promptfoo_log(_placed(table))


def refuse_unread_tools(columns: Collection[str]) -> None:
    _refuse_deepeval(columns)
    if _has_any(columns, _LANGFUSE):
        raise InputError("this is an export of Langfuse, which is not read as it stands", _FROM_LANGFUSE)


def _refuse_deepeval(columns: Collection[str]) -> None:
    if _has_any(columns, _DEEPEVAL):
        raise InputError("this is a test run of DeepEval, which is not read as it stands", _FROM_DEEPEVAL)


def _has_any(columns: Collection[str], signs: Collection[str]) -> bool:
    present = set(map(column_key, columns))
    return any(keys(sign) <= present for sign in signs)


def _placed(table: Table) -> Iterator[tuple[str, Any]]:
    """To find the line of a list's record takes a pass over the file."""
    faults = Faults(table.place)
    for number, row in table.rows(faults):
        yield f"record {number}" if isinstance(table, Listed) else table.place(number), row
    faults.refuse()
