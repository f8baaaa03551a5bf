"""A ranking report in trec_eval's three columns, under its names and in its order, for scripts that parse those."""

from collections.abc import Iterator, Sequence

import polars as pl

from scoregate.core.progress import log
from scoregate.core.records.run import Run
from scoregate.reports import figures
from scoregate.reports.text import one_line
from scoregate.scorers.ranking.names import Name, parse_names

_NAMES = {
    "map": "map",
    "gm_map": "gm_map",
    "rprec": "Rprec",
    "bpref": "bpref",
    "mrr": "recip_rank",
    "iprec@": "iprec_at_recall_{recall:.2f}",
    "precision@": "P_{k}",
    "recall@": "recall_{k}",
    "infap": "infAP",
    "ndcg": "ndcg",
    "ndcg@": "ndcg_cut_{k}",
    "map@": "map_cut_{k}",
    "hit@": "success_{k}",
    "set_p": "set_P",
    "set_relative_p": "set_relative_P",
    "set_recall": "set_recall",
    "set_map": "set_map",
    "set_f": "set_F",
}


def render_trec_eval(run: Run, asked: Sequence[str], per_case: bool) -> str:
    """Several systems follow one another, each under a line `runid`."""
    prefix = next(iter(run.report.definitions)).rpartition("/")[0]
    names = sorted((name for spelling in asked for name in parse_names(spelling)), key=_place)
    labels = {f"{prefix}/{name}": _label(name) for name in names}
    rows = []
    for system in run.report.systems:
        rows += [("runid", "all", system)] * (len(run.report.systems) > 1)
        rows += _by_case(run, system, labels) if per_case else ()
        rows += _overall(run, system, labels)
    return "".join(f"{label:22}\t{one_line(case)}\t{one_line(value)}\n" for label, case, value in rows)


def _by_case(run: Run, system: str, labels: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    metrics = [name for name in labels if run.report.definitions[name].reducer == "mean"]
    place = pl.col("metric").cast(pl.String).replace_strict(metrics, range(len(metrics)), default=None)
    measured = run.measures.filter(pl.col("excluded").is_null(), system=system)
    rows = measured.select("case", "numerator", place=place).drop_nulls().sort("case", "place")
    return ((labels[metrics[place]], case, f"{value:.4f}") for case, value, place in rows.iter_rows())


def _overall(run: Run, system: str, labels: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    """The columns have no room for what a figure leaves out, so that goes to the log."""
    for metric, label in labels.items():
        summary = run.report.systems[system].metrics[metric]
        if caveat := figures.caveat(summary):
            log.warning("%s of %s: %s.", label, system, caveat)
        if summary.value is not None:
            yield label, "all", f"{summary.value:.4f}"


def _key(name: Name) -> str | None:
    """None where trec_eval has no name for it."""
    key = name.kind + "@" * (name.k is not None or name.recall is not None)
    is_plain = name == Name(name.kind, name.k, name.recall and round(name.recall, 2), beta=name.beta)
    return key if is_plain and key in _NAMES else None


def _label(name: Name) -> str:
    if (key := _key(name)) is None:
        return str(name)
    return _NAMES[key].format(k=name.k, recall=name.recall) + (f"_{name.beta:g}" if name.beta else "")


def _place(name: Name) -> tuple[int, float]:
    return (list(_NAMES).index(key), name.k or name.recall or 0) if (key := _key(name)) else (len(_NAMES), 0)
