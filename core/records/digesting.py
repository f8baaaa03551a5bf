"""The digests of a table of cases and of the dataset that they make, and the keys by which they are sampled."""

from collections.abc import Iterable
from hashlib import blake2b
from itertools import chain
from typing import Any

import orjson
import polars as pl

from scoregate.core.digests import canonical, digest_of_pieces, raw_digests
from scoregate.core.records.case import DEFINING_FIELDS, in_any_form

_DIGESTS_AT_ONCE = 10_000
_FIELDS = DEFINING_FIELDS | {"id"}
_FLOAT = r"[:,\[]\s*-?[0-9]+[.eE]"


def case_digests(
    table: pl.DataFrame, records: Iterable[Iterable[dict[str, Any]]], judgments: pl.DataFrame
) -> pl.Series:
    """`records` are the table's, parsed, a handful at a time. Each digest is 32 bytes."""
    has_floats = bool(table["record"].str.contains(_FLOAT).any())
    judged = dict(_canonical_judgments(judgments).iter_rows()) if judgments.height else {}

    found: list[bytes] = []
    for some in records:
        identities = [in_any_form(record, _FIELDS) for record in some]
        for identity in identities if judged else ():
            if relevance := judged.get(identity["id"]):
                identity["relevance"] = orjson.Fragment(relevance)
        found += raw_digests("scoregate.case/1", identities, has_floats)
    return pl.Series("digest", found, pl.Binary)


def dataset_digest(of_cases: pl.Series) -> str:
    """Over the sorted list of the cases' digests."""
    in_order = (part.to_series().bin.encode("hex") for part in of_cases.sort().to_frame().iter_slices(_DIGESTS_AT_ONCE))
    pieces = (
        ("," if number else "") + '"sha256:' + part.str.join('","sha256:').item() + '"'
        for number, part in enumerate(in_order)
    )
    return digest_of_pieces("scoregate.dataset/1", chain("[", pieces, "]"))


def _canonical_judgments(judgments: pl.DataFrame) -> pl.DataFrame:
    """For each case, `[{"grade":1,"item":"a"},…]` in the order of the items."""
    openings = {grade: f'{{"grade":{canonical(grade).decode()},' for grade in judgments["grade"].unique()}
    opening = pl.col("grade").replace_strict(openings, return_dtype=pl.String)
    entries = judgments.select("case", "item", entry=opening + pl.struct("item").struct.json_encode().str.slice(1))
    in_order = entries.group_by("case").agg(pl.col("entry").sort_by("item"))
    return in_order.select("case", judged="[" + pl.col("entry").list.join(",") + "]")


def sample_keys(ids: pl.Series, seed: int) -> pl.Series:
    """A sample is the cases with the lowest keys. So it lies within any larger one, and other cases do not move it."""
    keys = (int.from_bytes(blake2b(f"{seed}:{case}".encode(), digest_size=7).digest()) for case in ids)
    return pl.Series("key", list(keys), pl.Int64)
