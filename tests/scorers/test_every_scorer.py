"""What holds for every scorer, on seeded synthetic data.

A scorer takes part through `SCORER_EXAMPLES`, a list of its options in any test file of this folder. An example is
named after its type, then `<type>_2` and so on, and a model's `base_url` is filled in.
"""

import random
import sys
from collections import Counter
from contextlib import suppress
from importlib import import_module
from inspect import isclass
from pathlib import Path
from pkgutil import walk_packages
from typing import NamedTuple

import polars as pl
import pytest
from pydantic import ValidationError

import scoregate.scorers
from scoregate.core.errors import InputError
from scoregate.core.progress import Progress
from scoregate.core.records.run import Run
from scoregate.extend._properties import broken_figures
from scoregate.scorers.base import Scorer
from scoregate.scorers.outcomes import Outcomes
from scoregate.scorers.registry import SCORERS, scorer_class
from scoregate.tasks.engine import Inline
from scoregate.tasks.replay import open_for_replay, replay
from tests.support import synthetic
from tests.support.chat_server import ChatServer, arbitrary, obedient
from tests.support.labels import label
from tests.support.project import REPOSITORY, Project

RANKING = {"type": "ranking", "metrics": ["precision@2", "recall@3", "f1@2", "mrr", "map", "ndcg@3", "rprec", "bpref"]}
MODEL = {"model": "tiny", "rubric": "Is it apt?", "levels": synthetic.LEVELS}

# These need another scorer, a file or a server beside their options.
SCORER_EXAMPLES = [
    RANKING | {"convention": "judged", "backfill_positions": 2},
    RANKING | {"convention": "trec", "gain": "exponential"},
    {"type": "column", "from": "rating", "levels": synthetic.LEVELS},
    {"type": "column", "from": "reward", "pass_at": [1, 2]},
    {"type": "column", "from": "reward", "range": [0, 10]},
    {"type": "python", "function": "every_rule:score", "version": "1"},
    {"type": "external", "command": [sys.executable, "-I", "-S", "program.py"], "version": "1"},
    {"type": "judge", **MODEL, "corrected_by": "column"},
    {"type": "relevance_judge", **MODEL, "ranking": "ranking"},
    {"type": "pairwise", "model": "tiny"},
    {"type": "claims", "model": "tiny", "metrics": ["faithfulness", "precision", "recall", "context_recall"]},
    {"type": "panel", "of": ["judge", "column"]},
    {"type": "similarity", "model": "tiny"},
    {"type": "agreement", "a": "judge", "b": "column"},
]
FILES = {
    "every_rule.py": "def score(case, output):\n    return 2 / len(output.text)\n",
    "program.py": """import json, sys
views = json.load(sys.stdin)
entries = [
    {"case": one["case"], "subject": one["subject"], "score": len(one["output_view"].get("text") or "") / 10}
    for one in views["entries"]
]
print(json.dumps({"schema": "scoregate.scores/1", "views": views["digest"], "entries": entries}))
""",
}
SYSTEMS = {"old": 1, "new": 2}
OTHER_VALUES = [
    *(True, False, 0.25, 3, "5", "other", "a=b", "rules:other", "http://127.0.0.1:9/v1"),
    ["column", "judge"],
    "recall",
    *([2], [0, 5], ["x", "y"], {"x": "y"}, {"value": 9}, {"max_calls": 9}, {"input": 1, "output": 2}),
]

every_type = pytest.mark.parametrize("kind", SCORERS)
every_type_and_the_outcomes = pytest.mark.parametrize("kind", [*SCORERS, "outcomes"])


class World(NamedTuple):
    seed: int
    cases: int
    only: str | None = None
    mishap: dict | None = None
    """What happens to every output."""

    @property
    def is_large(self):
        """Only these are run a second time, which is most of what this file takes."""
        return self.cases > 10


class Runs(NamedTuple):
    whole: Run
    shuffled_and_sharded: Run | None


WORLDS = {
    "varied": World(1, 24),
    "partly in scope": World(2, 12, only="group=a"),
    "one case": World(3, 1),
    "all failed": World(4, 3, mishap={"error": "down"}),
}


@pytest.fixture(scope="module")
def examples():
    found, seen = {}, Counter()
    for path in sorted(Path(__file__).parent.rglob("test_*.py")):
        if "\nSCORER_EXAMPLES = " in path.read_text():
            for example in import_module(".".join(path.relative_to(REPOSITORY).with_suffix("").parts)).SCORER_EXAMPLES:
                seen[kind := example["type"]] += 1
                found[kind if seen[kind] == 1 else f"{kind}_{seen[kind]}"] = example
    return found


@pytest.fixture(scope="module")
def runs_in(examples, tmp_path_factory):
    with ChatServer(lambda call: obedient(call) if MODEL["rubric"] in str(call.body) else arbitrary(call)) as server:
        return {
            name: _runs(world, examples, server.url, tmp_path_factory.mktemp("world")) for name, world in WORLDS.items()
        }


def _runs(world, examples, url, folder):
    rng, project = random.Random(world.seed), Project(folder)
    cases = [synthetic.case(rng, f"c{n}") for n in range(world.cases)]
    files = {"cases.jsonl": cases, "documents.jsonl": list(synthetic.DOCUMENTS)}
    systems = {name: [f"{name}{n}.jsonl" for n in range(repeats)] for name, repeats in SYSTEMS.items()}
    for file in (file for repeats in systems.values() for file in repeats):
        answered = [case for n, case in enumerate(cases) if n == 0 or rng.random() < 0.9]
        files[file] = [synthetic.output(rng, case["id"]) | (world.mishap or {}) for case in answered]
    scorers = {
        name: example | {"only": world.only} | ({"base_url": url} if "model" in example else {})
        for name, example in examples.items()
    }

    def run(shard_size, scorers=scorers):
        for name, content in (files | FILES).items():
            project.file(name, content)
        keys = {"documents": "documents.jsonl", "systems": systems, "baseline": "old"}
        keys |= {"slices": ["group"]} if world.is_large and not world.only else {}
        request = {"shard_size": shard_size}
        return project.run("cases.jsonl", request, scorers=scorers, statistics={"resamples": 100}, **keys)

    unlabelled = run(world.cases, {"labels": scorers["labels"]})
    for rater in "one", "another":
        label(project, unlabelled, lambda shown: rng.choice(synthetic.LEVELS), "labels", 8, rater)
    whole = run(world.cases)
    for rows in files.values():
        rng.shuffle(rows)
    return Runs(whole, run(1 + world.cases // 3) if world.is_large else None)


def _metrics(run, examples, kind):
    if kind == "outcomes":
        return [metric.name for metric in Outcomes().metrics(kind, {})]
    scorers = [run.report.scorers[name] for name, example in examples.items() if example["type"] == kind]
    return [metric for scorer in scorers for metric in scorer.metrics]


def _summaries(runs_in, examples, kind):
    """Each summary of this type's metrics, overall and in slices, with its metric and its number of cases."""
    for run, _ in runs_in.values():
        for system in run.report.systems.values():
            for part, cases in [(system, run.report.cases), *((one, one.cases) for one in system.slices.values())]:
                for metric in set(_metrics(run, examples, kind)) & part.metrics.keys():
                    yield part.metrics[metric], run.report.definitions[metric], cases * system.repeats


@every_type
def test_every_registered_type_has_an_example_that_measures_something(kind, examples, runs_in):
    assert kind in examples, f"add SCORER_EXAMPLES to the test file of `{kind}`"
    assert any(summary.value for summary, _, _ in _summaries(runs_in, examples, kind))


@pytest.mark.parametrize("world", [name for name, world in WORLDS.items() if world.is_large])
def test_row_order_and_shard_size_change_no_byte(world, runs_in):
    whole, other = runs_in[world]
    assert whole.report.to_json().splitlines() == other.report.to_json().splitlines()


def test_every_scorer_can_be_rebuilt_from_the_run_folder_and_gives_the_same_report(runs_in):
    run = runs_in["partly in scope"].whole
    assert replay(open_for_replay(run.location), Inline(), Progress()).differences == []


def test_every_scorer_in_the_package_is_registered():
    modules = [import_module(one.name) for one in walk_packages(scoregate.scorers.__path__, "scoregate.scorers.")]
    classes = {one for module in modules for one in vars(module).values() if isclass(one) and issubclass(one, Scorer)}
    named = {one for one in classes if not one.model_fields["type"].is_required()}
    assert named - {Outcomes} == set(map(scorer_class, SCORERS))


@every_type_and_the_outcomes
def test_cases_add_up_values_keep_their_bounds_and_no_evidence_gives_no_number(kind, examples, runs_in):
    for run in (run for runs in runs_in.values() for run in runs if run):
        metrics = _metrics(run, examples, kind)
        assert list(broken_figures(run.report, run.measures, metrics)) == []
        rows = run.measures.filter(pl.col("metric").is_in(metrics), pl.col("excluded").is_null())
        is_a_number = pl.col("numerator").is_not_nan() & (pl.col("denominator") > 0)
        assert rows.select(is_a_number.all(ignore_nulls=False)).item()


@every_type_and_the_outcomes
def test_the_reference_explains_every_reason_for_exclusion(kind, examples, runs_in):
    reference = (REPOSITORY / "docs" / "scorers.md").read_text()
    reasons = {reason for summary, _, _ in _summaries(runs_in, examples, kind) for reason in summary.excluded}
    assert not {reason for reason in reasons if f"`{reason}`" not in reference}


@every_type
def test_the_digest_changes_with_every_option_but_the_operational_ones(kind, examples):
    model = scorer_class(kind)
    scorers = {name: scorer_class(one["type"]).model_validate(one) for name, one in examples.items()}
    schema, varied = model.model_json_schema().get("properties", {}), set()
    for name, field in model.model_fields.items():
        key = field.alias or name
        choices = [value for part in schema.get(key, {}).get("anyOf", [schema.get(key, {})]) for value in _listed(part)]
        for before, options in [(scorers[one], examples[one]) for one in examples if examples[one]["type"] == kind]:
            for value in (*choices, *OTHER_VALUES, *examples):
                with suppress(ValidationError, InputError):
                    after = model.model_validate(options | {key: value})
                    if getattr(after, name) != getattr(before, name):
                        changes = after.digest(scorers) != before.digest(scorers)
                        assert not (changes and name in model.operational), key
                        varied |= {name} if changes else set()
    # A file's content enters the digest when the suite is loaded.
    files = {name for name, field in model.model_fields.items() if field.exclude}
    assert varied == model.model_fields.keys() - model.operational - files - {"type"}


def _listed(schema):
    return schema.get("enum", [schema["const"]] if "const" in schema else [])


def test_only_options_that_cannot_change_a_score_are_left_out_of_a_digest():
    which_metrics = {"asked", "backfill_positions", "families", "pass_at", "corrected_by", "trace"}
    where = {"base_url", "api_key_env", "api_version", "api", "batch", "command", "scores"}
    limits = {"timeout", "retries", "concurrency", "requests_per_minute", "tokens_per_minute", "budget", "price"}
    assert {option for kind in SCORERS for option in scorer_class(kind).operational} <= which_metrics | where | limits
