"""Saves records as other programs do, and reads files back as plain data."""

import csv
import io
import json

import polars as pl
import pytest
import xlsxwriter

from scoregate.core import files
from scoregate.core.errors import InputError
from scoregate.core.files import reading


def read_cases(source, *, with_outputs):
    """The cases of a source and, if it is to hold its own outputs, those of each repeat in order."""
    finished, rows = reading.Reading.of(source, "cases", with_outputs).whole()
    return finished.cases(rows), finished.outputs(rows) if with_outputs else []


def read_outputs(source):
    finished, rows = reading.Reading.of(source, "outputs").whole()
    return finished.outputs(rows)


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def cells(records, spell=json.dumps):
    names = list(dict.fromkeys(name for record in records for name in record))
    rows = ([record.get(name, "") for name in names] for record in records)
    return [names, *([spell(cell) if isinstance(cell, list | dict) else cell for cell in row] for row in rows)]


def delimited(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **options).writerows(rows)
    return text.getvalue()


def parquet(records, **options):
    content = io.BytesIO()
    pl.DataFrame(records, infer_schema_length=None).write_parquet(content, **options)
    return content.getvalue()


def xlsx(**sheets):
    """Each sheet is a list of rows, or a function that fills it."""
    content = io.BytesIO()
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(content, options | {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            if callable(rows):
                rows(sheet)
            else:
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
    return content.getvalue()


def records_of(holder):
    return [json.loads(record) for record in holder.table["record"]]


def lists_of(outputs):
    """Each query's items, best first."""
    lists = {}
    for case, item in outputs.ranked.sort("key", descending=True, maintain_order=True)["case", "item"].iter_rows():
        lists.setdefault(case, []).append(item)
    return lists


class Reading:
    """Each method takes a file's name and content, and the options of its `Source`."""

    def __init__(self, project):
        self._project = project

    def path(self, name, content):
        return self._project.folder / self._project.file(name, content)

    def source(self, name, content, **options):
        return files.Source(path=self.path(name, content), **options)

    def cases(self, name, content, **options):
        return records_of(read_cases(self.source(name, content, **options), with_outputs=False)[0])

    def both(self, name, content, **options):
        """The cases, and the outputs of the only repeat."""
        cases, [outputs] = read_cases(self.source(name, content, **options), with_outputs=True)
        return records_of(cases), records_of(outputs)

    def outputs(self, name, content, **options):
        [outputs] = read_outputs(self.source(name, content, **options))
        return records_of(outputs)

    def run(self, name, content, **options):
        [outputs] = read_outputs(self.source(name, content, **options))
        return lists_of(outputs)

    def judgments(self, name, content, **options):
        judgments = files.read_judgments(self.source(name, content, **options))
        return {(case, item): grade for case, item, grade, _ in judgments.iter_rows()}

    def documents(self, name, content, **options):
        return records_of(files.read_documents(self.source(name, content, **options)))

    def suite(self, name, content, **variables):
        return files.read_settings(self.path(name, content), variables).data

    def refusal(self, reader, name, content, **options):
        """The message after the file's name. Every refusal has to name the file and a mend."""
        with pytest.raises(InputError) as refused:
            getattr(self, reader)(name, content, **options)
        assert refused.value.file.endswith(name)
        assert refused.value.hint
        return str(refused.value).removeprefix(refused.value.file).lstrip(",: ")
