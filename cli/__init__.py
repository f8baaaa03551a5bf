"""The command line. Each command parses its arguments, calls one function and prints; it imports only then."""

import atexit
import gc
import os
import sys
from collections.abc import Callable

import typer

from scoregate.cli import evaluating, files, past, people, setup
from scoregate.cli.exiting import limit_the_wait
from scoregate.cli.printing import show_warnings, tell
from scoregate.core.errors import OUT_OF_MEMORY, Exit, InputError, ScoregateError, is_out_of_memory

_INTERRUPTED = 130

app = typer.Typer(
    name="scoregate",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
baseline = typer.Typer(no_args_is_help=True, help=past.BASELINE_HELP)
baseline.command()(past.record)
baseline.command("list")(past.list_baselines)
_COMMANDS: list[Callable[..., None]] = [
    *(evaluating.run, evaluating.check, evaluating.replay, evaluating.views, files.rank, files.agree),
    *(past.show, past.compare, past.table, past.history, past.prune, people.view, people.label),
    *(setup.serve, setup.init, setup.schema),
]
for command in _COMMANDS:
    app.command()(command)
app.add_typer(baseline, name="baseline")
app.callback()(setup.scoregate)


def script() -> None:
    """The installed command, whose process ends with it. A caller of `main` may catch the exit, and go on."""
    try:
        main()
    except SystemExit as ending:
        limit_the_wait(ending.code if isinstance(ending.code, int) else Exit.BROKE)
        raise


def main() -> None:
    # The last collection would only free what the exit frees anyway.
    atexit.register(gc.freeze)
    show_warnings()
    try:
        app()
    except ScoregateError as error:
        refused = isinstance(error, InputError)
        tell(f"{'Refused' if refused else 'The run broke'}: {error}", "red")
        sys.exit(Exit.REFUSED if refused else Exit.BROKE)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except SystemExit:
        raise
    # A panic in Polars is no Exception.
    except BaseException as error:
        if is_out_of_memory(error):
            tell(f"The run broke. {OUT_OF_MEMORY}", "red")
            sys.exit(Exit.BROKE)
        if os.environ.get("SCOREGATE_DEBUG"):
            raise
        tell(f"scoregate broke: {type(error).__name__}: {error}\nSet SCOREGATE_DEBUG=1 to see where.", "red")
        sys.exit(Exit.BROKE)
