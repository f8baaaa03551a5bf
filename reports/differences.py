"""What every rendering of `compare` says."""

from collections.abc import Mapping
from typing import Any

from scoregate.core.errors import shortened
from scoregate.core.records.run import ChangedCase, RunDifference, SystemDifference
from scoregate.core.wording import counted
from scoregate.reports import figures

_IDS_NAMED = 5
_LONGEST_TEXT = 400
_WORDS = {"added": "added", "removed": "removed", "case_changed": "edited, and so not compared"}


def conclusion(difference: RunDifference) -> str:
    verdicts = [one.verdict for system in difference.systems for one in system.metrics.values()]
    words = {"worse": "got worse", "better": "got better", "unknown": "could not be compared"}
    parts = [f"{counted(verdicts.count(one), 'metric')} {word}" for one, word in words.items() if one in verdicts]
    if difference.reproducible:
        parts.insert(0, "No metric differs" if set(verdicts) == {"identical"} else "No metric is shown to differ")
    return f"{'; '.join(parts) or 'Too little was compared to tell whether the runs agree'}."


def circumstances(difference: RunDifference) -> list[str]:
    """The cases and settings in which the runs differ."""
    lines = []
    for kind, ids in difference.cases.items():
        if ids:
            more = f" and {len(ids) - _IDS_NAMED:,} more" if ids[_IDS_NAMED:] else ""
            lines.append(f"{counted(len(ids), 'case')} {_WORDS[kind]}: {', '.join(ids[:_IDS_NAMED])}{more}")
    return lines + difference.settings


def title(system: SystemDifference) -> str:
    return system.after if system.after == system.before else f"{system.after} against {system.before}"


def compared_metrics(system: SystemDifference) -> list[str]:
    """Less the reliability bins that did not move."""
    moved = ("better", "worse")
    return [name for name, one in system.metrics.items() if one.verdict in moved or system.roles[name] != "curve"]


def changed_cases(system: SystemDifference) -> str:
    shown, changed = len(system.changed), f"{counted(system.changed_cases, 'case')} changed"
    if not shown:
        return f"{changed}."
    return f"{changed}, worst first:" if shown == system.changed_cases else f"{changed}. The worst {shown:,}:"


def moves(system: SystemDifference, case: ChangedCase) -> list[tuple[str, str, str]]:
    """Each metric with its two values. Secondary ones are named only where nothing else moved."""
    names = [name for name in case.metrics if system.roles[name] == "main"] or case.metrics
    return [(name, figures.number(case.metrics[name][0]), figures.number(case.metrics[name][1])) for name in names]


def excerpt(text: str) -> str:
    return shortened(text, _LONGEST_TEXT)


def answer(parts: Mapping[str, Any]) -> list[str]:
    lines = [excerpt(parts["text"]) or "(an empty answer)"] if "text" in parts else []
    if "error" in parts:
        lines.append(f"error: {excerpt(parts['error'])}")
    if "ranking" in parts:
        lines.append(f"ranking: {excerpt(', '.join(parts['ranking']))}")
    return lines or ["(no text or ranking)"]
