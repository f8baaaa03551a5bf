"""The commands that score a suite, or would."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from scoregate.cli import options
from scoregate.cli.importing import importing
from scoregate.cli.printing import finish, stdout_kept_clean, tell
from scoregate.core.errors import Exit
from scoregate.core.stopping import Stopper

_MOST_DIFFERENCES = 500


def run(
    suite: options.SuiteFile,
    out: Annotated[str | None, Option(metavar="DIR", help="The run folder. Default: a new one in the store.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a finished run in --out.")] = False,
    store: options.SuiteStore = None,
    inline: Annotated[
        bool, Option("--inline", help="The same steps in this process, without Prefect or Dask.")
    ] = False,
    offline: Annotated[bool, Option("--offline", help="Call no judge; use cached replies only.")] = False,
    workers: Annotated[int | None, Option(metavar="N", min=1, help="Local Dask workers.")] = None,
    dask: options.Dask = None,
    shard_size: Annotated[int | None, Option(metavar="N", min=1, help="Cases in each task.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out, or the suite's latest.")] = False,
    deadline: Annotated[
        str | None, Option(metavar="2h", help="Stop after so long, with exit 1. --resume goes on.")
    ] = None,
    split: options.Split = None,
    limit: options.Limit = None,
    case: options.Cases = None,
    failed_in: options.FailedIn = None,
    sample: options.Sample = None,
    outputs_from: Annotated[
        str | None,
        Option(metavar="RUN", help="Take live systems' outputs from that run, where the cases are the same."),
    ] = None,
    var: options.Variables = None,
    json: options.Json = False,
) -> None:
    """Score a suite's systems and apply its gates, as a Prefect flow on Dask.

    Exits 0 if every gate passed, 11 if one failed, 12 if one is unknown, and 4 if the input is refused.

    Example: scoregate run suite.yaml --workers 4 --out runs/tonight
    """
    if dask and (inline or workers):
        raise typer.BadParameter("it cannot go with --inline or --workers.", param_hint="--dask")
    stopper = Stopper(options.span(deadline, "--deadline"))
    with importing():
        from scoregate.cli.last_words import last_words
        from scoregate.commands.run import run_suite
        from scoregate.reports.terminal.progress import TerminalProgress
        from scoregate.tasks.load import RunRequest

    request = RunRequest(
        suite,
        out,
        overwrite,
        store,
        offline,
        shard_size,
        resume,
        split,
        limit,
        options.variables(var),
        cases=case or None,
        failed_in=failed_in,
        sample=sample,
        outputs_from=outputs_from,
    )
    try:
        with stdout_kept_clean(), last_words(stopper.deadline, inline):
            finished = run_suite(
                request, inline=inline, workers=workers, dask=dask, progress=TerminalProgress(), stopper=stopper
            )
    except KeyboardInterrupt:
        tell("Interrupted. The same command with --resume continues the run.", "yellow")
        raise
    finish(finished.report, json, f"Report: {finished.location}/report.html", finished.judge_usage())


def check(
    suite: options.SuiteFile,
    store: options.SuiteStore = None,
    split: options.Split = None,
    limit: options.Limit = None,
    case: options.Cases = None,
    failed_in: options.FailedIn = None,
    sample: options.Sample = None,
    var: options.Variables = None,
) -> None:
    """Validate a suite and its files, and count the model calls that a run would make. It makes none.

    Example: scoregate check suite.yaml
    """
    from scoregate.commands.check import findings
    from scoregate.reports.terminal.progress import TerminalProgress
    from scoregate.reports.terminal.screen import say
    from scoregate.tasks.load import RunRequest, load

    request = RunRequest(
        suite,
        store=store,
        split=split,
        limit=limit,
        vars=options.variables(var),
        cases=case or None,
        failed_in=failed_in,
        sample=sample,
    )
    loaded = load(request)
    for line in findings(loaded, TerminalProgress()):
        say(line)


def views(
    suite: options.SuiteFile,
    scorer: Annotated[str, Option(metavar="NAME", help="An external scorer of the suite.")],
    out: Annotated[Path, Option(metavar="FILE", parser=options.local_path, help="Where to write the views document.")],
    system: Annotated[str, Option(metavar="NAME", help="The system whose outputs are to be scored.")] = "default",
    split: options.Split = None,
    limit: options.Limit = None,
    var: options.Variables = None,
) -> None:
    """Write what an external scorer gets to see.

    Example: scoregate views suite.yaml --scorer tone --system next --out views.json
    """
    from scoregate.commands.views import write_views
    from scoregate.tasks.load import RunRequest

    write_views(RunRequest(suite, split=split, limit=limit, vars=options.variables(var)), scorer, system, out)


def replay(
    run: options.PastRun,
    rescore: Annotated[bool, Option("--rescore", help="Run python, external and plugin scorers again.")] = False,
    expect: Annotated[str | None, Option(metavar="DIGEST", help="The SHA-256 that run.json must have.")] = None,
    store: options.Store = None,
) -> None:
    """Recompute a run from its folder alone. Exits 0 if the report comes out the same, and 13 if not.

    Example: scoregate replay runs/tonight
    """
    from scoregate.reports.terminal.progress import TerminalProgress
    from scoregate.reports.terminal.screen import say
    from scoregate.tasks import replay as replaying
    from scoregate.tasks.engine import Inline

    with stdout_kept_clean():
        kept = replaying.open_for_replay(run, store, rescore=rescore, expect=expect)
        replayed = replaying.replay(kept, Inline(), TerminalProgress())
    for correction in replayed.corrections_in_words():
        say(correction)
    if not (differences := replayed.differences):
        outcome = "Reproduced, but for those corrections" if replayed.corrections else "Reproduced"
        say(f"{outcome}: {kept.folder}\nrun.json has the digest {kept.checksum}")
        return
    say("\n".join(differences[:_MOST_DIFFERENCES]))
    tell(f"Not reproduced: {kept.folder} differs in {len(differences):,} places.", "red")
    raise typer.Exit(Exit.NOT_REPRODUCED)
