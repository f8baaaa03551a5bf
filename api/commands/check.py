"""`scoregate check`: what a loaded suite would do, without doing it."""

from collections.abc import Iterator
from tempfile import TemporaryDirectory

import polars as pl
from msgspec.structs import replace

from scoregate.calls.cache import ReplyCache
from scoregate.core.errors import RunError
from scoregate.core.progress import Progress, log, warnings_kept
from scoregate.core.store.folder import Folder
from scoregate.core.wording import counted, money
from scoregate.tasks.admit import Account, accounts
from scoregate.tasks.call.ledger import KEYS
from scoregate.tasks.engine import Inline
from scoregate.tasks.load import Loaded
from scoregate.tasks.pipeline import scoring_of
from scoregate.tasks.prepare import Prepared, prepare
from scoregate.tasks.score.judging import Cached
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
    to_send, to_follow, lacks = 0, 0, []
    for name, account in calls.items():
        sent, unanswered = account.affordable(), account.open.height
        to_send, to_follow = to_send + sent.height, to_follow + (later := int(sent["follow_ups"].sum()))
        parts = [counted(account.requests.height, "request"), f"{account.requests.height - unanswered:,} cached"]
        parts.append(f"{sent.height:,} to send")
        if later:
            parts.append(f"an estimated {later:,} more in later rounds")
        if unanswered > sent.height:
            parts.append(f"{unanswered - sent.height:,} beyond the budget")
        if (cost := account.cost(sent)) is not None:
            parts.append(f"at a cost of about {money(cost)}")
        yield f"Judge {name}: {', '.join(parts)}."
        try:
            if sent.height:
                account.judge.check_environment()
        except RunError as lack:
            lacks.append(lack)
    if lacks:
        log.warning("A run on this machine would stop. %s", lacks[0])
    beyond = ", and more for what the live systems answer" if calls and prepared.live else ""
    yield f"A run would make {'about ' * bool(to_follow)}{counted(to_send + to_follow, 'call')} to judges{beyond}."
    if to_follow:
        yield "That is an estimate, since what a later round asks depends on the replies before it."


def _calls(loaded: Loaded, prepared: Prepared) -> dict[str, Account]:
    """The judges' rounds as far as the cache reaches, with nothing sent."""
    scoring, replies, requests = scoring_of(loaded, prepared), Cached(ReplyCache(loaded.cache)), []
    if not scoring.judges:
        return {}
    for shard in shards_of(scoring, fitting_shard_size(prepared.inputs.index, prepared.ranked_rows, {}, 1)):
        material = scoring.material(shard, prepared.inputs.repeats.keys() - prepared.live if prepared.live else None)
        with warnings_kept():
            requests.append(replies.hear(scoring, material)[1].requests)
    return dict(accounts(scoring.judges, pl.concat(requests), KEYS.to_frame()))
