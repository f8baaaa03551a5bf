"""Fills the templates in `page/`. All that they are given is escaped, and loses its control characters."""

from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import orjson
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket, FileSystemBytecodeCache
from markupsafe import Markup

from scoregate.core.errors import shortened
from scoregate.core.records.case import as_text
from scoregate.core.versions import our_version
from scoregate.core.wording import counted, listed, to_the_minute
from scoregate.reports import differences, figures, outline
from scoregate.reports.html.axes import change_axis, value_axis
from scoregate.reports.tables.table import ResultsTable
from scoregate.reports.text import printable

_FOLDER = Path(__file__).with_name("page")
_LONGEST_TEXT = 2000


def rendered(template: str, scripts: Sequence[str] = (), **values: Any) -> str:
    """The page may run these scripts and no other."""
    script = Markup("\n").join(map(asset, ("elements.js", *["viewer.js"] * ("viewer" in values), *scripts)))
    values |= {"script": script, "script_hash": b64encode(sha256(script.encode()).digest()).decode()}
    return _environment().get_template(template).render({"viewer": None} | values)


def inert_json(value: object) -> bytes:
    """JSON that cannot end the script element that holds it, or open a comment there."""
    return orjson.dumps(value).replace(b"<", rb"\u003c")


def cases_link(**filters: str | None) -> str:
    return "#cases?" + urlencode({name: value for name, value in filters.items() if value})


def asset(name: str) -> Markup:
    return Markup((_FOLDER / name).read_text("utf-8"))


class _CompiledTemplates(FileSystemBytecodeCache):
    """Jinja's own cache, in a temporary folder that is the user's alone. Where that fails, each process compiles."""

    @classmethod
    def if_possible(cls) -> Self | None:
        try:
            return cls(pattern=f"scoregate-{our_version()}-%s")
        except (OSError, RuntimeError):
            return None

    def load_bytecode(self, bucket: Bucket) -> None:
        # Unpickling a damaged file can raise anything.
        with suppress(Exception):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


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
        bytecode_cache=_CompiledTemplates.if_possible(),
    )
    helpers = (asset, as_text, cases_link, change_axis, counted, listed, to_the_minute, value_axis)
    environment.globals |= {helper.__name__: helper for helper in helpers}
    environment.globals |= {
        "differences": differences,
        "figures": figures,
        "outline": outline,
        "table_of": ResultsTable.of,
    }
    environment.filters |= {"entry": dict.get, "inert": lambda value: Markup(inert_json(value).decode())}
    return environment


def _fit_to_show(value: object) -> object:
    return shortened(printable(value), _LONGEST_TEXT) if type(value) is str else value
