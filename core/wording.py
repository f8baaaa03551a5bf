"""Numbers as they stand in a sentence."""

from collections.abc import Mapping
from math import floor, log10


def figure(value: float) -> str:
    """Four significant digits, and no exponent in the usual range."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def money(amount: float) -> str:
    """In whatever currency the prices were. A few calls cost far less than a cent, and still show no exponent."""
    if amount >= 1 or amount <= 0:
        return f"{amount:,.2f}"
    return f"{amount:.{min(2 - floor(log10(amount)), 12)}f}".rstrip("0").ljust(4, "0")


def duration(seconds: float) -> str:
    return f"{seconds:,.0f} seconds" if seconds < 120 else f"{seconds / 60:,.0f} minutes"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
