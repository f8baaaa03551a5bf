"""A table for a paper. It needs the package booktabs."""

import re
from collections.abc import Iterator

from scoregate.reports.tables.table import GAP_MARK, ResultsTable, ShownCell
from scoregate.reports.text import one_line

_SPECIAL = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: "{" + sign + "}" for sign in "[]*`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    GAP_MARK: r"\dag{}",
}


def render_latex(table: ResultsTable) -> str:
    return "\n".join(_lines(table)) + "\n"


def _lines(table: ResultsTable) -> Iterator[str]:
    yield from (r"% Needs \usepackage{booktabs}.", r"\begin{table}", r"\centering")
    yield rf"\caption{{{_text(' '.join([table.caption(), *table.gaps()]))}}}"
    # Figures stand to the left, so that their points line up whatever letters follow.
    yield from (rf"\begin{{tabular}}{{{'l' * (2 + len(table.metrics))}}}", r"\toprule")
    yield _row("", "System", *map(_text, table.titles.values()))
    for block in table.blocks:
        yield r"\midrule"
        if len(table.blocks) > 1:
            title = _text(f"{block.run} ({block.scope})")
            yield _row(rf"\multicolumn{{{2 + len(table.metrics)}}}{{l}}{{\emph{{{title}}}}}")
        for system in block.cells:
            entries = (_entry(table.entry(block, system, metric)) for metric in table.metrics)
            yield _row(table.letters[system], _text(system), *entries)
    yield from (r"\bottomrule", r"\end{tabular}", r"\end{table}")


def _row(*cells: str) -> str:
    return " & ".join(cells) + r" \\"


def _entry(entry: ShownCell) -> str:
    number = "--" if entry.number == "-" else entry.number.replace("-", "$-$")
    marks = _text(entry.letters + GAP_MARK * entry.has_gap)
    return (rf"\textbf{{{number}}}" if entry.is_best else number) + rf"\textsuperscript{{{marks}}}" * bool(marks)


def _text(text: str) -> str:
    """Two hyphens would make a dash."""
    return re.sub("-(?=-)", "-{}", one_line(text).translate(str.maketrans(_SPECIAL)))
