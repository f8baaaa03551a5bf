"""Runs a suite as a pytest test. Every pytest process imports this file, so it imports nothing of ours until used."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from scoregate.result import Report


@pytest.fixture
def scoregate_gate() -> Callable[..., "Report"]:
    """`scoregate_gate(suite, …)` is `scoregate.run`, inline by default, and fails the test unless the gates pass."""
    return _gate


def _gate(suite: Any, **options: Any) -> "Report":
    __tracebackhide__ = True
    from scoregate import ScoregateError, run

    options.setdefault("inline", not (options.get("dask") or options.get("workers")))
    try:
        report = run(suite, **options)
    except ScoregateError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    if report.verdict != "pass":
        reasons = [
            f"{gate.verdict}: {name}: {gate.gate}\n    {gate.reason}"
            for name, gate in report.rulings()
            if gate.verdict != "pass"
        ]
        pytest.fail("\n".join([*reasons, f"Report: {report.folder}/report.html"]), pytrace=False)
    return report
