"""Where records come from: a file with the options for reading it, or data in memory."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import unquote

from pydantic import Field, GetJsonSchemaHandler, PrivateAttr, field_validator, model_validator
from pydantic.json_schema import JsonSchemaValue

from scoregate.core.options import Options

Format = Literal["jsonl", "json", "csv", "tsv", "parquet", "xlsx", "trec"]

IN_MEMORY = "the data given"


class Source(Options):
    """A file to read. Its path alone will do, unless something in it is ambiguous."""

    path: str = Field("", description="A file, a glob or a folder of parts, relative to the suite, or an fsspec URL.")
    columns: dict[str, str | None] = Field(
        {}, description="For a field, the column or dotted path that holds it; null where no column does."
    )
    where: dict[str, str] = Field(
        {}, description="Reads only the rows that have these values, by column or dotted path."
    )
    format: Format | None = Field(None, description="The file's form. By default it is told from the content.")
    encoding: str | None = Field(None, description="The text encoding, if it is not UTF-8, UTF-16 or cp1252.")
    separator: str | None = Field(None, min_length=1, max_length=1, description="The character between cells.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, which settles a cell like 1,250.")
    header: bool | None = Field(None, description="Whether the first row of a table names its columns.")
    sheet: str | None = Field(None, description="The sheet to read, in a workbook that has several tables.")
    lists: bool | None = Field(None, description="With false, a cell like [3, 1] is text, and not two references.")

    _data: Any = PrivateAttr(None)
    _as_typed: str = PrivateAttr("")

    @classmethod
    def of(cls, given: Any) -> Self:
        """From a Source, a path, a mapping of these options, or else data: records, a nested mapping or a frame."""
        if isinstance(given, cls):
            return given
        if cls.is_data_with_options(given) and len(given) > 1:
            options = {"path": IN_MEMORY, **given}
            data = options.pop("data")
            return cls.model_validate(options).holding(data)
        is_options = isinstance(given, Mapping) and isinstance(given.get("path"), str | os.PathLike)
        if is_options or isinstance(given, str | os.PathLike):
            return cls.model_validate(given)
        return cls(path=IN_MEMORY).holding(given)

    @classmethod
    def is_data_with_options(cls, given: Any) -> bool:
        """From Python alone, `{"data": frame, "columns": …}` gives options to data in memory."""
        has_data = isinstance(given, Mapping) and given.keys() - cls.model_fields.keys() == {"data"}
        return has_data and not isinstance(given["data"], str | os.PathLike | None)

    def holding(self, data: Any) -> Self:
        """The same options, for data in memory."""
        source = self.model_copy(update={"path": ""})
        source._data, source._as_typed = data, self.name
        return source

    @property
    def data(self) -> Any:
        return self._data

    @property
    def name(self) -> str:
        """What messages call it."""
        if "://" not in (name := self._as_typed or self.path):
            return name
        # A password or a signature must stay out of messages.
        return re.sub(r"(?<=://)[^/]*@|\?[^/]*=.*", "", name)

    @property
    def base(self) -> str:
        """The start of the path that the user did not type."""
        return self.path.removesuffix(self._as_typed) if self.path.endswith(self._as_typed or "\0") else ""

    def at(self, path: str) -> Self:
        """The same options, for one of the files that this source names."""
        member = self.model_copy(update={"path": path})
        member._as_typed = path.removeprefix(self.base)
        return member

    def beside(self, folder: Path) -> Self:
        """The same source, with a relative path taken from `folder`."""
        if self.data is not None or "://" in self.path:
            return self
        path = folder / os.path.expanduser(self.path)  # noqa: PTH111 (Path's raises for a name like ~notes.csv)
        if "\\" in self.path and not os.path.exists(path):  # noqa: PTH110 (Path's raises for an overlong name)
            path = folder / self.path.replace("\\", "/")
        moved = self.model_copy(update={"path": str(path)})
        moved._as_typed = self.name
        return moved

    @model_validator(mode="before")
    @classmethod
    def _from_a_bare_path(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str | os.PathLike) else given

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if not self.path and self.data is None:
            raise ValueError("a file needs a `path`")
        return self

    @field_validator("path", mode="before")
    @classmethod
    def _path_as_text(cls, given: Any) -> Any:
        if isinstance(given, str) and given.startswith("file://"):
            return unquote(given.removeprefix("file://").removeprefix("localhost"))
        return os.fspath(given) if isinstance(given, os.PathLike) else given

    @field_validator("where", mode="before", json_schema_input_type=dict[str, str | float | bool])
    @classmethod
    def _booleans_as_text(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        return {key: str(value).lower() if isinstance(value, bool) else value for key, value in given.items()}

    @field_validator("separator", mode="before")
    @classmethod
    def _spelt_out_tab(cls, given: Any) -> Any:
        if given in ('"', "\n", "\r"):
            raise ValueError("a quote or a line end cannot separate cells")
        return "\t" if given in ("tab", "\\t") else given

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        reference = handler(schema)
        handler.resolve_ref_schema(reference).update(type=["string", "object"], required=["path"])
        return reference
