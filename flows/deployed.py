"""What both flows do when Prefect starts them, with no command of ours around them."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from prefect import State
from prefect.exceptions import FailedRun
from prefect.states import Failed

from scoregate.core.errors import InputError, ScoregateError
from scoregate.flows.local.child import stop_with_serve


def as_deployed(run: Callable[[ExitStack], State[Any]]) -> State[Any]:
    """Stops what the run started, and makes an error of ours the state's message, in place of a traceback."""
    stop_with_serve()
    logging.getLogger("prefect.flow_runs").addFilter(_is_news)
    try:
        with ExitStack() as stack:
            return run(stack)
    except ScoregateError as error:
        return Failed(message=f"{'Refused' if isinstance(error, InputError) else 'The run broke'}: {error}")


def _is_news(record: logging.LogRecord) -> bool:
    """Prefect logs a Failed state or Ctrl-C, and then again as an unexpected exception, with a traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], FailedRun | KeyboardInterrupt))
