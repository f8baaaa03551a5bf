"""Numbers as they stand in a sentence."""

import re
from collections.abc import Mapping
from datetime import timedelta
from math import floor, log10

HOW_TO_GIVE_A_SPAN = "give a whole number with s, m, h or d, as in 15m."

_SECONDS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
_A_CENTURY = 36500 * _SECONDS["day"]
_BYTES = {"GB": 10**9, "MB": 10**6, "kB": 10**3}


def figure(value: float) -> str:
    """Four significant digits, and no exponent in the usual range."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def money(amount: float) -> str:
    """In whatever currency the prices were. A few calls cost far less than a cent, and still show no exponent."""
    if amount >= 1 or amount <= 0:
        return f"{amount:,.2f}"
    return f"{amount:.{min(2 - floor(log10(amount)), 12)}f}".rstrip("0").ljust(4, "0")


def duration(seconds: float) -> str:
    unit = next((unit for unit, size in _SECONDS.items() if seconds >= 2 * size), "second")
    return counted(max(1, round(min(seconds, _A_CENTURY) / _SECONDS[unit])), unit)


def span_in(text: str) -> timedelta | None:
    """A length of time as options take it: 90s, 15m, 6h or 1d. A bare number is seconds."""
    if parts := re.fullmatch(r"([1-9][0-9]{0,7}) ?([smhd]?)", text.strip().lower()):
        size = next(size for unit, size in _SECONDS.items() if unit[0] == (parts[2] or "s"))
        return timedelta(seconds=min(int(parts[1]) * size, _A_CENTURY))
    return None


def to_the_minute(time: str) -> str:
    """A time as the store keeps it."""
    return f"{time[:16].replace('T', ' ')} UTC"


def size(length: int) -> str:
    unit = next((unit for unit, size in _BYTES.items() if length >= size), None)
    return f"{length / _BYTES[unit]:,.1f} {unit}" if unit else counted(length, "byte")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())


def roughly(count: int) -> int:
    """Rounded up to two significant digits."""
    step: int = 10 ** max(len(str(count)) - 2, 0)
    return -(-count // step) * step
