import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from scoregate.core.store import lease as leases
from scoregate.core.store.folder import Folder
from scoregate.core.store.lease import Lease, Taken, holder, leased


def lease_with(**fields):
    return Lease.new().model_copy(update=fields)


def test_on_this_machine_a_lease_lives_exactly_as_long_as_its_process():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        assert lease_with(pid=process.pid).is_alive
        assert not lease_with(pid=process.pid, renewed=time.time() - 60).is_alive, "an earlier process had this id"
        process.kill()
    assert not lease_with(pid=process.pid).is_alive


@pytest.mark.parametrize(("age", "is_alive"), [(80, True), (100, False)])
def test_from_another_machine_it_lives_while_it_is_renewed(age, is_alive):
    assert lease_with(machine="other", pid=2**22 + 1, renewed=time.time() - age).is_alive == is_alive


def test_of_several_that_come_at_once_one_gets_it(tmp_path):
    together, all_have_tried, refused = threading.Barrier(3), threading.Event(), []

    def contend(_):
        together.wait()
        try:
            with leased(Folder.at(tmp_path)):
                return all_have_tried.wait(20)
        except Taken:
            refused.append(1)
            return all_have_tried.set() if len(refused) == 2 else None

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(contend, range(3))).count(True) == 1
    assert holder(Folder.at(tmp_path)) is None


def test_a_holder_renews_its_lease_and_hears_when_it_was_taken_for_dead(tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "SECONDS_BETWEEN_RENEWALS", 0.05)
    folder, lost = Folder.at(tmp_path / "leases"), threading.Event()
    with leased(folder, lambda error: lost.set()):
        while holder(folder).renewed == holder(folder).taken:
            time.sleep(0.01)
        while not lost.wait(0.2):
            folder.remove_all(folder.names())
    assert folder.names() == []
