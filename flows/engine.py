"""The engine that runs each job as a Prefect task on Dask."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Generic, NamedTuple
from uuid import UUID, uuid4

import cloudpickle
from distributed import Client, KilledWorker
from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run
from prefect.settings import PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED, temporary_settings

from scoregate.core.errors import RunError
from scoregate.core.progress import News
from scoregate.flows.messages import first_line
from scoregate.flows.records import TaskRecords
from scoregate.flows.reporter import Reporter
from scoregate.flows.services import Cluster
from scoregate.flows.worker import NEWS, for_a_while, in_thread, perform, send_records
from scoregate.flows.workers import Workers
from scoregate.tasks.engine import Job, Lost, Needs, Result, ignore, pass_on

_SECONDS_FOR_A_RESULT = 120
"""If its worker leaves just before it is fetched, no other may be allowed to make it again."""


class _Running(NamedTuple, Generic[Job]):
    job: Job
    future: Any
    workers: Collection[str] | None
    """Those that may take it, if not all."""


class PrefectOnDask:
    """For use inside a flow."""

    name = "prefect-dask"

    def __init__(self, client: Client, reporter: Reporter, notes: Path | None) -> None:
        self.flow_run_id: str | None = flow_run.id
        self.records = TaskRecords(UUID(flow_run.id))
        self._client, self._reporter, self._notes = client, reporter, notes
        self._threads = 0
        self._inbox: SimpleQueue[tuple[str, News | None]] = SimpleQueue()
        """News from the jobs, by their token. None says that one has ended."""
        with _plainly():
            self._workers = Workers(client, reporter, are_ours=notes is not None)
        client.subscribe_topic(NEWS, lambda event: self._inbox.put(event[1]))

    @property
    def workers(self) -> int:
        """As last counted, so that a run whose work is done no longer needs its cluster."""
        return self._threads or sum(self._fit().values())

    def _fit(self) -> dict[str, int]:
        with _plainly():
            fit = self._workers.fit()
        self._threads = max(self._threads if self._workers.are_ours else 0, sum(fit.values()))
        return fit

    def require(self, needs: Needs) -> None:
        with _plainly():
            self._workers.require(needs)

    def map(
        self,
        step: Callable[[Job], Result],
        jobs: Sequence[Job],
        at_once: int | None = None,
        advance: Callable[[Job, int], None] = ignore,
    ) -> Iterator[tuple[Job, Result | Lost]]:
        """Dask blames every job that a dying worker held, so a job is lost only if it also kills when run alone."""
        suspects = []
        for job, result in self._run(step, jobs, at_once, advance):
            if isinstance(result, Lost) and not result.was_overdue:
                suspects.append(job)
            else:
                yield job, result
        yield from self._run(step, suspects, 1, advance)

    def call(self, step: Callable[[Job], Result], job: Job) -> Result:
        # The closure keeps the job and its result from Prefect, which would walk through both.
        results: list[Result] = []
        self.records.ended()
        _task(lambda: results.append(step(job)), step, job)()
        return results[0]

    def _run(
        self,
        step: Callable[[Job], Result],
        jobs: Sequence[Job],
        at_once: int | None,
        advance: Callable[[Job, int], None],
    ) -> Iterator[tuple[Job, Result | Lost]]:
        """Hands out no more jobs than can run, so that none waits behind a slow one, or one that crashes."""
        waiting, running, most = deque(jobs), dict[str, _Running[Job]](), at_once or len(jobs)
        try:
            while waiting or running:
                fit = self._fit()
                while waiting and len(running) < min(sum(fit.values()), most):
                    token = uuid4().hex
                    running[token] = self._submit(step, waiting.popleft(), token, fit)
                with _plainly():
                    self._workers.demand(_name(step), min(len(waiting), most - len(running)))
                for token, (job, future, workers) in list(running.items()):
                    if workers and fit.keys().isdisjoint(workers) and not future.done():
                        running.pop(token).future.release()
                        yield job, Lost()
                try:
                    token, news = self._inbox.get(timeout=1)
                except Empty:
                    # A display may have skipped the last news, as coming too soon after the one before.
                    token, news = next(iter(running), ""), 0
                if token in running and news is None:
                    job, future, _ = running.pop(token)
                    yield job, self._result(future)
                elif token in running and news is not None:
                    pass_on(advance, running[token].job, news)
        finally:
            self._workers.demand("", 0)
            for one in running.values():
                one.future.release()

    def _submit(self, step: Callable[[Job], Result], job: Job, token: str, fit: Collection[str]) -> _Running[Job]:
        # As bytes, the job is neither walked by Prefect nor unpacked by the scheduler, which would have to import it.
        task, work = _task(perform, step, job), cloudpickle.dumps(partial(step, job))
        note, workers = self._notes and self._notes / token, None if self._workers.are_ours else list(fit)
        parameters = {"work": work, "token": token, "note": note, "api_is_up": self._reporter.api_is_up}
        with _plainly():
            key = f"{task.name}-{token}"
            future: Any = self._client.submit(
                task, key=key, workers=workers, parameters=parameters, return_type="state"
            )
        future.add_done_callback(lambda _: self._inbox.put((token, None)))
        self.records.began(future.task_run_id)
        return _Running(job, future, workers)

    def _result(self, future: Any) -> Any:
        try:
            with _plainly():
                try:
                    state = future.result(None if self._workers.are_ours else _SECONDS_FOR_A_RESULT)
                except TimeoutError:
                    return Lost()
        except KilledWorker:
            return Lost()
        finally:
            # While a future is held, Dask runs its task again if the worker that has the result dies.
            future.release()
        self.records.ended(future.task_run_id)
        if state.is_crashed():
            raise RunError(f"A task crashed on its worker. {state.message}")
        return state.result(_sync=True)


@contextmanager
def engine_on(cluster: Cluster, reporter: Reporter, *, server_stops: bool = False) -> Iterator[PrefectOnDask]:
    """The engine of the current flow run. If the `server_stops` after the run, it gets every task record first."""
    # Each worker would ask before its first task, and fail that task if the API is down just then.
    with cluster.connected() as client, temporary_settings({PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED: False}):
        engine, interrupted = PrefectOnDask(client, reporter, cluster.notes), False
        try:
            yield engine
        except BaseException as error:
            interrupted = not isinstance(error, Exception)
            raise
        finally:
            if interrupted and reporter.api_is_up:
                engine.records.settle(wait=False)
            elif not interrupted and reporter.has_finished():
                for_a_while(lambda: client.run(in_thread, send_records, on_error="ignore"))
                engine.records.settle(wait=server_stops)


def _task(body: Callable[..., Any], step: Callable[..., Any], job: object) -> "Task[Any, Any]":
    run_name = f"{_name(step)} {job}"[:200]
    return Task(
        body, name=_name(step), task_run_name=lambda: run_name, cache_policy=NO_CACHE, persist_result=False, retries=0
    )


def _name(step: Callable[..., Any]) -> str:
    return step.__name__.strip("_").replace("_", "-")


@contextmanager
def _plainly() -> Iterator[None]:
    try:
        yield
    except (OSError, CancelledError) as error:
        raise RunError(f"Lost the Dask cluster: {first_line(error)}. Continue with --resume.") from error
