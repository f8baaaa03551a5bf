"""A ranking metric's name, which is its identity, and the spellings of trec_eval and ir_measures."""

import re
from typing import NamedTuple

from scoregate.core.errors import quoted, suggestion

LARGEST_K = 1_000_000
K_OF_A_WHOLE_LIST = 10

_NEEDS_K = ("precision", "recall", "f1", "hit", "judged", "short")
_MAY_TAKE_K = ("mrr", "map", "ndcg")
_TAKES_NO_K = ("rprec", "bpref", "outranks")
_OTHER_SPELLINGS = {
    "p": "precision",
    "r": "recall",
    "success": "hit",
    "hit_rate": "hit",
    "rr": "mrr",
    "recip_rank": "mrr",
    "ap": "map",
    "map_cut": "map",
    "ndcg_cut": "ndcg",
    "r-precision": "rprec",
    "r_precision": "rprec",
}


class Name(NamedTuple):
    kind: str
    k: int | None = None

    def __str__(self) -> str:
        return self.kind if self.k is None else f"{self.kind}@{self.k}"

    @property
    def describes_the_list(self) -> bool:
        """Whether it tells how far to trust the other metrics, and not how good the list is."""
        return self.kind in ("judged", "short")


def parse_names(spelling: str) -> list[Name]:
    """One name, or several for trec_eval's `P.5,10`."""
    if "(" in spelling:
        raise ValueError(f"{quoted(spelling)} has parameters. Set `relevant_at_least` and `gain` for the whole scorer")
    word, cuts = spelling.strip().lower(), ""
    if parts := re.fullmatch(r"(.+?)[@._]([0-9]{1,18}(?:,[0-9]{1,18})*)", word):
        word, cuts = parts.groups()
    kind = _OTHER_SPELLINGS.get(word, word)
    if kind not in (known := _NEEDS_K + _MAY_TAKE_K + _TAKES_NO_K):
        raise ValueError(f"there is no ranking metric {quoted(spelling)}. {suggestion(word, known)}")
    if not cuts:
        if kind in _NEEDS_K or word.endswith("_cut"):
            raise ValueError(f"{quoted(spelling)} needs a cut-off. Write {kind}@10, say")
        return [Name(kind)]
    if kind in _TAKES_NO_K:
        raise ValueError(f"{quoted(spelling)} takes no cut-off. Write {kind}")
    ks = [int(cut) for cut in cuts.split(",")]
    if not all(1 <= k <= LARGEST_K for k in ks):
        raise ValueError(f"the cut-off of {quoted(spelling)} must be from 1 to {LARGEST_K:,}")
    return [Name(kind, k) for k in ks]


def with_companions(names: list[Name]) -> list[Name]:
    """The names, then `judged@k` and `short@k` for every k in use."""
    ks = sorted({name.k or K_OF_A_WHOLE_LIST for name in names if name.kind != "outranks"})
    return list(dict.fromkeys([*names, *(Name(kind, k) for kind in ("judged", "short") for k in ks)]))
