"""Inspect's scores as numbers, and which of them a model gave."""

from collections.abc import Iterator
from typing import Any

from scoregate.core.files.cells import is_number
from scoregate.core.files.logs import inspect_types as inspect
from scoregate.core.files.logs.log import LoggedScore, as_score

_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_NOT_MEASURED = ("grader_failed", "scoring_failed", "excluded")
# Older versions record this as I, with no reason.
_NO_GRADE = "Grade not found in model output"
_MEANS = ("accuracy", "mean")


class Scores:
    """Learns a log's scores from its samples."""

    def __init__(self, header: inspect.Header) -> None:
        self._summaries = header.results.scores if header.results else []
        declared = {one.score_name or one.name.rpartition("/")[2]: one for one in header.eval.scorers or ()}
        self._declared = list(declared)
        self._by_model = {name for name, one in declared.items() if {"model", "model_role"} & set(one.options or ())}
        self._seen: dict[str, tuple[str, str]] = {}

    def of(self, sample: inspect.Sample) -> dict[str, Any]:
        """A scorer that gives several values has a score for each, as `scorer.key`."""
        self._by_model.update(_scorers_that_called_a_model(sample.events))
        values = {}
        for scorer, score in (sample.scores or {}).items():
            if score.reason in _NOT_MEASURED or (score.explanation or "").startswith(_NO_GRADE):
                continue
            has_several = isinstance(score.value, dict)
            for name, given in (score.value if has_several else {scorer: score.value}).items():
                key = f"{scorer}.{name}" if has_several else scorer
                if (value := _number(given)) is not None or has_several:
                    values[key], self._seen[key] = value, (scorer, name)
        return values

    def all(self) -> dict[str, LoggedScore]:
        """With the scorers that scored no sample, which would otherwise leave no trace."""
        scorers = {scorer for scorer, _ in self._seen.values()}
        found = self._seen | {name: (name, name) for name in self._declared if name not in scorers}
        return {key: self._score(*names) for key, names in found.items()}

    def notes(self) -> Iterator[str]:
        for one in self._summaries:
            if one.metrics and one.metrics.keys().isdisjoint(_MEANS):
                yield f"Inspect reports {', '.join(one.metrics)} for {one.name}. The suite gives its mean instead"

    def _score(self, scorer: str, name: str) -> LoggedScore:
        summaries = (one for one in self._summaries if (one.scorer, one.name) == (scorer, name))
        means = (one.metrics[mean].value for one in summaries for mean in _MEANS if mean in one.metrics)
        by_model = scorer in self._by_model or scorer.startswith("model_graded")
        return LoggedScore(name, by_model, reported=as_score(next(means, None)))


def _number(value: Any) -> Any:
    """As Inspect's `value_to_float`, except that what it cannot read does not become 0."""
    if isinstance(value, str):
        value = float(value) if is_number(value) else _LETTERS.get(value, _WORDS.get(value.lower(), value))
    return as_score(value)


def _scorers_that_called_a_model(events: list[dict[str, Any]]) -> Iterator[str]:
    """A scorer's events stand within a span, or in older logs within a step."""
    opening: dict[str, Any] | None = None
    for event in events:
        kind = event.get("event")
        if event.get("type") == "scorer" and kind in ("span_begin", "step"):
            opening = None if event.get("action") == "end" else event
        elif opening and kind == "span_end" and event.get("id") == opening.get("id"):
            opening = None
        elif opening and kind == "model":
            yield str(opening.get("name")).rpartition("/")[2]
