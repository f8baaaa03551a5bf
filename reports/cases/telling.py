"""The cases that tell the most, for a page that has no room for all."""

import polars as pl

from scoregate.core.records.report import Place
from scoregate.core.records.run import Run
from scoregate.reports import outline
from scoregate.reports.cases.standings import listed_cases, slice_members, totals

# How many cases are taken from the top of each order in one turn.
_SHARES = {"loss": 5, "missing": 1, "shortfall": 2, "win": 2}
_SHARE_OF_THE_GATES = 40
_MOST_PLACES = 20


def most_telling(run: Run, standing: pl.DataFrame, most: int) -> pl.Series:
    """Ids, so mixed that any first part of them holds each kind in its share: first what is behind the gates."""
    cases, places = listed_cases(run), outline.troubled_places(run.report)[:_MOST_PLACES]
    members = slice_members(cases, run.report) if any(place.slice for _, place in places) else None

    def behind(system: str, place: Place) -> pl.DataFrame:
        found = totals(standing.lazy(), run.report, place.metric, system)
        if members is not None and place.slice:
            found = found.join(members.lazy().filter(slice=place.slice), on="case", how="semi")
        else:
            found = found.filter(pl.max_horizontal("missing", "loss", "shortfall") > 0)
        return _queue(found, ("missing", "loss", "shortfall"), most, _SHARE_OF_THE_GATES / len(places))

    stands_out = pl.col("missing") | (pl.col("gain") != 0) | (pl.col("shortfall") != 0)
    overall = totals(standing.lazy().filter(stands_out), run.report, None, None).collect().lazy()
    queues = [behind(*one) for one in places]
    queues += [_queue(overall.filter(pl.col(order) > 0), (order,), most, share) for order, share in _SHARES.items()]
    telling = pl.concat(queues).sort("turn", maintain_order=True)["case"]
    return pl.concat([telling, cases.ids.head(most)]).unique(maintain_order=True).head(most)


def _queue(cases: pl.LazyFrame, by: tuple[str, ...], most: int, share: float) -> pl.DataFrame:
    firsts = cases.sort(*by, "case", descending=[*[True] * len(by), False]).head(most)
    return firsts.select("case", turn=pl.int_range(pl.len()) / share).collect(engine="in-memory")
