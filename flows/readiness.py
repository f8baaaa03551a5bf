"""Before any work is handed out, each worker proves that it could do it."""

from contextlib import ExitStack
from importlib.metadata import version

from distributed import Client
from prefect.context import get_settings_context

from scoregate.core.errors import RunError
from scoregate.flows.worker import in_thread, lacks, new_proof, send_records
from scoregate.tasks.engine import Needs

_WORKERS_NAMED = 10
_HINT = (
    "Each worker needs this version of scoregate, the keys in its own environment, "
    "and a --store and PREFECT_API_URL that it can reach."
)


def check_cluster(client: Client, needs: Needs) -> None:
    """Raises a `RunError` that says which worker lacks what."""
    ours = version("scoregate")
    try:
        # The scheduler unpacks every task, so it imports what the workers import.
        client.run_on_scheduler(version, "scoregate")
    except ImportError as error:
        raise RunError(f"The Dask scheduler lacks scoregate. Install version {ours} where it runs.") from error
    versions = client.run(version, "scoregate", on_error="return")
    _refuse(
        client,
        {
            worker: [f"it has scoregate {theirs}, not {ours}" if isinstance(theirs, str) else "it lacks scoregate"]
            for worker, theirs in versions.items()
            if theirs != ours
        },
    )
    proof, settings = new_proof(), get_settings_context().serialize()
    with ExitStack() as stack:
        for folder in needs.folders:
            folder.write(proof, b"")
            stack.callback(folder.remove, proof)
        _refuse(client, client.run(in_thread, lacks, needs.folders, proof, needs.variables, settings))
    # A worker keeps its connection to the API of an earlier run, which may have been another one.
    client.run(in_thread, send_records)


def _refuse(client: Client, faults: dict[str, list[str]]) -> None:
    unfit = sorted(worker for worker, missing in faults.items() if missing)
    if not unfit:
        return
    names = {address: facts["name"] for address, facts in client.scheduler_info(n_workers=-1)["workers"].items()}
    lines = []
    for worker in unfit[:_WORKERS_NAMED]:
        name = names.get(worker, worker)
        lines.append(f"  worker {worker}{'' if name == worker else f' ({name})'}: {'; '.join(faults[worker])}")
    if len(unfit) > _WORKERS_NAMED:
        lines.append(f"  and {len(unfit) - _WORKERS_NAMED} more")
    raise RunError("\n".join(["The Dask cluster cannot do this run:", *lines, _HINT]))
