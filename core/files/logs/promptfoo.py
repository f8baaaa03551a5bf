"""promptfoo's results. Each pair of prompt and provider is a system."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import gcd
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt
from pydantic.alias_generators import to_camel

from scoregate.core.errors import InputError
from scoregate.core.files import limits
from scoregate.core.files.logs.log import (
    ONLY_NAMED,
    Log,
    LogEntry,
    LoggedScore,
    System,
    as_score,
    checked,
    sample_digest,
)
from scoregate.core.records.case import as_text, dig
from scoregate.core.wording import counted

_ASSERT, _ERROR = 1, 2
_BY_MODEL = (
    *("agent-rubric", "answer-relevance", "classifier", "context-", "conversation-relevance", "factuality", "g-eval"),
    *("guardrails", "llm-rubric", "model-graded-", "moderation", "perplexity", "pi", "promptfoo:redteam"),
    *("search-rubric", "select-best", "similar", "trajectory:goal-success"),
)
_OVERALL = ("pass", "score")


class _Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Assertion(_Shape):
    type: str = ""
    value: Any = None
    threshold: Any = None
    metric: str | None = None
    members: list["_Assertion"] = Field([], alias="assert")

    @property
    def by_model(self) -> bool:
        return self.type.removeprefix("not-").startswith(_BY_MODEL) or any(one.by_model for one in self.members)


class _Grading(_Shape):
    assertion: _Assertion | None = None
    component_results: list["_Grading"] | None = None
    metadata: dict[str, Any] | None = None

    def all(self) -> Iterator["_Grading"]:
        yield self
        for component in self.component_results or ():
            yield from component.all()


class _Options(_Shape):
    repeat: PositiveInt | None = None


class _Test(_Shape):
    description: Any = None
    vars: dict[str, Any] | None = None
    assertions: list[_Assertion] = Field([], alias="assert")
    metadata: dict[str, Any] | None = None
    options: _Options = _Options()


class _Named(_Shape):
    id: str = ""
    label: str | None = None


class _Response(_Shape):
    output: Any = None
    cached: bool | None = None


class _Result(_Shape):
    test_idx: int
    prompt_idx: int
    test_case: _Test
    provider: _Named
    prompt: _Named
    response: _Response | None = None
    error: Any = None
    failure_reason: Literal[0, 1, 2] | None = None
    success: bool
    score: float | None = None
    named_scores: dict[str, Any] | None = None
    grading_result: _Grading | None = None
    latency_ms: float | None = None
    cost: float | None = None

    @property
    def system(self) -> dict[str, Any]:
        provider, prompt = self.provider.label or self.provider.id, self.prompt.label or ""
        return {"provider": provider, "prompt_label": prompt, "prompt_index": self.prompt_idx}

    @property
    def gradings(self) -> list[_Grading]:
        return list(self.grading_result.all()) if self.grading_result else []

    @property
    def assertions(self) -> list[_Assertion]:
        return [*_within(self.test_case.assertions), *(one.assertion for one in self.gradings if one.assertion)]

    @property
    def failure(self) -> str | None:
        """`error` is filled for a failed assertion too. Without a reason, only the lack of a grading tells."""
        is_ungraded = self.error and self.failure_reason != _ASSERT and not self.grading_result
        return f"the test failed: {self.error}" if self.failure_reason == _ERROR or is_ungraded else None


def promptfoo_log(records: Iterable[tuple[str, Any]], export: Any = None) -> Log:
    """`export` is all of the JSON file, where the results came in one."""
    placed = [(place, checked(_Result, record, "promptfoo", place)) for place, record in records]
    placed.sort(key=lambda one: (one[1].test_idx, one[1].prompt_idx))
    results = [result for _, result in placed]
    counts = (dig(export, f"results.stats.{kind}") for kind in ("successes", "failures", "errors"))
    if len(results) < (total := sum(count for count in counts if isinstance(count, int))):
        raise InputError(f"it holds {len(results):,} of the {total:,} results that it counts", "Export it again.")
    tests = {result.test_idx: result.test_case for result in results}
    digests = {n: sample_digest(test.vars, [one.model_dump() for one in test.assertions]) for n, test in tests.items()}
    repeats = _repeats(digests, dig(export, "runtimeOptions.repeat"))
    identities = _identities(tests, digests, repeats)
    entries = [_entry(place, result, *identities[result.test_idx]) for place, result in placed]
    lost = _lost_tests(tests, dig(export, "config.tests"), repeats)
    gaps = [f"the log lacks at least {counted(lost, 'test')} of the run. Each counts as an error"] if lost else []
    return Log([*entries, *_stand_ins(results, lost, repeats)], _systems(entries), _scores(results, entries), gaps)


def _within(assertions: Iterable[_Assertion]) -> Iterator[_Assertion]:
    for one in assertions:
        yield one
        yield from _within(one.members)


def _repeats(digests: dict[int, str], stated: Any) -> int:
    return stated if isinstance(stated, int) and stated >= 1 else gcd(*Counter(digests.values()).values()) or 1


def _identities(tests: dict[int, _Test], digests: dict[int, str], repeats: int) -> dict[int, tuple[str, int]]:
    """Each test's id and repeat. promptfoo gives neither: it only counts on, through tests and repeats alike."""
    seen: Counter[str] = Counter()
    identities = {}
    for number, name in digests.items():
        copy, repeat = divmod(seen[name], tests[number].options.repeat or repeats)
        seen[name] += 1
        identities[number] = f"{name}-{copy + 1}" if copy else name, repeat + 1
    return identities


def _entry(place: str, result: _Result, name: str, repeat: int) -> LogEntry:
    test, response = result.test_case, result.response or _Response()
    metrics = sorted({one.metric for one in _within(test.assertions) if one.metric})
    case = {"id": name, "input": test.vars or {}, "description": test.description, "metadata": test.metadata or None}
    case["metrics"] = metrics or None
    output = {"repeat": repeat, **result.system, "error": result.failure}
    if result.failure:
        return LogEntry(place, case, output, {})
    output |= {
        "text": response.output,
        "cost": result.cost,
        "latency_ms": None if response.cached else result.latency_ms,
    }
    return LogEntry(place, case, output, _values(result))


def _key(metric: str) -> str:
    return f"named.{metric}" if metric in _OVERALL else metric


def _values(result: _Result) -> dict[str, Any]:
    """promptfoo passes a test that asserts nothing, and gives 0 where a grader broke. Neither is a measurement."""
    named = result.named_scores or {}
    broken = [one.assertion for one in result.gradings if (one.metadata or {}).get("graderError")]
    lost = {one.metric for one in broken if one}
    if broken:
        lost |= {one.metric for one in result.assertions if one.members and one.by_model}
    values = {_key(name): None if name in lost else as_score(value) for name, value in named.items()}
    if result.assertions and not broken:
        values |= {"pass": float(result.success), "score": as_score(result.score)}
    return values


def _scores(results: Sequence[_Result], entries: Sequence[LogEntry]) -> dict[str, LoggedScore]:
    judged = {one.metric for result in results for one in result.assertions if one.by_model}
    # A metric's name may be a template, which only the results show filled in.
    is_templated = any("{{" in name for name in judged if name)
    declared = [name for entry in entries for name in entry.case["metrics"] or () if "{{" not in name]
    scores = {name: LoggedScore(name, bool(judged)) for name in _OVERALL}
    for name in dict.fromkeys([*declared, *(name for result in results for name in result.named_scores or ())]):
        strays = [entry for entry in entries if name not in (entry.case["metrics"] or ())]
        is_scoped = strays and not any(_key(name) in entry.scores for entry in strays)
        by_model = name in judged or (is_templated and name not in declared)
        scores[_key(name)] = LoggedScore(_key(name), by_model, only=f"metrics={name}" if is_scoped else None)
    return scores


def _systems(entries: Sequence[LogEntry]) -> list[System]:
    outputs = sorted((entry.output for entry in entries), key=lambda output: output["prompt_index"])
    pairs = {output["prompt_index"]: (output["provider"], output["prompt_label"]) for output in outputs}
    prompts = list(dict.fromkeys(prompt for _, prompt in pairs.values()))
    systems = []
    for index, (provider, prompt) in pairs.items():
        where = {"provider": provider} | ({"prompt_label": prompt} if len(prompts) > 1 else {})
        if list(pairs.values()).count((provider, prompt)) > 1 or not all(map(str.strip, where.values())):
            where = {"prompt_index": as_text(index)}
        name = f"{provider}-prompt{prompts.index(prompt) + 1}" if len(prompts) > 1 else provider
        systems.append(System(name, where if len(pairs) > 1 else {}))
    return systems


def _lost_tests(tests: dict[int, _Test], configured: Any, repeats: int) -> int:
    """The least that the numbers of the results, and the tests of the configuration, show to be missing."""
    each = min((test.options.repeat or repeats for test in tests.values()), default=repeats)
    planned = max(max(tests, default=0) + 1, len(configured) * each if isinstance(configured, list) else 0)
    return max(planned - len(tests), 0) // repeats


def _stand_ins(results: Sequence[_Result], lost: int, repeats: int) -> Iterator[LogEntry]:
    """Nothing says which tests are lost, so they go by numbers."""
    systems = {result.prompt_idx: result.system for result in results}.values()
    if lost * repeats * len(systems) > limits.ABSENT_SAMPLES:
        raise InputError(f"it lacks more than {limits.ABSENT_SAMPLES:,} of its results", "Export a finished run.")
    for number, repeat, system in product(range(1, lost + 1), range(1, repeats + 1), systems):
        output = {"repeat": repeat, **system, "error": "the log lacks this test"}
        yield LogEntry(f"lost test {number}", {"id": f"lost-{number}", ONLY_NAMED: True}, output, {})
