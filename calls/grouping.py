"""Cuts a stream of keyed texts into groups of a bounded size: the packs, batches and calls that hold several."""

from collections.abc import Iterable, Iterator
from typing import AnyStr


def bounded_groups(items: Iterable[tuple[str, AnyStr]], most: int, length: int) -> Iterator[dict[str, AnyStr]]:
    """Each has at `most` so many, of this `length` in all. A longer one stands alone."""
    group: dict[str, AnyStr] = {}
    so_far = 0
    for key, text in items:
        if len(group) == most or (group and so_far + len(text) > length):
            yield group
            group, so_far = {}, 0
        group[key], so_far = text, so_far + len(text)
    if group:
        yield group
