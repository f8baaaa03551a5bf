"""`scoregate check`: what a loaded suite would do, without doing it."""

from collections.abc import Iterator
from dataclasses import replace
from tempfile import TemporaryDirectory

from scoregate.calls.cache import ReplyCache
from scoregate.core.errors import RunError
from scoregate.core.progress import Progress, log
from scoregate.core.store.folder import Folder
from scoregate.core.wording import counted
from scoregate.scorers.asking import AskingScorer
from scoregate.tasks.admit import CallPlan, admit
from scoregate.tasks.engine import Inline
from scoregate.tasks.load import Loaded
from scoregate.tasks.pipeline import scoring_of
from scoregate.tasks.prepare import Prepared, prepare
from scoregate.tasks.score.judging import Cached, questions_in
from scoregate.tasks.score.measuring import fitting_shard_size, shards_of


def findings(loaded: Loaded, progress: Progress) -> Iterator[str]:
    with TemporaryDirectory(prefix="scoregate-check-") as temporary:
        attempt = replace(loaded.attempt, work=Folder.at(temporary))
        prepared = replace(loaded.prepared or prepare(loaded.opened, attempt, Inline(), progress), attempt=attempt)
        calls = _calls(loaded, prepared)
    plan, cases = prepared.plan, sum(prepared.inputs.index.parts)
    sizes = (cases, "case"), (len(prepared.inputs.repeats), "system"), (len(plan.gates), "gate")
    yield f"The suite {plan.name} is sound: {', '.join(counted(*size) for size in sizes)}."
    yield "Metrics, beside coverage, latency and cost:"
    yield from (f"  {metric.name}" for name, one in plan.scorers.items() for metric in one.metrics(name, plan.scorers))

    for name, system in prepared.live.items():
        yield f"The live system {name} would be called {counted(system.repeats * cases, 'time')}."
    for name, (judge, planned) in calls.items():
        parts = [
            counted(planned.requests, "request"),
            f"{len(planned.cached):,} cached",
            f"{len(planned.calls):,} to send",
        ]
        if len(planned.left_out):
            parts.append(f"{len(planned.left_out):,} beyond the budget")
        if (cost := planned.cost(judge)) is not None:
            parts.append(f"at a cost of about {cost:{'.3g' if cost < 100 else ',.0f'}}")
        yield f"Judge {name}: {', '.join(parts)}."
        try:
            if len(planned.calls):
                judge.check_environment()
        except RunError as lack:
            log.warning("A run on this machine would stop. %s", lack)
    beyond = ", and more for what the live systems answer" if calls and prepared.live else ""
    yield f"A run would make {counted(sum(len(one.calls) for _, one in calls.values()), 'call')} to judges{beyond}."


def _calls(loaded: Loaded, prepared: Prepared) -> dict[str, tuple[AskingScorer, CallPlan]]:
    """The judges' first round, with nothing sent."""
    scoring, replies, requests = scoring_of(loaded, prepared), Cached(ReplyCache(loaded.cache)), []
    if not scoring.judges:
        return {}
    for shard in shards_of(scoring, fitting_shard_size(prepared.inputs.index, prepared.ranked_rows, {}, 1)):
        material = scoring.material(shard, prepared.inputs.repeats.keys() - prepared.live if prepared.live else None)
        requests.append(replies.hear(scoring, material, questions_in(scoring, material)).requests)
    return {name: (scoring.judges[name], planned) for name, planned in admit(scoring.judges, requests).items()}
