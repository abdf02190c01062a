"""Just enough of io_uring to write a file through a direct descriptor: see io_uring(7)."""

import ctypes
import mmap
import os
import struct

SETUP, ENTER, REGISTER = 425, 426, 427
OPENAT, CLOSE, WRITE = 18, 19, 23
REGISTER_FILES, ENTER_GETEVENTS, FIXED_FILE = 2, 1, 1
SQES_OFFSET, AT_FDCWD = 0x10000000, -100
SQE = struct.Struct("BBHiQQIIQHHI16x")


def syscall(*args):
    result = ctypes.CDLL(None, use_errno=True).syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in args))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class DirectFile:
    """A file that only a ring has open, in its first slot."""

    def __init__(self, path, flags):
        params = ctypes.create_string_buffer(120)
        self.fd, self.count = syscall(SETUP, 1, params), 0
        self.completions = struct.unpack_from("I", params, 4)[0]
        (self.tail_at,), (self.cqes_at,) = struct.unpack_from("I", params, 44), struct.unpack_from("I", params, 100)
        self.head_at = struct.unpack_from("I", params, 80)[0]
        self.rings = mmap.mmap(self.fd, self.cqes_at + 16 * self.completions)
        self.sqes = mmap.mmap(self.fd, SQE.size, offset=SQES_OFFSET)
        syscall(REGISTER, self.fd, REGISTER_FILES, struct.pack("i", -1), 1)
        self.submit(OPENAT, fd=AT_FDCWD, data=os.fsencode(path), length=0o644, op_flags=flags, slot=1)

    def write(self, data):
        self.submit(WRITE, flags=FIXED_FILE, data=data, length=len(data))

    def close(self):
        self.submit(CLOSE, slot=1)

    def submit(self, op, flags=0, fd=0, data=None, length=0, op_flags=0, slot=0):
        buffer = ctypes.create_string_buffer(data or b"")
        address = ctypes.addressof(buffer) if data else 0
        SQE.pack_into(self.sqes, 0, op, flags, 0, fd, 0, address, length, op_flags, 0, 0, 0, slot)
        struct.pack_into("I", self.rings, self.tail_at, self.count + 1)
        syscall(ENTER, self.fd, 1, 1, ENTER_GETEVENTS, 0, 0)
        result = struct.unpack_from("i", self.rings, self.cqes_at + 16 * (self.count % self.completions) + 8)[0]
        self.count += 1
        struct.pack_into("I", self.rings, self.head_at, self.count)
        if result < 0:
            raise OSError(-result, os.strerror(-result))
