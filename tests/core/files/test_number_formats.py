import io
import random
from zipfile import ZipFile

import pytest
import xlsxwriter

from tests.core.files.saving import read_outputs

HOUR, MINUTE, SECOND = 1 / 24, 1 / 1440, 1 / 86400


def formatted(*rows):
    """A workbook in which a pair is a number and its format, and a triple starts with a formula."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for line, row in enumerate(rows):
            for column, cell in enumerate(row):
                if not isinstance(cell, tuple):
                    sheet.write(line, column, cell)
                elif len(cell) == 2:
                    sheet.write(line, column, cell[0], book.add_format({"num_format": cell[1]}))
                else:
                    sheet.write_formula(line, column, cell[0], book.add_format({"num_format": cell[2]}), cell[1])
    return content.getvalue()


@pytest.mark.parametrize(
    ("cell", "typed"),
    [
        ((0.07, 9), "7%"),
        ((1, 9), "100%"),
        ((0, 9), "0%"),
        ((0.125, 10), "12.5%"),
        ((-0.1234, "0%;[Red]-0%"), "-12.34%"),
        (("=1/4", 0.25, 9), "25%"),
        (("n/a", 9), "n/a"),
        ((8 * HOUR + 5 * MINUTE, 20), "8:05"),
        ((8 * HOUR + 5 * MINUTE, "hh:mm"), "08:05"),
        ((8 * HOUR, 21), "8:00:00"),
        ((8 * HOUR + 10 * SECOND, 20), "8:00:10"),
        ((20 * HOUR + 45 * MINUTE, 18), "8:45 PM"),
        ((12 * HOUR, 18), "12:00 PM"),
        ((0, r"[$-409]h:mm:ss\ AM/PM;@"), "12:00:00 AM"),
        ((26 * HOUR + 30 * MINUTE, 46), "26:30:00"),
        ((90 * MINUTE, "[mm]:ss"), "90:00"),
        ((62.5 * SECOND, 47), "01:02.5"),
        ((HOUR + SECOND, 45), "1:00:01"),
        ((45352.5, 20), "2024-03-01 12:00:00"),
        ((45352, "d mmm yyyy"), "2024-03-01"),
        ((501, "00000"), "00501"),
        ((1.5, "000"), "1.5"),
        ((1250.125, "$#,##0.00"), "1250.125"),
        ((0.5, '0.0" hours"'), "0.5"),
        ((15, '0"%"'), "15"),
    ],
)
def test_a_cell_reads_as_it_was_typed(read, cell, typed):
    assert read.cases("c.xlsx", formatted(["id", "expected"], ["a", cell])) == [{"id": "a", "expected": typed}]


def test_a_score_shown_as_a_percentage_keeps_every_digit(read):
    draw = random.Random(3)
    scores = [round(draw.random(), 15) / 10 ** draw.randrange(9) for _ in range(200)]
    scores = [float(f"{score:.15g}") for score in scores]
    rows = (["q", number, (score, 9)] for number, score in enumerate(scores))
    [run] = read_outputs(read.source("r.xlsx", formatted(["qid", "doc_id", "score"], *rows)))
    assert run.ranked["score"].to_list() == scores


def test_formatted_ids_costs_latencies_and_attributes_keep_their_values(read):
    header = ["id", "text", "cost", "latency_ms"]
    book = formatted(header, [(123456789012345, 11), "a", (0.000123456789, "$0.00"), (61.25 * SECOND, 47)])
    assert read.outputs("o.xlsx", book) == [
        {"id": "123456789012345", "text": "a", "cost": 0.000123456789, "latency_ms": 61_250}
    ]
    assert read.documents("d.xlsx", formatted(["id", "discount"], ["a", (0.07, 9)])) == [{"id": "a", "discount": 0.07}]


def test_a_column_scorer_reads_a_percentage(project):
    cases = project.file("c.xlsx", formatted(["id", "share"], ["a", (0.855, 9)]))
    assert project.metrics(cases, scorers={"s": {"type": "column", "from": "share"}})["rubric/s"].value == 0.855


def test_styles_in_an_unknown_encoding_are_refused_as_damage(project):
    with (
        ZipFile(io.BytesIO(formatted(["id", "text"], ["a", "b"]))) as sound,
        ZipFile(damaged := io.BytesIO(), "w") as copy,
    ):
        for name in sound.namelist():
            copy.writestr(name, sound.read(name).replace(b"UTF-8", b"UTF-88" if "styles" in name else b"UTF-8"))
    assert "cut off or damaged" in project.refusal(project.file("c.xlsx", damaged.getvalue()))
