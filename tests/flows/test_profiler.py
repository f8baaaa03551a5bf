import subprocess
import sys

LOOKING_AT_THREADS_THAT_COME_AND_GO = """
import gc, os, sys, threading, time
import scoregate.flows.worker

def come_and_go():
    while True:
        thread = threading.Thread(target=time.sleep, args=[0.001])
        thread.start()
        thread.join()

for _ in range(4):
    threading.Thread(target=come_and_go, daemon=True).start()
gc.freeze()
gc.callbacks.append(lambda *_: time.sleep(0.001))
gc.set_threshold(1)
for _ in range(100):
    sys._current_frames()
os._exit(0 if gc.isenabled() else 1)
"""


def test_a_worker_that_is_profiled_while_its_threads_start_does_not_freeze():
    assert subprocess.run([sys.executable, "-c", LOOKING_AT_THREADS_THAT_COME_AND_GO], timeout=60).returncode == 0
