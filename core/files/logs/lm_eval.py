"""The samples that lm-eval writes with --log_samples: a row for each document and filter."""

import re
from collections.abc import Iterable
from math import isclose
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from scoregate.core.errors import InputError
from scoregate.core.files import limits, strict_json
from scoregate.core.files.faults import naming
from scoregate.core.files.formats.text import TextFile
from scoregate.core.files.locations import size_of
from scoregate.core.files.logs.log import (
    SAMPLE_DIGEST,
    Log,
    LogEntry,
    LoggedScore,
    System,
    as_score,
    checked,
    mean_of,
    sample_digest,
)
from scoregate.core.records.case import dig

_NAME = re.compile(
    r"(?P<folder>(?:.*[/\\])?)samples_(?P<task>[^/\\]+)_(?P<date>\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl(\.\w+)?"
)
_MEANS = ("acc", "acc_norm", "acc_mutual_info", "acc_bytes", "exact_match")
# lm-eval's other metrics that are no means have a list for each document.
_NO_MEANS = ("perplexity", "bypass")


class _Sample(BaseModel):
    """Its further keys are its metrics."""

    model_config = ConfigDict(extra="allow")

    doc_id: int
    doc: Any
    target: Any
    arguments: Any = None
    resps: Any = None
    filtered_resps: list[Any]
    filter: str = "none"
    metrics: list[str] | None = None
    doc_hash: Any = None
    prompt_hash: Any = None
    target_hash: Any = None


class _Count(BaseModel):
    original: int
    effective: int


class _Task(BaseModel):
    metric_list: list[dict[str, Any]] | None = None


class _Results(BaseModel):
    results: dict[str, dict[str, Any]] = {}
    configs: dict[str, _Task] = {}
    higher_is_better: dict[str, dict[str, bool | None]] = {}
    counts: dict[str, _Count] = Field({}, alias="n-samples")
    name: str | None = Field(None, alias="model_name")


def lm_eval_log(records: Iterable[tuple[str, Any]], path: str) -> Log:
    entries: list[LogEntry] = []
    metrics: dict[str, tuple[str, str]] = {}
    by_document: dict[int, dict[str, Any]] = {}
    for place, record in records:
        sample = checked(_Sample, record, "lm-eval", place)
        given = sample.model_extra or {}
        own = {name: as_score(given.get(name)) for name in (given if sample.metrics is None else sample.metrics)}
        metrics |= {f"{name}.{sample.filter}": (name, sample.filter) for name in own}
        by_document.setdefault(sample.doc_id, {}).update({f"{name}.{sample.filter}": own[name] for name in own})
        entries.append(LogEntry(place, _case(sample), _output(sample), own))
    entries = [entry._replace(scores={**entry.scores, **by_document[int(entry.case["id"])]}) for entry in entries]
    task, results = _results_beside(path)
    filters = list(dict.fromkeys(entry.output["filter"] for entry in entries))
    gaps = _gaps(results.counts.get(task), len(by_document), len(entries), len(filters))
    scores, notes = {}, []
    for key, (name, picked) in metrics.items():
        reported = results.results.get(task, {}).get(f"{name},{picked}")
        if not _is_a_mean(name, results.configs.get(task), reported, mean_of(entries, key)):
            notes.append(f"{name} is left out, since lm-eval's figure for it is no mean over the documents")
            continue
        is_higher = results.higher_is_better.get(task, {}).get(name)
        scores[key] = LoggedScore(name, direction="lower" if is_higher is False else "higher")
        if reported is None and name not in _MEANS:
            notes.append(
                f"no results file beside the log says that {name} is a mean, or that more is better. Check both"
            )
    system = System((results.name or "").rpartition("/")[2], {"filter": filters[0]} if len(filters) > 1 else {})
    return Log(entries, [system], scores, gaps, list(dict.fromkeys(notes)))


def _case(sample: _Sample) -> dict[str, Any]:
    """The document says which case it is, since the prompt changes with the shots and the chat template."""
    prompt = dig(sample.arguments, "gen_args_0.arg_0") or dig(sample.arguments, "0.0")
    case = {"id": str(sample.doc_id), "input": prompt or sample.doc, "expected": sample.target, "metadata": sample.doc}
    return case | {SAMPLE_DIGEST: sample_digest(sample.doc)}


def _output(sample: _Sample) -> dict[str, Any]:
    """Only a task that generates has a text. The others have a likelihood for each choice."""
    settings = dig(sample.arguments, "gen_args_0.arg_1") or dig(sample.arguments, "0.1")
    text = dig(sample.filtered_resps, "0") if isinstance(settings, dict) else None
    return {"repeat": 1, "filter": sample.filter, "text": text if isinstance(text, str) else None}


def _results_beside(path: str) -> tuple[str, _Results]:
    """The task's name, and the results of the same run. Only those say how many documents there were."""
    if not (match := _NAME.fullmatch(path)) or not size_of(beside := f"{match['folder']}results_{match['date']}.json"):
        return "", _Results.model_validate({})
    with naming(beside):
        content = TextFile(beside).whole(limits.JSON_BYTES, "Move it away from the samples.")
        return match["task"], checked(_Results, strict_json.parse(content), "lm-eval")


def _gaps(count: _Count | None, documents: int, rows: int, filters: int) -> list[str]:
    if count and documents < count.effective:
        cause = f"it holds {documents:,} of the {count.effective:,} documents that the run scored"
        raise InputError(cause, "Give the whole file.")
    gaps = [f"it lacks {documents * filters - rows:,} rows of some filters"] if rows < documents * filters else []
    if count and documents < count.original:
        gaps.append(f"the run took only {documents:,} of the {count.original:,} documents in its task")
    return gaps


def _is_a_mean(name: str, task: _Task | None, reported: Any, mean: float | None) -> bool:
    declared = (one.get("aggregation") for one in (task and task.metric_list) or () if one.get("metric") == name)
    if name in _NO_MEANS or next(declared, None) not in (None, "mean", "nanmean"):
        return False
    if mean is None or not isinstance(reported, int | float):
        return mean is not None or name in _MEANS
    return name in _MEANS or isclose(mean, reported, rel_tol=1e-6, abs_tol=1e-9)
