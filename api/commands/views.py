"""`scoregate views`: what an external scorer gets to see."""

from pathlib import Path

import orjson

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.store.folder import Folder
from scoregate.scorers.pluggable.external import External
from scoregate.suite.model import read_suite
from scoregate.tasks.ingest.choice import CaseChoice
from scoregate.tasks.ingest.sources import InMemory, Sources
from scoregate.tasks.load import RunRequest


def write_views(request: RunRequest, scorer: str, system: str, out: Path) -> None:
    """The suite is read but not loaded, since loading refuses the stale scores that new views are wanted to replace."""
    suite, folder, locator = read_suite(request.suite, request.vars)
    externals = {name: one for name, one in suite.scorers.items() if isinstance(one, External)}
    if scorer not in externals:
        raise InputError(f"it has no external scorer {quoted(scorer)}", suggestion(scorer, externals), locator.file)
    dataset = CaseChoice(request.split, request.limit).applied(InMemory.read(Sources.of(suite, folder)).joined(0)[0])
    with_outputs = [name for name, repeats in dataset.systems.items() if repeats]
    if system not in with_outputs:
        raise InputError(f"it has no outputs of {quoted(system)}", suggestion(system, with_outputs), locator.file)
    document = orjson.dumps(externals[scorer].views(dataset, system), option=orjson.OPT_INDENT_2)
    Folder.at(out.parent).write(out.name, document + b"\n")
