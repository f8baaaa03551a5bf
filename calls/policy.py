"""How long one call may take, and how often it is tried."""

from typing import Any, NamedTuple, Self


class Policy(NamedTuple):
    timeout: float
    retries: int
    waits_out_limits: bool = True
    """If not, a 429 uses up a retry when nothing has got through since the call's last one."""

    @classmethod
    def of(cls, options: Any) -> Self:
        """From a judge's or a system's. Whoever sets `retries` has said when to give up."""
        return cls(options.timeout, options.retries, waits_out_limits="retries" not in options.model_fields_set)
