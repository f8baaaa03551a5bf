"""Warnings about inputs that can be scored, but probably do not mean what their author thinks."""

import re
from collections.abc import Iterable, Iterator
from unicodedata import normalize

import polars as pl

from scoregate.core.errors import quoted
from scoregate.core.files.cells import structure_in
from scoregate.core.files.columns.names import LIKE_THE_GOLD
from scoregate.core.progress import log
from scoregate.core.records.case import Case, as_text, column_key
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.tables import Cases, Outputs
from scoregate.scorers.base import Scorer, Scorers
from scoregate.scorers.doubts import Doubt

_LIKE_CONTEXTS = re.compile("context|passage|chunk|retriev|snippet|^(source)?(docs|documents|sources|nodes)$")
_BRACKET_IN_TEXT = r'"text":"(?:[^"\\]|\\.)*\['
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0$")
_SAMPLE = 1000


def doubts_about_outputs(dataset: Dataset, scorers: Scorers) -> Iterator[Doubt]:
    """Each comes once for a file, however many repeats it holds."""
    cases = dataset.cases
    files: dict[str, list[Outputs]] = {}
    for batch in dataset.batches():
        files.setdefault(batch.outputs.file or f"system {batch.system}", []).append(batch.outputs)
    readers = [name for name, scorer in scorers.items() if scorer.reads("contexts", cases)]
    has_ranking = any(scorer.type == "ranking" for scorer in scorers.values())
    for file, repeats in files.items():
        yield from _spelt_lists(cases, repeats, file)
        yield from _unread_contexts(readers, cases, repeats, file)
        if has_ranking:
            yield from unjudged_run(cases, repeats, file)


def unjudged_run(cases: Cases, repeats: list[Outputs], file: str) -> Iterator[Doubt]:
    topic, ranked = f"unjudged {file}", repeats[0].ranked
    if any(_has_a_judged_item(outputs, cases) for outputs in repeats):
        yield Doubt(topic, None)
    elif ranked.height and cases.judgments.height:
        yield Doubt(
            topic,
            f"{file}: it matches no judged document. It has ids such as {quoted(ranked['item'][0])}, and the "
            f"judgments such as {quoted(cases.judgments['item'][0])}. "
            "Spell the ids alike, or name their column with `columns: {document: …}`.",
        )


def _has_a_judged_item(outputs: Outputs, cases: Cases) -> bool:
    """The first rows nearly always settle it, which spares the others the join."""
    judged = cases.judgments
    return any(
        judged.filter(pl.col("item").is_in(rows["item"].implode())).join(rows, on=("case", "item"), how="semi").height
        for rows in (outputs.ranked.head(_SAMPLE), outputs.ranked)
    )


def doubts_about_the_scope(name: str, scorer: Scorer, cases: Cases) -> Iterator[Doubt]:
    if scorer.picks_by is None:
        return
    (column, value), start = scorer.picks_by, f"The scorer {name} has `only: {scorer.only}`"
    labels = {label for case in cases.shared for label in case.labels(column)}
    yield Doubt.unless(value in labels, f"{start}, which no case matches.")
    for twin in sorted(label for label in labels - {value} if _folded(label) == _folded(value)):
        yield Doubt(f"twin {twin}", f"{start}, which leaves out {quoted(twin)}. If they are one, spell them alike.")


def warn_of_twin_slices(slices: Iterable[str]) -> None:
    """Once for each column."""
    firsts: dict[tuple[str, str], str] = {}
    twins: dict[str, tuple[str, str]] = {}
    for name in slices:
        column, _, label = name.partition("=")
        if (first := firsts.setdefault((column, _folded(label)), name)) != name:
            twins.setdefault(column, (quoted(first), quoted(name)))
    for pair in twins.values():
        log.warning("The slices %s and %s differ only in spelling. If they are one, spell them alike.", *pair)


def _folded(label: str) -> str:
    """pandas writes 1.0 for 1 in a column that has a gap."""
    return _WHOLE_NUMBER.sub(r"\1", normalize("NFKC", label).casefold())


def unread_gold(cases: Cases) -> Iterator[Doubt]:
    lacking = cases.table.filter(~pl.col("record").str.contains('"expected":', literal=True))
    for case in Cases(lacking.head(_SAMPLE)):
        for column in (name for name in case.columns if LIKE_THE_GOLD.match(column_key(name)) and case.labels(name)):
            yield Doubt(
                "unread gold",
                f"{cases.file}, case {quoted(case.id)}: it has no `expected`, so no answer is held against it. "
                f"If its {quoted(column)} is that, give the column the name `expected`.",
            )
            return


def _spelt_lists(cases: Cases, repeats: list[Outputs], file: str) -> Iterator[Doubt]:
    listed = cases.table.filter(pl.col("record").str.contains('"expected":[', literal=True))
    for outputs in repeats if listed.height else ():
        likely = outputs.table.filter(pl.col("record").str.contains(_BRACKET_IN_TEXT))
        texts = {output.id: output.text or "" for output in Outputs(likely)}
        for case in Cases(listed).among(likely["id"]):
            if _spells_the_list(texts[case.id], case):
                yield Doubt(
                    f"spelt list {file}",
                    f"{file}, case {quoted(case.id)}: the answer spells the list {quoted(as_text(case.expected), 40)}, "
                    "which as a reference means any one of its entries. To compare whole lists, give "
                    f"{cases.file} the option `lists: false`; in JSON, write the reference as text.",
                )
                return


def _spells_the_list(text: str, case: Case) -> bool:
    spelt = structure_in(text[text.find("[") : text.rfind("]") + 1])
    return isinstance(spelt, list) and isinstance(case.expected, list) and list(map(as_text, spelt)) == case.references


def _unread_contexts(readers: list[str], cases: Cases, repeats: list[Outputs], file: str) -> Iterator[Doubt]:
    """Contexts clear the doubt even in a part where no case's `checks` read them."""
    topic = f"contexts {file}"
    if any(outputs.table["record"].str.contains('"contexts":["', literal=True).any() for outputs in repeats):
        yield Doubt(topic, None)
        return
    if not readers:
        return
    own = (name for output in Outputs(repeats[0].table.head(_SAMPLE)) for name in output.columns)
    of_cases = (name for case in Cases(cases.table.head(_SAMPLE)) for name in case.columns)
    for columns, hint in ((own, "say"), (of_cases, f"move it from {cases.file} to the outputs, and say")):
        if column := next((name for name in columns if _LIKE_CONTEXTS.search(column_key(name))), None):
            yield Doubt(
                topic,
                f"{file}: no output has `contexts`, which the scorer {readers[0]} reads. If the column "
                f"{quoted(column)} holds them, {hint} `columns: {{contexts: {column}}}`.",
            )
            return
