"""`scoregate agree`: how far further label files agree with the first. Each pair of query and document is a case."""

from collections.abc import Mapping, Sequence

import polars as pl

from scoregate.commands.rank import SCORER
from scoregate.core.errors import InputError
from scoregate.core.files import Source, read_judgments
from scoregate.core.records.case import as_text
from scoregate.core.records.dataset import Dataset
from scoregate.core.records.measures import MODEL_PREFIX, rows_of, stacked
from scoregate.core.records.report import ScorerIdentity
from scoregate.core.records.run import Run
from scoregate.core.records.tables import RECORDS, Cases, Outputs, record_table
from scoregate.scorers.agreement import Agreement, agreement_metrics, agreement_rows
from scoregate.scorers.base import scorer_digest
from scoregate.suite.plan import Plan
from scoregate.tasks.assess import Basis, assess_in_memory
from scoregate.tasks.ingest.joins import Match, require_a_match

_MOST_LEVELS = 101


def agree(first: Source, others: Mapping[str, Source], levels: Sequence[float] | None, by_model: bool) -> Run:
    reference = _labels(first)
    scale = reference["label"].unique().sort().to_list() if levels is None else list(levels)
    if len(scale) > _MOST_LEVELS:
        cause = f"it has {len(scale):,} different labels, and a scale may have {_MOST_LEVELS}"
        raise InputError(cause, "Round the labels to a few levels.", first.name)
    prefix = f"{MODEL_PREFIX if by_model else ''}agreement/{SCORER}"

    def level(column: str) -> pl.Expr:
        return pl.col(column).replace_strict(scale, range(len(scale)), default=None, return_dtype=pl.Float64)

    frames = []
    for system, source in others.items():
        theirs = _labels(source)
        require_a_match([Match.of(theirs["case"], reference["case"], source.name, "pair of query and document")])
        pairs = reference.join(theirs, on="case", how="left").with_columns(a=level("label"), b=level("label_right"))
        excluded = (
            pl.when(pl.col("label_right").is_null())
            .then(pl.lit("missing_output"))
            .when(pl.col("a").is_null() | pl.col("b").is_null())
            .then(pl.lit("unscored:invalid_score"))
        )
        frames += agreement_rows(prefix, pairs.with_columns(system=pl.lit(system), repeat=1, excluded=excluded))

    cases = Cases(record_table({"id": case, "expected": label} for case, label in reference.iter_rows()))
    dataset = Dataset(cases, {system: [Outputs(RECORDS.to_frame())] for system in others})
    names = [as_text(label) for label in scale]
    metrics, config, measures = (
        agreement_metrics(prefix, names),
        {"type": "agreement", "levels": names},
        stacked(frames),
    )
    scorer = ScorerIdentity(
        digest=scorer_digest(config, Agreement.revision), config=config, metrics=[m.name for m in metrics]
    )
    basis = Basis(Plan.model_construct(name="agree"), dataset.repeats, metrics, {SCORER: scorer}, are_rivals=False)
    by_metric = {metric.name: rows_of(measures, metric.name) for metric in metrics}
    return Run(assess_in_memory(basis, by_metric, cases.ids, cases.digest), measures, dataset)


def _labels(source: Source) -> pl.DataFrame:
    # Spaces within the query's id are escaped, so that no two pairs can spell one case.
    query = pl.col("case").str.replace_all(r"([\\ ])", r"\$1")
    return read_judgments(source).select(case=query + " " + pl.col("item"), label="grade")
