"""A `column` scorer for each score that some logs have recorded."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from math import ceil, floor, isclose
from typing import Any, NamedTuple

from scoregate.core.files import Source
from scoregate.core.files.logs.log import Log, LoggedScore, mean_of

Logs = Sequence[tuple[Source, Log]]

_LONGEST_NAME = 70


class _Recorded(NamedTuple):
    """One score in all the logs that have it."""

    scores: list[LoggedScore]
    values: list[Any]

    @property
    def is_numeric(self) -> bool:
        return not self.values or any(isinstance(value, float) for value in self.values)

    @property
    def range(self) -> list[int]:
        numbers = [0.0, 1.0, *(value for value in self.values if isinstance(value, float))]
        return [floor(min(numbers)), ceil(max(numbers))]


def column_scorers(logs: Logs) -> dict[str, dict[str, Any]]:
    recorded = {column: one for column, one in _by_column(logs).items() if one.is_numeric}
    names = Counter(one.scores[0].name for one in recorded.values())
    scorers: dict[str, dict[str, Any]] = {}
    for column, one in recorded.items():
        options: dict[str, Any] = {"type": "column", "from": column}
        if any(score.by_model for score in one.scores):
            options["kind"] = "model"
        if one.range != [0, 1]:
            options["range"] = one.range
        if any(score.direction == "lower" for score in one.scores):
            options["direction"] = "lower"
        if all(score.only for score in one.scores):
            options["only"] = one.scores[0].only
        scorers[unique(name if names[name := one.scores[0].name] == 1 else column, scorers)] = options
    return scorers


def doubts(logs: Logs) -> Iterator[str]:
    """What the scorers leave out or had to guess, and where they will differ from the tool."""
    recorded = _by_column(logs)
    if not recorded:
        yield "The logs hold no score to average. Add scorers of your own."
    for column, one in recorded.items():
        if not one.is_numeric:
            yield f"{column} is left out, since it holds no numbers. A `column` scorer with `levels` can read names."
        elif one.range != [0, 1]:
            yield f"The range of {column} is a guess from its values: {one.range}. Set the true one: gates rely on it."
    for source, log in logs:
        for key, score in log.scores.items():
            mean = mean_of(log.entries, key)
            if mean is not None and score.reported is not None and not isclose(mean, score.reported, abs_tol=1e-6):
                yield f"{source.name}: it reports {score.reported:g} for {key}, but the scores' mean is {mean:g}."


def unique(wanted: str, taken: Collection[str]) -> str:
    """A name that a metric can carry."""
    name = base = re.sub(r"[^\w .+-]+", "-", wanted).strip(" .+-")[:_LONGEST_NAME] or "unnamed"
    count = 1
    while name in taken:
        name = f"{base}-{(count := count + 1)}"
    return name


def _by_column(logs: Logs) -> dict[str, _Recorded]:
    recorded: dict[str, _Recorded] = {}
    for _, log in logs:
        for key, score in log.scores.items():
            one = recorded.setdefault(log.column(key), _Recorded([], []))
            one.scores.append(score)
            one.values.extend(value for entry in log.entries if (value := entry.scores.get(key)) is not None)
    return recorded
