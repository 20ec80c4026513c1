"""What the strategies share: mappings, leases and their interface."""

import ctypes
import mmap
import os
import stat
import threading
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from . import _sysmem
from ._deadline import Deadline
from ._errors import InvalidError

# The mmap module would keep a descriptor for each mapping, and gives no address of a read-only one.
libc = ctypes.CDLL(None, use_errno=True)
libc.mmap.restype = ctypes.c_ssize_t
libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]

_CHUNK = 16 << 20


def checked(result: int) -> int:
    """Raise the error of a call of libc, if it failed."""
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class Mapping:
    """Shared memory that stays mapped for as long as anything refers to this."""

    def __init__(self, fd: int, size: int, writable: bool) -> None:
        status = os.fstat(fd)
        if not stat.S_ISREG(status.st_mode) or status.st_size != size or size == 0:
            raise InvalidError(f"the segment is empty, or is not a regular file of the {size} bytes claimed")
        protection = mmap.PROT_READ | (mmap.PROT_WRITE if writable else 0)
        self.size = size
        self.address = checked(libc.mmap(None, size, protection, mmap.MAP_SHARED, fd, 0))
        weakref.finalize(self, libc.munmap, self.address, size).atexit = False  # type: ignore[misc, unused-ignore]


def reserve(fd: int, size: int) -> Mapping:
    """Grow an empty file so that touching it cannot fault, and map it for writing."""
    for done in range(0, size, _CHUNK):
        _sysmem.admit(size - done)
        os.posix_fallocate(fd, done, min(_CHUNK, size - done))
    return Mapping(fd, size, writable=True)


@dataclass
class Segment:
    """A read-only segment, which only its creator has mapped for writing."""

    mapping: Mapping
    export: Callable[[str, Deadline], str]  # from an address to a handle
    release: Callable[[], None]  # of the reference behind export


class Strategy(Protocol):
    name: str
    address: str

    def create(self, size: int) -> Segment: ...
    def claim(self, handle: str) -> Segment: ...
    def close(self) -> None: ...


class Lease:
    """Expires tickets after one to two leases. It counts looks, so that a pause does not use up a lease."""

    def __init__(self, lease: float, tickets: Callable[[], Iterable[str]], expire: Callable[[str], None]) -> None:
        self._stop = threading.Event()

        def watch() -> None:
            looks: dict[str, int] = {}
            while not self._stop.wait(min(lease / 8, threading.TIMEOUT_MAX)):
                looks = {ticket: looks.get(ticket, 0) + 1 for ticket in tickets()}
                for ticket, count in looks.items():
                    if count >= 11:
                        expire(ticket)

        self._thread = threading.Thread(target=watch, name="handoff lease", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
