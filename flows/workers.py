"""The workers of a cluster that may be given a run's work. Each proves first that it could do it, whenever it joins."""

import time
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from importlib.metadata import version
from platform import python_version
from typing import Any
from uuid import uuid4

from distributed import Client
from prefect.context import get_settings_context

from scoregate.core.errors import RESUME, RunError
from scoregate.core.progress import log
from scoregate.core.wording import duration
from scoregate.flows.reporter import Reporter
from scoregate.flows.worker import in_thread, lacks, new_proof, send_records
from scoregate.tasks.engine import Needs

SECONDS_WITHOUT_WORKERS = 120

_WORKERS_NAMED = 10
_MOST_DEMAND = 500
_HINT = (
    "Each worker needs these versions of Python and scoregate, the keys in its own environment, "
    "and a --store and PREFECT_API_URL that it can reach."
)

Faults = Mapping[str, list[str]]
"""What workers lack, by their address."""


class Workers:
    """Those of our own have this process's files, variables and package, so they have nothing to prove."""

    def __init__(self, client: Client, reporter: Reporter, *, are_ours: bool) -> None:
        self._client, self._reporter, self.are_ours = client, reporter, are_ours
        self._needs, self._faults = Needs(), dict[str, list[str]]()
        self._demand: list[Any] = []
        if not are_ours:
            _check_scheduler(client)

    def fit(self) -> dict[str, int]:
        """Their threads, by their address. With none, it asks for one and waits."""
        began, has_asked = time.monotonic(), False
        while not (threads := self._fit_now()):
            if not (self._demand or self.are_ours):
                self.demand("first-worker", 1)
                has_asked = True
            if self._reporter.stopper.deadline is None and time.monotonic() - began > SECONDS_WITHOUT_WORKERS:
                cause = f"The Dask cluster has had no worker for {duration(SECONDS_WITHOUT_WORKERS)}."
                raise RunError(f"{cause} Start one, or give a --deadline to wait until then. {RESUME}")
            time.sleep(0.05)
        if has_asked:
            self.demand("first-worker", 0)
        return threads

    def require(self, needs: Needs) -> None:
        """Of those that are there. Any that joins later must meet these needs too."""
        if self.are_ours:
            return
        if not self._faults:  # Before any work, a worker that is amiss stops the run.
            self._needs |= needs
            self.fit()
        else:
            self._refuse(self._faults_of(list(self.fit()), needs))
            self._needs |= needs

    def demand(self, name: str, jobs: int) -> None:
        """Shows an adaptive cluster that jobs are waiting, as tasks that no worker can take.

        Dask expects them to take as long as the tasks of the same `name` do.
        """
        jobs = 0 if self.are_ours else min(jobs, _MOST_DEMAND)
        while len(self._demand) > jobs:
            self._demand.pop().release()
        if keys := [f"{name}-{uuid4().hex}" for _ in range(jobs - len(self._demand))]:
            self._demand += self._client.map(len, keys, key=keys, resources={"scoregate-waiting": 1})

    def _fit_now(self) -> dict[str, int]:
        threads: dict[str, int] = self._client.nthreads()
        if self.are_ours:
            return threads
        new, is_first = self._faults_of(threads.keys() - self._faults.keys(), self._needs), not self._faults
        self._faults |= new
        fit = {worker: count for worker, count in threads.items() if self._faults.get(worker) == []}
        if is_first or not fit:
            self._refuse({worker: self._faults.get(worker, []) for worker in threads})
        for line in self._lines(new):
            log.warning("A worker that has joined gets no work: %s.", line)
        return fit

    def _faults_of(self, workers: Collection[str], needs: Needs) -> dict[str, list[str]]:
        """A worker that has left meanwhile is left out. Only the last question sends any code of ours."""
        faults: dict[str, list[str]] = {}

        def ask(*call: Any) -> dict[str, Any]:
            if not (asked := [worker for worker in workers if not faults.get(worker)]):
                return {}
            answers = self._client.run(*call, workers=asked, on_error="return")
            return {worker: answer for worker, answer in answers.items() if not isinstance(answer, OSError)}

        faults |= {worker: _other_python(theirs) for worker, theirs in ask(python_version).items()}
        faults |= {worker: _other_scoregate(theirs) for worker, theirs in ask(version, "scoregate").items()}
        if not (candidates := [worker for worker, missing in faults.items() if not missing]):
            return faults
        proof, settings = new_proof(), get_settings_context().serialize() if self._reporter.api_is_up else None
        with ExitStack() as stack:
            for folder in needs.folders:
                folder.write(proof, b"")
                stack.callback(folder.remove, proof)
            lacking = ask(in_thread, lacks, needs, proof, settings)
        faults = {worker: missing for worker, missing in faults.items() if worker not in candidates}
        faults |= {worker: one if isinstance(one, list) else [str(one)] for worker, one in lacking.items()}
        if settings:
            # A worker keeps its connection to the API of an earlier run, which may have been another one.
            ask(in_thread, send_records)
        return faults

    def _refuse(self, faults: Faults) -> None:
        if lines := self._lines(faults):
            more = [f"and {len(lines) - _WORKERS_NAMED} more"] * (len(lines) > _WORKERS_NAMED)
            listed = "".join(f"  {line}\n" for line in lines[:_WORKERS_NAMED] + more)
            raise RunError(f"The Dask cluster cannot do this run:\n{listed}{_HINT}")

    def _lines(self, faults: Faults) -> list[str]:
        if not (unfit := sorted(worker for worker, missing in faults.items() if missing)):
            return []
        known = self._client.scheduler_info(n_workers=-1)["workers"]
        names = {worker: known.get(worker, {}).get("name", worker) for worker in unfit}
        return [
            f"worker {worker}{'' if name == worker else f' ({name})'}: {'; '.join(faults[worker])}"
            for worker, name in names.items()
        ]


def _check_scheduler(client: Client) -> None:
    """It unpacks every task, so it imports what the workers import."""
    for fault in _other_python(client.run_on_scheduler(python_version)):
        raise RunError(f"The Dask scheduler cannot serve this run: {fault}. Start it with the same minor version.")
    try:
        client.run_on_scheduler(version, "scoregate")
    except ImportError as error:
        ours = version("scoregate")
        raise RunError(f"The Dask scheduler lacks scoregate. Install version {ours} where it runs.") from error


def _other_python(theirs: object) -> list[str]:
    """Tasks travel as bytecode, on which another minor version crashes."""
    ours = python_version()
    return [] if str(theirs).split(".")[:2] == ours.split(".")[:2] else [f"it has Python {theirs}, not {ours}"]


def _other_scoregate(theirs: object) -> list[str]:
    if theirs == (ours := version("scoregate")):
        return []
    return [f"it has scoregate {theirs}, not {ours}" if isinstance(theirs, str) else "it lacks scoregate"]
