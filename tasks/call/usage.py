"""What a judge used in a run, and what the user should know of its replies."""

import polars as pl

from scoregate.calls.failures import excerpt
from scoregate.calls.replies import PROMPTS_CUT
from scoregate.core.progress import Count, log
from scoregate.core.records.run import JudgeUsage
from scoregate.tasks.admit import Account


def usage_of(name: str, account: Account, failed: int) -> JudgeUsage:
    """`failed` counts the calls of all the run's attempts. Also gives the warnings."""
    requests, paid = account.requests, account.spent.filter("has_reply")
    given, made = int(paid["input"].sum()), int(paid["output"].sum())
    usage = JudgeUsage(
        endpoint=account.judge.address,
        requests=requests.height,
        cached=int(requests["has_reply"].sum()) - paid.height,
        calls=paid.height + failed,
        failed=failed,
        input_tokens=given,
        output_tokens=made,
        cost=None if paid["input"].has_nulls() else account.judge.cost(given, made),
        answering_models=sorted(filter(None, requests["model"].unique())),
    )
    gaps = requests.filter(~pl.col("has_reply")).group_by("failure", maintain_order=True)
    for reason, count, example in gaps.agg(pl.len(), pl.col("message").first()).iter_rows():
        log.warning(f"Scorer {name}: {count} of {usage.requests} requests have no reply ({reason}): {example}")
    if cut := int(requests["was_cut"].sum()):
        log.warning(PROMPTS_CUT, f"Scorer {name}", Count(cut))
    if len(usage.answering_models) > 1:
        log.warning(
            f"Scorer {name}: more than one model answered ({excerpt(', '.join(usage.answering_models))}), so its "
            "scores mix their opinions. Name a dated version in `model`."
        )
    return usage
