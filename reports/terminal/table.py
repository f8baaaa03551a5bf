"""Systems by metrics, in the terminal."""

from scoregate.reports import outline
from scoregate.reports.tables.table import GAP_MARK, Block, ResultsTable
from scoregate.reports.terminal.screen import Row, Screen, Styled

_BEST_MARK = "*"


def print_table(table: ResultsTable) -> None:
    with Screen() as screen:
        for block in table.blocks:
            screen.heading(f"{block.run}: {block.scope}")
            add_block(screen, table, block)
        add_caption(screen, table)


def add_block(screen: Screen, table: ResultsTable, block: Block) -> None:
    for section in outline.sections(table.metrics):
        screen.gap()
        columns = [_column(table, block, metric) for metric in section.metrics]
        names = (f"{table.letters[system]}  {system}" for system in block.cells)
        rows = [Row(name, cells) for name, *cells in zip(names, *columns, strict=True)]
        header = Row(section.title, [table.titles[metric] for metric in section.metrics])
        screen.table(header, rows, style=section_style(section))


def add_caption(screen: Screen, table: ResultsTable) -> None:
    screen.gap()
    screen.paragraph(table.caption(f"marked {_BEST_MARK}"), "dim")
    for gap in table.gaps():
        screen.paragraph(gap, "yellow")


def section_style(section: outline.Section) -> str:
    return "magenta" if section.by_model else "dim"


def _column(table: ResultsTable, block: Block, metric: str) -> list[Styled]:
    """The marks are padded, so that the figures line up."""
    entries = [table.entry(block, system, metric) for system in block.cells]
    marks = [_BEST_MARK * one.is_best + GAP_MARK * one.has_gap + f" {one.letters}".rstrip() for one in entries]
    width = max(map(len, marks))
    return [
        Styled(one.number + mark.ljust(width), "bold" if one.is_best else None)
        for one, mark in zip(entries, marks, strict=True)
    ]
