"""What both flows do when Prefect starts them, with no command of ours around them."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from prefect import State, exceptions
from prefect.states import Cancelled, Failed

from scoregate.core.errors import InputError, ScoregateError
from scoregate.core.progress import Progress
from scoregate.core.stopping import Stopper
from scoregate.flows.local.child import stop_with_serve
from scoregate.flows.reporter import CancelledRun, Reporter


def as_deployed(run: Callable[[ExitStack, Reporter], State[Any]]) -> State[Any]:
    """Stops what the run started, and makes an error of ours the state's message, in place of a traceback."""
    stop_with_serve()
    logging.getLogger("prefect.flow_runs").addFilter(_is_news)
    with Reporter(Progress(), Stopper()) as reporter:
        try:
            with ExitStack() as stack:
                state = run(stack, reporter)
        except ScoregateError as error:
            state = state_after(error)
        if not reporter.has_finished():
            print(f"{state.name}: {state.message}", flush=True)
        return state


def state_after(error: ScoregateError) -> State[Any]:
    if isinstance(error, CancelledRun):
        return Cancelled(message=str(error))
    return Failed(message=f"{'Refused' if isinstance(error, InputError) else 'The run broke'}: {error}")


def _is_news(record: logging.LogRecord) -> bool:
    """Prefect logs a bad end or Ctrl-C, and then again as an unexpected exception, with a traceback."""
    return not (
        record.exc_info
        and isinstance(record.exc_info[1], exceptions.FailedRun | exceptions.CancelledRun | KeyboardInterrupt)
    )
