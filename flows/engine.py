"""The engine that runs each job as a Prefect task on Dask."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any
from uuid import UUID, uuid4

import cloudpickle
from distributed import Client, KilledWorker
from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run

from scoregate.core.errors import RunError
from scoregate.core.progress import News
from scoregate.flows.local.child import first_line
from scoregate.flows.readiness import check_cluster
from scoregate.flows.records import TaskRecords
from scoregate.flows.services import Cluster
from scoregate.flows.worker import NEWS, for_a_while, in_thread, perform, send_records, sizes_of
from scoregate.tasks.engine import Job, Lost, Needs, Result, ignore, pass_on

_SECONDS_WITHOUT_WORKERS = 60


class PrefectOnDask:
    """For use inside a flow."""

    name = "prefect-dask"

    def __init__(self, client: Client, *, is_local: bool) -> None:
        self.flow_run_id: str | None = flow_run.id
        self.records = TaskRecords(UUID(flow_run.id))
        self._client, self._is_local = client, is_local
        self._threads = 0
        self._inbox: SimpleQueue[tuple[str, News | None]] = SimpleQueue()
        """News from the jobs, by their token. None says that one has ended."""
        client.subscribe_topic(NEWS, lambda event: self._inbox.put(event[1]))

    @property
    def workers(self) -> int:
        """As last counted, so that a run whose work is done no longer needs its cluster."""
        return self._threads or self._count_threads()

    def _count_threads(self) -> int:
        """With no worker, it waits a while for one to come."""
        deadline = time.monotonic() + _SECONDS_WITHOUT_WORKERS
        with _plainly():
            while not (threads := sum(self._client.nthreads().values())):
                if time.monotonic() > deadline:
                    raise RunError(
                        f"The Dask cluster has had no worker for {_SECONDS_WITHOUT_WORKERS} seconds. "
                        "Start one, then continue with --resume."
                    )
                time.sleep(0.05)
        self._threads = max(self._threads, threads) if self._is_local else threads
        return int(threads)

    def require(self, needs: Needs) -> None:
        """Workers of our own have this process's files, variables and package, so there is nothing to prove."""
        if not self._is_local and self.workers:
            with _plainly():
                check_cluster(self._client, needs)

    def sees(self, files: Mapping[str, int]) -> bool:
        if self._is_local:
            return True
        with _plainly():
            found = self._client.run(in_thread, sizes_of, list(files))
        return all(sizes == list(files.values()) for sizes in found.values())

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
            if isinstance(result, Lost):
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
        waiting = deque(jobs)
        running: dict[str, tuple[Job, Any]] = {}
        while waiting or running:
            room = min(self._count_threads(), at_once or len(jobs))
            while waiting and len(running) < room:
                job, token = waiting.popleft(), uuid4().hex
                running[token] = job, (future := self._submit(step, job, token))
                future.add_done_callback(partial(lambda token, _: self._inbox.put((token, None)), token))
            try:
                token, news = self._inbox.get(timeout=1)
            except Empty:
                # A display may have skipped the last news, as coming too soon after the one before.
                token, news = next(iter(running)), 0
            if token not in running:
                continue
            if news is None:
                job, future = running.pop(token)
                yield job, self._result(future)
            else:
                pass_on(advance, running[token][0], news)

    def _submit(self, step: Callable[[Job], Result], job: Job, token: str) -> Any:
        # As bytes, the job is neither walked by Prefect nor unpacked by the scheduler, which would have to import it.
        task = _task(perform, step, job)
        parameters = {"work": cloudpickle.dumps(partial(step, job)), "token": token}
        with _plainly():
            key = f"{task.name}-{token}"
            future: Any = self._client.submit(task, key=key, parameters=parameters, return_type="state")
        self.records.began(future.task_run_id)
        return future

    def _result(self, future: Any) -> Any:
        try:
            with _plainly():
                state = future.result()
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
def engine_on(cluster: Cluster, *, server_stops: bool = False) -> Iterator[PrefectOnDask]:
    """The engine of the current flow run. If the `server_stops` after the run, it gets every task record first."""
    with cluster.connected() as client:
        engine, interrupted = PrefectOnDask(client, is_local=cluster.is_ours), False
        try:
            yield engine
        except BaseException as error:
            interrupted = not isinstance(error, Exception)
            raise
        finally:
            if not interrupted:
                for_a_while(lambda: client.run(in_thread, send_records, on_error="ignore"))
            engine.records.settle(wait=server_stops and not interrupted)


def _task(body: Callable[..., Any], step: Callable[..., Any], job: object) -> "Task[Any, Any]":
    name = step.__name__.strip("_").replace("_", "-")
    run_name = f"{name} {job}"[:200]
    return Task(body, name=name, task_run_name=lambda: run_name, cache_policy=NO_CACHE, persist_result=False, retries=0)


@contextmanager
def _plainly() -> Iterator[None]:
    try:
        yield
    except (OSError, CancelledError) as error:
        raise RunError(f"Lost the Dask cluster: {first_line(error)}. Continue with --resume.") from error
