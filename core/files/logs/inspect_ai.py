"""Inspect's logs. Each epoch is a repeat, and a sample that failed or never ran is an error."""

from collections.abc import Iterable, Iterator
from typing import Any

from scoregate.core.errors import InputError, quoted
from scoregate.core.files import limits
from scoregate.core.files.logs import inspect_types as inspect
from scoregate.core.files.logs.inspect_scores import Scores
from scoregate.core.files.logs.log import ONLY_NAMED, SAMPLE_DIGEST, Log, LogEntry, System, checked, sample_digest

_ATTACHMENT = "attachment://"
# They differ from run to run, where the message does not.
_OF_ONE_RUN = ("id", "source")
_RETRY = "Finish it with `inspect eval-retry`."


def inspect_log(given: Any, samples: Iterable[Any]) -> Log:
    header = checked(inspect.Header, given, "Inspect")
    model, scores, entries = header.eval.model, Scores(header), {}
    for number, one in enumerate(samples, 1):
        sample = checked(inspect.Sample, one, "Inspect", f"sample {number}")
        if (key := (str(sample.id), sample.epoch)) in entries:
            raise InputError("the sample stands twice", "Give the log as Inspect wrote it.", place=_place(*key))
        output = _output(sample) | {"repeat": sample.epoch, "model": model}
        entries[key] = LogEntry(_place(*key), _case(sample), output, {} if output["error"] else scores.of(sample))
    absent = dict(_absent(header, entries)) if entries else {}
    order = {str(name): number for number, name in enumerate(header.eval.dataset.sample_ids or ())}
    entries |= absent
    ordered = [entries[key] for key in sorted(entries, key=lambda key: (order.get(key[0], len(order)), key[1]))]
    gaps = list(_gaps(header, len({name for name, _ in entries}), len(absent)))
    return Log(ordered, [System(model.rpartition("/")[2], {})], scores.all(), gaps, list(scores.notes()))


def _place(name: str, epoch: int) -> str:
    return f"sample {quoted(name)}, epoch {epoch}"


def _case(sample: inspect.Sample) -> dict[str, Any]:
    given = _attached(sample.input, sample.attachments)
    if isinstance(given, list):
        given = [{key: value for key, value in one.items() if key not in _OF_ONE_RUN} for one in given]
    # Shuffled choices move the target's letter, and leave the question as it is.
    gold = sorted(sample.choices) if sample.choices else sample.target
    case = {"id": str(sample.id), "input": given, "expected": sample.target, "choices": sample.choices}
    return case | {"metadata": sample.metadata or None, SAMPLE_DIGEST: sample_digest(given, gold)}


def _output(sample: inspect.Sample) -> dict[str, Any]:
    if error := _error(sample):
        return {"error": error}
    return {
        "error": None,
        "text": _attached(_text(sample.output), sample.attachments),
        "messages": _attached(sample.messages, sample.attachments) or None,
        "latency_ms": None if sample.total_time is None else round(1000 * sample.total_time, 3),
        "limit": sample.limit and sample.limit.get("type"),
    }


def _error(sample: inspect.Sample) -> str | None:
    if sample.error:
        return f"the sample failed: {sample.error.message}"
    if sample.invalidation is not None:
        return "the sample was invalidated"
    return sample.output.error and f"the model failed: {sample.output.error}"


def _text(output: inspect.Output) -> str | None:
    if output.completion or not output.choices:
        return output.completion or None
    if isinstance(content := output.choices[0].message.content, str):
        return content
    return "\n".join(str(part.get("text", "")) for part in content if part.get("type") == "text")


def _attached(value: Any, attachments: dict[str, str]) -> Any:
    """With the texts that the log keeps apart put back. Images and the like stay references."""
    if isinstance(value, dict):
        return {key: _attached(inner, attachments) for key, inner in value.items()}
    if isinstance(value, list):
        return [_attached(inner, attachments) for inner in value]
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        content = attachments.get(value.removeprefix(_ATTACHMENT), value)
        return value if content.startswith("data:") else content
    return value


def _absent(
    header: inspect.Header, entries: dict[tuple[str, int], LogEntry]
) -> Iterator[tuple[tuple[str, int], LogEntry]]:
    """An error for each sample that the run set out to do, and that the log lacks."""
    cases = {name: entry.case for (name, _), entry in entries.items()}
    planned, epochs = header.eval.dataset.sample_ids, header.eval.config.epochs or 1
    if planned is None and header.status != "success":
        raise InputError(f"its status is {quoted(header.status)}, and it does not say which samples it lacks", _RETRY)
    ids = dict.fromkeys([*cases, *map(str, planned or ())])
    if header.results and header.results.total_samples > max(len(ids) * epochs, len(entries)):
        cause = f"it holds {len(entries):,} of {header.results.total_samples:,} samples, and does not name the others"
        raise InputError(cause, "Give the whole log.")
    if len(ids) * epochs - len(entries) > limits.ABSENT_SAMPLES:
        raise InputError(f"it lacks more than {limits.ABSENT_SAMPLES:,} of its samples", _RETRY)
    for name in ids:
        for epoch in range(1, epochs + 1):
            if (name, epoch) not in entries:
                output = {"error": "the log lacks this sample", "repeat": epoch, "model": header.eval.model}
                yield (
                    (name, epoch),
                    LogEntry(_place(name, epoch), cases.get(name, {"id": name, ONLY_NAMED: True}), output, {}),
                )


def _gaps(header: inspect.Header, cases: int, absent: int) -> Iterator[str]:
    if header.status != "success":
        yield f"the run did not succeed: its status is {quoted(header.status)}"
    if absent:
        yield f"the log lacks {absent:,} of the samples that the run set out to do. Each counts as an error"
    if cases < (size := header.eval.dataset.samples or 0):
        yield f"the run took only {cases:,} of the {size:,} samples in its dataset"
