"""Writes docs/scorers.md and docs/measures.md from their declarations: `python docs/generate.py`."""

import inspect
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from scoregate.scorers.ranking.formulas import RANKING_MEASURES
from scoregate.scorers.ranking.names import PARAMETERS
from scoregate.scorers.registry import SCORERS, scorer_class

HEAD = """\
<!-- Written by `python docs/generate.py`. Edit that script or the scorers' models, not this page. -->

# Scorers

A suite names its scorers under `scorers`, each with a `type` and that type's options.

```yaml
scorers:
  answer: {type: number, which: last, severity: high}
  nearby: {type: constraint, k: 5, attribute: city, against: {requested: city}}
```

Types: {types}.

## How values pool

A scorer gives each case a numerator and a denominator, or a reason for excluding it. A metric's value is the sum of
the numerators over the sum of the denominators, whatever their order. Most denominators are 1, which makes the value a
mean. With no case measured, the value is unknown.

In the report, `cases` plus the counts in `excluded` is always all cases, once for each repeat. `counts` holds anything
else that a scorer counts.

## Reasons for exclusion

| Reason | Means |
|---|---|
| `out_of_scope` | The case is outside `only`, or outside what the metric is about |
| `no_gold`, `no_reference`, `no_relevant` | The case lacks judgments or attributes; a reference; a relevant item |
| `missing_output` | There is no output, or it has nothing that the scorer reads. An empty answer is graded. |
| `system_error`, `abstained` | The output has `error` set; it has `abstained` set |
| `not_a_ranking`, `invalid_ranking` | The output holds no list; its list holds an id twice, or breaks its convention |
| `no_judged_items` | None of the top k is judged |
| `no_position`, `no_origin` | The list does not reach a backfill position; the entry there has no origin |
| `too_few_repeats` | Fewer than k repeats of the case were scored, for `pass@k` and `pass^k` |
| `unscored:invalid_score`, `unscored:scores_missing` | A score is off its scale; none was given |
| `unscored:scorer_failed`, `unscored:scorer_deadline` | The scorer broke on this case; it ran out of time |

The first two rows lie in the gold, so they are the same for every system and are counted first. Every other reason is
missing evidence, which can make a gate unknown. A scorer's section names the further reasons that it gives.

## Coverage, latency and cost

These need no scorer.

| Metric | Is |
|---|---|
| `coverage` | Cases with an output and no `error`, over all cases |
| `acceptance_coverage` | Those that did not abstain, over those |
| `latency_ms/p0.5`, `latency_ms/p0.95` | The nearest rank: of n latencies, number q × n, rounded up |
| `ttft_ms/p0.5`, `ttft_ms/p0.95` | The same for the time to a [stream's](http.md#streams) first token |
| `cost_per_1000` | 1,000 times the mean `cost` |

Latency and cost are reported where any output carries them, and include abstentions. An output without one is excluded
as `no_latency` or `no_cost`, and never counts as 0.

## Graders

The scorers that take `severity` are graders. Each gives a verdict: `passed`, a `score` from 0 to 1, a `severity` and a
one-line `detail`. `rubric/<name>` is the mean score, and those with a `threshold` add `rubric/<name>/pass_rate`.

```python
>>> scoregate.grader("number", expected=1250)("It is $1,250.00.")
Verdict(passed=True, score=1.0, severity='none', detail='')
```

The call also takes `expected`, `contexts`, `tool_calls` and `checks`, and returns `Unscored` where a run would exclude
the case.

With c passes in a case's n scored repeats, `pass_at: [k]` gives `pass@k` as 1 − C(n − c, k) / C(n, k) and `pass^k` as
C(c, k) / C(n, k). Both are averaged over cases.

Graders take texts that look the same as equal: accents are composed, invisible characters are dropped, and curly
quotes, wide characters and no-break spaces become plain ones. SQuAD's rules, `number` and `json` read the text as it
is, and patterns only compose its accents. A pattern has one second for each text, and its counted repeats, such as
`x{1000}`, may add up to 100,000 characters.
"""

MEASURES_HEAD = """\
<!-- Written by `python docs/generate.py`. Edit that script or the measures' declarations, not this page. -->

# Ranking measures

A metric's name is a measure, its parameters in brackets, and a cut-off after `@`, as in ir_measures:

```sh
scoregate rank qrels.txt bm25.run -m 'P(rel=2)@10' -m 'nDCG(judged_only=True)@10' -m P.5,10
```

Case does not matter, and trec_eval's `P.5,10` and `P_10` work too. The report gives our spelling, here
`precision(rel=2)@10`, and that can be asked for again. In YAML, put a name that holds a comma in quotes.

A hit is a relevant item in the top k, or in the whole list if there is no k. R is the number of relevant items in the
gold, returned or not. k is at most 1,000,000. [Rankings](rankings.md) says what an unjudged item counts as."""

OTHER_MEASURES = """\
Two more metrics need no judgments.

| Metric | Is |
|---|---|
| `outranks` | 1 if the case's `expected_top` is listed, and its `expected_below` is lower or absent |
| `backfill@p1`… | The share of lists whose entry there has the origin `backfill`. See `backfill_positions`. |"""

Schema = dict[str, Any]
Row = tuple[str, str, str, str]

_WORDS = {"string": "text", "integer": "whole number", "boolean": "`true`, `false`", "object": "mapping"}


def pages() -> dict[Path, str]:
    folder = Path(__file__).parent
    return {folder / "scorers.md": _scorers_page(), folder / "measures.md": _measures_page()}


def _measures_page() -> str:
    forms = {"needed": "`{0}@k`", "optional": "`{0}`, `{0}@k`", "recall": "`{0}@0.5`", "none": "`{0}`"}
    measures = [
        (
            forms[one.cutoff].format(kind),
            inspect.cleandoc(one.formula.__doc__ or ""),
            ", ".join(f"`{name}`" for name in one.parameters),
            ", ".join(f"`{name}`" for name in one.spellings),
            one.source,
        )
        for kind, one in RANKING_MEASURES.items()
    ]
    parameters = [(f"`{name}`", one.takes, one.meaning) for name, one in PARAMETERS.items()]
    parts = [MEASURES_HEAD, "## Measures", _table(measures, ("Measure", "Is", "Parameters", "Also spelt", "Source"))]
    parts += [OTHER_MEASURES, "## Parameters", _table(parameters, ("Parameter", "Takes", "Meaning"))]
    return "\n\n".join(parts) + "\n"


def _scorers_page() -> str:
    rows = {kind: list(_rows(scorer_class(kind).model_json_schema())) for kind in SCORERS}
    takers = defaultdict(list)
    for kind, its_rows in rows.items():
        for row in its_rows:
            takers[row].append(kind)
    shared = defaultdict(list)
    for row, kinds in takers.items():
        if len(kinds) > 1:
            shared[tuple(kinds)].append(row)

    parts = [HEAD.replace("{types}", _links(list(SCORERS))).strip(), "## Shared options"]
    for group, its_rows in sorted(shared.items(), key=lambda entry: -len(entry[0])):
        parts += [
            "For every scorer:" if len(group) == len(SCORERS) else f"For {_links(list(group))}:",
            _table(its_rows),
        ]
    for kind, its_rows in rows.items():
        parts += [f"## `{kind}`", inspect.cleandoc(scorer_class(kind).__doc__ or "")]
        if own := [row for row in its_rows if len(takers[row]) == 1]:
            parts.append(_table(own))
        parts.append(f"[Shared options](#shared-options): {', '.join(row[0] for row in its_rows if row not in own)}.")
    return "\n\n".join(parts) + "\n"


def _rows(schema: Schema, definitions: Schema | None = None, prefix: str = "") -> Iterator[Row]:
    """An option that is itself a set of options is followed by those, under dotted names."""
    definitions = schema.get("$defs", definitions or {})
    for name, option in schema.get("properties", {}).items():
        if name == "type" and not prefix:
            continue
        forms = [_resolved(form, definitions) for form in option.get("anyOf", [option])]
        default = "required" if name in schema.get("required", ()) else _default(option.get("default"))
        description = option.get("description") or _resolved(option, definitions).get("description", "")
        yield f"`{prefix}{name}`", _takes(option, definitions), default, description
        for form in forms:
            if not _is_a_file(form):
                yield from _rows(form, definitions, f"{prefix}{name}.")


def _is_a_file(schema: Schema) -> bool:
    return schema.get("title") == "Source"


def _resolved(schema: Schema, definitions: Schema) -> Schema:
    return dict(definitions[schema["$ref"].rpartition("/")[2]]) if "$ref" in schema else schema


def _takes(schema: Schema, definitions: Schema) -> str:
    schema = _resolved(schema, definitions)
    if _is_a_file(schema):
        return "[file](files.md)"
    if "anyOf" in schema:
        forms = [_takes(form, definitions) for form in schema["anyOf"] if form.get("type") != "null"]
        return "one value or a list" if {"text", "number", "list"} <= set(forms) else " or ".join(dict.fromkeys(forms))
    if choices := schema.get("enum", [schema["const"]] if "const" in schema else []):
        return ", ".join(f"`{choice}`" for choice in choices)
    if schema.get("type") == "array":
        return f"list of {_takes(schema['items'], definitions)}" if "enum" in schema.get("items", ()) else "list"
    kind: str = schema.get("type", "any value")
    return _WORDS.get(kind, kind)


def _default(value: Any) -> str:
    if value in (None, [], {}):
        return ""
    if isinstance(value, list):
        return f"`[{', '.join(_default(one).strip('`') for one in value)}]`"
    if isinstance(value, str):
        return "built in" if "\n" in value else f"`{value}`"
    return f"`{json.dumps(value).removesuffix('.0')}`"


def _table(rows: Sequence[Sequence[str]], header: Sequence[str] = ("Option", "Takes", "Default", "Meaning")) -> str:
    first, *lines = (" | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) for row in (header, *rows))
    return "\n".join([f"| {first} |", "|---" * len(header) + "|", *(f"| {line} |" for line in lines)])


def _links(kinds: list[str]) -> str:
    return ", ".join(f"[`{kind}`](#{kind})" for kind in kinds)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
