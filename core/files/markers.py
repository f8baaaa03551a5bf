"""What batch jobs leave beside their parts: files that hold no rows, and signs that the parts are not the whole."""

import glob
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from fnmatch import fnmatchcase

from scoregate.core.errors import InputError

_WORK_FOLDER = re.compile(r"_temporary|__magic(_job-.+)?|\.spark-staging-.+")
_NO_PART = re.compile(
    rf"\..*|lost\+found|{_WORK_FOLDER.pattern}|_(SUCCESS|(common_|spark_)?metadata|(started|committed)_\w+)"
)
_NOTES = re.compile(r"(README|LICENSE)(\.(md|rst|txt))?")
_ONE_OF_SO_MANY = re.compile(r"(?P<stem>.*\D|)(?P<number>\d{3,})(?P<rest>[-_]of[-_](?P<count>\d{3,5})([-._].*)?)")
_COUNT_OF_PARTS = re.compile(r"0\d+|\d{5}")
_FIRST_PART_OF_SPARK = re.compile(
    r"part-00000(-tid-\d+)?(?P<job>-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})(-\d+)*-c000\.json(?P<packing>\.\w+)?"
)
_MARKERS = ("_*", ".spark-*")
_MOST_BYTES_OF_NO_ROWS = 2**16
"""An empty packed stream takes some dozen, and may be padded to a block."""
_BYTES_BEFORE_THE_CHECKSUMS = 8


def is_a_part(path: str, pattern: str) -> bool:
    """Hidden files, markers and a README are none, unless the pattern spells their start."""
    asked, (*folders, file) = pattern.split("/"), path.split("/")
    return not path.endswith("_$folder$") and all(
        any(one[:1] == name[0] and fnmatchcase(name, one) for one in asked)
        for name in (*filter(_NO_PART.fullmatch, (*folders, file)), *filter(_NOTES.fullmatch, [file]))
    )


def check_markers(root: str, pattern: str, matches: Callable[[str], Iterable[str]]) -> None:
    """Looks into each folder that a pattern searches, and into those above a partition such as `day=1`.

    `root` is what stands before the pattern, and `matches` gives the paths that a pattern names.
    """
    steps = (glob.escape(root) + pattern).split("/")
    first = root.count("/") + next(place for place, step in enumerate(pattern.split("/")) if glob.has_magic(step))
    while first and "=" in steps[first - 1]:
        first -= 1
    folders = (steps[:end] for end in range(first, len(steps) + (steps[-1] == "**")))
    found = {path.rstrip("/") for above in folders for name in _MARKERS for path in matches("/".join([*above, name]))}
    for path in sorted(found):
        folder, slash, name = path.rpartition("/")
        if not is_a_part(f"{folder}/", "/".join(steps)) or name in steps:
            continue
        if (end := _marker_of_the_end(name)) and f"{folder}{slash}{end}" not in found:
            cause = f"the job that writes it has not finished: there is {path}, and no {end} beside it"
            raise InputError(cause, f"Wait for the job, or run it again. If the parts are right, remove {name}.")
        if name == "_delta_log":
            cause = f"it is a Delta table, and only {path} says which of its files still count"
            raise InputError(cause, "Export the table's rows as Parquet or JSON Lines.")


def check_numbers(paths: Iterable[str], pattern: str) -> None:
    """Beam and Hugging Face say in a part's name how many there are. Only a `pattern` for names may leave some out.

    Several folders may share the parts, or have a set each. Either way, every number is as frequent as the others.
    """
    series: dict[tuple[str, int], list[re.Match[str]]] = {}
    for part in filter(None, (_ONE_OF_SO_MANY.fullmatch(path.rpartition("/")[2]) for path in sorted(paths))):
        if len(part["number"]) == len(part["count"]):
            series.setdefault((part["stem"], int(part["count"])), []).append(part)
    for (stem, count), parts in series.items():
        numbers = Counter(int(part["number"]) for part in parts)
        # A name such as top-100-of-500 is no part.
        if min(numbers) > 1 and not _COUNT_OF_PARTS.fullmatch(parts[0]["count"]):
            continue
        sets, first = max(numbers.values()), int(count in numbers)
        digits, rest = len(parts[0]["number"]), parts[0]["rest"]
        lost = [f"{stem}{n:0{digits}}{rest}" for n in range(first, first + count) if numbers[n] < sets]
        if lost and all(fnmatchcase(name, pattern) for name in lost):
            cause = f"it has {len(parts):,} of {sets * count:,} parts, and lacks one like {lost[0]}"
            raise InputError(cause, "Fetch the others. To read only some, choose them with a glob.")


def may_be_empty(path: str, size: int | None, paths: Collection[str]) -> bool:
    """Spark writes a job's first part even if no row falls into it. Only as plain JSON does that take no byte."""
    if (first := _as_a_first_part(path)) is None or size is None or size > _MOST_BYTES_OF_NO_ROWS:
        return False
    is_whole = bool(size or not first["packing"])
    return is_whole and any(first["job"] in other and not _as_a_first_part(other) for other in paths)


def require_empty_from_the_start(path: str, size_of: Callable[[str], int | None]) -> None:
    """For a part of no bytes. On a disk, Spark leaves a hidden file beside it with checksums of all that it wrote."""
    name = _name_in(path)
    if (size_of(path.replace(name, f".{name}.crc", 1)) or 0) > _BYTES_BEFORE_THE_CHECKSUMS:
        raise InputError(f"it is empty, but .{name}.crc shows that it was not when it was written", "Copy it again.")


def _as_a_first_part(path: str) -> re.Match[str] | None:
    return _FIRST_PART_OF_SPARK.fullmatch(_name_in(path))


def _name_in(path: str) -> str:
    return path.partition("::")[0].rpartition("/")[2]


def _marker_of_the_end(name: str) -> str | None:
    """For a name that shows that a job has begun. Databricks numbers its jobs, and Spark and Hadoop have a folder."""
    if started := re.fullmatch(r"_started_(\d+)", name):
        return f"_committed_{started[1]}"
    return "_SUCCESS" if _WORK_FOLDER.fullmatch(name) else None
