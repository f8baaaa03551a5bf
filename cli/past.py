"""The commands that read finished runs."""

from typing import Annotated, Literal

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
    from scoregate.reports.terminal.screen import say

    kept = Store.at(store)
    opened = kept.open(run)
    replaced = kept.record_baseline(name, opened, report := report_as_baseline(opened, system))
    say(f"The baseline {name} is now the system {next(iter(report.systems))} of the suite {report.suite}.")
    say(f"Recorded from {opened.location} in {kept.folder}")
    if replaced:
        say(f"To go back: scoregate baseline record {replaced} {name}")


def list_baselines(json: options.Json = False, store: options.Store = None) -> None:
    """List the recorded baselines.

    Example: scoregate baseline list --store s3://team/evals
    """
    from scoregate.commands.baselines import described
    from scoregate.core.store.store import Store
    from scoregate.reports.terminal.screen import say

    found = described(kept := Store.at(store))
    if json:
        write_json(found)
        return
    line = "{name}: the system {system} of the suite {suite}, {cases:,} cases, version {version}, from {recorded_from}"
    say("\n".join(line.format(**one) for one in found) or f"There is no baseline in {kept.folder}.")


def show(
    run: Side,
    case: Annotated[str | None, Argument(metavar="[CASE]", help="A case's id.")] = None,
    store: options.Store = None,
    failed: Annotated[bool, Option("--failed", help="List the cases that `run --failed-in` would take.")] = False,
) -> None:
    """Print a run's result, or one case with its gold, outputs and scores.

    Example: scoregate show latest refund-07
    """
    from scoregate.core.store.store import Store
    from scoregate.reports.terminal.cases import print_case, print_failed
    from scoregate.reports.terminal.summary import print_report

    if failed and case is not None:
        raise typer.BadParameter("it cannot go with a CASE.", param_hint="--failed")
    opened = Store.at(store).open(run)
    if failed:
        print_failed(opened)
    elif case is None:
        print_report(opened.report, opened.judge_usage())
    else:
        print_case(opened, case)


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
    from scoregate.reports.terminal.past import print_difference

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


def table(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Each a folder or id, `latest` or `previous`.")],
    metric: Annotated[
        list[str] | None, Option("--metric", "-m", metavar="NAME", help="Repeatable. The end of a name will do.")
    ] = None,
    format: Annotated[Literal["terminal", "markdown", "latex", "csv"], Option(help="How to write it.")] = "terminal",
    json: options.Json = False,
    store: options.Store = None,
) -> None:
    """Systems by metrics, with a block for each run and their mean. Letters mark which system beats which.

    Example: scoregate table dl19 dl20 -m ndcg@10 --format latex
    """
    if json and format != "terminal":
        raise typer.BadParameter("it cannot go with --json.", param_hint="--format")
    from scoregate.commands.table import table as table_of
    from scoregate.reports.markdown import render_table
    from scoregate.reports.tables.latex import render_latex
    from scoregate.reports.tables.sheet import render_csv
    from scoregate.reports.terminal.table import print_table

    made = table_of(runs, metric or (), store)
    if json:
        write_json({"schema": "scoregate.table/1", "rows": made.rows()})
    elif format == "terminal":
        print_table(made)
    else:
        write({"markdown": render_table, "latex": render_latex, "csv": render_csv}[format](made).encode())
    for gap in made.gaps() if json or format == "csv" else ():
        tell(gap, "yellow")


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
    from scoregate.commands.history import histories, store_and_suite, unfinished
    from scoregate.reports.terminal.past import print_history
    from scoregate.reports.terminal.screen import say

    kept, name = store_and_suite(suite, store)
    by_suite = histories(kept, name, last)
    if json:
        write_json([run.model_dump(mode="json") for runs in by_suite for run in runs])
    for past in () if json else by_suite:
        print_history(past, metric or ())
    for line in unfinished(kept, name):
        (tell if json else say)(line)


def prune(
    suite: Annotated[str | None, Argument(metavar="[SUITE]", help="A suite's name or file. Default: all.")] = None,
    keep: Annotated[int | None, Option(metavar="N", min=0, help="Keep each suite's latest N runs.")] = None,
    older_than: Annotated[str | None, Option(metavar="30d", help="Keep the runs that are younger.")] = None,
    cache: Annotated[bool, Option("--cache", help="Also remove the replies that no kept run used.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    store: options.Store = None,
) -> None:
    """Remove old run folders and abandoned work. Baselines, the history and the runs that are going stay.

    Example: scoregate prune --keep 30 --cache
    """
    if keep is None and older_than is None:
        raise typer.BadParameter("say what stays, with --keep or --older-than.")
    age = options.span(older_than, "--older-than", needs_unit=True)
    from scoregate.commands.prune import pruned
    from scoregate.reports.terminal.screen import say
    from scoregate.tasks.prune import Rule

    for line in pruned(Rule(keep, age, suite), store, cache=cache, dry_run=dry_run):
        say(line)
