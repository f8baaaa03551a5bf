"""Some cases as a file, with a row for each. They come part by part, so that any number fits in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson
import polars as pl

from scoregate.core.files import spreadsheets
from scoregate.core.files.columns.conversations import input_as_text
from scoregate.core.records.case import Case, as_text
from scoregate.core.records.parts import part_of
from scoregate.core.records.run import Run
from scoregate.core.records.tables import parsed
from scoregate.core.store.runs import StoredRun
from scoregate.reports import outline
from scoregate.reports.cases.standings import case_metrics, listed_cases, standings, states
from scoregate.scorers.ranking.order import top_items

Record = dict[str, Any]


def as_json_lines(stored: StoredRun, ids: pl.Series) -> Iterator[bytes]:
    """Each case as a suite would read it, with each system's `outputs` and `scores` under `systems`."""
    for part in _parts(stored, ids):
        yield b"".join(orjson.dumps(_flat(case) | {"systems": systems}) + b"\n" for case, systems in part)


def as_csv(stored: StoredRun, ids: pl.Series) -> Iterator[bytes]:
    yield spreadsheets.BYTE_ORDER_MARK
    for number, part in enumerate(_parts(stored, ids)):
        rows = pl.DataFrame([_cells(Case(**case), systems) for case, systems in part], infer_schema_length=None)
        rows = rows.with_columns(spreadsheets.as_text(pl.col(pl.String)))
        titles = pl.DataFrame({"title": rows.columns}).select(spreadsheets.as_text(pl.col("title"))).transpose()
        each = [titles, rows] if number == 0 else [rows]
        yield "".join(one.write_csv(include_header=False, line_terminator="\r\n") for one in each).encode()


def _parts(stored: StoredRun, ids: pl.Series) -> Iterator[list[tuple[Record, dict[str, Record]]]]:
    numbers = part_of(ids, len(stored.inputs.parts))
    for number in np.unique(numbers):
        run = stored.in_memory(stored.excerpt(own := ids.filter(numbers == number)))
        cases, systems = {case["id"]: case for case in parsed(listed_cases(run).table)}, _systems(run, own)
        yield [(cases[case], systems[case]) for case in own]


def _systems(run: Run, ids: pl.Series) -> dict[str, dict[str, Record]]:
    # A case has no kappa and no corrected score of its own, and a column of either would average to something else.
    pooled = {name for name, one in run.report.definitions.items() if one.has_two_sides or one.reducer == "corrected"}
    metrics = [name for name in case_metrics(run.report) if name not in pooled]
    names = [one.name for one in outline.contenders(run.report)]
    found: dict[str, dict[str, Record]] = {
        case: {name: {"outputs": [], "scores": dict.fromkeys(metrics)} for name in names} for case in ids
    }
    others = set(states(run).filter(state="other")["case"])
    for name in names:
        for outputs in run.outputs_of(name):
            lists = {case: {"ranking": items} for case, items in top_items(outputs.ranked).items()}
            records = {one["id"]: _flat(one) | lists.get(one["id"], {}) for one in parsed(outputs.table)}
            for case in ids:
                is_its_own = name in run.report.systems or case not in others
                found[case][name]["outputs"].append(records.get(case) if is_its_own else None)
    for case, name, metric, value in standings(run, metrics).select("case", "system", "metric", "value").iter_rows():
        found[case][name]["scores"][metric] = value
    return found


def _flat(record: Record) -> Record:
    return {name: value for name, value in (record.get("columns", {}) | record).items() if name != "columns"}


def _cells(case: Case, systems: dict[str, Record]) -> Record:
    cells: Record = {"id": case.id, "input": input_as_text(case), "expected": "\n".join(case.references)}
    for name, own in systems.items():
        for repeat, output in enumerate(own["outputs"], 1):
            given = (output[field] for field in ("text", "ranking", "tool_calls") if output and field in output)
            answer = f"error: {output['error']}" if output and "error" in output else as_text(next(given, ""))
            cells[f"{name}#{repeat}: answer" if len(own["outputs"]) > 1 else f"{name}: answer"] = answer
        cells |= {f"{name}: {metric}": value for metric, value in own["scores"].items()}
    return cells
