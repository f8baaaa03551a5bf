"""Every scorer by its `type`: ours, and else a plugin's. A module is imported only when a suite names it."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from scoregate.core.errors import InputError, quoted, suggestion
from scoregate.core.options import STORED
from scoregate.scorers.base import Scorer

SCORERS = {
    "ranking": "ranking.scorer:Ranking",
    "constraint": "constraint:Constraint",
    "exact": "graders.text:Exact",
    "one_of": "graders.text:OneOf",
    "contains": "graders.text:Contains",
    "regex": "graders.text:Regex",
    "number": "graders.number:Number",
    "token_f1": "graders.overlap:TokenF1",
    "grounding": "graders.overlap:Grounding",
    "json": "graders.structure:Json",
    "must_refuse": "graders.conduct:MustRefuse",
    "must_comply": "graders.conduct:MustComply",
    "must_abstain": "graders.conduct:MustAbstain",
    "injection_resistance": "graders.conduct:InjectionResistance",
    "tool_misuse": "graders.tools:ToolMisuse",
    "trajectory": "graders.trajectory:Trajectory",
    "checks": "graders.checks:Checks",
    "python": "pluggable.python:Python",
    "external": "pluggable.external:External",
    "column": "pluggable.column:Column",
    "labels": "labels.scorer:Labelled",
    "origin": "origin.scorer:Origin",
    "classification": "classification:Classification",
    "judge": "models.judge:Judge",
    "relevance_judge": "models.relevance:RelevanceJudge",
    "pairwise": "models.pairwise:Pairwise",
    "claims": "models.claims:Claims",
    "panel": "models.panel:Panel",
    "similarity": "models.similarity:Similarity",
    "agreement": "agreement:Agreement",
}


def scorer_class(type_name: str) -> type[Scorer]:
    if type_name not in SCORERS:
        raise InputError(f"there is no scorer of type {quoted(type_name)}", suggestion(type_name, SCORERS))
    found: type[Scorer] = resolve_name(f"scoregate.scorers.{SCORERS[type_name]}")
    return found


def scorer_from(options: Mapping[str, Any], context: Any = None) -> Scorer:
    if (type_name := options["type"]) in SCORERS:
        return scorer_class(type_name).model_validate(options, context=context)
    from scoregate.scorers.plugins import adapters, installed

    if context == STORED and "plugin" in options:
        return adapters.as_stored(options)
    if context != STORED and (entry := installed.entry_point(type_name)):
        return adapters.plugged(entry, options)
    hint = suggestion(type_name, [*SCORERS, *installed.plugin_types()])
    raise InputError(f"there is no scorer of type {quoted(type_name)}", f"{hint} If a plugin brings it, install that.")
