"""`scoregate check`: what a loaded suite would do, without doing it."""

from collections.abc import Iterator

from scoregate.core.errors import RunError
from scoregate.core.progress import log
from scoregate.core.wording import counted
from scoregate.tasks.call.judges import estimate_calls
from scoregate.tasks.load import Loaded
from scoregate.tasks.score import asking, questions_of


def findings(loaded: Loaded) -> Iterator[str]:
    plan, dataset = loaded.plan, loaded.dataset
    sizes = (len(dataset.cases), "case"), (len(dataset.systems), "system"), (len(plan.gates), "gate")
    yield f"The suite {plan.name} is sound: {', '.join(counted(*size) for size in sizes)}."
    yield "Metrics, beside coverage, latency and cost:"
    yield from (f"  {metric.name}" for name, one in plan.scorers.items() for metric in one.metrics(name, plan.scorers))

    for name, system in loaded.live.items():
        yield f"The live system {name} would be called {counted(system.repeats * len(dataset.cases), 'time')}."
    questions = questions_of(dataset, plan.scorers)
    for cases, due in loaded.rescoring.jobs() if loaded.rescoring else ():
        for name, more in questions_of(cases, plan.scorers, plan.scorers.keys() - due).items():
            questions[name] += more
    estimates = estimate_calls(asking(plan.scorers), questions, cache=loaded.cache)
    for name, estimate in estimates.items():
        parts = [
            f"{counted(estimate.requests, 'request')}",
            f"{estimate.cached:,} cached",
            f"{estimate.calls:,} to send",
        ]
        if estimate.over_budget:
            parts.append(f"{estimate.over_budget:,} beyond the budget")
        if estimate.cost is not None:
            parts.append(
                f"at a cost of about {estimate.cost:.3g}"
                if estimate.cost < 100
                else f"at a cost of about {estimate.cost:,.0f}"
            )
        yield f"Judge {name}: {', '.join(parts)}."
        try:
            if estimate.calls:
                asking(plan.scorers)[name].check_environment()
        except RunError as lack:
            log.warning("A run on this machine would stop. %s", lack)
    beyond = ", and more for what the live systems answer" if estimates and loaded.live else ""
    yield f"A run would make {counted(sum(one.calls for one in estimates.values()), 'call')} to judges{beyond}."
