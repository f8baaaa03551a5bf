"""Stopping a thread from outside."""

import ctypes
import threading


def interrupt(thread: threading.Thread) -> None:
    """Ends a thread that spins in Python, and would slow all others. One that is blocked ends when it wakes."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit))
