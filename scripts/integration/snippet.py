"""Usage: snippet.py CODE [PATH [OTHER]]

Runs a test's few lines of Python, for the system calls that a shell cannot make.
They may use `path`, `other`, and the modules and functions below.
"""

import ctypes
import fcntl
import mmap
import os
import signal
import struct
import sys
import textwrap
import threading

FLOCK = struct.Struct("hhqqi4x")  # type, whence, start, length, pid


def pause():
    """Tells the test that it has come this far, and waits to be told to go on."""
    os.mkdir(f"paused.{os.getpid()}")
    signal.sigwait({signal.SIGUSR1})


def in_thread(function):
    """Calls a function in a thread that then ends."""
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


def idle_threads():
    """Starts threads, any of which may be the one to close the files at exit."""
    for _ in range(8):
        threading.Thread(target=threading.Event().wait, daemon=True).start()


def blocker(file, start, length):
    """Describes the lock that F_GETLK finds in the way of writing a range."""
    answer = fcntl.fcntl(file, fcntl.F_GETLK, FLOCK.pack(fcntl.F_WRLCK, 0, start, length, 0))
    kind, _, start, length, _ = FLOCK.unpack(answer)
    if kind == fcntl.F_UNLCK:
        return "none"
    return f"{'read' if kind == fcntl.F_RDLCK else 'write'} {start}+{length}"


def rename_no_replace(old, new):
    at_cwd, no_replace = -100, 1
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.renameat2(at_cwd, os.fsencode(old), at_cwd, os.fsencode(new), no_replace):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
for number in signal.SIGINT, signal.SIGPIPE:
    signal.signal(number, signal.SIG_DFL)
code, path, other, *_ = *sys.argv[1:], None, None
exec(textwrap.dedent(code))
