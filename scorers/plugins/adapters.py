"""A plugin as one of a suite's scorers. It is users' code like a `python` scorer, and is kept in check the same way."""

import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import lru_cache
from importlib.metadata import EntryPoint
from math import inf
from typing import Any, Self

import orjson
import polars as pl

from scoregate.calls.views import HiddenField
from scoregate.core.errors import InputError, RunError, quoted
from scoregate.core.progress import log
from scoregate.core.records.dataset import Batch
from scoregate.core.records.measures import MODEL_PREFIX, Measure, Metric, exclusion
from scoregate.core.records.verdict import Unscored
from scoregate.core.store.folder import Folder
from scoregate.core.usercode.calls import call_each
from scoregate.core.usercode.sources import source_checksums
from scoregate.core.watchdog import watchdog
from scoregate.scorers.base import LoadContext, Scorers
from scoregate.scorers.pluggable.program import Answered, Program, UserScorer, failure, rows_for_all
from scoregate.scorers.pluggable.scale import declined, number_within, unscored
from scoregate.scorers.plugins import interface
from scoregate.scorers.plugins.installed import OUR_OPTIONS, Plugin, entry_point, imported, stored_options


class Plugged(UserScorer):
    plugin: Plugin
    options: dict[str, Any]

    @property
    def packages(self) -> dict[str, str]:
        return {self.plugin.package: self.plugin.version}

    def config(self, scorers: Scorers) -> dict[str, Any]:
        return self.model_dump(mode="json", include={"type", "only", "options", "plugin"})

    def resolve(self, name: str, context: LoadContext) -> Self:
        if (entry := entry_point(self.type)) is None or not self.plugin.is_of(entry):
            raise InputError(f"scorer {quoted(name)} needs the plugin {self.plugin}", "Install that version.")
        return self

    def dependencies(self, name: str, scorers: Scorers) -> list[Any]:
        entry = entry_point(self.type)
        return [*super().dependencies(name, scorers), entry and source_checksums([entry.module])]

    def restored(self, name: str, run: Folder) -> Self:
        if entry_point(self.type) is None:
            log.warning(
                "The plugin %s is not installed. Only the scores that %s has kept can be used.", self.plugin, name
            )
        return self

    def called(self, method: str, batch: Batch, keep: Callable[[Any], Any]) -> dict[str, Any]:
        """For each answered case, what `keep` makes of the method's result, or else the measure that excludes it."""
        answered, built = self.answered(batch), _built(self.type, self.plugin, orjson.dumps(self.options))
        results = {one.id: self._unmet_need(one) for one in answered}
        calls = {one.id: (one.case, one.output) for one in answered if results[one.id] is None}
        with redirect_stdout(sys.stderr), watchdog.limit(self.timeout):
            outcomes = call_each(
                getattr(built, method), list(calls.values()), self.timeout, keep=keep, scorer=self.type
            )
        kept = (one.value if one.error is None else failure(one.error, type(built).__module__) for one in outcomes)
        return results | dict(zip(calls, kept, strict=True))

    def _unmet_need(self, answered: Answered) -> Measure | None:
        """The gold comes first, as for any grader."""
        for need in sorted(self.plugin.needs):
            side, _, path = need.partition(".")
            try:
                if getattr(answered, side).get(path) is None:
                    return exclusion("no_reference" if side == "case" else "missing_output", f"there is no {need}")
            except HiddenField as unknown:
                return unscored("scorer_failed", unknown)
        return None


class PluggedGrader(Plugged, Program):
    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        return [self.rows(name, batch, self.called("grade", batch, self.on_scale))]


class PluggedScorer(Plugged):
    def metrics(self, name: str, scorers: Scorers) -> list[Metric]:
        prefix = MODEL_PREFIX * self.plugin.by_model + f"{self.type}/{name}"
        return [
            Metric(f"{prefix}/{one.name}", one.direction, one.bounds, role="secondary" if one.secondary else "main")
            for one in self.plugin.metrics
        ]

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        results = self.called("measure", batch, self._by_metric)
        return [
            rows_for_all(batch, metric, {case: _for(declared, one) for case, one in results.items()})
            for metric, declared in zip(self.measured_metrics(name, {}), self.plugin.metrics, strict=True)
        ]

    def _by_metric(self, given: Any) -> Measure | dict[str, Measure]:
        declared = {one.name: one for one in self.plugin.metrics}
        if isinstance(given, Unscored):
            return declined(given)
        if not isinstance(given, Mapping) or given.keys() != declared.keys():
            return unscored("invalid_score", f"`measure` must give a dict with the keys {', '.join(declared)}")
        return {name: _within(declared[name], value) for name, value in given.items()}


def plugged(entry: EntryPoint, given: Mapping[str, Any]) -> Plugged:
    """From a suite's options. It imports the plugin."""
    ours = {key: value for key, value in given.items() if key in OUR_OPTIONS}
    built = imported(entry, {key: value for key, value in given.items() if key not in OUR_OPTIONS})
    plugin = Plugin.of(entry, built)
    ours |= {"plugin": plugin, "options": stored_options(entry, built), "reads_gold": True}
    if plugin.metrics:
        if "pass_at" in ours:
            raise InputError("`pass_at` is for graders, and this scorer has no pass mark", "Drop it.")
        return PluggedScorer.model_validate(ours)
    kind = "model" if plugin.by_model else "deterministic"
    return PluggedGrader.model_validate(ours | {"version": plugin.version, "kind": kind})


def as_stored(stored: Mapping[str, Any]) -> Plugged:
    """From a run's folder. It imports nothing."""
    return (PluggedScorer if Plugin.model_validate(stored["plugin"]).metrics else PluggedGrader).model_validate(stored)


@lru_cache(maxsize=32)
def _built(type_name: str, plugin: Plugin, options: bytes) -> interface.Extension:
    """Once in a process, since it may hold a model."""
    if (entry := entry_point(type_name)) is None or not plugin.is_of(entry):
        raise RunError(f"A worker lacks the plugin {plugin}. Install that version on every worker.")
    return imported(entry, orjson.loads(options))


def _for(metric: interface.Metric, result: Measure | Mapping[str, Measure]) -> Measure:
    return result if isinstance(result, Measure) else result[metric.name]


def _within(metric: interface.Metric, value: Any) -> Measure:
    low, high = metric.bounds
    if isinstance(value, Unscored):
        return declined(value)
    return number_within(value, -inf if low is None else low, inf if high is None else high)
