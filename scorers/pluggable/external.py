"""A scorer in any language: a program that is run, or the files that one has written."""

from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import orjson
import polars as pl
from pydantic import Field, PrivateAttr, model_validator

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.files.locations import is_url
from scoregate.core.records.dataset import Batch, Dataset
from scoregate.core.records.measures import stacked
from scoregate.core.records.verdict import Unscored
from scoregate.core.store.folder import Folder
from scoregate.scorers.base import LoadContext, Scorers
from scoregate.scorers.pluggable.command import checksums_behind, isolating, locate, run_command
from scoregate.scorers.pluggable.exchange import parse_scores, scores_for, views_document
from scoregate.scorers.pluggable.program import Answered, Program

_MISSING = Unscored("scores_missing")


class External(Program):
    """A scorer in any language. It is given a views document, and answers with scores that are bound to its digest.

    Scores for other views, or in another order, are refused as `scores-mismatch`. A program that crashes or hangs
    costs the cases that cause it. Without a `version`, every gate on this scorer is unknown.
    """

    type: Literal["external"] = "external"
    command: tuple[str, ...] | None = Field(
        None,
        min_length=1,
        description="A program and its arguments. It runs in the suite's folder, reads views and prints scores.",
    )
    scores: dict[str, str] | None = Field(
        None,
        description="For each system, the file that answers `scoregate views`. An absent one is `scores_missing`.",
    )

    operational: ClassVar[frozenset[str]] = Program.operational | {"command", "scores"}

    _folder: Path = PrivateAttr()
    _filed: dict[str, pl.DataFrame] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.command is None) == (self.scores is None):
            raise ValueError("give either `command` or `scores`")
        return self

    @property
    def needs_one_part(self) -> bool:
        """A file of scores answers one document with the views of all cases."""
        return self.scores is not None

    def views(self, dataset: Dataset, system: str) -> dict[str, Any]:
        """One entry for each answer in scope, in the order of the cases, repeat after repeat."""
        batches = map(self.scoped, dataset.batches(system))
        return views_document([one for batch in batches for one in self.answered(batch, with_subjects=True)])

    def resolve(self, name: str, context: LoadContext) -> Self:
        super().resolve(name, context)
        if self.command and locate(self.command[0], context.folder) is None:
            hint = "Install it, or give its path from the suite's folder, such as `./score`, and make it executable."
            raise InputError(f"there is no program {quoted(self.command[0])}", hint)
        resolved = self.model_copy()
        resolved._folder = context.folder.absolute()
        resolved._filed = {
            system: rows for system in self.scores or () if (rows := self._read(name, system, context)) is not None
        }
        return resolved

    def dependencies(self, name: str, scorers: Scorers) -> list[Any]:
        files = (file if is_url(file) else str(self._folder / file) for file in (self.scores or {}).values())
        of_scores = [folder.checksum(file) for folder, file in map(_place_of, files)]
        return [*super().dependencies(name, scorers), of_scores, checksums_behind(self.command or (), self._folder)]

    def measure(self, name: str, batch: Batch) -> list[pl.DataFrame]:
        if (filed := self._filed.get(batch.system)) is not None:
            return [filed.filter(pl.col("repeat") == batch.repeat, pl.col("case").is_in(batch.cases.ids.implode()))]
        answers = self.answered(batch, with_subjects=True)
        scores = isolating(partial(self._ask, name), answers) if self.command else [_MISSING] * len(answers)
        return [
            self.rows(name, batch, {one.id: self.on_scale(score) for one, score in zip(answers, scores, strict=True)})
        ]

    def _ask(self, name: str, answers: list[Answered]) -> list[Any] | Unscored:
        views = views_document(answers)
        printed = run_command(self.command or (), self._folder, orjson.dumps(views), self.timeout)
        if isinstance(printed, Unscored):
            return printed
        try:
            return scores_for(views, parse_scores(printed), "Copy the digest, and each case and subject in order.")
        except ValueError:
            return Unscored("scorer_failed", "what it printed is not JSON; logs belong on stderr")
        except InputError as error:
            raise error.at(f"the output of scorer {quoted(name)}") from None

    def _read(self, name: str, system: str, context: LoadContext) -> pl.DataFrame | None:
        """The rows of a system's file, or None where there is no such file yet."""
        dataset, file = context.dataset(), (self.scores or {})[system]
        if system not in dataset.systems:
            raise InputError(f"`scores` names no system {quoted(system)}", suggestion(system, dataset.systems))
        if not dataset.systems[system]:
            raise InputError(f"no file can hold the scores of the live system {quoted(system)}", "Use `command`.")
        hint = f"Score what `scoregate views --scorer {name} --system {system}` writes now."
        try:
            folder, last = _place_of(file)
            content = folder.read(last) if is_url(file) else (context.folder / file).read_bytes()
            if content is None:
                return None
            document = parse_scores(content)
            views = self.views(dataset, system)
            scores = iter(scores_for(views, document, hint))
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"cannot read it: {error.strerror}", "Name a file of scores.", file) from None
        except ValueError as error:
            raise InputError(f"it is not JSON: {error}", hint, file) from None
        except InputError as error:
            raise error.at(file) from None
        return stacked(
            self.rows(name, batch, {one.id: self.on_scale(next(scores)) for one in self.answered(batch)})
            for batch in map(self.scoped, dataset.batches(system))
        )


def _place_of(location: str) -> tuple[Folder, str]:
    folder, _, name = location.rpartition("/")
    return Folder(folder), name
