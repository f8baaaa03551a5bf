"""A shard's measures come out of the store as they went in."""

import random

import polars as pl
import pytest

from scoregate.core.records.measures import MEASURES
from scoregate.core.store.folder import Folder
from scoregate.core.store.frames import Pack, pack
from scoregate.tasks.score.compact import CompactMeasures, compact_tables

KEYS = [(system, repeat, case) for system in "ab" for repeat in (1, 2) for case in "xyz"]
VALUES = {
    "numerator": [0.0, 0.25],
    "denominator": [1.0, 2.0],
    "excluded": ["no_gold", "system_error"],
    "passed": [True, False],
    "paired": [0.5],
    "counts": ['{"tied_items":2}'],
    "detail": ["", "why"],
}


def measures(rng, metric, keys):
    """Each column is full, has gaps, or is empty."""
    choices = {name: rng.choice([values, [*values, None], [None]]) for name, values in VALUES.items()}
    rows = [(*key, metric, *map(rng.choice, choices.values())) for key in keys]
    return pl.DataFrame(rows, MEASURES, orient="row")


@pytest.mark.parametrize("seed", range(20))
def test_every_metric_gets_its_own_rows_back_whatever_keys_it_shares_with_coverage(tmp_path, seed):
    rng = random.Random(seed)
    keys = {
        "coverage": KEYS,
        "the same": KEYS,
        "other cases": [(system, repeat, rng.choice("xyz")) for system, repeat, _ in KEYS],
        "shuffled": rng.sample(KEYS, len(KEYS)),
        "with a baseline": [*KEYS, ("recorded", 1, "x")],
        "one": rng.sample(KEYS, 1),
        "none": [],
    }
    given = {metric: measures(rng, metric, own) for metric, own in keys.items()}
    (folder := Folder.at(tmp_path)).write("shard", pack(compact_tables(given)))
    stored = CompactMeasures(Pack(folder, "shard"))
    for metric, rows in given.items():
        assert (stored.rows_of(metric).schema, stored.rows_of(metric).rows()) == (MEASURES, rows.rows())
    assert stored.rows_of("never scored").is_empty()
