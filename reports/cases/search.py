"""Finds words in all that a run holds of its cases, whatever their case, accents or kind of quotes."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain

import orjson
import polars as pl

from scoregate.core.errors import InputError
from scoregate.core.records.parts import DOCUMENTS
from scoregate.core.store.runs import StoredRun

LOOK_ALIKES = {
    **dict.fromkeys("‘’‚‛′ʼ`´", "'"),
    **dict.fromkeys("“”„‟″«»", '"'),
    **dict.fromkeys("‐‑‒–—−", "-"),
    "ς": "σ",
    "ı": "i",
    "ø": "o",
    "ł": "l",
    "đ": "d",
}

_LONGEST_SEARCH = 300
_PARTS_AT_ONCE = 3
_CHARACTERS_WITH_VARIANTS = (range(0x3100), range(0xFB00, 0xFB50))
_WITHIN_A_VALUE = r'(?:[^"\\]|\\.)*(?:"[^:]|$)'
"""Records are JSON, in which the names of the fields are not to be found."""


def words_in(search: str) -> tuple[str, ...]:
    if len(search) > _LONGEST_SEARCH:
        raise InputError(f"the search has more than {_LONGEST_SEARCH} characters", "Give a few words.")
    return tuple(sorted(set(_folded(search).split()), key=lambda word: (-len(word), word)))


def cases_with(stored: StoredRun, words: Sequence[str]) -> pl.Series:
    """The ids of the cases that hold every word. Only a few parts are in memory at a time."""

    def search(number: int) -> list[str]:
        tables, found = stored.part(number).tables(), None
        for word in words:
            found = _holding(word, tables, found)
        return [] if found is None else found.to_list()

    with ThreadPoolExecutor(min(_PARTS_AT_ONCE, os.cpu_count() or 1)) as threads:
        return pl.Series("case", list(chain.from_iterable(threads.map(search, stored.inputs.parts))), pl.String)


def _holding(word: str, tables: Mapping[str, pl.DataFrame], among: pl.Series | None) -> pl.Series:
    in_text, in_json = _pattern(word, is_json=False), _pattern(word, is_json=True) + _WITHIN_A_VALUE
    in_a_record = pl.col("record").str.contains(in_json)
    catalogues = [table.filter(in_a_record)["id"] for name, table in tables.items() if name.endswith(DOCUMENTS)]
    items = pl.concat([pl.Series("id", [], pl.String), *catalogues])
    holds = {
        "record": in_a_record,
        "item": pl.col("item").str.contains(in_text) | pl.col("item").is_in(items.implode()),
        "detail": pl.col("detail").str.contains(in_text) | pl.col("excluded").cast(pl.String).str.contains(in_text),
    }
    found = pl.Series("case", [], pl.String)
    for table in (table for name, table in tables.items() if not name.endswith(DOCUMENTS)):
        case = pl.col("case" if "case" in table.columns else "id")
        is_open = ~case.is_in(found.implode()) & (True if among is None else case.is_in(among.implode()))
        hits = table.filter(is_open).filter(next(test for column, test in holds.items() if column in table.columns))
        found = pl.concat([found, hits.select(case=case.unique()).to_series()])
    return found


def _pattern(word: str, is_json: bool) -> str:
    def spellings(character: str) -> str:
        variants = {character, *_variants().get(character, ())}
        written = (orjson.dumps(one).decode()[1:-1] if is_json else one for one in sorted(variants))
        return "(?:" + "|".join("".join(f"\\x{{{ord(part):x}}}" for part in one) for one in written) + ")"

    return r"\p{Mn}*".join(map(spellings, word))


def _folded(text: str) -> str:
    """The page's script does the same."""
    bare = (one for one in unicodedata.normalize("NFD", text.lower()) if unicodedata.category(one) != "Mn")
    return unicodedata.normalize("NFC", "".join(LOOK_ALIKES.get(one, one) for one in bare))


@cache
def _variants() -> dict[str, list[str]]:
    variants = defaultdict(list)
    for character in map(chr, chain(*_CHARACTERS_WITH_VARIANTS)):
        variants[_folded(character)].append(character)
    return variants
