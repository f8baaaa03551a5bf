"""The commands that read finished runs."""

from typing import Annotated

import typer
from typer import Argument, Option

from scoregate.cli import options
from scoregate.cli.printing import tell, write, write_json
from scoregate.core.errors import Exit

BASELINE_HELP = "Keep a run as the baseline of later ones.\n\nExample: scoregate baseline record latest v1"

Side = Annotated[str, Argument(metavar="RUN", help="A run's folder or id, a baseline, `latest` or `previous`.")]


def record(
    run: options.PastRun,
    name: Annotated[str, Argument(metavar="NAME", help="What suites call it, as in `baseline: NAME`.")],
    system: Annotated[str | None, Option(metavar="NAME", help="The system to keep, where the run has several.")] = None,
    store: options.Store = None,
) -> None:
    """Keep one system's outputs, measures and digests under a name. A baseline moves only by this command.

    Example: scoregate baseline record runs/tonight v1 --system next
    """
    from scoregate.commands.baselines import report_as_baseline
    from scoregate.core.store.store import Store
    from scoregate.reports.terminal import say

    kept = Store.at(store)
    opened = kept.open(run)
    replaced = kept.record_baseline(name, opened, report := report_as_baseline(opened, system))
    say(f"The baseline {name} is now the system {next(iter(report.systems))} of the suite {report.suite}.")
    say(f"Recorded from {opened.location} in {kept.folder}")
    if replaced:
        say(f"To go back: scoregate baseline record {replaced} {name}")


def show(
    run: Side,
    case: Annotated[str | None, Argument(metavar="[CASE]", help="A case's id.")] = None,
    store: options.Store = None,
) -> None:
    """Print a run's result, or one case with its gold, outputs and scores.

    Example: scoregate show latest refund-07
    """
    from scoregate.core.store.store import Store
    from scoregate.reports.terminal import print_case, print_report

    opened = Store.at(store).open(run)
    print_report(opened.report, opened.judge_usage()) if case is None else print_case(opened, case)


def compare(
    before: Side,
    after: Side,
    reproducible: Annotated[bool, Option("--reproducible", help="Exit 13 if any metric is better or worse.")] = False,
    cases: Annotated[int, Option(metavar="N", min=0, help="How many changed cases to show, worst first.")] = 20,
    markdown: Annotated[bool, Option("--markdown", help="Print Markdown.")] = False,
    json: options.Json = False,
    store: options.Store = None,
) -> None:
    """Compare the second run with the first, case by case.

    Example: scoregate compare previous latest --markdown
    """
    from scoregate.commands.compare import compare_runs
    from scoregate.core.store.store import Store
    from scoregate.reports.markdown import render_difference
    from scoregate.reports.terminal import print_difference

    runs = Store.at(store).open(before), Store.at(store).open(after)
    difference = compare_runs(*runs, (before, after), corrected=reproducible, most_cases=cases)
    if json or markdown:
        write(difference.to_json() if json else render_difference(difference).encode())
    else:
        print_difference(difference)
    if reproducible and difference.reproducible is False:
        raise typer.Exit(Exit.NOT_REPRODUCED)
    if reproducible and difference.reproducible is None:
        tell("Unknown: some metrics could not be compared.", "yellow")
        raise typer.Exit(Exit.GATE_UNKNOWN)


def history(
    suite: Annotated[str | None, Argument(metavar="[SUITE]", help="A suite's name or file. Default: all.")] = None,
    metric: Annotated[list[str] | None, Option("--metric", "-m", metavar="NAME", help="Repeatable.")] = None,
    last: Annotated[int, Option(metavar="N", min=1, help="How many runs of each suite.")] = 30,
    json: options.Json = False,
    store: options.Store = None,
) -> None:
    """A suite's metrics over its past runs, marked where the dataset, a scorer or the answering model changed.

    Example: scoregate history support-search -m ranking/search/ndcg@10
    """
    from scoregate.commands.history import histories
    from scoregate.reports.terminal import print_history

    by_suite = histories(suite, store, last)
    if json:
        runs = [run.model_dump(mode="json") for runs in by_suite for run in runs]
        write_json(runs)
        return
    for past in by_suite:
        print_history(past, metric or ())
