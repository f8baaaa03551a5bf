"""The command line. Each command parses its arguments, calls one function and prints; it imports only then."""

import atexit
import gc
import os
import sys
from collections.abc import Callable

import typer

from scoregate.cli import evaluating, files, past, setup
from scoregate.cli.printing import show_warnings, tell
from scoregate.core.errors import Exit, InputError, ScoregateError

_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 500_000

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
_COMMANDS: list[Callable[..., None]] = [
    *(evaluating.run, evaluating.check, evaluating.replay, evaluating.views, files.rank, files.agree),
    *(past.show, past.compare, past.history, setup.serve, setup.init, setup.schema),
]
for command in _COMMANDS:
    app.command()(command)
app.add_typer(baseline, name="baseline")
app.callback()(setup.scoregate)


def main() -> None:
    _spare_idle_work()
    show_warnings()
    try:
        app()
    except ScoregateError as error:
        refused = isinstance(error, InputError)
        tell(f"{'Refused' if refused else 'The run broke'}: {error}", "red")
        sys.exit(Exit.REFUSED if refused else Exit.BROKE)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except Exception as error:
        if os.environ.get("SCOREGATE_DEBUG"):
            raise
        tell(f"scoregate broke: {type(error).__name__}: {error}\nSet SCOREGATE_DEBUG=1 to see where.", "red")
        sys.exit(Exit.BROKE)


def _spare_idle_work() -> None:
    # Records are made by the million and hold no cycles. Searching them every 700 objects takes a fifth of a run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # NumPy's BLAS threads would spin for 2^28 cycles after its import, waiting for work that never comes.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
