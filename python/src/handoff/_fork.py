"""Keeps a forked child from inheriting descriptors, locks and connections."""

import os
import threading
from collections.abc import Callable
from typing import Protocol, TypeVar


class _Closeable(Protocol):
    def close(self) -> None: ...


_C = TypeVar("_C", bound=_Closeable)

# A fork waits for this, so that it never comes between a descriptor's birth and its record.
lock = threading.RLock()

_open: set[_Closeable] = set()
disowners: set[Callable[[], None]] = set()  # called in the child


class Descriptor:
    def __init__(self, number: int) -> None:
        self.number = number

    def close(self) -> None:
        number, self.number = self.number, -1
        if number >= 0:
            os.close(number)


def track(make: Callable[[], _C]) -> _C:
    """Call make, which must not block, and have a forked child close the result."""
    with lock:
        thing = make()
        _open.add(thing)
        return thing


def descriptor(make: Callable[[], int]) -> Descriptor:
    return track(lambda: Descriptor(make()))


def close(*things: _Closeable) -> None:
    with lock:
        for thing in things:
            _open.discard(thing)
            thing.close()


def _in_child() -> None:
    lock.release()
    close(*_open)
    while disowners:
        disowners.pop()()


os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=_in_child)
