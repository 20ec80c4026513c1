"""Buffers and messages."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NoReturn, Self

from ._errors import ClosedError
from ._slab import Hold


class Buffer:
    """A reference to shared memory, from Node.alloc or in a Message.

    The memory goes back when this is released or dropped and every view of data has gone too.
    """

    __slots__ = ("_hold", "_length", "_offset", "_owner", "_view")

    def __init__(self, view: memoryview, owner: object = None, hold: Hold | None = None, offset: int = 0) -> None:
        self._view: memoryview | None = view
        self._owner, self._hold, self._offset, self._length = owner, hold, offset, len(view)

    @property
    def data(self) -> memoryview:
        """The bytes: read-only if they were received, and by contract once they have been sent."""
        if self._view is None:
            raise ClosedError("the Buffer is released")
        return self._view[:]  # the caller's own, which it may release

    def slice(self, start: int, stop: int) -> Buffer:
        """Return a further reference, to a part of the bytes."""
        if not 0 <= start <= stop <= self._length:
            raise IndexError(f"slice({start}, {stop}) is out of range for a Buffer of {self._length} bytes")
        return Buffer(self.data[start:stop], self._owner, self._hold, self._offset + start)

    def release(self) -> None:
        """Give up this reference. A second call does nothing."""
        self._view = self._hold = None

    def __len__(self) -> int:
        return self._length

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Buffer cannot be pickled or copied; send it over a Conn")


@dataclass(frozen=True, slots=True)
class Message:
    """What one send sent."""

    meta: bytes = b""
    buffers: tuple[Buffer, ...] = ()

    def release(self) -> None:
        for buffer in self.buffers:
            buffer.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
