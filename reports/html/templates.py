"""Fills the templates in `page/`. All that they are given is escaped, and loses its control characters."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from scoregate.core.records.case import as_text
from scoregate.core.records.report import Report
from scoregate.core.wording import counted, listed
from scoregate.reports import figures, outline
from scoregate.reports.html.axes import change_axis, value_axis
from scoregate.reports.text import printable, shortened

_FOLDER = Path(__file__).with_name("page")
_LONGEST_TEXT = 2000


def rendered(template: str, report: Report, **more: Any) -> str:
    return _environment().get_template(template).render(report=report, everyone=outline.contenders(report), **more)


def asset(name: str) -> Markup:
    return Markup((_FOLDER / name).read_text("utf-8"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_fit_to_show,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
    )
    helpers = (asset, as_text, change_axis, counted, listed, value_axis)
    environment.globals |= {helper.__name__: helper for helper in helpers} | {"figures": figures, "outline": outline}
    environment.filters["entry"] = dict.get
    return environment


def _fit_to_show(value: object) -> object:
    return shortened(printable(value), _LONGEST_TEXT) if type(value) is str else value
