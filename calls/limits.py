"""What a suite says of a service: how fast it may be called, how long a call may take, and how often it is tried."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Self


class Limits(NamedTuple):
    concurrency: int
    requests_per_minute: float = math.inf
    tokens_per_minute: float = math.inf

    @classmethod
    def strictest(cls, several: Iterable[Self]) -> Self:
        return cls(*map(min, zip(*several, strict=True)))


class Policy(NamedTuple):
    timeout: float
    retries: int
    waits_out_limits: bool = True
    """If not, a 429 uses up a retry when nothing has got through since the call's last one."""

    @classmethod
    def of(cls, options: Any) -> Self:
        """From a judge's or a system's. Whoever sets `retries` has said when to give up."""
        return cls(options.timeout, options.retries, waits_out_limits="retries" not in options.model_fields_set)
