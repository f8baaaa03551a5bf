"""A table as CSV, with full precision. Each metric has a column of values, and one of the systems that they beat."""

import polars as pl

from scoregate.core.files import spreadsheets
from scoregate.reports.tables.table import Cell, ResultsTable


def render_csv(table: ResultsTable) -> str:
    rows = [(block.run, system, cells) for block in table.blocks for system, cells in block.cells.items()]
    columns = [pl.Series("run", [run for run, _, _ in rows]), pl.Series("system", [system for _, system, _ in rows])]
    for metric in table.metrics:
        cells = [own.get(metric, Cell()) for _, _, own in rows]
        columns.append(pl.Series(metric, [cell.value for cell in cells], pl.Float64))
        columns.append(pl.Series(f"{metric} beats", ["; ".join(cell.beats) or None for cell in cells], pl.String))
        if any(cell.gap for cell in cells):
            columns.append(pl.Series(f"{metric} gap", [cell.gap or None for cell in cells], pl.String))
    return pl.DataFrame(columns).with_columns(spreadsheets.as_text(pl.col(pl.String))).write_csv()
