"""`scoregate init --from`: a suite that compares the logs of other tools."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from scoregate.commands.starter import write_new
from scoregate.commands.starter.recorded import Logs, column_scorers, doubts, unique
from scoregate.core.errors import InputError
from scoregate.core.files import Source
from scoregate.core.files.faults import naming
from scoregate.core.files.formats.forms import open_table
from scoregate.core.files.locations import files_of, is_url
from scoregate.core.files.logs.log import ONLY_NAMED, SAMPLE_DIGEST, Log, another_sample
from scoregate.core.files.settings import as_yaml_text
from scoregate.core.progress import log as progress

_CASES = "cases.jsonl"
_LONGEST_NAME = 60


def write_suite_for(paths: Sequence[str], folder: Path) -> None:
    logs = [one for path in paths for one in _logs_at(path)]
    cases = _cases(logs)
    lines = b"".join(orjson.dumps(case, option=orjson.OPT_APPEND_NEWLINE) for case in cases)
    notes = [f"{source.name}: {note}." for source, log in logs for note in (*log.gaps, *log.notes)] + [*doubts(logs)]
    for source, log in logs:
        if lacking := len({case["id"] for case in cases} - {entry.case["id"] for entry in log.entries}):
            notes.append(f"{source.name}: it lacks {lacking:,} of the {len(cases):,} cases, which count as missing.")
    write_new(folder, {"suite.yaml": "\n".join(_suite(logs, folder, notes)).encode(), _CASES: lines})
    for note in notes:
        progress.warning("%s", note)


def _logs_at(path: str) -> Iterator[tuple[Source, Log]]:
    if not path:
        raise InputError("--from is empty", "Give it the path of a log.")
    with naming((given := Source.of(path)).name):
        files = files_of(given)
    for source, stamp in files:
        with naming(source.name):
            if stamp.size is None:
                raise InputError("a suite could not read it again", "Save the log as a file.")
            if not isinstance(log := open_table(source, "outputs"), Log):
                cause = "this is no log of Inspect, promptfoo or lm-eval"
                raise InputError(cause, "For a table of your own, run `scoregate init` and name the file in the suite.")
        yield source, log


def _cases(logs: Logs) -> list[dict[str, Any]]:
    """A case that a log only names is needed unless another has it, or is of a whole run."""
    has_a_whole_run = any(not log.gaps for _, log in logs)
    cases: dict[str, tuple[dict[str, Any], str]] = {}
    for number, (source, log) in enumerate(logs):
        if number and not any(entry.case["id"] in cases for entry in log.entries):
            cause = f"it has no case in common with {logs[0][0].name}, so nothing could be compared"
            raise InputError(cause, "Give runs of the same tests, or write a suite for each.", source.name)
        for case in (entry.case for entry in log.entries):
            first, file = cases.setdefault(case["id"], (case, source.name))
            if ONLY_NAMED in first:
                cases[case["id"]] = case, source.name
            elif ONLY_NAMED not in case and case.get(SAMPLE_DIGEST) != first.get(SAMPLE_DIGEST):
                raise another_sample(case["id"], file).at(source.name)
    needed = (case for case, _ in cases.values() if not (has_a_whole_run and ONLY_NAMED in case))
    return [{key: value for key, value in case.items() if value is not None} for case in needed]


def _systems(logs: Logs, folder: Path) -> dict[str, dict[str, Any]]:
    """Each is named after its model or provider, or after its file where that would not tell the logs apart."""
    systems: dict[str, dict[str, Any]] = {}
    for source, log in logs:
        stem = re.sub(r"(\.(json|jsonl|eval|gz|zst|bz2|xz))+$", "", Path(source.name).name)
        others = {system.name for _, other in logs if other is not log for system in other.systems}
        for name, where in log.systems:
            if not name or name in others:
                name = f"{stem}-{name}" if len(log.systems) > 1 else stem
            options = {"path": _seen_from(folder, source.path)} | ({"where": where} if where else {})
            systems[unique(name[-_LONGEST_NAME:], systems)] = options
    return systems


def _seen_from(folder: Path, path: str) -> str:
    """Relative where the two could be moved together, and else absolute."""
    if is_url(path):
        return path
    file, start = Path(path).parent.resolve() / Path(path).name, folder.resolve()
    if file.parts[:2] != start.parts[:2]:
        return str(file)
    relative = Path(os.path.relpath(file, start)).as_posix()
    return f"./{relative}" if relative.startswith("~") else relative


def _suite(logs: Logs, folder: Path, notes: Sequence[str]) -> Iterator[str]:
    systems, scorers = _systems(logs, folder), column_scorers(logs)
    yield from (f"# {''.join(one if one.isprintable() else ' ' for one in note)}" for note in notes)
    yield f"cases: {_CASES}"
    yield "systems:"
    yield from (f"  {as_yaml_text(name)}: {_flow(options)}" for name, options in systems.items())
    if len(systems) > 1:
        yield f"baseline: {as_yaml_text(next(iter(systems)))}"
    if scorers:
        yield "\n# A score runs from 0 to 1 and more is better, unless `range` or `direction: lower` is set."
        yield "scorers:"
        yield from (f"  {as_yaml_text(name)}: {_flow(options)}" for name, options in scorers.items())
    yield "\n# `scoregate check suite.yaml` lists the metrics' names."
    yield "# gates:\n#   - {metric: coverage, at_least: 1}"
    for name, options in list(scorers.items())[: len(systems) > 1]:
        metric = as_yaml_text(f"{'model/' if 'kind' in options else ''}rubric/{name}")
        yield f"#   - {{metric: {metric}, not_worse_than: baseline, within: 0.05}}"
    yield ""


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_flow(inner)}' for key, inner in value.items())}}}"
    return as_yaml_text(value) if isinstance(value, str) else str(value)
