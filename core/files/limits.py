"""The limits on input. Each is far above real use, and docs/files.md states them all."""

from scoregate.core.errors import InputError

MB = 2**20

LINE_BYTES = 32 * MB
JSON_BYTES = 512 * MB
DEPTH = 100
COLUMNS = 20_000
ABSENT_SAMPLES = 1_000_000

# A packed file may always grow to the size, and beyond it only within the ratio.
UNPACKED_BYTES = 64 * MB
UNPACKED_RATIO = 200
SHEET_CELLS = 20_000_000
PARQUET_BYTES = 256 * MB
PARQUET_RATIO = 1000

SUITE_BYTES = 1 * MB
SUITE_VALUES = 100_000
SUITE_TEXT = 16 * MB


def too_deep(place: str = "") -> InputError:
    return InputError(f"values are nested more than {DEPTH} levels deep", "Flatten them.", place=place)


def check_unpacked(
    unpacked: int, packed: int, hint: str = "If that is as it should be, give it as plain text."
) -> None:
    if unpacked > max(UNPACKED_BYTES, UNPACKED_RATIO * packed):
        cause = f"it unpacks to over {UNPACKED_BYTES // MB} MB and over {UNPACKED_RATIO} times its size"
        raise InputError(cause, hint)
