"""The ranking measures. Each gives one value for every case, and 0 where its divisor is 0.

docs/measures.md is made from their declarations and docstrings.
"""

from collections.abc import Callable
from math import log2
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from scoregate.core.stats.sample import Real, Whole
from scoregate.scorers.ranking.cut import Cut
from scoregate.scorers.ranking.lists import Graded

HIGHEST_GRADE_FOR_ERR = 4

_INFAP_SMOOTHING = 1e-5
_TREC_EVAL = "trec_eval"
_VAN_RIJSBERGEN = "van Rijsbergen 1979, Information Retrieval"
_TREC_BOOK = "Buckley and Voorhees 2005, Retrieval System Evaluation"
_MOFFAT_ZOBEL = "Moffat and Zobel 2008, Rank-Biased Precision for Measurement of Retrieval Effectiveness"

Formula = Callable[..., Real]


class RankingMeasure(Struct, frozen=True):
    kind: str
    formula: Formula
    source: str
    cutoff: Literal["needed", "optional", "recall", "none"] = "optional"
    """What follows the `@`: a rank, or a level of recall."""
    parameters: tuple[str, ...] = ("rel", "judged_only")
    spellings: tuple[str, ...] = ()
    """Its names in trec_eval and ir_measures."""
    describes_the_list: bool = False
    """It tells how far to trust the other measures, and not how good the list is."""
    needs_relevant: bool = True
    """Whether it is undefined for a query that has nothing relevant."""
    direction: Literal["higher", "lower"] = "higher"
    reducer: Literal["mean", "geometric"] = "mean"


RANKING_MEASURES: dict[str, RankingMeasure] = {}


def _measure(kind: str, source: str, **declared: Any) -> Callable[[Formula], Formula]:
    def declare(formula: Formula) -> Formula:
        RANKING_MEASURES[kind] = RankingMeasure(kind, formula, source, **declared)
        return formula

    return declare


@_measure("precision", _VAN_RIJSBERGEN, cutoff="needed", spellings=("P",), needs_relevant=False)
def precision(cut: Cut) -> Real:
    """Hits over k under `trec`, and otherwise over the judged items in the top k."""
    return _share(cut.hit_count, np.full_like(cut.items, cut.k) if cut.convention == "trec" else cut.returned)


@_measure("recall", _VAN_RIJSBERGEN, cutoff="needed", spellings=("R",))
def recall(cut: Cut) -> Real:
    """Hits over R."""
    return _share(cut.hit_count, cut.relevant)


@_measure("f1", _VAN_RIJSBERGEN, cutoff="needed")
def f1(cut: Cut) -> Real:
    """The harmonic mean of precision and recall."""
    return _share(2 * precision(cut) * recall(cut), precision(cut) + recall(cut))


@_measure("hit", _TREC_EVAL, cutoff="needed", spellings=("success", "hit_rate"))
def hit(cut: Cut) -> Real:
    """1 if anything in the top k is relevant."""
    return (cut.hit_count > 0).astype(np.float64)


@_measure("mrr", "Kantor and Voorhees 2000, The TREC-5 Confusion Track", spellings=("RR", "recip_rank"))
def reciprocal_rank(cut: Cut) -> Real:
    """1 over the position of the first hit."""
    first = cut.hits.where(cut.hits.closed_up().position == 1)
    return cut.lists.total(first.case, 1 / first.position)


@_measure("map", _TREC_BOOK, spellings=("AP", "map_cut"))
def average_precision(cut: Cut) -> Real:
    """The sum of the precision at each hit, over R."""
    return _share(cut.lists.total(cut.hits.case, _precision_at_hits(cut)), cut.relevant)


@_measure("gm_map", "Robertson 2006, On GMAP", cutoff="none", reducer="geometric")
def geometric_average_precision(cut: Cut) -> Real:
    """As `map` for one query. The queries pool by their geometric mean, in which each counts as at least 0.00001."""
    return average_precision(cut)


@_measure(
    "ndcg",
    "Järvelin and Kekäläinen 2002, Cumulated Gain-Based Evaluation of IR Techniques",
    parameters=("dcg", "judged_only"),
    spellings=("ndcg_cut",),
)
def ndcg(cut: Cut) -> Real:
    """The sum of gain / log2(position + 1), over that of the ideal list from all of the gold."""

    def discounted_gain(entries: Graded) -> Real:
        gaining = entries.where(entries.grade > 0)
        gains = gaining.grade if cut.gain == "linear" else _exactly(_exponential_gain, gaining.grade)
        return cut.lists.total(gaining.case, gains / _exactly(log2, gaining.position + 1))

    # Rounding can lift a list whose grades differ only in their last bits above the ideal one.
    return np.minimum(_share(discounted_gain(cut.judged), discounted_gain(cut.lists.ideal.top(cut.k))), 1)


@_measure(
    "err",
    "Chapelle and others 2009, Expected Reciprocal Rank for Graded Relevance; gdeval",
    parameters=("judged_only",),
)
def expected_reciprocal_rank(cut: Cut) -> Real:
    """The expected value of 1 over the position at which a reader stops.

    An item of grade g stops the reader with the chance (2^g − 1)/16. A grade above 4 is refused.
    """
    gaining = cut.judged.where(cut.judged.grade > 0)
    stops = np.minimum(_exactly(_exponential_gain, gaining.grade) / 2**HIGHEST_GRADE_FOR_ERR, 1)
    # All lists take their first such item together, then their second, and so on.
    turn = gaining.closed_up().position
    by_turn = np.split(np.argsort(turn, kind="stable"), np.cumsum(np.bincount(turn))[:-1])
    still_reading, values = np.ones(len(cut.items)), np.zeros(len(cut.items))
    for entries in by_turn:
        case = gaining.case[entries]
        values[case] += still_reading[case] * stops[entries] / gaining.position[entries]
        still_reading[case] *= 1 - stops[entries]
    return values


@_measure("rbp", _MOFFAT_ZOBEL, parameters=("p", "rel", "judged_only"))
def rank_biased_precision(cut: Cut, p: float) -> Real:
    """(1 − p) times the sum of p^(position − 1) over the hits. It brings `rbp_residual`."""
    return _weight_of(cut, cut.hits, p)


@_measure("rprec", _TREC_BOOK, cutoff="none", spellings=("Rprec", "R-precision", "r_precision"))
def r_precision(cut: Cut) -> Real:
    """Hits in the first R positions, over R."""
    early = cut.hits.position <= cut.relevant[cut.hits.case]
    return _share(cut.lists.count(cut.hits.case[early]), cut.relevant)


@_measure("bpref", "Buckley and Voorhees 2004, Retrieval Evaluation with Incomplete Information", cutoff="none")
def bpref(cut: Cut) -> Real:
    """The sum over hits of 1 − min(n, R) / min(N, R), over R.

    N items of the gold are judged not relevant, and n of them stand above the hit. Under `trec`, negative grades are
    skipped.
    """

    def not_relevant(entries: Graded) -> Whole:
        return (cut.counts_as_judged(entries) & (entries.grade < cut.relevant_at_least)).astype(np.int64)

    gold, case = cut.lists.ideal, cut.hits.case
    in_gold = cut.lists.count(gold.case[not_relevant(gold) == 1])
    above = _above_each_hit(cut, not_relevant(cut.judged))
    if cut.unjudged_is_irrelevant:
        in_gold, above = in_gold + cut.items - cut.judged_items, cut.hits.position - cut.hits.closed_up().position
    lost = _share(np.minimum(above, cut.relevant[case]), np.minimum(in_gold, cut.relevant)[case])
    return _share(cut.lists.total(case, 1 - lost), cut.relevant)


@_measure(
    "infap",
    "Yilmaz and Aslam 2006, Estimating Average Precision with Incomplete and Imperfect Judgments",
    cutoff="none",
    spellings=("infAP",),
)
def inferred_average_precision(cut: Cut) -> Real:
    """An estimate of `map` from a judged sample of the pool.

    A negative grade marks an item that is in the pool but not in the sample. Above a hit, such items are taken to be
    relevant as often as the judged ones there.
    """
    grades, hits_above = cut.judged.grade, cut.hits.closed_up().position - 1
    pooled = _above_each_hit(cut, np.ones(len(grades), np.int64))
    sampled = _above_each_hit(cut, (grades >= 0).astype(np.int64))
    relevant_share = (hits_above + _INFAP_SMOOTHING) / (sampled + 2 * _INFAP_SMOOTHING)
    return _share(cut.lists.total(cut.hits.case, (1 + pooled * relevant_share) / cut.hits.position), cut.relevant)


@_measure("iprec", _TREC_EVAL, cutoff="recall", spellings=("iprec_at_recall",))
def interpolated_precision(cut: Cut, recall: float) -> Real:
    """The highest precision at this level of recall or beyond. Without a level, it is given at 0, 0.1 and so on to 1.

    The level is reached at hit number level × R + 0.9, rounded down, as in trec_eval 9.
    """
    hits, values = cut.hits, np.zeros(len(cut.items))
    is_beyond = hits.closed_up().position >= (recall * cut.relevant + 0.9).astype(np.int64)[hits.case]
    np.maximum.at(values, hits.case[is_beyond], _precision_at_hits(cut)[is_beyond])
    return values


@_measure("set_p", _TREC_EVAL, cutoff="none", spellings=("set_P", "SetP"), needs_relevant=False)
def set_precision(cut: Cut) -> Real:
    """Hits over the length of the whole list."""
    return _share(cut.hit_count, cut.returned)


@_measure("set_recall", _TREC_EVAL, cutoff="none", spellings=("SetR",))
def set_recall(cut: Cut) -> Real:
    """Hits in the whole list, over R."""
    return recall(cut)


@_measure("set_f", _TREC_EVAL, cutoff="none", parameters=("rel", "beta", "judged_only"), spellings=("set_F", "SetF"))
def set_f(cut: Cut, beta: float = 1) -> Real:
    """(beta + 1) × `set_p` × `set_recall`, over beta × `set_p` + `set_recall`."""
    return _share((beta + 1) * set_precision(cut) * recall(cut), beta * set_precision(cut) + recall(cut))


@_measure("set_map", _TREC_EVAL, cutoff="none", spellings=("SetAP",))
def set_average_precision(cut: Cut) -> Real:
    """`set_p` times `set_recall`."""
    return _share(cut.hit_count**2, cut.returned * cut.relevant)


@_measure("set_relative_p", _TREC_EVAL, cutoff="none", spellings=("set_relative_P", "SetRelP"))
def set_relative_precision(cut: Cut) -> Real:
    """Hits over the most that a list of this length could hold."""
    return _share(cut.hit_count, np.minimum(cut.returned, cut.relevant))


@_measure("judged", "ir_measures", cutoff="needed", parameters=(), describes_the_list=True)
def judged_share(cut: Cut) -> Real:
    """The judged items in the top k, over the items there. It comes with every k in use."""
    return _share(cut.judged_items, cut.items)


@_measure("short", "scoregate", cutoff="needed", parameters=(), describes_the_list=True, direction="lower")
def short(cut: Cut) -> Real:
    """1 if the list has fewer than k items. It comes with every k in use."""
    return (cut.lists.length < (cut.k or 0)).astype(np.float64)


@_measure("rbp_residual", _MOFFAT_ZOBEL, parameters=("p",), describes_the_list=True, direction="lower")
def rbp_residual(cut: Cut, p: float) -> Real:
    """How much `rbp` would rise if every unjudged item, and everything past the end of the list, were relevant."""
    return 1 - _weight_of(cut, cut.strict.judged, p)


def _precision_at_hits(cut: Cut) -> Real:
    return cut.hits.closed_up().position / cut.hits.position


def _above_each_hit(cut: Cut, counts: Whole) -> Whole:
    """The sum of the counts, which go with the judged items, over those that stand above a hit."""
    return (cut.judged.running_total(counts) - counts)[cut.judged.grade >= cut.relevant_at_least]


def _weight_of(cut: Cut, entries: Graded, p: float) -> Real:
    """Rounding can lift the weights of a long list above 1."""
    weights = _exactly(lambda position: p ** (position - 1), entries.position)
    return np.minimum((1 - p) * cut.lists.total(entries.case, weights), 1)


def _exponential_gain(grade: float) -> float:
    return 2**grade - 1


def _share(part: Real | Whole, whole: Real | Whole) -> Real:
    shares: Real = np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
    return shares


def _exactly(function: Callable[[float], float], values: Real | Whole) -> Real:
    """Through libm, as trec_eval: NumPy's own logarithms and powers differ in the last bit between processors."""
    distinct, index = np.unique(values, return_inverse=True)
    return np.array([function(value) for value in distinct.tolist()], np.float64)[index]
