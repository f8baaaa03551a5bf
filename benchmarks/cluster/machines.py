"""Machines made of Linux namespaces. This process holds the bridge between them, in a namespace of its own."""

import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tests.support.stack import Process

LOOPBACK = "127.0.0.1"

_SUBNET = "10.77.0"
_UNSHARE = ("unshare", "--user", "--map-root-user", "--net")
_BRIDGE = "ip link add name hub type bridge"
_OUTSIDE = "SCOREGATE_CLUSTER_OUTER_NETWORK"


def _refusal(*command: object) -> str | None:
    try:
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    except OSError as error:
        return str(error)
    return (done.stderr.strip() or f"exit code {done.returncode}") if done.returncode else None


def _shell(script: str, *inside: str) -> None:
    subprocess.run([*inside, "sh", "-ec", script], check=True)


def _network_of(pid: int) -> str:
    return str(Path(f"/proc/{pid}/ns/net").readlink())


def leave_host_network() -> str | None:
    """Starts this program again in a new network namespace. Where it cannot, it returns the reason."""
    if _OUTSIDE in os.environ and os.environ[_OUTSIDE] != _network_of(os.getpid()):
        return None
    trial = f"{_BRIDGE}; ip link add name near type veth peer name far; nsenter --version; unshare --net true"
    if refusal := _refusal(*_UNSHARE, "sh", "-ec", trial):
        return refusal
    command = [*_UNSHARE, sys.executable, *sys.orig_argv[1:]]
    return os.execvpe(command[0], command, os.environ | {_OUTSIDE: _network_of(os.getpid())})


@dataclass(frozen=True)
class Machine:
    host: str
    folder: Path
    inside: tuple[str, ...] = ()
    """What to put before a command so that it runs here."""

    def start(self, *command: object, **variables: object) -> Process:
        own = {"HOME": self.folder, "TMPDIR": self.folder, "PREFECT_HOME": self.folder / "prefect"}
        return Process([*self.inside, *command], self.folder, **own, **variables)

    def sees(self, path: Path) -> bool:
        return _refusal(*self.inside, "test", "-e", path) is None


class Network:
    """The namespaces have no names, so the kernel removes each with its last process."""

    def __init__(self, stack: ExitStack, folder: Path, *, isolated: bool) -> None:
        self._stack, self._folder, self._count = stack, folder, 1
        self.isolated = isolated
        self.host = f"{_SUBNET}.1" if isolated else LOOPBACK
        self.hides_folders = isolated and not _refusal("unshare", "--mount", "mount", "-t", "tmpfs", "none", folder)
        if isolated:
            _shell(f"ip link set lo up; {_BRIDGE}; ip address add {self.host}/24 dev hub; ip link set hub up")

    def machine(self, name: str, *, own_disk: bool = True) -> Machine:
        """With its `own_disk`, it sees no other machine's folder, and nothing sees what it writes in its own."""
        folder = self._folder / name
        if not self.isolated:
            return Machine(LOOPBACK, folder)
        self._count += 1
        host, link = f"{_SUBNET}.{self._count}", f"link{self._count}"
        hidden = own_disk and self.hides_folders
        kinds = ("--net", "--mount") if hidden else ("--net",)
        holder = self._stack.enter_context(
            Process(["unshare", *kinds, "sh", "-c", "echo ready; exec sleep infinity"], folder)
        )
        holder.says("ready")
        pid = holder.process.pid
        inside = ("nsenter", f"--target={pid}", *kinds)
        _shell(f"ip link add name {link} type veth peer name eth0 netns {pid}; ip link set {link} master hub up")
        _shell(f"ip link set lo up; ip address add {host}/24 dev eth0; ip link set eth0 up", *inside)
        if hidden:
            subprocess.run([*inside, "mount", "-t", "tmpfs", "none", self._folder], check=True)
            subprocess.run([*inside, "mkdir", folder], check=True)
        # Entering a mount namespace resets the working directory.
        return Machine(host, folder, (*inside, "env", f"--chdir={folder}"))
